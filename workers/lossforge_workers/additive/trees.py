"""Curves as trees, so that scoring, explanations and exports need know nothing else."""

from collections.abc import Sequence

import numpy as np

from lossforge.bundle import NODE, Forest
from lossforge.features.encoder import FLOAT32_MAX
from lossforge.runtime.arrays import Array, Floats, Singles
from lossforge.runtime.jit import compiled
from lossforge_workers.additive.curves import Curve


def as_forest(intercept: Floats, curves: Sequence[tuple[Curve, Array]], tolerance: float) -> Forest:
    """One round for the intercept, and one for each curve, which comes with its values [bins, outputs].

    Bins whose values have a variance below `tolerance` share a leaf, and a curve that is flat by that rule is left out.
    """
    first = Forest.of_constant(np.zeros(len(intercept))).nodes
    first["value"] = intercept
    trees = np.split(first, len(first))
    for curve, by_bin in curves:
        own = [
            _grow(np.zeros(2 * len(values) - 1, NODE), curve.column, curve.edges, curve.weights, values, tolerance)
            for values in np.array(by_bin.T, np.float64, order="C")
        ]
        trees += own if any(len(tree) > 1 for tree in own) else []
    sizes = np.array([len(tree) for tree in trees])
    roots, nodes = sizes.cumsum() - sizes, np.concatenate(trees)
    nodes["left"] = np.where(nodes["left"] < 0, -1, nodes["left"] + np.repeat(roots, sizes))
    return Forest(nodes, roots.astype(np.int32), np.zeros(len(intercept)))


@compiled
def _grow(nodes: Array, column: int, edges: Singles, weights: Floats, values: Floats, tolerance: float) -> Array:
    """The root parts the last bin, that of missing values, from the others. Every other split halves its bins."""
    lows, highs, made, at = np.zeros(len(nodes), np.int64), np.full(len(nodes), len(values)), 1, 0
    while at < made:
        node, low, high = nodes[at], lows[at], highs[at]
        node["cover"] = weights[low:high].sum()
        mean, variance = _moments(weights[low:high], values[low:high])
        if high - low == 1 or variance < tolerance:
            node["left"], node["value"] = -1, mean
        else:
            middle = (low + high) // 2 if at else high - 1
            node["column"], node["left"], node["threshold"] = column, made, edges[middle - 1] if at else FLOAT32_MAX
            for start, end in (low, middle), (middle, high):
                lows[made], highs[made], made = start, end, made + 1
                moved = _moments(weights[start:end], values[start:end])[0] - mean
                node["gain"] += weights[start:end].sum() * moved**2
        at += 1
    return nodes[:made]


@compiled
def _moments(weights: Floats, values: Floats) -> tuple[float, float]:
    """The mean and the variance. Without any weight, both are 0."""
    total = max(weights.sum(), 1e-300)
    mean = (weights * values).sum() / total
    return mean, (weights * (values - mean) ** 2).sum() / total


def warm() -> None:
    _grow(np.zeros(1, NODE), 0, np.zeros(0, np.float32), np.ones(1), np.ones(1), 1.0)
