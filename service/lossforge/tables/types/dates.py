"""Dates and times as people write them, a cell or a column at a time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import polars as pl

from lossforge.runtime.arrays import Array
from lossforge.schemas.tables import DateOrder
from lossforge.tables.types.date_layouts import ZEROED, layout_of
from lossforge.tables.types.moments import (
    BARE_NUMBER,
    FORM,
    IS_DATE,
    MICROSECONDS,
    NEVER,
    OFFSET,
    SHORT_YEAR,
    ZONED,
    read_moment,
    read_moments,
)

DATETIME = pl.Datetime("us")
CENTURY_START = 1969

_OTHER_DIGIT = re.compile(r"(?![0-9])\d")
# What databases and spreadsheets write for no date: day 0 or month 0, all nines, a blank mask, infinity.
_NO_DATE = (
    r"(?i)^(?:(?:0+|0+[-/.]0+[-/.]0+|1900[-/.]01[-/.]00|00?[-/.](?:0?1|jan)[-/.](?:19)?00|0?1/00?/(?:19)?00"
    r"|9999-99-99|99[/.]99[/.]9999)(?:[t ][0:.]+ ?(?:z|utc|[+-][0:]+)?)?|[_ ]*[/.-][_ ]+[/.-][_ ]*|-?infinity)$"
)
# The first days of .NET and Go, Windows, SQL Server, Access, Excel and Unix, which stand in for no date.
EPOCHS = ("0001-01-01", "1601-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01")
_UTC = r"(?i)^(?:etc/)?(?:z|utc|gmt|zulu|[+-]00:?00)$"

# A cell's moment if the day comes first, its moment if the month does, and its traits.
DateReading = tuple[int, int, int]
_NO_READING = NEVER, NEVER, 0


@dataclass(frozen=True)
class Zones:
    """Which times have no zone, and which have one other than UTC."""

    none: pl.Series
    offset: pl.Series


class DateReadings:
    """A `DateReading` for each cell of a column. Zones become UTC."""

    def __init__(self, readings: Array) -> None:
        self._dmy, self._mdy, self._traits = readings
        self.depend_on_order = not np.array_equal(self._dmy, self._mdy)

    def under(self, order: DateOrder | None) -> pl.Series:
        """A cell that cannot have this order has the other, or else is null."""
        first, second = (self._mdy, self._dmy) if order == "mdy" else (self._dmy, self._mdy)
        moments = np.where(first == NEVER, second, first) if self.depend_on_order else first
        return pl.Series(moments.view("datetime64[us]"))

    def fit(self, order: DateOrder | None) -> pl.Series:
        """Which cells are dates in this order; without one, in either."""
        moments = {"dmy": self._dmy, "mdy": self._mdy}[order] if order else np.maximum(self._dmy, self._mdy)
        return pl.Series(moments != NEVER)

    def ambiguous(self) -> pl.Series:
        return pl.Series((self._dmy != self._mdy) & (self._dmy != NEVER) & (self._mdy != NEVER))

    def proven(self) -> set[DateOrder]:
        dmy, mdy = self._dmy != NEVER, self._mdy != NEVER
        orders: dict[DateOrder, Array] = {"dmy": dmy > mdy, "mdy": mdy > dmy}
        return {order for order, cells in orders.items() if cells.any()}

    def short_years(self) -> pl.Series:
        return pl.Series(self._traits & SHORT_YEAR != 0)

    def zones(self) -> Zones:
        return Zones(pl.Series(self._traits & ZONED == 0), pl.Series(self._traits & OFFSET != 0))


def read_date(
    cell: str, compact: bool = False, counts: bool = False, century_start: int = CENTURY_START
) -> DateReading:
    """`cell` is trimmed. `compact` admits 20240131; `counts`, spreadsheet days and Unix time too."""
    if not cell.isascii():
        cell = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), cell)
    text = cell.encode(errors="replace")
    layout = layout_of(text.translate(ZEROED))
    if (form := layout.item(FORM)) & IS_DATE:
        return read_moment(np.frombuffer(text, np.uint8), 0, layout, century_start)
    return _from_digits(cell, counts) if compact and form & BARE_NUMBER else _NO_READING


def read_dates(
    text: pl.Series, *, compact: bool = False, counts: bool = False, century_start: int = CENTURY_START
) -> DateReadings:
    """`read_date` of each cell."""
    if not len(text):
        return DateReadings(np.empty((3, 0), np.int64))
    characters, starts, shape_of_each = _shapes(text)
    shapes, indices = _factorized(shape_of_each)
    layouts = np.array([layout_of(shape.encode()) for shape in shapes])
    readings = read_moments(characters, starts, indices, layouts, century_start)
    # Bare numbers and other scripts' digits have no layout of their own.
    singly = np.array([not shape.isascii() and bool(_OTHER_DIGIT.search(shape)) for shape in shapes])
    singly |= compact & (layouts[:, FORM] & BARE_NUMBER != 0)
    if singly.any():
        rows = np.flatnonzero(singly[indices])
        cells, indices = _factorized(text.gather(rows))
        readings[:, rows] = np.array([read_date(cell, compact, counts, century_start) for cell in cells])[indices].T
    return DateReadings(readings)


def _shapes(text: pl.Series) -> tuple[Array, Array, pl.Series]:
    """The cells' bytes, where each cell starts, and each cell's shape."""
    import pyarrow as pa

    cells = text.fill_null("").rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    _, offsets, data = cells.buffers()
    characters, starts = data.to_pybytes(), np.frombuffer(offsets.to_pybytes(), np.int64)[cells.offset :]
    buffers = [None, offsets, pa.py_buffer(characters.translate(ZEROED))]
    shapes = pa.Array.from_buffers(cells.type, len(cells), buffers, offset=cells.offset)
    return np.frombuffer(characters, np.uint8), starts, pl.Series(shapes)


def _factorized(text: pl.Series) -> tuple[list[str], Array]:
    """The different cells, and each cell's index among them."""
    different = text.unique()
    return different.to_list(), text.cast(pl.Enum(different)).to_physical().to_numpy().astype(np.int32)


def is_date(cell: str) -> bool:
    return max(read_date(cell)[:2]) != NEVER


def is_no_date(text: pl.Series) -> pl.Series:
    return text.str.contains(_NO_DATE).fill_null(False)


def is_on(times: pl.Series, days: Iterable[str]) -> pl.Series:
    """Which are at the very start of one of the days."""
    return times.is_in(pl.Series(list(map(datetime.fromisoformat, days)), dtype=DATETIME).implode()).fill_null(False)


def zones_of_times(times: pl.Series, zone: str | None) -> Zones:
    present = times.is_not_null()
    return Zones(present & (not zone), present & bool(zone and not re.match(_UTC, zone)))


def full_year(short_year: int, century_start: int) -> int:
    return century_start + (short_year - century_start) % 100


def warm() -> None:
    """Load the kernels from numba's cache, or compile them. Without polars, whose threads a fork would lose."""
    read_date("00:00")
    text, starts = np.frombuffer(b"", np.uint8), np.frombuffer(b"", np.int64)
    read_moments(text, starts, np.zeros(0, np.int32), np.array([layout_of(b"")]), CENTURY_START)


def _from_digits(cell: str, counts: bool) -> DateReading:
    whole, _, fraction = cell.partition(".")
    if len(whole) == 8 and not fraction.strip("0"):
        return read_date(f"{whole[:4]}-{whole[4:6]}-{whole[6:]}")
    scale = {9: MICROSECONDS, 10: MICROSECONDS, 12: 1000, 13: 1000, 15: 1, 16: 1}.get(len(whole))
    if not (counts and cell.strip("0") and (scale or len(whole) == 5)):
        return _NO_READING
    moment = round(float(cell) * scale) if scale else round((float(cell) - 25_569) * 86_400) * MICROSECONDS
    return moment, moment, 0
