"""What an encoding is, as the data that a bundle stores.

A typed table becomes *cells*, one float64 for each input and row: a number as it is, a category as its index in
`levels`, a date as seconds since 1970, NaN for missing, and UNSEEN for an unknown level.
Each float32 matrix column is a function of one input.
"""

from typing import Literal, Self

from pydantic import Field as Bounds
from pydantic import model_validator

from lossforge.schemas.base import Strict
from lossforge.schemas.tables import Field

UNSEEN = -1.0
Kind = Literal["number", "nonzero", "lookup", "trend", "month", "weekday", "hour"]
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


class Encoding(Strict):
    inputs: list[Input]
    columns: list[Column]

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
        return self
