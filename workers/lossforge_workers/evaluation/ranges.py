"""Numbers and dates into a few ranges, for segments and for drift. NaN is missing."""

from itertools import pairwise

import numpy as np

from lossforge.runtime.arrays import Floats, Indices

BINS = 10
MISSING = "(missing)"
OTHER = "(other)"


def choose_edges(values: Floats) -> Floats:
    """The upper ends of tenths of the values. A value that fills a tenth by itself gets a bin of its own."""
    ordered = np.sort(values[~np.isnan(values)])
    if not len(ordered):
        return ordered
    ends = np.unique(ordered[(np.arange(1, BINS) * len(ordered) - 1) // BINS])
    first, last = np.searchsorted(ordered, ends), np.searchsorted(ordered, ends, "right")
    common = (last - first > max(len(ordered) / BINS, 1)) & (first > 0)
    return np.union1d(ends, ordered[first[common] - 1])


def place(values: Floats, edges: Floats) -> Indices:
    """Bin i is (edges[i - 1], edges[i]]. Then come the values above them all, and then the missing."""
    return np.searchsorted(edges, values) + np.isnan(values)


def range_labels(edges: Floats, dates: bool) -> list[str]:
    """A label for each bin of `place`."""
    if not (ends := spell(edges, dates)):
        return ["any value", MISSING]
    inner = [f"({low}, {high}]" for low, high in pairwise(ends)]
    return [f"≤ {ends[0]}", *inner, f"> {ends[-1]}", MISSING]


def spell(values: Floats, dates: bool) -> list[str]:
    """Distinct values, as briefly as keeps them distinct. Dates are seconds since 1970."""
    if dates:
        moments = np.round(values * 1e6).astype("datetime64[us]")
        return [str(text).replace("T", " ") for text in np.datetime_as_string(moments, "auto")]
    for digits in (7, 12, 17):
        texts = [f"{value:.{digits}g}" for value in (values + 0.0).tolist()]
        if len(set(texts)) == len(texts):
            break
    return texts
