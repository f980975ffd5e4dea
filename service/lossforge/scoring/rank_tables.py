"""A forest's thresholds as pages of edges, and its nodes with ranks in their place."""

import numpy as np

from lossforge.bundle import NODE, Forest
from lossforge.runtime.arrays import Array
from lossforge.scoring.kernel import kernel
from lossforge.scoring.ranks import GROUP, HIGHEST, LOWEST, PAGE, Pages
from lossforge.scoring.walk import Nodes, packed

# Multiplying by 2**64 over the golden ratio spreads similar keys over a hash table.
SPREAD = np.uint64(0x9E3779B97F4A7C15)


def _heap_order(levels: int) -> Array:
    """The edges that a binary search of this many levels meets: the middle one, those of its halves, and so on."""
    order = np.zeros(PAGE + 1, np.uint8)
    for level in range(levels):
        run = 2 ** (levels - level)
        order[2**level : 2 ** (level + 1)] = range(run // 2 - 1, 2**levels, run)
    return order


HEAP_ORDERS = np.array([_heap_order(levels) for levels in range(PAGE.bit_length() + 1)])


def ranked(forest: Forest) -> tuple[Pages, Nodes]:
    # numba would compile again for the read-only arrays of a loaded bundle, so all are passed as such.
    nodes = np.ascontiguousarray(forest.nodes).view(NODE)
    nodes.flags.writeable = False
    node_edges, first_uses = _number_edges(nodes)
    pages, edge_pages, edge_ranks = _paged(nodes["column"][first_uses], nodes["threshold"][first_uses])
    return pages, Nodes(_links(nodes, node_edges, edge_pages, edge_ranks), nodes["value"].copy())


@kernel
def _number_edges(nodes: Array) -> tuple[Array, Array]:
    """Numbers the distinct (column, threshold) pairs: each split's number, and each number's first node.

    By hashing, since a sort of all the splits would take most of a scorer's time to build.
    """
    bits = 1
    while 1 << bits < len(nodes):
        bits += 1
    # Under half of the nodes are splits, so the table stays half empty.
    slots = np.full(1 << bits, -1, np.int32)
    node_edges, first_uses, count = np.empty(len(nodes), np.int32), np.empty(len(nodes), np.int32), 0
    for at in range(len(nodes)):
        if nodes[at].left < 0:
            continue
        column, threshold = nodes[at].column, np.float32(nodes[at].threshold)
        key = np.uint64(column) << np.uint64(32) | np.uint64(threshold.view(np.uint32))
        slot = np.int64(key * SPREAD >> np.uint64(64 - bits))
        while slots[slot] >= 0:
            other = nodes[first_uses[slots[slot]]]
            if other.column == column and other.threshold == threshold:
                break
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot], first_uses[count] = count, at
            count += 1
        node_edges[at] = slots[slot]
    return node_edges, first_uses[:count]


def _paged(columns: Array, thresholds: Array) -> tuple[Pages, Array, Array]:
    """The pages, and each edge's page and rank.

    A column's edges fill its pages in order of first use. The members of an ensemble have thresholds of their own,
    and so each reads few planes.
    """
    # NumPy sorts small integers by radix.
    by_column = np.argsort(columns.astype(np.min_scalar_type(columns.max(initial=0))), kind="stable")
    columns, thresholds = columns[by_column], thresholds[by_column]
    counts = np.bincount(columns)
    place = (np.arange(len(columns)) - np.repeat(counts.cumsum() - counts, counts)) % PAGE
    page = np.cumsum(place == 0) - 1
    rising = np.argsort(page << 32 | _in_order(thresholds))
    edges = np.full((np.count_nonzero(place == 0), PAGE + 1), np.nan, np.float32)
    edges[page, place] = thresholds[rising]
    edge_pages, edge_ranks = np.empty_like(page), np.empty_like(place)
    edge_pages[by_column], edge_ranks[by_column[rising]] = page, LOWEST + place
    return _pages(columns[place == 0].astype(np.int64), edges), edge_pages, edge_ranks


def _pages(columns: Array, edges: Array) -> Pages:
    levels = np.ceil(np.log2((~np.isnan(edges)).sum(axis=1) + 1)).astype(np.int64)
    heaps = np.take_along_axis(edges, HEAP_ORDERS[levels], axis=1)
    return Pages(columns, edges, edges[:, GROUP - 1 :: GROUP].copy(), levels, heaps)


def _in_order(values: Array) -> Array:
    """Unsigned integers that sort as these floats do."""
    bits = values.view(np.uint32)
    return np.where(np.signbit(values), ~bits, bits | 2**31)


@kernel
def _links(nodes: Array, node_edges: Array, edge_pages: Array, edge_ranks: Array) -> Array:
    links = np.empty(len(nodes), np.int64)
    for at in range(len(nodes)):
        if nodes[at].left < 0:
            # A leaf is its own left child, and no byte is above the highest, so a row that arrives there stays.
            links[at] = packed(0, HIGHEST, at)
        else:
            plane = 2 * edge_pages[node_edges[at]] + (nodes[at].missing_left == 0)
            links[at] = packed(plane, edge_ranks[node_edges[at]], nodes[at].left)
    return links
