"""ONNX nodes, written as calls."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

ML = "ai.onnx.ml"
OPSETS = {"": 20, ML: 3}
IR_VERSION = 9
DOUBLE, FLOAT, INT64, STRING = TensorProto.DOUBLE, TensorProto.FLOAT, TensorProto.INT64, TensorProto.STRING


class Graph:
    def __init__(self, taken: Iterable[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._taken = set(taken)

    def name(self, wanted: str) -> str:
        """Inputs carry the user's column names, which may be anything."""
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def __call__(self, operator: str, *inputs: Any, outputs: int = 1, domain: str = "", **attributes: Any) -> str:
        """The name of the node's first output. An input is a name, or a constant: floats are doubles."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        results = [self.name(f"{operator}_{len(self.nodes)}") for _ in range(outputs)]
        self.nodes.append(helper.make_node(operator, names, results, domain=domain, **attributes))
        return results[0]

    def output(self, name: str, value: str) -> str:
        name = self.name(name)
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        return name

    def filled(self, like: str, value: Any) -> str:
        return self("Expand", value, self("Shape", like))

    def _constant(self, value: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), self.name(f"constant_{len(self.constants)}")))
        return self.constants[-1].name
