"""Every way to write a date or a time, and where each puts its numbers.

A cell's *shape* is its text with 0 for each digit. A column has few shapes, so the patterns here see those and not
the cells. A shape's *layout* is what `moments` needs to work out any cell of that shape.
"""

import re
from functools import lru_cache

import numpy as np

from lossforge.runtime.arrays import Array
from lossforge.tables.types.moments import (
    AFTERNOON,
    BARE_NUMBER,
    DAY,
    EITHER_ORDER,
    FORM,
    FRACTION,
    HAS_ZONE,
    HOUR,
    IS_DATE,
    LAYOUT_SIZE,
    MINUTE,
    MONTH,
    MORNING,
    NAMED_MONTH,
    RECENT_YEAR,
    SECOND,
    WEST,
    YEAR,
    ZONE_HOURS,
    ZONE_MINUTES,
)

ZEROED = bytes.maketrans(b"123456789", b"0" * 9)

_LONGEST = 60
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {spelling: n for n, name in enumerate(_NAMES.split(), 1) for spelling in (name, name[:3])} | {"sept": 9}

_TIME = re.compile(
    r"(?:^|(?<=\d)[t:]|,? (?:at )?)(\d\d?):(\d\d)(?::(\d\d)(?:[.,](\d{1,6})\d*)?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[+-])(\d\d):?(\d\d)?)?$"
)
_TIME_GROUPS = {HOUR: 1, MINUTE: 2, SECOND: 3, FRACTION: 4, ZONE_HOURS: 7, ZONE_MINUTES: 8}
_DOTTED_TIME = re.compile(r"(?<=\d\d) (\d\d?)\.(\d\d)(?:\.(\d\d))?(?=$|[ .,])")  # Oracle's, and much of Europe's
_ZONE = re.compile(r"(?i):.*(?:z|utc|gmt|[+-][0-9:]+)$")
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR, _ANY_YEAR, _NAME = r"(?P<y>\d{4})", r"(?P<y>\d{4}|\d\d)", r"(?P<m>[a-z]{3,9})\.?"
_NTH = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
_DAYS = {
    re.compile(pattern): form
    for pattern, form in {
        rf"(?P<d>\d\d?)/(?P<m>\d\d?)/{_ANY_YEAR}": EITHER_ORDER,
        rf"(?P<d>\d\d?)-(?P<m>\d\d?)-{_YEAR}": EITHER_ORDER,
        rf"{_YEAR}([-/.])(?P<m>\d\d?)\2(?P<d>\d\d?)": 0,
        rf"{_YEAR}年(?P<m>\d\d?)月(?P<d>\d\d?)日": 0,
        rf"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?{_YEAR}": 0,
        r"(?P<d>\d\d)\.(?P<m>\d\d)\.(?P<y>\d\d)": 0,
        rf"{_NTH}[-/ ]?{_NAME},?[-/ ]?{_ANY_YEAR}": 0,
        rf"{_NAME}[-/ ]{_NTH},?[-/ ]{_ANY_YEAR}": 0,
        rf"{_YEAR}[-/ ]{_NAME}[-/ ](?P<d>\d\d?)": 0,
        rf"{_NAME}[-/ ]{_YEAR}": 0,
        rf"{_YEAR}[-/](?P<m>\d\d)": RECENT_YEAR,
        rf"(?P<m>\d\d)[-/]{_YEAR}": RECENT_YEAR,
    }.items()
}
_DAY_GROUPS = {"y": YEAR, "m": MONTH, "d": DAY}
_BARE_NUMBER = re.compile(r"\d{1,16}(?:\.\d+)?")
_NO_LAYOUT = np.zeros(LAYOUT_SIZE, np.uint8)


def layout_of(shape: bytes) -> Array:
    """Its `FORM` lacks `IS_DATE` if no cell of this shape is a date."""
    return _layout_of(shape) if len(shape) <= 4 * _LONGEST else _NO_LAYOUT


@lru_cache(2**12)
def _layout_of(shape: bytes) -> Array:
    written = shape.decode()
    if len(written) > _LONGEST:
        return _NO_LAYOUT
    layout = _Layout(shape)
    if _BARE_NUMBER.fullmatch(written):
        layout.add(BARE_NUMBER)
        return layout.values
    text = _with_colons(" ".join(written.lower().split()))
    if time := _TIME.search(text):
        layout.add_time(time)
        text = text[: time.start()]
    only_time = time and not text
    if not (only_time or layout.add_day(_WEEKDAY.sub("", text))):
        return _NO_LAYOUT
    layout.add(IS_DATE | HAS_ZONE * bool(_ZONE.search(written)))
    return layout.values


def _with_colons(text: str) -> str:
    if ":" in text[:19] or not (dotted := _DOTTED_TIME.search(text)):
        return text
    return f"{text[: dotted.start()]} {':'.join(filter(None, dotted.groups()))}{text[dotted.end() :]}"


class _Layout:
    def __init__(self, shape: bytes) -> None:
        self.values = _NO_LAYOUT.copy()
        self._digits = [at for at, byte in enumerate(shape) if byte == ord("0")]

    def add(self, form: int) -> None:
        self.values[FORM] |= form

    def add_time(self, time: re.Match[str]) -> None:
        for number, group in _TIME_GROUPS.items():
            self._place(number, time, group)
        self.add({"a": MORNING, "p": AFTERNOON}.get(time["half"], 0) | WEST * (time["sign"] == "-"))

    def add_day(self, text: str) -> bool:
        """Whether `text` is one."""
        day = next(filter(None, (pattern.fullmatch(text) for pattern in _DAYS)), None)
        if not day or (day["m"].isalpha() and day["m"] not in _MONTHS):
            return False
        self.values[NAMED_MONTH] = _MONTHS.get(day["m"], 0)
        for group in day.groupdict():
            self._place(_DAY_GROUPS[group], day, group)
        self.add(_DAYS[day.re])
        return True

    def _place(self, number: int, match: re.Match[str], group: int | str) -> None:
        """The matched text was tidied, which moved its digits but kept their order."""
        if (match[group] or "").startswith("0"):
            start = self._digits[match.string.count("0", 0, match.start(group))]
            self.values[number : number + 2] = start, len(match[group])
