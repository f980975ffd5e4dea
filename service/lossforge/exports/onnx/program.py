"""A formula's prediction as ONNX nodes."""

from collections.abc import Callable
from functools import reduce

from lossforge.errors import InvalidInput
from lossforge.exports.onnx.graph import DOUBLE, Graph
from lossforge.expressions import Program


def add_sigmoid(graph: Graph, x: str) -> str:
    return graph("Reciprocal", graph("Add", graph("Exp", graph("Neg", x)), 1.0))


def _softplus(graph: Graph, x: str) -> str:
    small = graph("Exp", graph("Neg", graph("Abs", x)))
    return graph("Add", graph("Max", x, 0.0), graph("Log", graph("Add", small, 1.0)))


def _plain(operator: str) -> Callable[..., str]:
    return lambda graph, *arguments: graph(operator, *arguments)


def _chained(operator: str) -> Callable[..., str]:
    return lambda graph, *arguments: reduce(lambda a, b: graph(operator, a, b), arguments)


def _comparison(operator: str) -> Callable[..., str]:
    return lambda graph, a, b: graph("Cast", graph(operator, a, b), to=DOUBLE)


# ONNX Runtime has the other functions only in single precision, if at all.
_OPERATIONS: dict[str, Callable[..., str]] = {
    "add": _chained("Add"),
    "multiply": _chained("Mul"),
    "negative": _plain("Neg"),
    "reciprocal": _plain("Reciprocal"),
    "exp": _plain("Exp"),
    "log": _plain("Log"),
    "sqrt": _plain("Sqrt"),
    "absolute": _plain("Abs"),
    "power": _plain("Pow"),
    "less": _comparison("Less"),
    "at_most": _comparison("LessOrEqual"),
    "equal": _comparison("Equal"),
    "expm1": lambda graph, x: graph("Sub", graph("Exp", x), 1.0),
    "log1p": lambda graph, x: graph("Log", graph("Add", x, 1.0)),
    "where": lambda graph, condition, yes, no: graph("Where", graph("Equal", condition, 0.0), no, yes),
    "sigmoid": add_sigmoid,
    "softplus": _softplus,
}


def add_columns(graph: Graph, table: str, count: int) -> list[str]:
    """Each [rows, 1]."""
    return [graph("Gather", table, [number], axis=1) for number in range(count)]


def add_program(graph: Graph, program: Program, margins: str) -> str:
    values = add_columns(graph, margins, program.inputs)
    for step in program.steps:
        if step.operation == "number":
            values.append(graph.filled(values[0], step.number))
        elif step.operation in _OPERATIONS:
            values.append(_OPERATIONS[step.operation](graph, *(values[at] for at in step.arguments)))
        else:
            message = (
                f"This model's prediction uses {step.operation}, which ONNX cannot compute. Export it as a bundle."
            )
            raise InvalidInput(message, "format")
    return graph("Concat", *(values[at] for at in program.results), axis=1)
