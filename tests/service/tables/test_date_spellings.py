"""Cells and columns of dates, against the standard library's calendar."""

from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lossforge.tables.types.dates import read_date, read_dates
from lossforge.tables.types.moments import NEVER

DAYS = ["%Y-%m-%d", "%Y/%-m/%-d", "%m/%d/%Y", "%-m-%-d-%Y", "%-d. %-m. %Y", "%d%b%Y", "%A,  %B %-d, %Y", "%Y年%m月%d日"]
CLOCKS = ["", " %H:%M", " at %-I:%M:%S %p", "\xa0%H:%M:%S,%f%z", " %H:%M GMT%z"]
OTHERS = ["%Y-%m-%dT%H:%M:%S.%f", "%d-%b-%Y %I.%M.%S %p", "%d.%m.%Y %H.%M", "%d%b%Y:%H:%M:%S"]
zones = st.integers(-14 * 4, 14 * 4).map(lambda quarters: timezone(timedelta(minutes=15 * quarters)))
moments = st.datetimes(datetime(1000, 1, 2), datetime(9999, 12, 30), timezones=zones)
forms = st.sampled_from([*(day + clock for day in DAYS for clock in CLOCKS), *OTHERS])


def by_strptime(cell, form):
    moment = datetime.strptime(cell, form.replace("%-", "%"))
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.lists(st.tuples(moments, forms), min_size=2, max_size=12))
def test_a_column_of_mixed_spellings_and_each_cell_alone(written):
    cells = [f"{moment:{form}}" for moment, form in written]
    expected = [by_strptime(cell, form) for cell, (_, form) in zip(cells, written, strict=True)]
    assert read_dates(pl.Series([*cells, None]).slice(1)).under("mdy").to_list() == [*expected[1:], None]
    assert [datetime(1970, 1, 1) + timedelta(microseconds=read_date(cell)[1]) for cell in cells] == expected


@pytest.mark.parametrize("year", [1, 1900, 2000, 2023, 2024, 9999])
def test_only_days_of_the_calendar_are_read(year):
    def day_or_none(month, day):
        try:
            return datetime(year, month, day)
        except ValueError:
            return None

    pairs = [(first, second) for first in range(33) for second in range(33)]
    readings = read_dates(pl.Series([f"{first}/{second}/{year:04}" for first, second in pairs]))
    assert readings.under("mdy").to_list() == [day_or_none(a, b) or day_or_none(b, a) for a, b in pairs]
    assert readings.ambiguous().to_list() == [a != b and 0 < a <= 12 and 0 < b <= 12 for a, b in pairs]


@pytest.mark.parametrize(
    "cell", ["0000-01-01", "24:00", "13:00 pm", "12:60", "1899-12", "12/2100", "1 foo 2024", "", "0" * 300, "20240230"]
)
def test_cells_that_are_no_dates(cell):
    assert read_date(cell, compact=True)[:2] == (NEVER, NEVER)
    assert read_dates(pl.Series([cell]), compact=True).under(None).to_list() == [None]


def test_bare_numbers_and_other_digits_among_dates():
    wide = "".join(chr(0xFEE0 + ord(digit)) for digit in "2024")
    cells = ["20240131", "45322", "1706659200", "1706659200000", f"{wide}年1月31日", "31.01.2024", "20240131.0"]
    assert read_dates(pl.Series(cells), compact=True, counts=True).under(None).to_list() == [datetime(2024, 1, 31)] * 7
