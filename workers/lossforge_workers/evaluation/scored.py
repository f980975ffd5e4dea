"""Labelled rows beside what a model said of them."""

from dataclasses import dataclass

from lossforge.runtime.arrays import Floats, Indices
from lossforge.tables import StoredTable


@dataclass(frozen=True)
class Scored:
    source: str  # which rows these are and which model scored them, in words
    table: StoredTable
    rows: Indices  # positions in `table`, rising
    label: Floats  # for classes, the index in the card's `classes`; the positive class is 1
    weight: Floats | None
    exposure: Floats | None
    margin: Floats  # [rows, outputs], from the production scorer
    prediction: Floats  # [rows, outputs]
    loss: Floats | None  # each row's value of the model's own loss; None if the table lacks a column it needs
    quantiles: list[float] | None = None
