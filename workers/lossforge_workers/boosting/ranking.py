"""Large tables without their gaps.

One missing cell makes XGBoost keep four bytes for every cell instead of one, and slows each round by about half. So a
gap is filled with its column's median, and a column whose gaps may tell something also gets a flag. Splits on either
translate exactly into splits on the original column, with a direction for missing values.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lossforge.arrays import Array, Indices, Singles
from lossforge.bundle import Forest
from lossforge.jit import compiled
from lossforge_workers.boosting.matrices import Rows

FILL_FROM_ROWS = 200_000
MEDIAN_SAMPLE_ROWS = 10_000
# Gaps get a flag if they are this common, or if their rows' gradients are this many standard errors off.
FLAGGED_SHARE, FLAGGED_EVIDENCE = 0.05, 2.5


@dataclass(frozen=True)
class Filling:
    medians: Singles
    flagged: Indices

    @classmethod
    def fit(cls, rows: Rows, gradients: Array) -> Self | None:
        """None if there is nothing to gain. `gradients` is [outputs, rows], at the intercept."""
        if len(rows) < FILL_FROM_ROWS or rows.sparse:
            return None
        counts, sums, first = np.zeros(rows.width), np.zeros((rows.width, len(gradients))), 0
        for chunk in rows.chunks():
            for column, values in enumerate(chunk.T):
                gaps = np.flatnonzero(np.isnan(values)) + first
                counts[column] += len(gaps)
                sums[column] += gradients[:, gaps].sum(axis=1, dtype=np.float64)
            first += len(chunk)
        if not counts.any():
            return None
        expected, variance = (counts[:, None] * f(gradients, axis=1, dtype=np.float64) for f in (np.mean, np.var))
        telling = ((sums - expected) ** 2 > FLAGGED_EVIDENCE**2 * variance).any(axis=1)
        sample = np.sort(np.vstack([*rows.take(slice(None, None, len(rows) // MEDIAN_SAMPLE_ROWS)).chunks()]), axis=0)
        medians = np.nan_to_num(sample[(~np.isnan(sample)).sum(axis=0) // 2, np.arange(rows.width)])
        return cls(medians, np.flatnonzero(telling | (counts > FLAGGED_SHARE * len(rows))))

    def apply(self, rows: Rows) -> Rows:
        def read(positions: Indices) -> Singles:
            return fill(np.asfortranarray(rows.read(positions)).ravel("F"), self.medians, self.flagged)

        return replace(rows, read=read, width=rows.width + len(self.flagged))

    def undo(self, forest: Forest) -> Forest:
        """The same trees on the columns as they were."""
        nodes, width = forest.nodes.copy(), len(self.medians)
        flags = np.flatnonzero(nodes["column"] >= width)
        nodes["column"][flags] = self.flagged[nodes["column"][flags] - width]
        nodes["missing_left"] = self.medians[nodes["column"]] < nodes["threshold"]
        nodes["threshold"][flags], nodes["missing_left"][flags] = np.finfo(np.float32).max, False
        return Forest(nodes, forest.roots, forest.base)


@compiled
def fill(cells: Singles, medians: Singles, flagged: Indices) -> Singles:
    """`cells` runs column by column. The result has the flags after the columns."""
    width = len(medians)
    rows = len(cells) // width
    filled = np.empty((width + len(flagged), rows), np.float32)
    for column in range(width):
        values, median = cells[column * rows : (column + 1) * rows], medians[column]
        for row in range(rows):
            filled[column, row] = median if math.isnan(values[row]) else values[row]
    for flag, column in enumerate(flagged):
        for row in range(rows):
            filled[width + flag, row] = math.isnan(cells[column * rows + row])
    return filled.T
