"""Where trees send a value that training never saw."""

import numpy as np

from lossforge.bundle import NODE, Forest
from lossforge.features.encoder import FLOAT32_MAX
from lossforge.runtime.arrays import Array, Indices
from lossforge.runtime.jit import compiled


def with_most_rows(forest: Forest, columns: Array) -> None:
    """Training gives no direction for a number that is never missing. The larger branch is the likelier."""
    nodes = forest.nodes
    # A split at the largest number is there only for missing values, and so says where they go.
    unguided = np.flatnonzero((nodes["left"] >= 0) & columns[nodes["column"]] & (nodes["threshold"] < FLOAT32_MAX))
    left = nodes["left"][unguided]
    nodes["missing_left"][unguided] = nodes["cover"][left] >= nodes["cover"][left + 1]


def average_unseen(forest: Forest, owners: Indices) -> None:
    """Make NaN in a category's columns count as the average of its levels. `owners` gives each column's, or -1.

    No one branch is average. So each split takes the side that keeps the total so far nearest to the average.
    """
    if owners.max() >= 0:
        _balance(forest.nodes, forest.roots.astype(np.int64), forest.outputs, owners.astype(np.int64))


@compiled
def _balance(nodes: Array, roots: Array, outputs: int, owners: Array) -> None:
    means, left_shares = np.zeros(len(nodes)), np.zeros(len(nodes))
    for at in range(len(nodes) - 1, -1, -1):
        left = nodes[at]["left"]
        if left < 0:
            means[at] = nodes[at]["value"]
        else:
            both = nodes[left]["cover"] + nodes[left + 1]["cover"]
            left_shares[at] = nodes[left]["cover"] / both if both > 0 else 0.5
            means[at] = means[left + 1] + left_shares[at] * (means[left] - means[left + 1])
    reach = np.zeros(len(nodes))
    for owner in range(owners.max() + 1):
        totals, tree = np.zeros(outputs), -1
        for at in range(len(nodes)):
            if tree + 1 < len(roots) and at == roots[tree + 1]:
                tree += 1
                reach[at] = 1
            left, share = nodes[at]["left"], left_shares[at]
            if left < 0:
                continue
            if owners[nodes[at]["column"]] == owner:
                before = totals[tree % outputs] - reach[at] * means[at]
                by_left, by_right = before + reach[at] * means[left], before + reach[at] * means[left + 1]
                is_free = nodes[at]["threshold"] < FLOAT32_MAX  # or it has a leaf for missing values
                share = 1.0 if is_free and abs(by_left) <= abs(by_right) else 0.0
                nodes[at]["missing_left"], totals[tree % outputs] = share, by_left if share else by_right
            reach[left], reach[left + 1] = reach[at] * share, reach[at] * (1 - share)


def warm() -> None:
    nodes = np.zeros(1, NODE)
    nodes["left"] = -1
    average_unseen(Forest(nodes, np.zeros(1, np.int32), np.zeros(1)), np.zeros(1, np.intp))
