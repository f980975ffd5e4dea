"""Scoring many rows: a block of them becomes bytes, and passes through each tree in the way that suits that tree.

A full tree goes level by level, and a sparse one split by split. A large one goes by level at the top, and is walked
from there. So a tree's cost does not depend on its neighbours, and the leaves are still added in tree order.
"""

import numpy as np

from lossforge.runtime.arrays import Singles
from lossforge.scoring.kernel import Tables, kernel
from lossforge.scoring.ranks import BLOCK, Pages, rank_block
from lossforge.scoring.scan_steps import SLOTS, add_leaves, exits_by_level, exits_by_split
from lossforge.scoring.vectors import address, aligned
from lossforge.scoring.walk import Nodes, child

# How to take one tree.
TREE = np.dtype(
    [
        ("levels", np.int64),  # to take by level
        ("splits", np.int64),  # to take by split, instead
        ("steps", np.int64),  # to walk after that; if there are any, the exits lead to nodes, not to leaves' values
        ("exit_bits", np.int64),
        ("splits_at", np.int64),  # where in the code the splits are
        ("exits_at", np.int64),  # and where the table of what the exits lead to is
    ]
)


@kernel
def scan(values: Singles, row_step: int, column_step: int, sums: Singles, tables: Tables) -> None:
    pages, nodes, (trees, code) = Pages(*tables[0]), Nodes(*tables[1]), tables[2]
    rows, outputs = sums.shape
    planes, exits = aligned(2 * len(pages.columns) * BLOCK), aligned(BLOCK).view(np.uint8)
    totals, at = aligned(4 * outputs * BLOCK).view(np.float32), np.empty(BLOCK, np.uint32)
    for start in range(0, rows, BLOCK):
        size = min(BLOCK, rows - start)
        rank_block(pages, values, start * row_step, row_step, column_step, size, planes)
        totals[:] = 0
        for number in range(len(trees)):
            tree, total = trees[number], (number % outputs if outputs > 1 else 0) * BLOCK
            splits = address(code, tree.splits_at)
            if tree.splits:
                exits_by_split(address(planes, 0), size, splits, tree.splits, address(exits, 0))
            else:
                exits_by_level(address(planes, 0), size, splits, tree.levels, address(exits, 0))
            if tree.steps:
                for row in range(size):
                    at[row] = code[np.uint64(tree.exits_at + exits[row])]
                for _ in range(tree.steps):
                    for row in range(size):
                        at[row] = child(nodes.links[at[row]], planes, BLOCK, row)
                for row in range(size):
                    totals[np.uint64(total + SLOTS[row])] += nodes.values[at[row]]
            else:
                leaves = address(code, tree.exits_at)
                add_leaves(address(exits, 0), size, leaves, tree.exit_bits, address(totals, total))
        for row in range(size):
            for output in range(outputs):
                sums[start + row, output] = totals[output * BLOCK + SLOTS[row]]
