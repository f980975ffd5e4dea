"""Expressions as a list of steps, which a bundle can hold and which no text of the user's reaches."""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from lossforge.expressions.functions import FUNCTIONS
from lossforge.runtime.arrays import Floats

# A run keeps every value that it computes, and a long formula has thousands.
ROWS_AT_ONCE = 2**14

# Each with its number of arguments, or None for any.
_OPERATIONS: dict[str, tuple[Callable[..., Any], int | None]] = {
    "add": (lambda *terms: reduce(operator.add, terms), None),
    "multiply": (lambda *factors: reduce(operator.mul, factors), None),
    "negative": (np.negative, 1),
    "reciprocal": (lambda x: np.float64(1) / x, 1),
    **{name: (function.compute, function.arguments) for name, function in FUNCTIONS.items()},
}


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    operation: str  # "number", an arithmetic operation, or a function's name
    arguments: tuple[int, ...] = Field((), max_length=1000)
    number: float = 0.0


class Program(BaseModel):
    """Values are numbered: the inputs come first, and then the result of each step."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    inputs: int = Field(ge=0)
    steps: tuple[Step, ...]
    results: tuple[int, ...]

    @model_validator(mode="after")
    def _is_runnable(self) -> Self:
        for known, step in enumerate(self.steps, self.inputs):
            if step.operation == "number":
                continue
            if step.operation not in _OPERATIONS:
                raise ValueError(f"{step.operation!r:.40} is no known operation")
            if not 0 < len(step.arguments) == (_OPERATIONS[step.operation][1] or len(step.arguments)):
                raise ValueError(f"{step.operation} has the wrong number of arguments")
            if not all(0 <= argument < known for argument in step.arguments):
                raise ValueError("a step uses a value that is not yet computed")
        if not all(0 <= result < self.inputs + len(self.steps) for result in self.results):
            raise ValueError("a result is no step's value")
        return self

    @np.errstate(all="ignore")
    def run(self, inputs: Sequence[float | Floats]) -> list[Floats]:
        """Each result has the shape that the inputs broadcast to."""
        arrays = [np.asarray(values, np.float64) for values in inputs]
        shape = np.broadcast_shapes(*(values.shape for values in arrays))
        if len(shape) != 1 or shape[0] <= ROWS_AT_ONCE:
            return [found if np.shape(found) == shape else np.full(shape, found) for found in self._run(arrays)]
        results = [np.empty(shape) for _ in self.results]
        for start in range(0, shape[0], ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            parts = self._run([values[rows] if values.shape == shape else values for values in arrays])
            for result, part in zip(results, parts, strict=True):
                result[rows] = part
        return results

    def _run(self, inputs: list[Floats]) -> list[Floats]:
        values: list[Any] = [*inputs]
        for step in self.steps:
            if step.operation == "number":
                values.append(np.float64(step.number))
            else:
                values.append(_OPERATIONS[step.operation][0](*(values[at] for at in step.arguments)))
        return [values[at] for at in self.results]
