"""Sums, products and ratios of two columns that tell what a curve for each column cannot.

A tree can follow `debt / income` only as a staircase. As a column of its own, it takes one split.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from lossforge.features import Pair
from lossforge.features.pairs import with_pairs
from lossforge.runtime.arrays import Floats, Singles, evenly
from lossforge.runtime.jit import compiled
from lossforge_workers.additive.fit import fit_additive
from lossforge_workers.additive.sample import Sample
from lossforge_workers.matrix.design import Design

MOST_PAIRS, DOUBLED = 8, 2
MOST_COLUMNS, MOST_ROWS, AT_ONCE = 12, 10_000, 64
BANDS = 8
LEAST_EVIDENCE = 3.0  # standard deviations. Held-out rows then judge the pairs together.
LIKE_SPREADS = 5  # columns that differ more in spread are not in one unit


@dataclass(frozen=True)
class _Column:
    at: int
    is_amount: bool  # its zero and its unit mean something
    least: float
    middle: float
    spread: float


def find_pairs(sample: Sample) -> list[Pair]:
    """Among the columns whose own curves move most."""
    design, some, (forest, sums) = sample.design, evenly(len(sample.matrix), MOST_ROWS), fit_additive(sample)
    strengths = np.bincount(forest.splits["column"], forest.splits["gain"], design.width)
    values = np.ascontiguousarray(sample.matrix[some].T)
    gradient = np.array(sample.stages[-1](sums)[0][some], np.float32, order="C")
    gradient -= gradient.mean(axis=0)
    usable = (_describe(at, values[at], design) for at in sorted(design.unconstrained, key=lambda at: -strengths[at]))
    columns = [column for column in usable if column][:MOST_COLUMNS]
    inputs = [column.input for column in design.encoding.columns]
    tried = [pair for a, b in combinations(columns, 2) if inputs[a.at] != inputs[b.at] for pair in _candidates(a, b)]
    if not tried:
        return []
    lots = (with_pairs(values, tried[at : at + AT_ONCE])[len(values) :] for at in range(0, len(tried), AT_ONCE))
    evidence = np.concatenate([_evidence(lot, gradient) for lot in lots])
    order = np.argsort(-evidence, kind="stable")
    return _varied([tried[number] for number in order if evidence[number] >= LEAST_EVIDENCE])


def _varied(ranked: list[Pair]) -> list[Pair]:
    """One for any two columns. The best get a product and also a sum or ratio, as the bands may see either alike."""
    by_columns: dict[frozenset[int], dict[bool, Pair]] = {}
    for pair in ranked:
        by_columns.setdefault(frozenset(pair.columns), {}).setdefault(pair.kind == "product", pair)
    kinds = [list(own.values()) for own in by_columns.values()]
    return [own[0] for own in kinds[:MOST_PAIRS]] + [pair for own in kinds[:DOUBLED] for pair in own[1:]]


def _describe(at: int, values: Singles, design: Design) -> _Column | None:
    column, present = design.encoding.columns[at], values[~np.isnan(values)].astype(np.float64)
    if len(present) < 2 or at in design.steps or column.kind not in ("number", "trend", "lookup"):
        return None
    low, high = np.quantile(present, [0.01, 0.99])
    usual = np.clip(present, low, high)
    is_amount = column.kind == "number" and not column.shift
    return _Column(at, is_amount, present.min(), _short(usual.mean()), usual.std()) if high > low else None


def _short(number: float) -> float:
    """People read these in `trees`."""
    return float(f"{number:.4g}")


def _candidates(a: _Column, b: _Column) -> Iterator[Pair]:
    columns, factor = (a.at, b.at), _short(a.spread / b.spread)
    yield Pair(kind="product", columns=columns, centres=(a.middle, b.middle))
    factors = [factor, 1.0] if 1 / LIKE_SPREADS < factor < LIKE_SPREADS else [factor]
    yield from (Pair(kind="sum", columns=columns, factor=sign * each) for each in factors for sign in (-1, 1))
    if a.is_amount and b.is_amount and min(a.least, b.least) >= 0:
        yield Pair(kind="product", columns=columns)
        yield Pair(kind="ratio", columns=columns if b.least > 0 or a.least == 0 else columns[::-1])


@compiled
def _evidence(columns: Singles, gradient: Singles) -> Floats:
    """That the gradient differs among a column's bands. Each band is measured against its own rows' squares."""
    evidence, (rows, outputs) = np.zeros(len(columns)), gradient.shape
    for number in range(len(columns)):
        values = columns[number]
        some = values[:: rows // 300 + 1]
        some = np.sort(some[~np.isnan(some)])
        if len(some) < BANDS:
            continue
        bands = np.zeros(rows, np.uint8)
        for band in range(1, BANDS):
            edge = some[band * len(some) // BANDS]
            for row in range(rows):
                bands[row] += values[row] >= edge
        sums, squares = np.zeros((BANDS, outputs)), np.full((BANDS, outputs), 1e-30)
        for row in range(rows):
            if not np.isnan(values[row]):
                for output in range(outputs):
                    sums[bands[row], output] += gradient[row, output]
                    squares[bands[row], output] += gradient[row, output] ** 2
        cells = max((squares > 1e-30).sum(), 1)
        evidence[number] = ((sums**2 / squares).sum() - cells) / np.sqrt(2 * cells)
    return evidence


def warm() -> None:
    _evidence(np.zeros((1, 1), np.float32), np.zeros((1, 1), np.float32))
