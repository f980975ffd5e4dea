"""Sums, products and ratios of two columns that tell what a curve for each column cannot.

A tree can follow `debt / income` only as a staircase. As a column of its own, it takes one split.
"""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from lossforge.features import Pair
from lossforge.features.encoding import PairKind
from lossforge.features.pairs import with_pairs
from lossforge.runtime.arrays import Floats, Singles, evenly
from lossforge.runtime.jit import compiled
from lossforge.tasks.cutoffs import PAIR_EVIDENCE
from lossforge_workers.additive.fit import fit_additive
from lossforge_workers.additive.sample import Sample
from lossforge_workers.additive.usual_values import with_usual_values
from lossforge_workers.matrix.design import Design

MOST_PAIRS, DOUBLED = 8, 2
MOST_COLUMNS, MOST_DATES, MOST_ROWS, AT_ONCE = 12, 3, 10_000, 64
MOST_SCREENED = 300
BANDS = 8
LEAST_EVIDENCE = 3.0  # standard deviations. Held-out rows then judge the pairs together.
LIKE_SPREADS = 5  # columns that differ more in spread are not in one unit


@dataclass(frozen=True)
class _Column:
    at: int
    is_date: bool
    is_number: bool
    is_amount: bool  # its zero and its unit mean something
    least: float
    mean: float
    spread: float


def find_pairs(sample: Sample, times: Container[int]) -> list[Pair]:
    """Among the most promising columns, and a few dates. `times` are those that order the rows."""
    design, some, (forest, sums) = sample.design, evenly(len(sample.matrix), MOST_ROWS), fit_additive(sample)
    strengths = np.bincount(forest.splits["column"], forest.splits["gain"], design.width)
    values = np.ascontiguousarray(sample.matrix[some].T)
    gradient = np.array(sample.stages[-1](sums)[0][some], np.float32, order="C")
    gradient -= gradient.mean(axis=0)
    by_strength = sorted(design.unconstrained, key=lambda at: -strengths[at])[:MOST_SCREENED]
    together = _in_products(values[by_strength], gradient[:, gradient.var(axis=0).argmax()])
    first = dict.fromkeys([*(by_strength[number] for number in together), *by_strength])
    usable = (_describe(at, values[at], design) for at in first)
    ranked = [column for column in usable if column]
    columns = ranked[:MOST_COLUMNS] + [column for column in ranked[MOST_COLUMNS:] if column.is_date][:MOST_DATES]
    inputs = [column.input for column in design.encoding.columns]
    tried = [
        pair for a, b in combinations(columns, 2) if inputs[a.at] != inputs[b.at] for pair in _candidates(a, b, times)
    ]
    if not tried:
        return []
    lots = (with_pairs(values, tried[at : at + AT_ONCE])[len(values) :] for at in range(0, len(tried), AT_ONCE))
    evidence = np.concatenate([_evidence(lot, gradient) for lot in lots])
    # What a curve has left of one column shows in every pair that has it.
    evidence -= np.maximum(_evidence(values, gradient), 0)[[pair.columns for pair in tried]].max(axis=1)
    order = np.argsort(-evidence, kind="stable")
    chosen = _varied([tried[number] for number in order if evidence[number] >= LEAST_EVIDENCE])
    return [with_usual_values(pair, values[list(pair.columns)], design) for pair in chosen]


def _in_products(columns: Singles, gradient: Singles) -> list[int]:
    """A few columns whose product tells something. By themselves they may tell nothing."""
    if len(columns) <= MOST_COLUMNS:
        return []
    medians = np.array([pl.Series(values).drop_nans().median() or 0 for values in columns], np.float32)
    sides = np.nan_to_num(np.sign(columns - medians[:, None]))
    scores = np.triu(np.abs((sides * gradient) @ sides.T), 1) / (np.linalg.norm(gradient) or 1)
    strongest = np.argsort(-scores, axis=None, kind="stable")[: MOST_COLUMNS // 4]
    return [int(at) for cell in strongest if scores.flat[cell] > PAIR_EVIDENCE for at in divmod(cell, len(columns))]


def _varied(ranked: list[Pair]) -> list[Pair]:
    """One for any two columns. The best get a product and also a sum or ratio, as the bands may see either alike."""
    by_columns: dict[frozenset[int], dict[bool, Pair]] = {}
    for pair in ranked:
        by_columns.setdefault(frozenset(pair.columns), {}).setdefault(pair.kind == "product", pair)
    kinds = [list(own.values()) for own in by_columns.values()]
    return [own[0] for own in kinds[:MOST_PAIRS]] + [pair for own in kinds[:DOUBLED] for pair in own[1:]]


def _describe(at: int, values: Singles, design: Design) -> _Column | None:
    column, present = design.encoding.columns[at], values[~np.isnan(values)].astype(np.float64)
    if len(present) < 2 or column.kind not in ("number", "trend", "lookup"):
        return None
    low, high = np.quantile(present, [0.01, 0.99])
    usual = np.clip(present, low, high)
    is_amount = column.kind == "number" and not column.shift
    described = _Column(
        at,
        column.kind == "trend",
        column.kind == "number",
        is_amount,
        present.min(),
        _short(usual.mean()),
        usual.std(),
    )
    return described if high > low else None


def _short(number: float) -> float:
    """People read these in `trees`."""
    return float(f"{number:.4g}")


def _candidates(a: _Column, b: _Column, times: Container[int]) -> Iterator[Pair]:
    def pair(kind: PairKind, first: _Column = a, second: _Column = b, **more: Any) -> Pair:
        return Pair(kind=kind, columns=(first.at, second.at), **more)

    if a.is_date and b.is_date:
        yield pair("sum", factor=-1.0)
    elif a.at not in times and b.at not in times:  # any other pair with the time would drift out of its range
        factor = _short(a.spread / b.spread)
        yield pair("product", centres=(a.mean, b.mean))
        factors = (
            [1.0, factor] if a.is_number and b.is_number and 1 / LIKE_SPREADS < factor < LIKE_SPREADS else [factor]
        )
        yield from (pair("sum", factor=sign * each) for each in factors for sign in (-1, 1))
        if a.is_amount and b.is_amount and min(a.least, b.least) >= 0:
            yield pair("product")
            yield pair("ratio") if b.least > 0 or a.least == 0 else pair("ratio", b, a)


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
