"""Dates and times as people write them."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from lossforge.schemas.tables import DateOrder

DATETIME = pl.Datetime("us")
CENTURY_START = 1969

_EPOCH = datetime(1970, 1, 1)
_SECOND = 10**6
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {spelling: n for n, name in enumerate(_NAMES.split(), 1) for spelling in (name, name[:3])} | {"sept": 9}

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(?:\.\d+)?(Z?))?")
_TIME = re.compile(
    r"(?:^|(?<=\d)[t:]|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:([+-])(\d\d):?(\d\d)?)?$"
)
_DOTTED_TIME = re.compile(r"(?<=\d\d) (\d\d?)\.(\d\d)(?:\.(\d\d))?(?=$|[ .,])")  # Oracle's, and much of Europe's
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR, _ANY_YEAR, _NAME = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)", r"(?P<m>[a-z]{3,9})\.?"
_NTH = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_UNAMBIGUOUS = [
    re.compile(pattern)
    for pattern in (
        rf"{_YEAR}([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)",
        rf"{_YEAR}年(?P<m>\d\d?)月(?P<d>\d\d?)日",
        rf"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?{_YEAR}",
        r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)",
        rf"{_NTH}[-/ ]?{_NAME},?[-/ ]?{_ANY_YEAR}",
        rf"{_NAME}[-/ ]{_NTH},?[-/ ]{_ANY_YEAR}",
        rf"{_YEAR}[-/ ]{_NAME}[-/ ](?P<d>\d\d?)",
        rf"{_NAME}[-/ ]{_YEAR}",
        r"(?P<y>(?:19|20)\d\d)[-/](?P<m>\d\d)",
        r"(?P<m>\d\d)[-/](?P<y>(?:19|20)\d\d)",
    )
]
_EITHER_ORDER = re.compile(r"(\d\d?)/(\d\d?)/(\d{4}|\d\d)|(\d\d?)-(\d\d?)-(\d{4})")
_DIGITS = re.compile(r"\d{1,16}(?:\.\d+)?")
# What databases and spreadsheets write for no date: day 0 or month 0, all nines, a blank mask, infinity.
_NO_DATE = (
    r"(?i)^(?:(?:0+|0+[-/.]0+[-/.]0+|1900[-/.]01[-/.]00|00?[-/.](?:0?1|jan)[-/.](?:19)?00|0?1/00?/(?:19)?00"
    r"|9999-99-99|99[/.]99[/.]9999)(?:[t ][0:.]+ ?(?:z|utc|[+-][0:]+)?)?|[_ ]*[/.-][_ ]+[/.-][_ ]*|-?infinity)$"
)
# The first days of .NET and Go, Windows, SQL Server, Access, Excel and Unix, which stand in for no date.
EPOCHS = ("0001-01-01", "1601-01-01", "1753-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1970-01-01")
_UTC = r"(?i)^(?:etc/)?(?:z|utc|gmt|zulu|[+-]00:?00)$"

_Pair = tuple[int | None, int | None]


class DateReadings(NamedTuple):
    """Each cell's value if the day comes first, and if the month does; null where it cannot. Zones become UTC."""

    dmy: pl.Series
    mdy: pl.Series

    def under(self, order: DateOrder | None) -> pl.Series:
        first, second = (self.mdy, self.dmy) if order == "mdy" else (self.dmy, self.mdy)
        return first.zip_with(first.is_not_null(), second)

    def ambiguous(self) -> pl.Series:
        return (self.dmy != self.mdy).fill_null(False)

    def proven(self) -> set[DateOrder]:
        orders: dict[DateOrder, tuple[pl.Series, pl.Series]] = {"dmy": self, "mdy": (self.mdy, self.dmy)}
        return {order for order, (own, other) in orders.items() if (own.is_not_null() & other.is_null()).any()}


def read_dates(
    text: pl.Series, *, compact: bool = False, counts: bool = False, century_start: int = CENTURY_START
) -> DateReadings:
    """`text` is trimmed. `compact` admits 20240131; `counts`, spreadsheet days and Unix time too."""
    present = text.drop_nulls()
    if len(present) > 50 and (iso := _ISO.fullmatch(present[0])):
        form = "%Y-%m-%d" + (f"{iso[1]}%H:%M:%S%.f{iso[2]}" if iso[1] else "")
        moments = text.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
        if moments.null_count() == text.null_count() and present.str.contains(r"^[1-9][0-9]{3}-").all():
            return DateReadings(moments, moments)
    spellings = present.unique()
    pairs = [_moment(cell, compact, counts, century_start) for cell in spellings.to_list()]

    def spread(side: int) -> pl.Series:
        values = pl.Series([pair[side] for pair in pairs], dtype=pl.Int64)
        return text.replace_strict(spellings, values, default=None, return_dtype=pl.Int64).cast(DATETIME)

    dmy = spread(0)
    return DateReadings(dmy, dmy if all(first == second for first, second in pairs) else spread(1))


def is_no_date(text: pl.Series) -> pl.Series:
    return text.str.contains(_NO_DATE).fill_null(False)


def is_on(times: pl.Series, days: Iterable[str]) -> pl.Series:
    """Which are at the very start of one of the days."""
    return times.is_in(pl.Series(list(map(datetime.fromisoformat, days)), dtype=DATETIME).implode()).fill_null(False)


class Zones(NamedTuple):
    """Which times have no zone, and which have one other than UTC."""

    none: pl.Series
    offset: pl.Series


def zones_of_text(text: pl.Series) -> Zones:
    zoned = text.str.contains(r"(?i):.*(?:z|utc|gmt|[+-][0-9:]+)$")
    return Zones(~zoned, text.str.contains(r":.*[+-][0:]*[1-9][0-9:]*$") if zoned.any() else zoned)


def zones_of_times(times: pl.Series, zone: str | None) -> Zones:
    present = times.is_not_null()
    return Zones(present & (not zone), present & bool(zone and not re.match(_UTC, zone)))


def is_date(cell: str) -> bool:
    return _moment(cell, False, False, CENTURY_START) != (None, None)


def _moment(cell: str, compact: bool, counts: bool, century_start: int) -> _Pair:
    if len(cell) > 60:
        return None, None
    if _DIGITS.fullmatch(cell):
        moment = _from_digits(cell, counts) if compact else None
        return moment, moment
    cell = " ".join(cell.lower().split())
    if ":" not in cell[:19] and (dotted := _DOTTED_TIME.search(cell)):
        cell = f"{cell[: dotted.start()]} {':'.join(filter(None, dotted.groups()))}{cell[dotted.end() :]}"
    time = _TIME.search(cell) if ":" in cell else None
    if not time:
        return _days(cell, century_start)
    clock = _clock(time)
    dmy, mdy = _days(cell[: time.start()], century_start) if time.start() else (0, 0)
    if clock is None:
        return None, None
    return None if dmy is None else dmy + clock, None if mdy is None else mdy + clock


def _clock(time: re.Match[str]) -> int | None:
    hours, minutes, seconds, fraction, half, sign, zone_hours, zone_minutes = time.groups("")
    hour, minute, second = int(hours), int(minutes), int(seconds or 0)
    if hour > (12 if half else 23) or minute > 59 or second > 60:
        return None
    if half:
        hour = hour % 12 + 12 * (half == "p")
    if sign:
        minute -= int(f"{sign}1") * (60 * int(zone_hours) + int(zone_minutes or 0))
    return (3600 * hour + 60 * minute + second) * _SECOND + int(fraction[:6].ljust(6, "0"))


@lru_cache(2**14)
def _days(text: str, century_start: int) -> _Pair:
    text = _WEEKDAY.sub("", text)
    if either := _EITHER_ORDER.fullmatch(text):
        first, second, year = filter(None, either.groups())
        in_full = _year(year, century_start)
        return _day(in_full, second, first), _day(in_full, first, second)
    for pattern in _UNAMBIGUOUS:
        if match := pattern.fullmatch(text):
            day = _day(_year(match["y"], century_start), match["m"], match.groupdict().get("d", "1"))
            return day, day
    return None, None


def full_year(short_year: int, century_start: int) -> int:
    return century_start + (short_year - century_start) % 100


def _year(digits: str, century_start: int) -> int:
    return int(digits) if len(digits) == 4 else full_year(int(digits), century_start)


def _day(year: int, month: str, day: str) -> int | None:
    try:
        moment = datetime(year, _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    return (moment - _EPOCH) // timedelta(microseconds=1)


def _from_digits(cell: str, counts: bool) -> int | None:
    whole, _, fraction = cell.partition(".")
    if len(whole) == 8 and not fraction.strip("0"):
        return _day(int(whole[:4]), whole[4:6], whole[6:])
    if not counts:
        return None
    if len(whole) == 5:
        return round((float(cell) - 25_569) * 86_400) * _SECOND
    scale = {9: _SECOND, 10: _SECOND, 12: 1000, 13: 1000, 15: 1, 16: 1}.get(len(whole))
    return scale and round(float(cell) * scale)
