"""Target encoding. Each level of a category becomes the shrunken step that the loss would take on its rows.

That is a smoothed target mean which also suits exposures, weights and robust losses. It leaves only numeric splits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lossforge.runtime.arrays import Array, Indices, Singles
from lossforge.tasks import cutoffs

# A lookup's table has a row for what each part trains on, one for what early stopping watches, and one that is served.
PARTS = 5
WATCHED, SERVED = PARTS, PARTS + 1
PRIOR_ROWS = (0.1, 100)


class Lookup(NamedTuple):
    table: Singles  # [PARTS + 2, codes]
    proven: bool = True  # that the levels differ


class Signal(NamedTuple):
    evidence: float  # that the levels differ at all, in standard deviations
    prior_rows: float  # how much weight to give to "this level is average"


def share_out(rows: int, groups: Indices | None) -> Indices:
    """Each row's part, for cross-fitting. Rows that stay together in a split do so here too."""
    parts = np.random.default_rng(0).integers(PARTS, size=rows, dtype=np.int8)
    return parts if groups is None else parts[groups]


def signal(codes: Indices, gradient: Array, curvature: Array) -> Signal:
    """A one-way analysis of variance."""
    sums, weights = np.bincount(codes, gradient), np.bincount(codes, curvature)
    sums, weights = sums[weights > 0], weights[weights > 0]
    total, freedom = weights.sum(), len(weights) - 1
    noise = float(np.square(gradient, dtype=np.float64).sum() / total) if freedom > 0 else 0.0
    if noise <= 0:
        return Signal(0.0, 1.0)
    between = float((sums**2 / weights).sum() - sums.sum() ** 2 / total)
    excess = between - freedom * noise
    spread = total - (weights**2).sum() / total
    variance = excess / spread if spread > 0 else 0
    prior = max(noise - variance, 0) / variance if variance > 0 else np.inf
    return Signal(excess / noise / np.sqrt(2 * freedom), float(np.clip(prior, *PRIOR_ROWS)))


@dataclass
class Category:
    """One column on one fit's training rows. After the levels' codes come one for missing and one for unseen."""

    codes: Indices
    size: int
    parts: Indices

    def __post_init__(self) -> None:
        self.counts = np.bincount(self.codes, minlength=self.size)
        self.seen = int(np.count_nonzero(self.counts))

    def ranks(self, gradient: Array, curvature: Array) -> Lookup:
        """They keep apart levels of equal mean, which may still matter beside another column."""
        sums, weights = (np.bincount(self.codes, values, self.size) for values in (gradient, curvature))
        steps = -sums / (weights + signal(self.codes, gradient, curvature).prior_rows)
        ranks = np.argsort(np.argsort(steps, kind="stable"))
        return Lookup(self._table(np.tile(ranks, (PARTS + 2, 1)), learns_unseen=False))

    def steps(self, gradient: Array, curvature: Array) -> Lookup:
        curvature = curvature / (curvature.mean(dtype=np.float64) or 1)  # so that the prior counts rows
        gradient = gradient - curvature * gradient.mean(dtype=np.float64)
        evidence, prior = signal(self.codes, gradient, curvature)
        cells = self.parts.astype(np.intp) * self.size + self.codes
        sums, weights = (np.bincount(cells, v, PARTS * self.size).reshape(PARTS, -1) for v in (gradient, curvature))
        table = np.tile(-sums.sum(axis=0) / (weights.sum(axis=0) + prior), (PARTS + 2, 1))
        # A rare level's rows train on a value made without them, or the trees would learn to read it back.
        others = -(sums.sum(axis=0) - sums) / (weights.sum(axis=0) - weights + prior * (1 - 1 / PARTS))
        rare = self.counts < np.clip(cutoffs.COMMON_LEVEL_PRIORS * prior, *cutoffs.COMMON_LEVEL_ROWS)
        table[:PARTS, rare] = others[:, rare]
        learns_unseen = int(np.count_nonzero(self.counts == 1)) >= cutoffs.ROWS_LIKE_UNSEEN
        return Lookup(self._table(table, learns_unseen), evidence >= cutoffs.LEVEL_EVIDENCE)

    def _table(self, values: Array, learns_unseen: bool) -> Singles:
        """Unless the trees learn what a new level is like, it is served as NaN, which `average_unseen` then routes."""
        table = values.astype(np.float32)
        if not learns_unseen:
            table[SERVED, -2:][self.counts[-2:] == 0] = np.nan
        return table
