"""A cell's digits and their layout to microseconds since 1970: the one calendar for a single cell and for a column."""

import numpy as np

from lossforge.runtime.arrays import Array
from lossforge.runtime.jit import compiled, inlined

# A layout has the first byte and the length of each of these numbers, one after the other.
YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, FRACTION, ZONE_HOURS, ZONE_MINUTES = range(0, 18, 2)
# Then it has the month if that is named, and its `FORM`.
NAMED_MONTH, FORM, LAYOUT_SIZE = range(18, 21)
IS_DATE, EITHER_ORDER, RECENT_YEAR, MORNING, AFTERNOON, HAS_ZONE, WEST, BARE_NUMBER = (1 << bit for bit in range(8))

NEVER = -(2**63)  # in place of a moment
MICROSECONDS = 10**6
# A date's traits: it names a zone, that zone is not UTC, and its year has two digits.
ZONED, OFFSET, SHORT_YEAR = 1, 2, 4

_MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)


@compiled
def read_moment(text: Array, start: int, layout: Array, century_start: int) -> tuple[int, int, int]:
    """The cell at `start` if its day comes first, the same if its month does, and its traits."""
    form = layout[FORM]
    clock = _clock(text, start, layout) if form & IS_DATE else NEVER
    if clock == NEVER:
        return NEVER, NEVER, 0
    offset = 60 * _number(text, start, layout, ZONE_HOURS) + _number(text, start, layout, ZONE_MINUTES)
    clock += (offset if form & WEST else -offset) * 60 * MICROSECONDS
    traits = (ZONED | OFFSET if offset else ZONED) if form & HAS_ZONE else 0
    if not layout[YEAR + 1]:
        return clock, clock, traits
    year = _number(text, start, layout, YEAR)
    if layout[YEAR + 1] == 2:
        year, traits = century_start + (year - century_start) % 100, traits | SHORT_YEAR
    if form & RECENT_YEAR and not 1900 <= year < 2100:
        return NEVER, NEVER, 0
    month = layout[NAMED_MONTH] + _number(text, start, layout, MONTH)
    day = _number(text, start, layout, DAY) if layout[DAY + 1] else 1
    dmy = _moment(year, month, day, clock)
    return dmy, _moment(year, day, month, clock) if form & EITHER_ORDER else dmy, traits


@compiled
def read_moments(text: Array, starts: Array, shapes: Array, layouts: Array, century_start: int) -> Array:
    """`read_moment` of each cell, as three rows. `shapes` has each cell's index in `layouts`."""
    readings = np.empty((3, len(shapes)), np.int64)
    for row in range(len(shapes)):
        dmy, mdy, traits = read_moment(text, starts[row], layouts[shapes[row]], century_start)
        readings[0, row], readings[1, row], readings[2, row] = dmy, mdy, traits
    return readings


@inlined
def _number(text: Array, start: int, layout: Array, which: int) -> int:
    number, first = 0, start + layout[which]
    for at in range(first, first + layout[which + 1]):
        number = 10 * number + (text[at] & 15)
    return number


@inlined
def _clock(text: Array, start: int, layout: Array) -> int:
    hour, minute = _number(text, start, layout, HOUR), _number(text, start, layout, MINUTE)
    second, half = _number(text, start, layout, SECOND), layout[FORM] & (MORNING | AFTERNOON)
    if hour > (12 if half else 23) or minute > 59 or second > 60:
        return NEVER
    if half:
        hour = hour % 12 + 12 * (half == AFTERNOON)
    fraction = _number(text, start, layout, FRACTION)
    for _ in range(layout[FRACTION + 1], 6):
        fraction *= 10
    return (3600 * hour + 60 * minute + second) * MICROSECONDS + fraction


@inlined
def _moment(year: int, month: int, day: int, clock: int) -> int:
    if year < 1 or not 1 <= month <= 12:
        return NEVER
    leap_day = month == 2 and year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    if not 1 <= day <= _MONTH_LENGTHS[month - 1] + leap_day:
        return NEVER
    years = year - (month <= 2)  # that start in March, and so end with their leap day
    days = 365 * years + years // 4 - years // 100 + years // 400 + (153 * ((month + 9) % 12) + 2) // 5 + day - 719_469
    return days * 86_400 * MICROSECONDS + clock
