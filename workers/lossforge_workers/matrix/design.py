"""One fit's matrix, as a function of the target-free columns that all fits share."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import polars as pl

from lossforge.features import Encoder, Encoding, Pair
from lossforge.features.pairs import with_pairs
from lossforge.runtime.arrays import Array, Indices, Singles, stacked
from lossforge.schemas.tables import Field
from lossforge.tables import Notes, StoredTable
from lossforge_workers.matrix.target_encoding import SERVED, WATCHED

View = Literal["train", "watch", "serve"]


@dataclass(frozen=True)
class Design:
    encoding: Encoding  # as served
    sources: list[int]  # each column's place in the base
    lookups: dict[int, Singles]
    monotone: list[int]
    complete: Array  # which columns have no missing value
    steps: dict[int, Singles] = field(default_factory=dict)  # the only values at which a column may be split

    @property
    def width(self) -> int:
        """XGBoost needs a column, even a constant one."""
        return max(1, self.encoding.width)

    @property
    def categories(self) -> Indices:
        """For each column, which of the categories it encodes, or -1."""
        ordered = sorted({self.sources[column] for column in self.lookups})
        own = [ordered.index(source) if source in ordered else -1 for source in self.sources]
        own += [max(own[column] for column in pair.columns) for pair in self.encoding.pairs]
        return np.array(own or [-1] * len(self.complete))

    @property
    def unconstrained(self) -> list[int]:
        """The columns that may move a prediction either way."""
        return [at for at in range(self.encoding.width) if not self.monotone[at]]

    def paired(self, pairs: list[Pair]) -> Self:
        complete = [self.complete[list(pair.columns)].all() for pair in pairs]
        return replace(
            self,
            encoding=self.encoding.model_copy(update={"pairs": pairs}),
            monotone=self.monotone + [0] * len(pairs),
            complete=np.append(self.complete, np.array(complete, bool)),
        )

    def as_of_now(self) -> Self:
        """With every row in the latest step of time, as future rows will be."""
        return replace(self, steps={column: steps[-1:] for column, steps in self.steps.items()})

    def matrix(self, base: Singles, parts: Indices, view: View, chosen: Indices) -> Singles:
        """The `chosen` rows, rising, of a base [columns, rows]. Only training's view needs the rows' `parts`."""
        if not self.sources:
            return np.zeros((len(chosen), 1), np.float32)
        low, high = chosen[0], chosen[-1] + 1
        run = high - low == len(chosen)
        rows = base[:, low:high] if run else base.take(chosen, axis=1)
        # Picking the columns copies them, and a run of the base itself must not be written to or handed out.
        if run or self.sources != list(range(len(base))):
            rows = rows[self.sources]
        part = parts[chosen] if view == "train" else WATCHED if view == "watch" else SERVED
        for column, table in self.lookups.items():
            rows[column] = table[part, rows[column].astype(np.intp)]
        rows = with_pairs(rows, self.encoding.pairs)  # before the steps, so that the time between two dates is exact
        for column, steps in self.steps.items():
            rows[column] = steps[np.maximum(np.searchsorted(steps, rows[column], "right") - 1, 0)]
        return rows.T


def base_chunks(table: StoredTable, encoding: Encoding, rows: Indices, notes: Notes) -> Iterator[Singles]:
    """Some of a table's rows under a target-free encoding, each chunk [columns, rows]."""
    encoder = Encoder(encoding)
    for frame in frames_of(table, [source.field for source in encoding.inputs], rows, notes):
        cells = np.empty((len(encoding.inputs), frame.height))
        encoder.fill_cells(frame, cells, notes)
        yield encoder.matrix(cells).T


def load_base(table: StoredTable, encoding: Encoding, rows: Indices, notes: Notes) -> Singles:
    chunks = (chunk.T for chunk in base_chunks(table, encoding, rows, notes))
    return stacked(chunks, np.empty((len(rows), len(encoding.columns)), np.float32, "F")).T


def frames_of(table: StoredTable, fields: list[Field], rows: Indices, notes: Notes) -> Iterator[pl.DataFrame]:
    first = 0
    for frame in table.frames(fields, notes):
        low, high = np.searchsorted(rows, [first, first + frame.height])
        if high > low:
            yield frame[rows[low:high] - first]
        first += frame.height
