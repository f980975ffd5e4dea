"""Two-digit years: their century, and whether they come first in a date."""

from collections.abc import Set
from itertools import pairwise

import polars as pl

from lossforge.tables.types.dates import CENTURY_START, full_year

TELLING_DATES = 20  # fewer say nothing of where the year is

_SHORT_PARTS = r"^([0-9]{2})[/.][0-9]{2}[/.]([0-9]{2})(?:$|[^0-9])"
_SHORT_DATE = r"^([0-9]{2})[-/.]([0-9]{2})[-/.]([0-9]{2})($|[ T])"


def century_of(years: Set[int], short_years: Set[int]) -> int:
    """Where two-digit years start, for a column that had these years in full, and those in two digits."""
    if min(years, default=CENTURY_START) < CENTURY_START:
        return _century_around(years)
    start = _start_of_run(short_years)
    return min(start, _century_around(years | {full_year(year, start) for year in short_years}))


def _start_of_run(short_years: Set[int]) -> int:
    """A run such as 40 to 99 is not cut in two: it starts after the widest gap between the years."""
    years = sorted(full_year(year, CENTURY_START) for year in short_years)
    gap, after = max(((later - year, later) for year, later in pairwise(years)), default=(0, 0))
    return after - 100 if years and gap > years[0] + 100 - years[-1] else CENTURY_START


def _century_around(years: Set[int]) -> int:
    """Later files hold later dates, so room is left. Far years such as 9999 mean never."""
    first = min(years, default=CENTURY_START)
    if first >= CENTURY_START:
        return CENTURY_START
    last = max(year for year in years if year < CENTURY_START + 100)
    return min(CENTURY_START, last + max(10, (99 - (last - first)) // 2) - 99)


def with_year_first(text: pl.Series, century_start: int) -> pl.Series:
    """Cells such as 24/01/31 as 2024-01-31, and null for all others."""
    if not text.str.contains(_SHORT_DATE).any():  # far quicker than extracting
        return text.clear(len(text))
    digits = text.str.extract(_SHORT_DATE).cast(pl.Int64)
    years = century_start + (digits - century_start) % 100
    return years.cast(pl.String) + text.str.replace(_SHORT_DATE, "-${2}-${3}${4}")


def year_seems_first(text: pl.Series) -> bool:
    """As in 24/01/31: the last parts run through the days of a month, and the first through a few years."""
    if len(text) < TELLING_DATES or not text.drop_nulls().head(50).str.contains(_SHORT_PARTS).any():
        return False
    parts = text.unique().str.extract_groups(_SHORT_PARTS).struct.unnest().drop_nulls().cast(pl.Int64)
    firsts, lasts = (set[int](part.unique()) for part in parts)
    if len(lasts) < TELLING_DATES or min(lasts) < 1 or max(lasts) > 31:
        return False
    # Not the starts or ends of months, or the months themselves, over many years.
    return max(firsts) - min(firsts) < 15 and 12 < max(firsts) < 31
