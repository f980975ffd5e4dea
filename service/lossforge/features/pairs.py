"""The matrix columns that are made of two others."""

import math
from collections.abc import Sequence
from typing import get_args

import numpy as np

from lossforge.features.encoding import LARGEST_PAIR, Pair, PairKind
from lossforge.runtime.arrays import Floats, Singles
from lossforge.runtime.jit import compiled

SUM, PRODUCT, RATIO = range(len(get_args(PairKind)))


def pair_table(pairs: Sequence[Pair]) -> Floats:
    """As the kernels take them."""
    kinds = get_args(PairKind)
    rows = [(kinds.index(pair.kind), *pair.columns, *pair.centres, pair.factor, *pair.fills) for pair in pairs]
    return np.array(rows, np.float64).reshape(-1, 8)


def with_pairs(columns: Singles, pairs: Sequence[Pair]) -> Singles:
    """[columns, rows], with the pairs after the others."""
    if not pairs:
        return columns
    matrix = np.empty((len(columns) + len(pairs), columns.shape[1]), np.float32)
    matrix[: len(columns)] = columns
    fill_pairs(matrix, pair_table(pairs))
    return matrix


def pair_values(pair: Pair, both: Singles) -> Singles:
    """One pair alone, from its two columns [2, rows]."""
    return np.asarray(with_pairs(both, [pair.model_copy(update={"columns": (0, 1)})])[2])


@compiled
def fill_pairs(matrix: Singles, table: Floats) -> None:
    """Into the last columns of [columns, rows]."""
    for number in range(len(table)):
        kind, first, second, first_centre, second_centre, factor, first_fill, second_fill = table[number]
        firsts, seconds, made = matrix[int(first)], matrix[int(second)], matrix[len(matrix) - len(table) + number]
        for row in range(len(made)):
            a = (first_fill if math.isnan(firsts[row]) else firsts[row]) - first_centre
            b = (second_fill if math.isnan(seconds[row]) else seconds[row]) - second_centre
            value = a + factor * b if kind == SUM else a * b if kind == PRODUCT else a / (0.0 if b <= 0 else b)
            made[row] = LARGEST_PAIR if value > LARGEST_PAIR else -LARGEST_PAIR if value < -LARGEST_PAIR else value
