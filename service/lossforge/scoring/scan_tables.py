"""A forest laid out for `scan`."""

import numpy as np

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Array, Singles
from lossforge.scoring.scan import BLOCK, EDGES, TABLE, TABLE_LEVELS, scan

# A byte ranks a value among at most 255 thresholds. A column with more takes several pages.
PAGE = EDGES - 1


class Scan:
    def __init__(self, forest: Forest) -> None:
        page_columns, edges, node_offsets, node_ranks = _rank_thresholds(forest)
        trees = np.empty((len(forest.roots), 4), np.int64)
        trees[:, 0], trees[:, 3] = forest.depths, np.arange(len(trees)) % forest.outputs
        offsets, tables = np.empty(0, np.uint32), np.empty(0, np.uint8)
        for depth in np.unique(forest.depths).tolist():
            members = np.flatnonzero(forest.depths == depth)
            more_offsets, more_tables = _pad(forest, forest.roots[members], depth, node_offsets, node_ranks)
            trees[members, 1] = len(offsets) + np.arange(len(members)) * more_offsets.shape[1]
            trees[members, 2] = len(tables) + np.arange(len(members)) * more_tables.shape[1]
            offsets, tables = np.append(offsets, more_offsets), np.append(tables, more_tables)
        self._tables = (page_columns, edges, trees, offsets, tables)

    def add(self, values: Singles, row_step: int, column_step: int, sums: Singles) -> None:
        scan(values, row_step, column_step, sums, *self._tables)


def _rank_thresholds(forest: Forest) -> tuple[Array, Singles, Array, Array]:
    """Each page's column and edges; each node's plane of bytes, and its threshold's rank there."""
    nodes = forest.nodes
    splits = np.flatnonzero(nodes["left"] >= 0)
    splits = splits[np.lexsort((nodes["threshold"][splits], nodes["column"][splits]))]
    columns, thresholds = nodes["column"][splits], nodes["threshold"][splits]
    new_column = np.diff(columns, prepend=-1) != 0
    new_edge = new_column | (thresholds != np.roll(thresholds, 1))
    edge = np.cumsum(new_edge) - 1
    rank = (edge - np.maximum.accumulate(np.where(new_column, edge, 0))) % PAGE
    new_page = new_edge & (rank == 0)
    page = np.cumsum(new_page) - 1

    # No value reaches NaN. Every 16th edge is repeated in front, for the first step of the search.
    edges = np.full((new_page.sum(), EDGES), np.nan, np.float32)
    edges[page, rank] = thresholds
    edges = np.hstack([edges[:, TABLE - 1 :: TABLE], edges])
    offsets, ranks = np.zeros(len(nodes), np.uint32), np.zeros(len(nodes), np.int8)
    offsets[splits] = (2 * page + (nodes["missing_left"][splits] == 0)) * BLOCK
    ranks[splits] = rank - 128
    return columns[new_page].astype(np.int64), edges.ravel(), offsets, ranks.view(np.uint8)


def _pad(forest: Forest, roots: Array, depth: int, offsets: Array, ranks: Array) -> tuple[Array, Array]:
    """For trees of one depth: node offsets level by level; then tables of thresholds and of the leaves' bytes."""
    left, level = forest.nodes["left"], roots[:, None]
    tree_offsets, tables = [np.empty((len(roots), 0), np.uint32)], []
    for _ in range(depth):
        tree_offsets.append(offsets[level])
        tables.append(_as_tables(ranks[level]))
        # An early leaf stands in for both of its missing children.
        children = [np.where(left[level] < 0, level, left[level] + side) for side in (0, 1)]
        level = np.stack(children, axis=2).reshape(len(roots), -1)
    leaves = forest.nodes["value"][level].view(np.uint8).reshape(len(roots), -1, 4)
    tables += [_as_tables(leaves[:, :, byte]) for byte in range(4)]
    return np.hstack(tree_offsets), np.hstack(tables)


def _as_tables(level: Array) -> Array:
    """Reorder a level's bytes so that the first decisions index a table and the later ones pick it."""
    trees, count = level.shape
    if count <= TABLE:
        return np.pad(level, ((0, 0), (0, TABLE - count)))
    return level.reshape(trees, 2**TABLE_LEVELS, -1).transpose(0, 2, 1).reshape(trees, count)
