"""The scan's vector steps, each of which takes a block of rows through one tree.

The first two find each row's exit: a byte that numbers the places where it can leave the tree. The third adds the
exits' leaves. `code` is 32-bit words, which `scan_tables` writes.
"""

from functools import partial

import numpy as np
from numba.core import cgutils

from lossforge.scoring import vectors
from lossforge.scoring.ranks import BLOCK
from lossforge.scoring.vectors import (
    BYTES,
    FLOATS,
    LONG,
    TABLE,
    TABLE_BITS,
    VECTOR,
    WORD,
    WORDS,
    Builder,
    Path,
    Value,
    emitted,
    load,
    moved,
    store,
)

EXIT_BITS = 8
# The words of a split that is taken on its own. The last three repeat a byte, since a word fills a vector at no cost.
PLANE, RANK, OWN_EXIT, NEW_EXIT = range(4)
WORDS_A_SPLIT = 4
# The vectors of rows that share the reading of a split, and that fit in registers.
VECTORS_AT_ONCE = min(8, BLOCK // VECTOR)
# A split waits for the one before it. With few vectors that leaves the processor idle, so unrelated ones go in pairs.
SPLITS_AT_ONCE = 8 // VECTORS_AT_ONCE
# Where `add_leaves` keeps each row's total: of every 16 rows, interleaving sends each four to another vector.
SLOTS = np.arange(BLOCK, dtype=np.uint32).reshape(-1, 4, VECTOR // TABLE, 4).swapaxes(1, 2).ravel()


@emitted()
def exits_by_level(builder: Builder, planes: Value, rows: Value, code: Value, levels: Value, exits: Value) -> None:
    """For a tree padded to a perfect one: at each level, a row's path selects its byte and its split's rank.

    The code is the splits' plane offsets, with level n from 2**n on; then their ranks likewise, a byte each.
    """
    for row in vectors.loop(builder, rows, VECTOR):
        here = moved(builder, planes, row)
        # With the loop inside the cases, LLVM would hoist all the offsets out of it, and run out of registers.
        for depth in vectors.cases(builder, levels, range(EXIT_BITS + 1)):
            path, ranks = Path(builder, BYTES), _as_bytes(builder, moved(builder, code, 2**depth))
            for level in range(depth):
                values = path.choose(partial(_in_plane, builder, here, moved(builder, code, 2**level)))
                path.turn(builder.icmp_signed(">", values, path.entry(moved(builder, ranks, 2**level))))
            store(builder, exits, row, path.index)


@emitted()
def exits_by_split(builder: Builder, planes: Value, rows: Value, code: Value, splits: Value, exits: Value) -> None:
    """For a tree that is far from full: each split is tried, parents first, and no padding is paid for.

    All rows start at exit 0. A split moves those at its own exit that go right to a new one; the others stay.
    """
    words = builder.mul(splits, LONG(WORDS_A_SPLIT))
    for first in vectors.loop(builder, rows, VECTORS_AT_ONCE * VECTOR):
        starts = [builder.add(first, LONG(number * VECTOR)) for number in range(VECTORS_AT_ONCE)]
        variables = [cgutils.alloca_once_value(builder, BYTES(0)) for _ in starts]
        for word in vectors.loop(builder, words, SPLITS_AT_ONCE * WORDS_A_SPLIT):
            held = [builder.load(variable) for variable in variables]
            for member in range(SPLITS_AT_ONCE):
                split = moved(builder, moved(builder, code, word), member * WORDS_A_SPLIT)
                rank, own, new = (_spread(builder, split, field) for field in (RANK, OWN_EXIT, NEW_EXIT))
                for row, variable, before in zip(starts, variables, held, strict=True):
                    right = builder.icmp_signed(
                        ">", _in_plane(builder, moved(builder, planes, row), split, PLANE), rank
                    )
                    moves = builder.and_(right, builder.icmp_signed("==", before, own))
                    builder.store(builder.select(moves, new, builder.load(variable)), variable)
        for row, variable in zip(starts, variables, strict=True):
            store(builder, exits, row, builder.load(variable))


@emitted()
def add_leaves(builder: Builder, exits: Value, rows: Value, code: Value, exit_bits: Value, totals: Value) -> None:
    """The code is four tables by exit, one for each byte of the leaves' floats."""
    for bits in vectors.cases(builder, exit_bits, range(TABLE_BITS, EXIT_BITS + 1)):
        tables = [moved(builder, _as_bytes(builder, code), byte << bits) for byte in range(4)]
        for row in vectors.loop(builder, rows, VECTOR):
            path = Path.to(builder, load(builder, exits, row, BYTES), bits)
            for number, leaf in enumerate(vectors.zipped(builder, [*map(path.entry, tables)], size=1)):
                total = moved(builder, moved(builder, totals, row), number * FLOATS.count)
                store(builder, total, 0, builder.fadd(load(builder, total, 0, FLOATS), builder.bitcast(leaf, FLOATS)))


def _in_plane(builder: Builder, planes: Value, code: Value, word: int) -> Value:
    """The rows' bytes in the plane whose offset is code[word]."""
    return load(builder, planes, builder.zext(load(builder, code, word, WORD), LONG), BYTES)


def _spread(builder: Builder, code: Value, word: int) -> Value:
    return builder.bitcast(vectors.repeated(builder, load(builder, code, word, WORD), WORDS), BYTES)


def _as_bytes(builder: Builder, pointer: Value) -> Value:
    return builder.bitcast(pointer, vectors.BYTE.as_pointer())
