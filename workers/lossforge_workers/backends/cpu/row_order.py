"""An order in which neighbouring rows tend to take the same branches.

XGBoost then reads its memory in runs, and the processor guesses more branches right. Sums over rows do not depend on
their order; only samples of them do, as for `subsample` and the median residual.
"""

import numpy as np
import xgboost

from lossforge.runtime.arrays import Array, Indices, evenly
from lossforge.runtime.jit import compiled
from lossforge_workers.backends.cpu.forests import forest_from_booster

PILOT_ROWS, PILOT_BINS, PILOT_SPLITS = 10_000, 16, 32


def branch_order(bins: Array, gradient: Array) -> Indices:
    """Sorted by the side that each row takes at the splits of a small pilot model."""
    some = evenly(len(bins), PILOT_ROWS)
    sample = xgboost.QuantileDMatrix(bins[some], gradient[some], max_bin=PILOT_BINS, nthread=1)
    params = {"max_depth": 1, "learning_rate": 1, "max_bin": PILOT_BINS, "nthread": 1}
    pilot = forest_from_booster(xgboost.train(params, sample, PILOT_SPLITS)).splits
    keys = _keys(bins, pilot["column"].astype(np.uint32), np.ceil(pilot["threshold"]).astype(np.uint32))
    keys.sort()
    return keys.astype(np.uint32)


@compiled
def _keys(bins: Array, columns: Array, thresholds: Array) -> Array:
    """Each row's sides in the high half, and its number in the low. As a Gray code, neighbours differ at one split."""
    keys = np.empty(len(bins), np.uint64)
    for row in range(len(bins)):
        key = side = np.uint64(0)
        for split in range(len(columns)):
            side ^= np.uint64(bins[row, columns[split]] >= thresholds[split])
            key += key + side
        keys[row] = key << np.uint64(32) | np.uint64(row)
    return keys


def warm() -> None:
    for kind in np.uint8, np.uint16:
        _keys(np.zeros((1, 1), kind), np.zeros(1, np.uint32), np.zeros(1, np.uint32))
