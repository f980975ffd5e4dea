"""Scoring by stepping down the trees: for few rows, deep trees, and any processor.

Many (tree, row) pairs step together and without branches, so the processor overlaps their cache misses.
"""

import math

import numpy as np

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Array, Singles
from lossforge.runtime.jit import compiled

LANES = 128
# The four 32-bit words of a node, which share one cache line.
SLOT, LEFT, THRESHOLD, VALUE = (np.uint64(word) for word in range(4))


class Walk:
    def __init__(self, forest: Forest) -> None:
        nodes = forest.nodes
        leaf = nodes["left"] < 0
        words = np.empty((len(nodes), 4), np.uint32)
        # Each column has two slots in a row's block: one that sends missing values left, and one right.
        words[:, SLOT] = 2 * nodes["column"] + (nodes["missing_left"] == 0)
        # A leaf points at itself, and nothing is at or above NaN, so a lane that arrives there stays.
        words[:, LEFT] = 4 * np.where(leaf, np.arange(len(nodes)), nodes["left"])
        words[:, THRESHOLD] = np.where(leaf, np.float32(np.nan), nodes["threshold"]).view(np.uint32)
        words[:, VALUE] = np.ascontiguousarray(nodes["value"]).view(np.uint32)
        self._tables = (
            words.ravel(),
            words.ravel().view(np.float32),
            4 * forest.roots.astype(np.uint32),
            forest.depths,
            np.unique(forest.splits["column"]).astype(np.uint32),
        )

    def add(self, values: Singles, row_step: int, column_step: int, sums: Singles) -> None:
        _walk(values, row_step, column_step, sums, *self._tables)


@compiled
def _walk(
    values: Singles,
    row_step: int,
    column_step: int,
    sums: Singles,
    words: Array,
    reals: Singles,
    roots: Array,
    depths: Array,
    used: Array,
) -> None:
    rows, outputs = sums.shape
    width = 2 * (used[-1] + 1) if len(used) else 2
    block = np.zeros(min(rows, LANES) * width, np.float32)
    node, origin = np.empty(LANES, np.uint32), np.empty(LANES, np.uint32)
    for start in range(0, rows, LANES):
        size = min(LANES, rows - start)
        for column in used:
            for row in range(size):
                value = values[(start + row) * row_step + column * column_step]
                block[row * width + 2 * column] = value
                block[row * width + 2 * column + 1] = np.inf if math.isnan(value) else value
        together = LANES // size
        for lane in range(together * size):
            origin[lane] = lane % size * width
        output = 0
        for first in range(0, len(roots), together):
            trees, depth = min(together, len(roots) - first), 0
            for tree in range(trees):
                depth = max(depth, depths[first + tree])
                for row in range(size):
                    node[np.uint64(tree * size + row)] = roots[first + tree]
            for _ in range(depth):
                for lane in range(trees * size):
                    at = np.uint64(node[lane])
                    right = block[np.uint64(origin[lane] + words[at + SLOT])] >= reals[at + THRESHOLD]
                    node[lane] = words[at + LEFT] + 4 * right
            for tree in range(trees):
                for row in range(size):
                    leaf = np.uint64(node[np.uint64(tree * size + row)])
                    sums[np.uint64(start + row), np.uint64(output)] += reals[leaf + VALUE]
                output = output + 1 if output + 1 < outputs else 0
