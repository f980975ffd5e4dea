"""Scoring many rows with AVX2: values become bytes, and 32 rows pass through a tree at once.

A tree is padded to a perfect one. At each level, the decisions taken so far select each row's byte among the
level's nodes by blends, and its threshold by a byte shuffle. Four more shuffles put its leaf's float together.
LLVM does not find shuffles in scalar loops, so these two steps are written as vector IR. They share this file
with their caller because numba's disk cache watches only the caller's file.
"""

import math
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from lossforge.runtime.arrays import Array, Singles
from lossforge.runtime.jit import compiled, inlined

MAX_DEPTH = 8
BLOCK = 256
VECTOR = 32
# A shuffle indexes 16 bytes, which covers the first four decisions. Later ones choose among such tables.
TABLE, TABLE_LEVELS = 16, 4
EDGES, FEW_EDGES = 256, 64

BYTE, INT, FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()
BYTES = ir.VectorType(BYTE, VECTOR)


def available() -> bool:
    return "+avx2" in cpu_target.target_context.codegen().magic_tuple()[2]


def _load(builder: Any, pointer: Any, offset: Any, kind: Any) -> Any:
    return builder.load(_point(builder, pointer, offset, kind), align=1)


def _point(builder: Any, pointer: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(
        builder.gep(pointer, [INT(offset) if isinstance(offset, int) else offset]), kind.as_pointer()
    )


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(INT, len(order))(order))


def _pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The address of array[offset], for arguments that alternate between the two."""
    return [
        builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
        for kind, array, offset in zip(signature.args[::2], args[::2], args[1::2], strict=False)
    ]


def _choose(builder: Any, decisions: list[Any], option: Callable[[int], Any], path: int = 0) -> Any:
    """For each row, the option numbered by its decisions."""
    if not decisions:
        return option(path)
    left = _choose(builder, decisions[1:], option, 2 * path)
    return builder.select(decisions[0], _choose(builder, decisions[1:], option, 2 * path + 1), left)


def _interleave(builder: Any, first: Any, second: Any, size: int) -> list[Any]:
    """Alternate runs of `size` bytes within each half of the register, as the unpack instructions do."""
    return [
        _shuffle(
            builder,
            first,
            second,
            [
                source + half + run + byte
                for half in (0, TABLE)
                for run in range(start, start + 8, size)
                for source in (0, VECTOR)
                for byte in range(size)
            ],
        )
        for start in (0, 8)
    ]


def _emit_tree(builder: Any, depth: int, planes: Any, offsets: Any, tables: Any, sums: Any) -> None:
    byte_shuffle = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(BYTES, [BYTES, BYTES]), "llvm.x86.avx2.pshuf.b"
    )
    decisions: list[Any] = []
    index, tables_used = BYTES(None), 0

    def look_up() -> Any:
        nonlocal tables_used
        first, later = tables_used, decisions[TABLE_LEVELS:]
        tables_used += 2 ** len(later)

        def entry(number: int) -> Any:
            table = _load(builder, tables, TABLE * (first + number), ir.VectorType(BYTE, TABLE))
            return builder.call(byte_shuffle, [_shuffle(builder, table, table, [*range(TABLE)] * 2), index])

        return _choose(builder, later, entry)

    def node_bins(path: int) -> Any:
        offset = builder.load(builder.gep(offsets, [INT(2 ** len(decisions) - 1 + path)]))
        return _load(builder, planes, builder.zext(offset, ir.IntType(64)), BYTES)

    for level in range(depth):
        right = builder.icmp_signed(">", _choose(builder, decisions, node_bins), look_up())
        decisions.append(right)
        if level < TABLE_LEVELS:
            index = builder.sub(builder.add(index, index), builder.sext(right, BYTES))
    low, high = (_interleave(builder, look_up(), look_up(), 1) for _ in range(2))
    leaves = [part for half in range(2) for part in _interleave(builder, low[half], high[half], 2)]
    floats = ir.VectorType(FLOAT, 8)
    for number, part in enumerate(leaves):
        total = _point(builder, sums, 8 * number, floats)
        builder.store(builder.fadd(builder.load(total, align=1), builder.bitcast(part, floats)), total, align=1)


@intrinsic  # type: ignore[untyped-decorator]
def _add_tree(
    _: Any, planes: Any, a: Any, offsets: Any, b: Any, tables: Any, c: Any, sums: Any, d: Any, depth: Any
) -> Any:
    """Add one tree's leaves to 32 sums. Each array is followed by where to start in it."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = _pointers(context, builder, signature, args)
        done = builder.append_basic_block()
        switch = builder.switch(args[-1], done)
        for levels in range(MAX_DEPTH + 1):
            case = builder.append_basic_block()
            switch.add_case(args[-1].type(levels), case)
            builder.position_at_end(case)
            _emit_tree(builder, levels, *pointers)
            builder.branch(done)
        builder.position_at_end(done)

    return numba.void(planes, a, offsets, b, tables, c, sums, d, depth), emit


@intrinsic  # type: ignore[untyped-decorator]
def _count_reached(_: Any, edges: Any, start: Any, value: Any) -> Any:
    """How many of the 16 edges from `start` are at or below `value`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats = ir.VectorType(FLOAT, TABLE)
        (pointer,) = _pointers(context, builder, signature, args)
        spread = builder.insert_element(floats(None), args[2], INT(0))
        spread = _shuffle(builder, spread, spread, [0] * TABLE)
        reached = builder.fcmp_ordered(">=", spread, _load(builder, pointer, 0, floats))
        return builder.ctpop(builder.zext(builder.bitcast(reached, ir.IntType(TABLE)), ir.IntType(64)))

    return numba.int64(edges, start, numba.float32), emit


@inlined
def _rank(column: Singles, size: int, edges: Singles, ranks: Array) -> None:
    """How many of a page's edges each value reaches. A few edges, as wide tables have, are tried in turn."""
    if size >= VECTOR and math.isnan(edges[TABLE + FEW_EDGES]):
        ranks[:] = 0
        for edge in range(TABLE, TABLE + FEW_EDGES, 4):
            a, b, c, d = edges[edge], edges[edge + 1], edges[edge + 2], edges[edge + 3]
            if math.isnan(a):
                break
            for row in range(size):
                value = column[row]
                ranks[row] += np.int32(value >= a) + np.int32(value >= b) + np.int32(value >= c) + np.int32(value >= d)
    else:
        for row in range(size):
            passed = TABLE * _count_reached(edges, 0, column[row])
            ranks[row] = passed + _count_reached(edges, TABLE + passed, column[row])


@compiled
def scan(
    values: Singles,
    row_step: int,
    column_step: int,
    sums: Singles,
    page_columns: Array,
    edges: Singles,
    trees: Array,
    offsets: Array,
    tables: Array,
) -> None:
    """See `scan_tables` for the last five arguments."""
    rows, outputs = sums.shape
    storage = np.zeros(2 * len(page_columns) * BLOCK + 64, np.int8)
    planes = storage[-np.int64(storage.ctypes.data) % 64 :]
    totals = np.empty(outputs * BLOCK, np.float32)
    column, ranks = np.empty(BLOCK, np.float32), np.empty(BLOCK, np.int32)
    for start in range(0, rows, BLOCK):
        size = min(BLOCK, rows - start)
        for page in range(len(page_columns)):
            at = start * row_step + page_columns[page] * column_step
            for row in range(size):
                column[row] = values[np.uint64(at + row * row_step)]
            _rank(column, size, edges[page * (TABLE + EDGES) :], ranks)
            low, high = planes[2 * page * BLOCK :], planes[(2 * page + 1) * BLOCK :]
            for row in range(size):
                # AVX2 compares signed bytes only.
                low[row] = rank = ranks[row] - 128
                high[row] = 127 if math.isnan(column[row]) else rank
        totals[:] = 0
        for tree in range(len(trees)):
            depth, first_offset, first_table, output = trees[tree, 0], trees[tree, 1], trees[tree, 2], trees[tree, 3]
            for row in range(0, size, VECTOR):
                _add_tree(planes, row, offsets, first_offset, tables, first_table, totals, output * BLOCK + row, depth)
        for row in range(size):
            # Undo the order in which the unpacking left each 32 rows.
            slot = (row & ~28) | (row & 12) << 1 | (row & 16) >> 2
            for output in range(outputs):
                sums[start + row, output] = totals[output * BLOCK + slot]
