"""Target encoding. Each level of a category becomes the shrunken step that the loss would take on that level's rows.

That is a smoothed target mean which also suits exposures, weights and robust losses. It leaves only numeric splits.
"""

from typing import NamedTuple

import numpy as np

from lossforge.runtime.arrays import Array, Indices, Singles

PARTS = 5
FEW_LEVELS = 16
# With this many rows, a row's own label barely moves its level's value.
COMMON_ROWS = 200
# In standard deviations. A many-valued column with less evidence than this would only feed the trees noise.
LEAST_EVIDENCE = 3.0
MOST_OUTPUTS = 8


class Signal(NamedTuple):
    evidence: float  # that the levels differ at all
    prior_rows: float  # how much weight to give to "this level is average"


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
    return Signal(excess / noise / np.sqrt(2 * freedom), float(np.clip(prior, 0.1, 100)))


def share_out(rows: int) -> Indices:
    """Each row's part, for cross-fitting."""
    return np.random.default_rng(0).integers(PARTS, size=rows, dtype=np.int8)


def fit_lookups(codes: Indices, size: int, parts: Indices, gradients: Array, curvatures: Array) -> list[Singles]:
    """Tables [PARTS + 1, size], one for each informative output: what each part trains on, then what is served.

    The last code stands for missing.
    """
    counts = np.bincount(codes, minlength=size)
    seen, tables = int((counts > 0).sum()), []
    if seen < 2:
        return []
    signals = [signal(codes, g, h) for g, h in zip(gradients, curvatures, strict=True)]
    for output in np.argsort([-s.evidence for s in signals], kind="stable")[: min(MOST_OUTPUTS, seen - 1)]:
        evidence, prior = signals[output]
        if seen > FEW_LEVELS and evidence < LEAST_EVIDENCE:
            break
        sums, weights = (
            np.bincount(parts.astype(np.intp) * size + codes, values[output], PARTS * size).reshape(PARTS, size)
            for values in (gradients, curvatures)
        )
        served = -sums.sum(axis=0) / (weights.sum(axis=0) + prior)
        table = np.tile(served, (PARTS + 1, 1))
        if seen > FEW_LEVELS:
            # A rare level's rows train on a value made without them, or the trees would learn to read it back.
            others = -(sums.sum(axis=0) - sums) / (weights.sum(axis=0) - weights + prior * (1 - 1 / PARTS))
            table[:PARTS] = np.where(counts < COMMON_ROWS, others, served)
        else:
            # Ranks keep apart levels of equal mean, which may still matter beside another column.
            table[:] = np.argsort(np.argsort(served, kind="stable"))
        table[:, counts == 0] = table[PARTS, -1]
        tables.append(table.astype(np.float32))
    return tables
