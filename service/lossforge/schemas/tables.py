"""What is known about a table and its columns."""

from typing import Literal

from lossforge.schemas.base import Strict

ColumnType = Literal["numeric", "categorical", "date"]


class Field(Strict):
    """How one column is parsed. A model keeps its fields, so scoring never guesses."""

    name: str
    type: ColumnType


class ColumnProfile(Field):
    missing: int
    distinct: int


class TableProfile(Strict):
    rows: int
    columns: list[ColumnProfile]
    sha256: str
    sparse: bool = False
    warnings: list[str] = []
