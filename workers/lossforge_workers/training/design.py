"""One fit's matrix, as a function of the target-free columns that all fits share."""

from dataclasses import dataclass

import numpy as np

from lossforge.arrays import Array, Indices, Singles
from lossforge.features import Encoder, Encoding
from lossforge.tables import Notes, StoredTable
from lossforge_workers.training.levels import PARTS, parts_of


@dataclass(frozen=True)
class Design:
    encoding: Encoding  # as served
    sources: list[int]  # each column's place in the base
    lookups: dict[int, Singles]
    monotone: list[int]
    complete: Array  # which columns have no missing value

    @property
    def width(self) -> int:
        """XGBoost needs a column, even a constant one."""
        return max(1, len(self.sources))

    def matrix(self, base: Singles, first: int, training: bool, positions: Indices) -> Singles:
        """Rows by their rising positions, from a base [columns, rows] that starts at position `first`."""
        if not self.sources:
            return np.zeros((len(positions), 1), np.float32)
        low, high = positions[0] - first, positions[-1] - first + 1
        rows = base[:, low:high] if high - low == len(positions) else base.take(positions - first, axis=1)
        if self.lookups or len(self.sources) != len(base):
            rows = rows[self.sources]
        part = parts_of(positions) if training and self.lookups else PARTS
        for column, table in self.lookups.items():
            rows[column] = table[part, rows[column].astype(np.intp)]
        return rows.T


def load_base(table: StoredTable, encoding: Encoding, rows: Indices, notes: Notes) -> Singles:
    """[columns, rows] of a table under a target-free encoding, read a chunk at a time."""
    encoder, base = Encoder(encoding), np.empty((len(encoding.columns), len(rows)), np.float32)
    first = 0
    for frame in table.frames([source.field for source in encoding.inputs], notes):
        low, high = np.searchsorted(rows, [first, first + frame.height])
        if high > low:
            cells = np.empty((len(encoding.inputs), high - low))
            encoder.fill_cells(frame[rows[low:high] - first], cells, notes)
            base[:, low:high] = encoder.matrix(cells).T
        first += frame.height
    return base
