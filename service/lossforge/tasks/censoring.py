"""Estimates that allow for times which were still running."""

import numpy as np

from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge.runtime.jit import compiled

HORIZON_LEVELS = (0.25, 0.5, 0.75)


def horizons(time: Floats, ended: Array) -> list[float]:
    """The times by which a quarter, a half and three quarters of the ends that were seen had come."""
    seen = time[ended] if ended.any() else time
    return [float(each) for each in np.unique(np.quantile(seen, HORIZON_LEVELS, method="lower"))]


def kaplan_meier(time: Floats, ended: Array, weight: Floats, at: Floats, leaving_first: Array | None = None) -> Floats:
    """The chance of lasting past each of `at`. Rows in `leaving_first` are no longer at risk at their own time."""
    times, place = np.unique(time, return_inverse=True)
    at_risk = np.bincount(place, weight)[::-1].cumsum()[::-1]
    if leaving_first is not None:
        at_risk = at_risk - np.bincount(place, weight * leaving_first)
    ends = np.bincount(place, weight * ended)
    lasting = np.cumprod(1 - np.divide(ends, at_risk, out=np.zeros(len(times)), where=ends > 0))
    return np.asarray(np.append(1.0, lasting)[np.searchsorted(times, at, "right")])


def brier_scores(time: Floats, ended: Array, weight: Floats, lasting: Floats, at: Floats) -> Floats:
    """[rows, horizons]. A row whose fate is known counts for those like it that were lost from view (Graf's score)."""
    in_view = kaplan_meier(time, ~ended, weight, np.concatenate([np.nextafter(time, -np.inf), at]), ended)
    own, later = np.maximum(in_view[: len(time), None], 1e-12), np.maximum(in_view[len(time) :], 1e-12)
    outlasted = time[:, None] > at
    return np.where(outlasted, (1 - lasting) ** 2 / later, ended[:, None] * lasting**2 / own)


def concordance_of(time: Floats, ended: Array, weight: Floats, lasting: Floats) -> float:
    """Harrell's: of the pairs in which one row is known to have ended first, the share that `lasting` puts in order."""
    rank = np.unique(lasting, return_inverse=True)[1]
    order = np.lexsort((ended, -time))
    right, pairs = _count_pairs(time[order], ended[order], weight[order], rank[order])
    return float(right / pairs) if pairs else np.nan


@compiled
def _count_pairs(time: Floats, ended: Array, weight: Floats, rank: Indices) -> tuple[float, float]:
    """From the longest time down. A Fenwick tree holds, by rank, the weight of the rows that outlasted this one."""
    tree, added, total, right, pairs = np.zeros(len(time) + 1), 0, 0.0, 0.0, 0.0
    for row in range(len(time)):
        while added < row and (time[added] > time[row] or not ended[added]):
            node, total = rank[added] + 1, total + weight[added]
            while node < len(tree):
                tree[node] += weight[added]
                node += node & -node
            added += 1
        if ended[row]:
            wrong = 0.0
            for node in rank[row], rank[row] + 1:  # the mean of the two counts a tie as half
                while node > 0:
                    wrong += tree[node] / 2
                    node -= node & -node
            right, pairs = right + weight[row] * (total - wrong), pairs + weight[row] * total
    return right, pairs
