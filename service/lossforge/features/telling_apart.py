"""Whether some scores of the rows tell the spellings of a value apart.

A typo falls on any row alike. So each test bounds the chance of what is seen if the spellings were dealt out at random,
by a bound that holds for rare events and heavy tails too.
"""

import math

import numpy as np

from lossforge.features.spellings import Clusters, Variants
from lossforge.runtime.arrays import Array, Floats

TILTS = (0.25, 0.5, 1, 2)  # times the one that is best for a bell curve
SHUFFLES = 8
MOST_EXCESS = 8  # of one value's chi-square over its mean, so that no few values speak for the whole column


def tell_apart(values: list[Variants], scores: Array, chance: float) -> list[Clusters]:
    """`scores` is float32 [rows, any]. With at most this `chance`, mere typos are told apart."""
    if not values:
        return []
    pairs, tries = sum(len(variants) - 1 for variants in values), 2 * scores.shape[1] / chance
    found = [_clusters(variants, scores, math.log(tries * pairs)) for variants in values]
    undecided = [variants for variants, clusters in zip(values, found, strict=True) if len(clusters) == 1]
    if len(undecided) > 1 and _joint_evidence(undecided, scores) > math.log(tries):
        return [[[text] for text in variants] for variants in values]
    return found


def _clusters(variants: Variants, scores: Array, needed: float) -> Clusters:
    """Each spelling joins the commoner one that it is most like, unless it differs from all."""
    clusters: Clusters = []
    for text, rows in variants.items():
        evidence = [_evidence(scores[variants[first]], scores[rows], needed) for first, *_ in clusters]
        if min(evidence, default=math.inf) > needed:
            clusters.append([text])
        else:
            clusters[int(np.argmin(evidence))].append(text)
    return clusters


def _evidence(usual: Array, other: Array, needed: float) -> float:
    """Minus the logarithm of Chernoff's bound on the sum of `other`, for the most telling score."""
    rows = len(usual) + len(other)
    if math.lgamma(rows + 1) - math.lgamma(len(usual) + 1) - math.lgamma(len(other) + 1) < needed:
        return 0.0  # there are too few ways to deal these rows for any to be unlikely
    both, share = np.concatenate([usual, other], dtype=np.float64), len(other) / rows
    both -= both.mean(axis=0)
    total = both[len(usual) :].sum(axis=0)
    tilt = total / (share * (1 - share) * np.square(both).sum(axis=0) + 1e-300)
    if not (hopeful := tilt * total > needed / 2).any():
        return float((tilt * total).max() / 2)
    tilted = both[:, hopeful] * tilt[hopeful]
    bounds = [
        times * tilted[len(usual) :].sum(axis=0) - np.logaddexp(np.log1p(-share), np.log(share) + times * tilted).sum(0)
        for times in TILTS
    ]
    return float(np.max(bounds))


def _joint_evidence(values: list[Variants], scores: Array) -> float:
    """Rare codes can prove together what no pair of them can. Bernstein's bound on their analyses of variance."""
    spelled = [rows for variants in values for rows in variants.values()]
    sizes, counts = np.array(list(map(len, spelled))), np.array(list(map(len, values)))
    starts, firsts = np.cumsum(sizes) - sizes, np.cumsum(counts) - counts
    totals = np.add.reduceat(sizes, firsts)
    value = np.repeat(np.arange(len(values)), totals)
    centred = scores[np.concatenate(spelled)].astype(np.float64)
    centred -= (np.add.reduceat(centred, starts[firsts]) / totals[:, None])[value]
    variance = np.add.reduceat(centred**2, starts[firsts]) / (totals[:, None] - 1)

    def excess(dealt: Floats) -> Floats:
        between = np.add.reduceat(np.add.reduceat(dealt, starts) ** 2 / sizes[:, None], firsts)
        return np.asarray(np.minimum((between - (counts[:, None] - 1) * variance) / (variance + 1e-300), MOST_EXCESS))

    rng = np.random.default_rng(0)
    shuffled = (excess(centred[np.argsort(value + rng.random(len(value)))]) for _ in range(SHUFFLES))
    scatter = sum(np.square(each).sum(axis=0) for each in shuffled) / SHUFFLES
    total = np.maximum(excess(centred).sum(axis=0), 0)
    return float((total**2 / (2 * (scatter + MOST_EXCESS * total / 3) + 1e-300)).max())
