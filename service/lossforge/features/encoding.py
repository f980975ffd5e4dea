"""What an encoding is, as the data that a bundle stores.

A typed table becomes *cells*, one float64 for each input and row: a number as it is, a category as its index in
`levels`, a date as seconds since 1970, NaN for missing, and UNSEEN for an unknown level.
Each float32 matrix column is a function of one input. After those come any pairs, each a function of two columns.
"""

from typing import Literal, Self

from pydantic import Field as Bounds
from pydantic import NonNegativeInt, model_validator

from lossforge.schemas.base import Strict
from lossforge.schemas.tables import Field

UNSEEN = -1.0
Kind = Literal["number", "nonzero", "lookup", "trend", "month", "weekday", "hour"]
PairKind = Literal["sum", "product", "ratio"]
LARGEST_PAIR = 1e30
DATE_PARTS: tuple[Kind, ...] = ("trend", "month", "weekday", "hour")
KINDS_BY_TYPE = {"numeric": ("number", "nonzero"), "categorical": ("lookup",), "date": DATE_PARTS}


class Input(Strict):
    field: Field
    levels: list[str] = []


class Column(Strict):
    """
    - `number`, `trend`: cell - shift. The shift keeps large, close values apart in float32.
    - `nonzero`: the cell, with 0 as missing, which is how XGBoost sees a sparse matrix.
    - `lookup`: values[cell], or `missing` or `unseen`. Null there gives NaN, which the trees take as an average level.
    - `month` (1 to 12), `weekday` (Monday is 0), `hour` (0 up to 24, with fractions).
    """

    input: int = Bounds(ge=0)
    kind: Kind
    shift: float = 0.0
    values: list[float] = []
    missing: float | None = None
    unseen: float | None = None


class Pair(Strict):
    """With a and b as the two columns less their `centres`: a + factor * b, a * b, or a / b.

    It is worked out in float64, and then held within LARGEST_PAIR. A ratio's b was never negative in training, so
    below 0 it counts as 0, and the ratio as the largest.
    """

    kind: PairKind
    columns: tuple[NonNegativeInt, NonNegativeInt]
    centres: tuple[float, float] = (0.0, 0.0)
    factor: float = 1.0
    # What stands in for a missing a or b, where the other column says most of the pair by itself.
    fills: tuple[float | None, float | None] = (None, None)
    # Evenly spaced quantiles of both, by which explanations find each one's part. Without any, the parts are equal.
    usual: list[tuple[float, float]] = Bounds([], max_length=32)


class Encoding(Strict):
    inputs: list[Input]
    columns: list[Column]
    pairs: list[Pair] = []

    @property
    def width(self) -> int:
        return len(self.columns) + len(self.pairs)

    @property
    def owners(self) -> list[tuple[int, int]]:
        """For each matrix column, the inputs that it comes from: the same one twice, unless it is a pair."""
        own = [column.input for column in self.columns]
        return [*zip(own, own, strict=True), *((own[pair.columns[0]], own[pair.columns[1]]) for pair in self.pairs)]

    def spell(self, pair: Pair) -> str:
        """As a formula in the user's column names."""

        def term(column: Column, centre: float) -> str:
            name, less = self.inputs[column.input].field.name, centre + column.shift
            name = f"encoded({name})" if column.kind == "lookup" else name
            return f"({name} {'+' if less < 0 else '-'} {abs(less)!r})" if less else name

        a, b = (term(self.columns[at], centre) for at, centre in zip(pair.columns, pair.centres, strict=True))
        if pair.kind != "sum":
            return f"{a} {'*' if pair.kind == 'product' else '/'} {b}"
        times = "" if abs(pair.factor) == 1 else f"{abs(pair.factor)!r} * "
        return f"{a} {'-' if pair.factor < 0 else '+'} {times}{b}"

    def joined(self, other: "Encoding") -> tuple["Encoding", list[int], list[int]]:
        """With the columns of another, on the same inputs. Also gives where each one's matrix columns now are."""
        first, both = len(self.columns), len(self.columns) + len(other.columns)
        moved = [pair.model_copy(update={"columns": tuple(at + first for at in pair.columns)}) for pair in other.pairs]
        whole = Encoding(inputs=self.inputs, columns=self.columns + other.columns, pairs=self.pairs + moved)
        last = both + len(self.pairs)
        return whole, [*range(first), *range(both, last)], [*range(first, both), *range(last, whole.width)]

    @model_validator(mode="after")
    def _columns_fit_inputs(self) -> Self:
        for column in self.columns:
            if column.input >= len(self.inputs):
                raise ValueError("a column refers to an input that does not exist")
            source = self.inputs[column.input]
            if column.kind not in KINDS_BY_TYPE[source.field.type]:
                raise ValueError(f"{source.field.name!r} is {source.field.type}, which has no {column.kind} column")
            if column.kind == "lookup" and len(column.values) != len(source.levels):
                raise ValueError(f"{source.field.name!r} has not one value for each level")
        if any(max(pair.columns) >= len(self.columns) for pair in self.pairs):
            raise ValueError("a pair refers to a column that does not exist")
        return self
