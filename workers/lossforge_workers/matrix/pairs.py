"""Lookups for a category whose effect depends on another column, which its levels' means cannot show."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lossforge.runtime.arrays import Array, Floats, Indices, evenly
from lossforge.tasks.cutoffs import PAIR_EVIDENCE
from lossforge_workers.matrix.target_encoding import Category, Lookup

NUMBER_BANDS, LEVEL_BANDS = 4, 48
MOST_LOOKUPS = 3
THIN_CELL_ROWS = 4


@dataclass(frozen=True)
class Partner:
    """A column of the base, cut into a few bands."""

    column: int
    bands_of: Callable[[Array], Indices]
    bands: Indices  # of the sampled rows
    is_ordered: bool

    @classmethod
    def of(cls, column: int, values: Array, codes: int | None) -> "Partner":
        """`values` are the sampled rows'. A category has so many `codes`."""
        if codes is None:
            some = values[evenly(len(values), 2000)]
            some = some[~np.isnan(some)]
            edges = np.unique(np.quantile(some, np.arange(1, NUMBER_BANDS) / NUMBER_BANDS)) if len(some) else some

            def bands_of(values: Array) -> Indices:
                bands: Indices = np.searchsorted(edges, values) + np.isnan(values)
                return bands.astype(np.int8)
        else:
            by_size = np.argsort(np.argsort(-np.bincount(values.astype(np.intp), minlength=codes), kind="stable"))

            def bands_of(values: Array) -> Indices:
                return np.asarray(np.minimum(by_size, LEVEL_BANDS), np.int8)[values.astype(np.intp)]

        return cls(column, bands_of, bands_of(values), is_ordered=codes is None)


class _Pair(NamedTuple):
    evidence: float
    partner: Partner
    output: int
    pattern: Floats  # over the partner's bands: how the levels' effects change along them


def pair_lookups(
    category: Category,
    gradients: Sequence[Array],
    curvatures: Sequence[Array],
    partners: Sequence[Partner],
    sample: Indices,
    values_of: Callable[[int], Array],
) -> list[Lookup]:
    """Each gives how strongly a level follows one pattern. `sample` counts the category's rows."""
    codes = np.unique(category.codes[sample], return_inverse=True)[1]
    rests = [_without_means(category.codes, g, h) for g, h in zip(gradients, curvatures, strict=True)]
    pairs = []
    for output, rest in enumerate(rests):
        sampled = rest[sample]
        powers = (sampled, sampled**2, sampled**4)
        pairs += [pair for partner in partners if (pair := _test(codes, partner, output, powers))]
    lookups = []
    for _, partner, output, pattern in sorted(pairs, key=lambda pair: -pair.evidence)[:MOST_LOOKUPS]:
        along = pattern[np.minimum(partner.bands_of(values_of(partner.column)), len(pattern) - 1)]
        lookups.append(Lookup(category.steps(rests[output] * along, curvatures[output] * along**2).table))
    return lookups


def _without_means(codes: Indices, gradient: Array, curvature: Array) -> Floats:
    means = np.bincount(codes, gradient) / np.maximum(np.bincount(codes, curvature), 1e-30)
    return np.asarray(gradient - curvature * means[codes])


def _cell_sums(codes: Indices, bands: Indices, powers: Sequence[Floats]) -> list[Floats]:
    """Each [levels, bands]."""
    height, width = int(codes.max()) + 1, int(bands.max()) + 1
    cells = codes * width + bands
    return [np.bincount(cells, values, height * width).reshape(height, width).astype(np.float64) for values in powers]


def _scores(sums: Floats, squares: Floats) -> Floats:
    """Each cell's sum is measured against its own rows' squares, so heavy tails give no false alarm."""
    return np.asarray(np.divide(sums, np.sqrt(squares), out=np.zeros_like(sums), where=squares > 0))


def _excess(sums: Floats, squares: Floats, fourths: Floats) -> float:
    """In standard deviations: how far the cells' sums are larger than chance would make them."""
    filled = squares > 0
    variance = 2 * (1 - fourths[filled] / squares[filled] ** 2).sum()
    return float(((_scores(sums, squares) ** 2).sum() - filled.sum()) / np.sqrt(variance + 1))


def _agreement(scores: Floats) -> float:
    """In standard deviations: how far two levels that agree in one band also agree in another."""
    together, squares, fourths = (np.triu(power.T @ power, 1) for power in (scores, scores**2, scores**4))
    return float((together**2 - squares).sum() / np.sqrt(2 * (squares**2 - fourths).sum() + 1))


def _evidence_across_cells(codes: Indices, bands: Indices, powers: Sequence[Floats], scores: Floats) -> float:
    """A cell of one row tells nothing by itself. Without their means, levels agree a little even on shuffled bands."""
    if (found := _agreement(scores)) < PAIR_EVIDENCE:
        return 0.0
    shuffles = (np.random.default_rng(seed).permutation(bands) for seed in range(2))
    by_chance = max(_agreement(_scores(*_cell_sums(codes, shuffled, powers[:2]))) for shuffled in shuffles)
    return float((found - by_chance) / np.sqrt(1 + abs(by_chance)))


def _test(codes: Indices, partner: Partner, output: int, powers: tuple[Floats, ...]) -> _Pair | None:
    sums, squares, fourths = _cell_sums(codes, partner.bands, powers)
    scores, filled, bands = _scores(sums, squares), squares > 0, sums.shape[1]
    shares, evidence = np.bincount(partner.bands, minlength=bands) / len(codes), _excess(sums, squares, fourths)
    if evidence < PAIR_EVIDENCE and partner.is_ordered:
        # A slope for each level takes fewer rows to see than a value for each cell.
        line = np.arange(bands) - shares @ np.arange(bands)
        line /= np.sqrt(shares @ line**2) or 1
        if (evidence := _excess(sums @ line, squares @ line**2, fourths @ line**4)) >= PAIR_EVIDENCE:
            return _Pair(evidence, partner, output, line)
    if evidence < PAIR_EVIDENCE and len(codes) < THIN_CELL_ROWS * filled.sum():
        evidence = _evidence_across_cells(codes, partner.bands, powers, scores)
    if not evidence >= PAIR_EVIDENCE:
        return None
    # Without the diagonal's share of noise, which would favour the bands that most levels reach.
    strongest = np.linalg.eigh(scores.T @ scores - np.diag(filled.sum(axis=0)))[1][:, -1]
    pattern = strongest / np.sqrt(np.maximum(shares, 1e-3))
    return _Pair(evidence, partner, output, pattern - shares @ pattern)
