"""Exact path-dependent TreeSHAP, by quadrature and for many rows at once.

Let each column be known with probability t. A tree's expected value is then a polynomial in t, and a column's Shapley
value is the integral over [0, 1] of what knowing that column adds. Gauss-Legendre with half as many points as the tree
has levels integrates it exactly.

At a split, a share `left_share + known * pull` of the probability goes left, where
- `left_share` is the left child's part of the cover;
- `known` is the chance that the column is known, given that the path got here;
- `pull` is what knowing it does to the share: all goes the row's way. It is 0 for a row that left this path at an
  earlier split on the same column.
So one pass down gives each node's `reach`, and one pass up its expected `value`. Every step is a weighted mean, which
keeps deep trees and empty nodes safe, and there is no division for each row.
"""

import math

import numpy as np

from lossforge.bundle import Forest
from lossforge.bundle.forest import MAX_DEPTH
from lossforge.runtime.arrays import Array, Floats, Singles
from lossforge.runtime.jit import compiled

LANES = 128

# The ancestors that split on the same column let values in [low, high) through, and a part `passed` of the cover.
SPLIT = np.dtype(
    [
        *((name, "i4") for name in ("column", "depth", "side", "left_slot", "right_slot")),
        *((name, "f4") for name in ("threshold", "low", "high", "missing_pull", "left_share", "passed")),
        *((name, "f4") for name in ("left_leaf", "right_leaf")),
    ]
)


class TreeShap:
    def __init__(self, forest: Forest) -> None:
        self._splits, self._visits, self._ends, means = _lay_out(forest.nodes.copy(), forest.roots.astype(np.int64))
        self._orders = (forest.depths.astype(np.int64) + 1) // 2
        most = max(int(self._orders.max()), 1)
        self._points, self._weights = np.zeros((2, most + 1, most), np.float32)
        for order in range(1, most + 1):
            points, weights = np.polynomial.legendre.leggauss(order)
            self._points[order, :order], self._weights[order, :order] = (points + 1) / 2, weights / 2
        self.base: Floats = forest.base + means.reshape(-1, forest.outputs).sum(axis=0)

    def add(self, matrix: Singles, owners: Array, totals: Floats) -> None:
        """Add column c's values to totals[owners[c]]. `matrix` is [rows, columns]; `totals` [owners, outputs, rows]."""
        tables = (self._splits, self._visits, self._ends, self._orders, self._points, self._weights)
        _integrate(np.ascontiguousarray(matrix.T), owners, totals, *tables)


@compiled
def _lay_out(nodes: Array, roots: Array) -> tuple[Array, Array, Array, Floats]:
    """The splits; depth-first visits to them (i going down, ~i coming up); each tree's last visit and mean value."""
    count = (len(nodes) - len(roots)) // 2
    splits, visits = np.zeros(count, SPLIT), np.empty(2 * count, np.int32)
    ends, means = np.empty(len(roots), np.int64), np.zeros(len(roots))
    path, numbers = np.empty(MAX_DEPTH + 1, np.int64), np.empty(MAX_DEPTH + 1, np.int64)
    sides, reach = np.empty(MAX_DEPTH + 1, np.int64), np.ones(MAX_DEPTH + 1)
    made = visited = 0
    for tree in range(len(roots)):
        depth, path[0], sides[0] = 0, roots[tree], -1
        while depth >= 0:
            node = nodes[path[depth]]
            if node["left"] < 0:
                means[tree] += reach[depth] * node["value"]
                depth -= 1
                continue
            sides[depth] += 1
            if sides[depth] == 0:
                _describe(splits, made, nodes, path, numbers, sides, depth)
                numbers[depth] = visits[visited] = made
                made, visited = made + 1, visited + 1
            if sides[depth] == 2:
                visits[visited] = ~numbers[depth]
                depth, visited = depth - 1, visited + 1
            else:
                share = splits[numbers[depth]]["left_share"]
                reach[depth + 1] = reach[depth] * (1 - share if sides[depth] else share)
                path[depth + 1], sides[depth + 1] = node["left"] + sides[depth], -1
                depth += 1
        ends[tree] = visited
    return splits, visits, ends, means


@compiled
def _describe(splits: Array, number: int, nodes: Array, path: Array, numbers: Array, sides: Array, depth: int) -> None:
    split, node = splits[number], nodes[path[depth]]
    left, right = nodes[node["left"]], nodes[node["left"] + 1]
    cover = np.float64(left["cover"]) + right["cover"]
    share = left["cover"] / cover if cover > 0 else 0.5
    low, high, passed, missing_pull = -np.inf, np.inf, 1.0, (1 - share if node["missing_left"] else -share)
    for level in range(depth):
        above = splits[numbers[level]]
        if above["column"] != node["column"]:
            continue
        if sides[level]:
            low, passed = max(low, above["threshold"]), passed * (1 - above["left_share"])
        else:
            high, passed = min(high, above["threshold"]), passed * above["left_share"]
        if (nodes[path[level]]["missing_left"] != 0) == (sides[level] == 1):
            missing_pull = 0.0
    split["column"], split["depth"], split["side"] = node["column"], depth, sides[depth - 1] if depth else 0
    split["threshold"], split["low"], split["high"] = node["threshold"], low, high
    split["missing_pull"], split["left_share"], split["passed"] = missing_pull, share, passed
    # A child's value is its leaf plus its slot, one of which is zero: slot 0 is never written.
    split["left_leaf"], split["left_slot"] = (left["value"], 0) if left["left"] < 0 else (0.0, 2 * depth + 3)
    split["right_leaf"], split["right_slot"] = (right["value"], 0) if right["left"] < 0 else (0.0, 2 * depth + 4)


@compiled
def _integrate(
    columns: Singles,
    owners: Array,
    totals: Floats,
    splits: Array,
    visits: Array,
    ends: Array,
    orders: Array,
    points: Singles,
    weights: Singles,
) -> None:
    rows, most, one, zero = columns.shape[1], points.shape[1], np.float32(1), np.float32(0)
    lanes, levels = min(rows, LANES), 2 * most
    pull, gain = np.empty((levels, lanes), np.float32), np.empty(lanes, np.float32)
    reach, value = np.ones((levels, most, lanes), np.float32), np.zeros((2 * levels + 1, most, lanes), np.float32)
    shares, known = np.empty(levels, np.float32), np.empty((levels, most), np.float32)
    for start in range(0, rows, LANES):
        size = min(LANES, rows - start)
        for tree in range(len(ends)):
            order, output = orders[tree], tree % totals.shape[1]
            for visit in range(ends[tree - 1] if tree else 0, ends[tree]):
                number = visits[visit]
                split = splits[max(number, ~number)]
                column, depth, side = split["column"], split["depth"], split["side"]
                share, passed = split["left_share"], split["passed"]
                if number >= 0:
                    low, high, threshold = split["low"], split["high"], split["threshold"]
                    missing_pull, shares[depth] = split["missing_pull"], share
                    for row in range(size):
                        cell = columns[column, np.uint64(start + row)]
                        step = one - share if cell < threshold else -share
                        step = step if (cell >= low) & (cell < high) else zero
                        pull[depth, row] = missing_pull if math.isnan(cell) else step
                    for point in range(order):
                        t = points[order, point]
                        known[depth, point] = t / (passed * (one - t) + t)
                        if depth:
                            level, slope = shares[depth - 1], known[depth - 1, point]
                            level, slope = (one - level, -slope) if side else (level, slope)
                            for row in range(size):
                                taken = level + slope * pull[depth - 1, row]
                                reach[depth, point, row] = reach[depth - 1, point, row] * taken
                    continue
                left_leaf, right_leaf = split["left_leaf"], split["right_leaf"]
                left_slot, right_slot, slot = split["left_slot"], split["right_slot"], 2 * depth + 1 + side
                for row in range(size):
                    gain[row] = zero
                for point in range(order):
                    slope = known[depth, point]
                    weight = weights[order, point] * passed * (slope / points[order, point]) ** 2
                    for row in range(size):
                        right = right_leaf + value[right_slot, point, row]
                        gap = left_leaf + value[left_slot, point, row] - right
                        value[slot, point, row] = right + (share + slope * pull[depth, row]) * gap
                        gain[row] += np.float32(weight) * reach[depth, point, row] * gap
                owner = owners[column]
                for row in range(size):
                    totals[owner, output, np.uint64(start + row)] += gain[row] * pull[depth, row]
