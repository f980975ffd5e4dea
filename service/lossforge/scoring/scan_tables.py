"""A forest laid out for `scan`."""

import numpy as np

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Array
from lossforge.runtime.jit import inlined
from lossforge.scoring.kernel import kernel
from lossforge.scoring.ranks import BLOCK, HIGHEST
from lossforge.scoring.scan import TREE
from lossforge.scoring.scan_steps import EXIT_BITS, NEW_EXIT, OWN_EXIT, PLANE, RANK, SPLITS_AT_ONCE, WORDS_A_SPLIT
from lossforge.scoring.vectors import TABLE, TABLE_BITS
from lossforge.scoring.walk import Nodes, unpacked

EXITS = 2**EXIT_BITS
# A split on its own takes about as long as this many nodes of a padded tree.
SPLIT_COST = 2
# What a tree with more leaves than exits takes by level. One more would cost more than the step that it saves.
TOP_LEVELS = 7
EVERY_BYTE = 0x01010101


def trees_and_code(forest: Forest, nodes: Nodes) -> tuple[Array, Array]:
    trees, words = _plan(forest)
    code = np.zeros(words, np.uint32)
    _write(trees, code, forest.roots.astype(np.int64), *nodes)
    return trees, code


def _plan(forest: Forest) -> tuple[Array, int]:
    """How each tree is taken and where its code goes; and the length of all the code."""
    depths, splits = forest.depths.astype(np.int64), np.diff(forest.roots, append=len(forest.nodes)) // 2
    deep = depths > EXIT_BITS
    by_split = np.where(deep, splits < EXITS, SPLIT_COST * splits < 2 ** np.minimum(depths, EXIT_BITS) - 1)
    levels = np.where(by_split, 0, np.where(deep, TOP_LEVELS, depths))
    trees = np.empty(len(depths), TREE)
    trees["levels"], trees["splits"] = levels, np.where(by_split, splits, 0)
    trees["steps"] = np.where(by_split, 0, depths - levels)
    trees["exit_bits"] = np.maximum(np.where(by_split, np.ceil(np.log2(splits + 1)), levels), TABLE_BITS)

    # Splits run short of partners at most once a level. A padded node takes five bytes, rounded up to whole tables.
    with_idle, tables = splits + (SPLITS_AT_ONCE - 1) * depths, -(-5 * 2**levels // TABLE)
    split_words = np.where(by_split, WORDS_A_SPLIT * with_idle, tables * TABLE // 4)
    words = split_words + 2 ** trees["exit_bits"]
    trees["splits_at"] = np.cumsum(words) - words
    trees["exits_at"] = trees["splits_at"] + split_words
    return trees, int(words.sum())


@kernel
def _write(trees: Array, code: Array, roots: Array, links: Array, values: Array) -> None:
    """Fills in the code, and adds the idle splits to each tree's count."""
    exit_nodes, scratch = np.empty(EXITS, np.int64), np.empty(2 * EXITS, np.int64)
    value_bytes = values.view(np.uint8)
    for number in range(len(trees)):
        tree = trees[number]
        own_code, exit_table = code[tree.splits_at :], code[tree.exits_at :]
        if tree.splits:
            exits, tree.splits = _write_splits(own_code, links, roots[number], exit_nodes, scratch)
        else:
            exits = _write_levels(own_code, links, roots[number], tree.levels, exit_nodes, scratch)
        if tree.steps:
            for way in range(exits):
                exit_table[way] = exit_nodes[way]
        else:
            table_bytes = exit_table.view(np.uint8)
            for way in range(exits):
                for byte in range(4):
                    table_bytes[(byte << tree.exit_bits) + way] = value_bytes[4 * exit_nodes[way] + byte]


@inlined
def _write_levels(code: Array, links: Array, root: int, levels: int, exit_nodes: Array, heap: Array) -> int:
    """Writes the code for `exits_by_level`, and each exit's node. Returns the number of exits."""
    exits = 1 << levels
    ranks = code[exits:].view(np.int8)
    heap[1] = root
    for place in range(1, exits):
        plane, ranks[place], left = unpacked(links[heap[place]])
        code[place] = plane * BLOCK
        # An early leaf stands in for both of its missing children.
        heap[2 * place], heap[2 * place + 1] = left, left + (left != heap[place])
    for way in range(exits):
        exit_nodes[way] = heap[exits + way]
    return exits


@inlined
def _write_splits(code: Array, links: Array, root: int, exit_nodes: Array, queue: Array) -> tuple[int, int]:
    """Writes the code for `exits_by_split`, and each exit's node. Returns the numbers of exits and of splits."""
    exit_nodes[0], exits, written = root, 1, 0
    # The exits whose nodes are still to be split.
    queue[0], head, tail = 0, 0, 1
    while head < tail:
        # A split cannot go together with its parent. Where no other is ready, an idle one moves no rows.
        ready = tail
        for _ in range(SPLITS_AT_ONCE):
            word = WORDS_A_SPLIT * written
            written += 1
            if head == ready:
                code[word + RANK] = HIGHEST * EVERY_BYTE
                continue
            own, new = queue[head], exits
            plane, rank, left = unpacked(links[exit_nodes[own]])
            code[word + PLANE], code[word + RANK] = plane * BLOCK, (rank & 255) * EVERY_BYTE
            code[word + OWN_EXIT], code[word + NEW_EXIT] = own * EVERY_BYTE, new * EVERY_BYTE
            head, exits = head + 1, exits + 1
            for way, node in ((own, left), (new, left + 1)):
                exit_nodes[way], queue[tail] = node, way
                is_split = unpacked(links[node])[2] != node
                tail += is_split
    return exits, written
