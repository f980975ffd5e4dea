"""How a pair's contribution is split between its two columns.

By their own Shapley values, where a column that is not known takes its usual values. So a high income counts against a
high `debt / income`, and is not blamed for it.
"""

import numpy as np

from lossforge.features.pairs import pair_values
from lossforge.runtime.arrays import Array, Floats, Indices, Singles
from lossforge.scoring.predictor import Predictor

ROWS_AT_ONCE = 256


class PairParts:
    """The pair's range is cut into bands of equal chance, and each row is scored once with a value from each."""

    def __init__(self, predictor: Predictor, number: int) -> None:
        encoding = predictor.bundle.encoding
        self._pair, self._place, self._scorer = encoding.pairs[number], len(encoding.columns) + number, predictor.scorer
        self.inputs = encoding.owners[self._place]
        self._usual = np.reshape(self._pair.usual, (-1, 2)).T
        values = np.sort(self._values(self._usual[0][:, None], self._usual[1]), axis=None)
        values, bands = values[~np.isnan(values)], len(self._pair.usual)
        marks = values[np.arange(2 * bands) * len(values) // (2 * bands)] if len(values) else values
        self._edges, self._middles = marks[2::2], marks[1::2]

    def of_first(self, matrix: Singles, whole: Floats) -> Floats:
        """The first column's part of the `whole` [outputs, rows]."""
        if not len(self._middles):
            return whole / 2
        lots = [self._shapley(matrix[start : start + ROWS_AT_ONCE].T) for start in range(0, len(matrix), ROWS_AT_ONCE)]
        first, second = np.concatenate(lots, axis=2) if lots else (whole, whole)
        # TreeSHAP weighs the usual rows a little differently. The larger part takes more of that difference.
        both = np.abs(first) + np.abs(second)
        share = np.divide(np.abs(first), both, out=np.full_like(both, 0.5), where=both > 0)
        return np.asarray(first + share * (whole - first - second))

    def _shapley(self, columns: Singles) -> Floats:
        """[2, outputs, rows]. Both are 0 where the pair is missing."""
        rows, (first, second) = columns.shape[1], columns[list(self._pair.columns)]
        copies = np.tile(columns, len(self._middles))
        copies[self._place] = np.repeat(self._middles, rows)
        by_band = self._scorer.margins(copies.T).reshape(len(self._middles), rows, -1)

        def mean_at(values: Singles) -> Floats:
            bands: Indices = np.searchsorted(self._edges, values, "right")
            return np.asarray(by_band[bands, np.arange(rows)].mean(axis=0).T)

        together = mean_at(columns[None, self._place]) - by_band.mean(axis=0).T
        lead = mean_at(self._values(first, self._usual[1][:, None]))
        lead -= mean_at(self._values(self._usual[0][:, None], second))
        return np.where(np.isnan(columns[self._place]), 0, [together + lead, together - lead]) / 2

    def _values(self, first: Array, second: Array) -> Singles:
        both = np.array(np.broadcast_arrays(first, second), np.float32)
        return pair_values(self._pair, both.reshape(2, -1)).reshape(both.shape[1:])
