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


@dataclass(frozen=True)
class Partner:
    """A column of the base, cut into a few bands."""

    column: int
    bands_of: Callable[[Array], Indices]
    bands: Indices  # of the sampled rows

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

        return cls(column, bands_of, bands_of(values))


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


def _test(codes: Indices, partner: Partner, output: int, powers: tuple[Floats, ...]) -> _Pair | None:
    """Each cell's sum is measured against its own rows' squares, so heavy tails give no false alarm."""
    levels, bands = int(codes.max()) + 1, int(partner.bands.max()) + 1
    cells = codes * bands + partner.bands
    sums, squares, fourths = (np.bincount(cells, values, levels * bands).reshape(levels, bands) for values in powers)
    filled = squares > 0
    scores = np.divide(sums, np.sqrt(squares), out=np.zeros_like(sums), where=filled)
    variance = 2 * (1 - fourths[filled] / squares[filled] ** 2).sum()
    evidence = ((scores**2).sum() - filled.sum()) / np.sqrt(variance + 1)
    if not evidence >= PAIR_EVIDENCE:
        return None
    shares = np.bincount(partner.bands, minlength=bands) / len(codes)
    # Without the diagonal's share of noise, which would favour the bands that most levels reach.
    strongest = np.linalg.eigh(scores.T @ scores - np.diag(filled.sum(axis=0)))[1][:, -1]
    pattern = strongest / np.sqrt(np.maximum(shares, 1e-3))
    return _Pair(evidence, partner, output, pattern - shares @ pattern)
