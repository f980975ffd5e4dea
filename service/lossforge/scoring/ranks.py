"""Values as bytes: a value's rank among its column's thresholds decides every split that the value does.

A byte ranks among at most 255 thresholds, which are the edges of a page. A column with more takes several pages.
Each page has two planes of ranks, one with missing values lowest and one with them highest. A row goes right when
its byte in a split's plane is above the split's own rank.
"""

import math
from typing import NamedTuple

import numba
import numpy as np
from llvmlite import ir

from lossforge.runtime.arrays import Array, Singles
from lossforge.runtime.jit import inlined
from lossforge.scoring import vectors
from lossforge.scoring.vectors import (
    BYTES,
    CACHE_LINE,
    FLOAT,
    FLOATS,
    LONG,
    VECTOR,
    WORD,
    WORDS,
    Builder,
    Value,
    address,
    aligned,
    emitted,
    load,
    moved,
    store,
)

BLOCK = 256  # the rows in a plane
PAGE = 255
# Ranks are signed, since processors before AVX-512 compare no other bytes.
LOWEST, HIGHEST = -128, 127
# One value is compared with the last edge of every group, and then with one group's edges.
GROUP = 16
# Halving takes a vector of values at once, but its cost doubles with each level past a register of edges.
MOST_HALVINGS = {64: 8, 32: 6, 16: 5}[VECTOR]
# A matrix that lies row by row is read in strips of rows that stay in the cache, and a few columns at a time.
STRIP, TILE = 64, 4
# One that lies column by column is asked for this many pages ahead.
AHEAD = 4
FLOATS_A_LINE = CACHE_LINE // 4


class Pages(NamedTuple):
    columns: Array  # rising
    edges: Singles  # [pages, 256], rising, and filled up with NaN, which no value reaches
    group_ends: Singles  # [pages, 16]
    levels: Array  # of a binary search among the edges
    heaps: Singles  # [pages, 256], the edges as that search meets them: level n starts at 2**n


@inlined
def rank_row(pages: Pages, values: Singles, first: int, column_step: int, planes: Array) -> None:
    """Fills planes of one byte each, for the row that starts at values[first]."""
    for page in range(len(pages.columns)):
        value = values[np.uint64(first + pages.columns[page] * column_step)]
        planes[2 * page] = rank = _rank(pages, page, value)
        planes[2 * page + 1] = HIGHEST if math.isnan(value) else rank


@inlined
def rank_block(
    pages: Pages, values: Singles, first: int, row_step: int, column_step: int, rows: int, planes: Array
) -> None:
    """Fills planes of `BLOCK` bytes each, for the rows that start at values[first].

    The matrix lies column by column, with a `row_step` of 1, or row by row, with at least `TILE` cells in each.
    """
    count, strip = len(pages.columns), BLOCK if row_step == 1 else STRIP
    # The columns from `corner` on, each with its rows side by side.
    tile = aligned(4 * TILE * BLOCK).view(np.float32)
    # The processor cannot foresee these reads, so each page asks ahead: for a later column, or for part of a strip.
    share = strip * row_step // max(count, 1) + 1
    for top in range(0, rows, strip):
        size, start, corner = min(strip, rows - top), first + top * row_step, -TILE
        for page in range(count):
            wanted = pages.columns[page]
            if row_step == 1:
                _prefetch(address(values, start + pages.columns[min(page + AHEAD, count - 1)] * column_step), size)
                corner = wanted
                for row in range(size):
                    tile[row] = values[np.uint64(start + corner * column_step + row)]
            else:
                _prefetch(address(values, start + strip * row_step + page * share), share)
                if wanted >= corner + TILE:
                    corner = min(wanted, row_step - TILE)
                    _transpose(address(values, start + corner), row_step, size, address(tile, 0))
            column, low = (wanted - corner) * BLOCK, 2 * page * BLOCK + top
            if pages.levels[page] <= MOST_HALVINGS:
                heap = address(pages.heaps, page * (PAGE + 1))
                _rank_by_halving(address(tile, column), size, heap, pages.levels[page], address(planes, low))
            else:
                for row in range(size):
                    planes[np.uint64(low + row)] = _rank(pages, page, tile[np.uint64(column + row)])
            _raise_missing(address(tile, column), size, address(planes, low), address(planes, low + BLOCK))


@inlined
def _rank(pages: Pages, page: int, value: float) -> int:
    passed = GROUP * _count_reached(address(pages.group_ends, page * GROUP), value)
    return int(LOWEST + passed + _count_reached(address(pages.edges, page * (PAGE + 1) + passed), value))


@emitted(numba.int64)
def _count_reached(builder: Builder, edges: Value, value: Value) -> Value:
    """How many of 16 edges are at or below `value`."""
    floats = ir.VectorType(FLOAT, GROUP)
    reached = builder.fcmp_ordered(">=", vectors.repeated(builder, value, floats), load(builder, edges, 0, floats))
    return builder.ctpop(builder.zext(builder.bitcast(reached, ir.IntType(GROUP)), LONG))


@emitted()
def _rank_by_halving(builder: Builder, column: Value, rows: Value, heap: Value, levels: Value, ranks: Value) -> None:
    for halvings in vectors.cases(builder, levels, range(1, MOST_HALVINGS + 1)):
        for row in vectors.loop(builder, rows, VECTOR):
            # Each level waits for the last, so four searches go side by side.
            quarters = [load(builder, moved(builder, column, row), n * FLOATS.count, FLOATS) for n in range(4)]
            paths = [vectors.Path(builder, WORDS) for _ in quarters]
            for level in range(halvings):
                for values, path in zip(quarters, paths, strict=True):
                    path.turn(builder.fcmp_ordered(">=", values, path.entry(moved(builder, heap, 2**level))))
            found = builder.trunc(vectors.joined(builder, [path.index for path in paths]), BYTES)
            store(builder, ranks, row, builder.add(found, BYTES(LOWEST)))


@emitted()
def _raise_missing(builder: Builder, column: Value, rows: Value, low: Value, high: Value) -> None:
    """Copies the low plane to the high one, but for the missing values."""
    for row in vectors.loop(builder, rows, VECTOR):
        values = load(builder, column, row, ir.VectorType(FLOAT, VECTOR))
        missing = builder.fcmp_unordered("uno", values, values)
        store(builder, high, row, builder.select(missing, BYTES(HIGHEST), load(builder, low, row, BYTES)))


@emitted()
def _transpose(builder: Builder, values: Value, row_step: Value, rows: Value, tile: Value) -> None:
    """Copies the four columns that start at `values` to the tile, `BLOCK` apart."""

    def cells(row: Value, later: int = 0) -> Value:
        offset = builder.mul(builder.add(row, LONG(later)), row_step)
        return load(builder, values, offset, ir.VectorType(FLOAT, TILE))

    whole = builder.and_(rows, LONG(-FLOATS.count))
    for row in vectors.loop(builder, whole, FLOATS.count):
        # Each 16 bytes of these four vectors are a square of four rows, which is turned on its own.
        lines = [
            vectors.joined(builder, [cells(row, n) for n in range(line, FLOATS.count, TILE)]) for line in range(TILE)
        ]
        columns = vectors.zipped(builder, [builder.bitcast(line, BYTES) for line in lines], size=4)
        for number, column in enumerate(columns):
            store(builder, moved(builder, tile, row), number * BLOCK, column)
    for row in vectors.loop(builder, rows, start=whole):
        for number in range(TILE):
            store(builder, moved(builder, tile, row), number * BLOCK, builder.extract_element(cells(row), WORD(number)))


@emitted()
def _prefetch(builder: Builder, values: Value, count: Value) -> None:
    """Starts values[:count] on their way to the second cache. It is harmless past the end of an array."""
    kind = ir.FunctionType(ir.VoidType(), [values.type, WORD, WORD, WORD])
    prefetch = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
    for_reading, second_cache, of_data = WORD(0), WORD(2), WORD(1)
    for line in vectors.loop(builder, count, FLOATS_A_LINE):
        builder.call(prefetch, [moved(builder, values, line), for_reading, second_cache, of_data])
