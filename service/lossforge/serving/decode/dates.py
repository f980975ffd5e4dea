"""A column of decoded dates straight to cells, where the tables would have nothing to say about them."""

import math
from collections.abc import Sequence
from typing import Any

import polars as pl

from lossforge.schemas.tables import Field
from lossforge.tables.types.centuries import TELLING_DATES, year_seems_first
from lossforge.tables.types.dates import CENTURY_START, full_year, read_date
from lossforge.tables.types.moments import MICROSECONDS, NEVER, OFFSET, SHORT_YEAR, ZONED
from lossforge.tables.words import PADDING, cell_text, missing_words


class PlainDates:
    def __init__(self, field: Field) -> None:
        self._field, self._words = field, missing_words(field)
        self._century_start = field.century_start or CENTURY_START
        self._unusable = {NEVER, *(read_date(day)[0] for day in field.placeholder_dates)}
        # The trait that the field's zone cares about, and the value that it must have.
        self._zone_trait, self._zone = {"none": (OFFSET, 0), "offset": (ZONED, ZONED), None: (0, 0)}[field.zone]

    def cells(self, values: Sequence[Any]) -> list[float] | None:
        """None if a warning or a refusal may be due."""
        order, counts = self._field.date_order, self._field.levels == "number"
        cells, short_years = [], []
        ambiguous = contrary = False
        for value in values:
            if value is None or not (text := (value if type(value) is str else cell_text(value)).strip(PADDING)):
                cells.append(math.nan)
                continue
            moment, other, traits = read_date(text, True, counts, self._century_start)
            if moment != other:
                moment, other = (other, moment) if order == "mdy" else (moment, other)
                if moment == NEVER:
                    moment, contrary = other, True
                elif other != NEVER:
                    ambiguous = True
            if moment in self._unusable or traits & self._zone_trait != self._zone or text.lower() in self._words:
                return None
            if traits & SHORT_YEAR:
                short_years.append((text, moment))
            cells.append(moment / float(MICROSECONDS))
        if (ambiguous and (contrary or not order)) or (short_years and self._year_may_be_first(short_years)):
            return None
        return cells

    def _year_may_be_first(self, dates: list[tuple[str, int]]) -> bool:
        """As in 24/01/31. That takes a date whose start fits training's years while its end does not, or many dates."""
        if self._field.years:
            first, last = self._field.years
            start, end = (read_date(f"{year:04}-01-01")[0] for year in (first, last + 2))
            outliers = (text[:2] for text, moment in dates if not start <= moment < end and text[:2].isdecimal())
            # A time zone can move a date into the year before or after.
            if any(first - 1 <= full_year(int(digits), self._century_start) <= last + 2 for digits in outliers):
                return True
        return len(dates) >= TELLING_DATES and year_seems_first(pl.Series([text for text, _ in dates]))
