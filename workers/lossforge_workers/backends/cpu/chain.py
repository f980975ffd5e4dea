"""One fit's trees, grown by a fresh booster every so many rounds.

XGBoost does not save its samplers' state, so a booster that is saved and loaded goes on differently. A chain can
be picked up at the start of any segment, and then grows the very trees that it would have without the break.
"""

from typing import Any

import numpy as np
import xgboost

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Singles
from lossforge_workers.backends.cpu import c_api
from lossforge_workers.backends.cpu.forests import forest_from_booster

SEGMENT_ROUNDS = 50


class Chain:
    """`sums` holds all trees' total [rows, outputs] on each matrix. The first matrix is the one trained on."""

    def __init__(self, matrices: list[xgboost.DMatrix], outputs: int) -> None:
        self._matrices = matrices
        self._segments: list[xgboost.Booster] = []
        self.sums = [np.zeros((matrix.num_row(), outputs), np.float32) for matrix in matrices]

    def extend(self, params: dict[str, Any], saved: bytearray | None = None) -> None:
        if self._segments:
            self._segments[-1] = self._segments[-1][:]  # a slice keeps the trees and frees the working memory
        self._segments.append(xgboost.Booster(params, self._matrices, saved))
        self._carried, self.sums = self.sums, [np.empty_like(sums) for sums in self.sums]
        self._refresh()  # also starts the cache of predictions, which spares the first round a slow pass

    def boost(self, number: int, gradient: Singles, curvature: Singles) -> None:
        c_api.grow(self._segments[-1], self._matrices[0], number, gradient, curvature)
        self._refresh()

    def _refresh(self) -> None:
        for matrix, carried, sums in zip(self._matrices, self._carried, self.sums, strict=True):
            c_api.add_margins(self._segments[-1], matrix, carried, sums)

    def saved(self) -> list[bytearray]:
        return [segment.save_raw("ubj") for segment in self._segments]

    def forest(self, rounds: int) -> Forest:
        starts = range(0, rounds, SEGMENT_ROUNDS)
        return forest_from_booster(
            *(
                segment[: min(SEGMENT_ROUNDS, rounds - start)]
                for start, segment in zip(starts, self._segments, strict=False)
            )
        )
