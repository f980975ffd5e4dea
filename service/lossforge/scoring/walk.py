"""Scoring by stepping down the trees: for few rows, and for the lower levels of large trees.

Many (tree, row) pairs step together and without branches, so the processor overlaps their cache misses.
"""

from typing import NamedTuple

import numpy as np

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Array, Singles
from lossforge.runtime.jit import inlined
from lossforge.scoring.kernel import Tables, kernel
from lossforge.scoring.ranks import HIGHEST, LOWEST, Pages, rank_row

LANES = 64


class Nodes(NamedTuple):
    """The forest's nodes, numbered as they are there."""

    links: Array  # see `packed`
    values: Singles


class Lanes(NamedTuple):
    """The trees, deepest first, so that those which step together take as many steps."""

    roots: Array
    depths: Array
    of_trees: Array  # each tree's place in this order

    @classmethod
    def of(cls, forest: Forest) -> "Lanes":
        order = np.argsort(-forest.depths, kind="stable")
        return cls(forest.roots[order].astype(np.uint32), forest.depths[order], np.argsort(order).astype(np.uint32))


@inlined
def packed(plane: int, rank: int, left: int) -> int:
    """A node in eight bytes. Adding a row's byte carries into `left` just when that byte is above `rank`."""
    return plane << 40 | (left << 8) + 255 - rank


@inlined
def unpacked(link: int) -> tuple[int, int, int]:
    """The plane, the rank and the left child."""
    return link >> 40, HIGHEST - ((link + LOWEST) & 255), (link + LOWEST) >> 8 & 0xFFFFFFFF


@inlined
def child(link: int, planes: Array, plane_size: int, row: int) -> np.uint32:
    """The node that the row goes on to."""
    return np.uint32((link + planes[np.uint64((link >> 40) * plane_size + row)]) >> 8)


@kernel
def walk(values: Singles, row_step: int, column_step: int, sums: Singles, tables: Tables) -> None:
    """Takes one row at a time through all the trees."""
    pages, nodes, lanes = Pages(*tables[0]), Nodes(*tables[1]), Lanes(*tables[2])
    rows, outputs = sums.shape
    trees = len(lanes.roots)
    planes = np.empty(2 * len(pages.columns), np.int8)
    at, leaves = np.empty(LANES, np.uint32), np.empty(trees, np.float32)
    for row in range(rows):
        rank_row(pages, values, row * row_step, column_step, planes)
        for first in range(0, trees, LANES):
            count = min(LANES, trees - first)
            for lane in range(count):
                at[lane] = lanes.roots[np.uint64(first + lane)]
            for _ in range(lanes.depths[first]):
                for lane in range(count):
                    at[lane] = child(nodes.links[at[lane]], planes, 1, 0)
            for lane in range(count):
                leaves[np.uint64(first + lane)] = nodes.values[at[lane]]
        for output in range(outputs):
            total = np.float32(0)
            for tree in range(output, trees, outputs):
                total += leaves[lanes.of_trees[np.uint64(tree)]]
            sums[row, output] = total
