"""A large table as each cell's bin: a byte a cell, with no gaps.

One missing cell makes XGBoost keep four bytes for every cell instead of one, and slows each round by about half. So
gaps get a bin of their own beside the median, which two splits can always part from the rest. A column whose gaps
seem to tell something also gets a flag, which takes one. Splits on either translate exactly into splits on the original
column, with a direction for missing values.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Array, Indices, Singles, stacked
from lossforge.runtime.jit import compiled
from lossforge.runtime.threads import map_ahead
from lossforge.tasks.cutoffs import FLAGGED_EVIDENCE, FLAGGED_SHARE
from lossforge_workers.matrix.rows import Rows

BLOCK = 512

Bin = np.uint8 | np.uint16


@dataclass(frozen=True)
class Binning:
    """A value's bin is the number of its column's `edges` that it reaches. Their padding is NaN."""

    edges: Singles
    gap_bins: Array
    flagged: Indices

    @classmethod
    def fit(cls, rows: Rows, gradients: Array, max_bin: int, threads: int) -> tuple[Self, Array]:
        """Also gives the rows' bins. `gradients` is [outputs, rows], at the intercept."""
        kind = np.min_scalar_type(max_bin - 1)
        most = min(max_bin, int(_gap(kind)))
        edges, gap_bins = np.full((rows.width, 1 << most.bit_length()), np.nan, np.float32), np.zeros(rows.width, kind)
        sample = rows.sample()
        cells = stacked(sample.chunks(), np.empty((len(sample), rows.width), np.float32, "F"))
        for column, values in enumerate(cells.T):
            present = np.sort(values[~np.isnan(values)])
            if len(present):
                found, gap_bins[column] = _with_gap_bin(present, most, len(present) < len(values))
                edges[column, : len(found)] = found
        bins = _binned(rows, edges, kind, threads)
        counts, sums = _tally_gaps(bins, _gap(kind), np.ascontiguousarray(gradients))
        expected, variance = (counts[:, None] * f(gradients, axis=1) for f in (np.mean, np.var))
        telling = ((sums - expected) ** 2 > FLAGGED_EVIDENCE**2 * variance).any(axis=1)
        binning = cls(edges, gap_bins, np.flatnonzero(telling | (counts > FLAGGED_SHARE * len(rows))))
        return binning, binning._filled(bins)

    def apply(self, rows: Rows, threads: int) -> Array:
        return self._filled(_binned(rows, self.edges, self.gap_bins.dtype, threads))

    def _filled(self, bins: Array) -> Array:
        return _fill(bins, _gap(bins.dtype), self.gap_bins, self.flagged)

    def every_bin(self) -> Array:
        """A few rows that hold them all."""
        highest = np.append((~np.isnan(self.edges)).sum(axis=1), np.ones_like(self.flagged))
        return np.asarray(np.minimum(np.arange(highest.max() + 1)[:, None], highest), self.gap_bins.dtype)

    def undo(self, forest: Forest) -> Forest:
        """The same trees on the columns as they were."""
        nodes, width = forest.nodes.copy(), len(self.gap_bins)
        splits = np.flatnonzero((nodes["left"] >= 0) & (nodes["column"] < width))
        columns, least_right = nodes["column"][splits], np.ceil(nodes["threshold"][splits]).astype(np.intp)
        nodes["threshold"][splits] = self.edges[columns, least_right - 1]
        nodes["missing_left"][splits] = self.gap_bins[columns] < least_right
        flags = np.flatnonzero(nodes["column"] >= width)
        nodes["column"][flags] = self.flagged[nodes["column"][flags] - width]
        nodes["threshold"][flags], nodes["missing_left"][flags] = np.finfo(np.float32).max, False
        return Forest(nodes, forest.roots, forest.base)


def _gap(kind: np.dtype) -> Bin:
    """The type's last value marks a gap."""
    last: Bin = kind.type(np.iinfo(kind).max)
    return last


def _with_gap_bin(rising: Singles, bins: int, gaps: bool) -> tuple[Singles, int]:
    """The edges, and the bin for gaps. An edge that comes twice makes a bin that no value falls in."""
    room = gaps and bins > 2
    edges = _edges(rising, bins - room)
    median = int(np.searchsorted(edges, rising[len(rising) // 2], "right"))
    if not room or not len(edges):
        return edges, median
    doubled = min(median, len(edges) - 1)
    return np.insert(edges, doubled, edges[doubled]), doubled + 1


def _edges(rising: Singles, bins: int) -> Singles:
    """The first value of each bin but the lowest. A very common value gets one bin, and leaves the rest to others."""
    firsts = np.flatnonzero(np.append(True, rising[1:] != rising[:-1]))
    if len(firsts) > bins:
        weights = np.minimum(np.diff(firsts, append=len(rising)), 2 * len(rising) / bins)
        middles = np.cumsum(weights) - weights / 2
        firsts = firsts[np.diff((middles * (bins / weights.sum())).astype(np.intp), prepend=-1) > 0]
    return rising[firsts[1:]]


def _binned(rows: Rows, edges: Singles, kind: np.dtype, threads: int) -> Array:
    def binned(chunk: Singles) -> Array:
        return _bin(chunk.ravel("F"), edges, np.empty(chunk.shape, kind), _gap(kind))

    return stacked(map_ahead(binned, rows.chunks(), threads), np.empty((len(rows), rows.width), kind))


@compiled
def _bin(cells: Singles, edges: Singles, bins: Array, gap: Bin) -> Array:
    """`cells` runs column by column. A block's binary searches take each step together, and without branches."""
    rows, width = bins.shape
    found = np.empty(BLOCK, np.uint32)
    for start in range(0, rows, BLOCK):
        size = min(BLOCK, rows - start)
        for column in range(width):
            values, step = cells[column * rows + start :], edges.shape[1] // 2
            found[:] = 0
            while step:
                ahead = edges[column, step - 1 :]
                for row in range(size):
                    found[row] += step * (ahead[found[row]] <= values[row])
                step //= 2
            block = bins[start:]
            for row in range(size):
                block[row, column] = gap if math.isnan(values[row]) else found[row]
    return bins


@compiled
def _tally_gaps(bins: Array, gap: Bin, gradients: Singles) -> tuple[Array, Array]:
    rows, width = bins.shape
    counts, sums = np.zeros(width), np.zeros((width, len(gradients)))
    for row in range(rows):
        for column in range(width):
            if bins[row, column] == gap:
                counts[column] += 1
                for output in range(len(gradients)):
                    sums[column, output] += gradients[output, row]
    return counts, sums


@compiled
def _fill(bins: Array, gap: Bin, gap_bins: Array, flagged: Indices) -> Array:
    """The flags come after the columns."""
    rows, width = bins.shape
    filled = np.empty((rows, width + len(flagged)), bins.dtype)
    for row in range(rows):
        for column in range(width):
            found, own = bins[row, column], gap_bins[column]
            filled[row, column] = own if found == gap else found
        for flag in range(len(flagged)):
            filled[row, width + flag] = bins[row, flagged[flag]] == gap
    return filled


def warm() -> None:
    cells = np.zeros((1, 1), np.float32)
    for kind in np.uint8, np.uint16:
        bins = _bin(cells[0], cells, np.empty((1, 1), kind), kind(1))
        _tally_gaps(bins, kind(1), cells)
        _fill(bins, kind(1), bins[0], np.zeros(0, np.intp))
