"""The curves that one column may follow, as values on a few bins."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self

import numpy as np

from lossforge.runtime.arrays import Array, Floats, Indices, Singles
from lossforge.tasks.cutoffs import FEW_LEVELS
from lossforge_workers.matrix.design import Design

BINS = 256
# Closer together in the tails, where values lie further apart.
SHARES = (1 - np.cos(np.pi * np.arange(1, BINS) / BINS)) / 2
FURTHEST = 4  # standard deviations; a few far values must not set the slope


class Term(IntEnum):
    """Coefficients of one kind are expected to be of a like size."""

    LINE, WAVE, LEVEL, GAP, JUMP = range(5)


@dataclass(frozen=True)
class Curve:
    """A value's bin is the number of `edges` that it reaches. One more bin, the last, is for missing values."""

    column: int
    is_pair: bool
    edges: Singles
    bins: Indices  # of the rows that it is fitted on
    weights: Floats  # of each bin
    basis: Singles  # [bins, terms], each with a mean of 0
    terms: list[Term]

    @classmethod
    def of(cls, column: int, values: Singles, weight: Array, design: Design, waves: int) -> Self | None:
        """None if the column does not vary."""
        gaps = np.isnan(values)
        rising = np.sort(values[~gaps])
        edges = rising[1:][rising[1:] > rising[:-1]]
        if len(edges) >= BINS:
            edges = np.unique(rising[(SHARES * len(rising)).astype(np.intp)])
            edges = edges[edges > rising[0]]
        if not len(edges):
            return None
        bins, count = np.searchsorted(edges, values, "right") + gaps, len(edges) + 1
        weights = np.bincount(bins, weight, count + 1).astype(np.float64)
        shares = weights[:-1] / (weights[:-1].sum() or 1)
        if column in design.steps:  # of time, where a level holds until something happens
            basis, terms = np.tri(count, count - 1, -1), [Term.JUMP] * (count - 1)
        elif column in design.lookups and 2 < count <= FEW_LEVELS + 2:
            basis, terms = np.eye(count), [Term.LEVEL] * count
        else:
            means = np.bincount(bins, values)[:count] / np.bincount(bins)[:count]
            orders = np.arange(1, min(waves, count - 2) + 1)
            cosines = np.cos(np.pi * np.outer(shares.cumsum() - shares / 2, orders)) / orders
            basis, terms = np.column_stack([_line(means, shares), cosines]), [Term.LINE, *[Term.WAVE] * len(orders)]
        basis = np.vstack([basis - shares @ basis, np.zeros(len(terms))])
        if gaps.any():
            is_gap = np.arange(count + 1) == count
            basis, terms = np.column_stack([basis, is_gap - weights[-1] / weights.sum()]), [*terms, Term.GAP]
        return cls(column, column >= len(design.sources), edges, bins, weights, basis.astype(np.float32), terms)


def _line(means: Floats, shares: Floats) -> Floats:
    def standard(values: Floats) -> Floats:
        centred = values - shares @ values
        return np.asarray(centred / (np.sqrt(shares @ centred**2) or 1))

    return standard(np.clip(standard(means), -FURTHEST, FURTHEST))
