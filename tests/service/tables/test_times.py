from datetime import date, datetime, time
from functools import partial

import polars as pl
import pyarrow as pa
import pytest

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Field
from lossforge.tables import Notes, scan, scan_frame, scan_rows
from tests.support.tables import LIMITS, as_arrow, as_parquet, as_xlsx, cells, in_every_format, score, source

NAIVE, UTC, OFFSET = "2024-02-06 13:30:00", "2024-02-06T13:30:00Z", "2024-02-06T08:30:00-05:00"
INSTANT = datetime(2024, 2, 6, 13, 30)
RELEASED = Field(name="x", type="date")


def typed(zone):
    return pa.table({"x": pa.array([INSTANT, None], pa.timestamp("us")).cast(pa.timestamp("us", zone))})


def files(text, *zones):
    written = in_every_format({"x": [text], "n": [1]})
    some = [written[name] for name in ("plain.csv", "records.json", "table.xlsx", "table.parquet")]
    return some + [write(typed(zone)) for zone in zones for write in (as_parquet, as_arrow)]


FILES = {
    "none": [*files(NAIVE, None), as_xlsx([["x"], [INSTANT]])],
    "utc": [*files(UTC, "UTC", "+00:00"), b"x\n2024-02-06 13:30:00+00\n"],
    "offset": [*files(OFFSET, "America/New_York", "+05:30", "-03:00"), b"x\n2024-02-06 14:00 GMT+0030\n"],
}


@pytest.mark.parametrize("trained", FILES)
@pytest.mark.parametrize("scored", FILES)
def test_times_without_a_zone_never_meet_times_with_an_offset(upload, trained, scored):
    field, *others = (upload(data).field("x") for data in FILES[trained])
    assert all(other == field for other in others)
    for data in FILES[scored]:
        assert score(data, [RELEASED])["x"][0] == INSTANT
        for read in (partial(score, data), upload(data).read):
            if {trained, scored} == {"none", "offset"}:
                with pytest.raises(InvalidInput, match=r"'x', (row|line) \d: .* time zone"):
                    read([field])
            else:
                assert read([field])["x"][0] == INSTANT


def test_zones_of_frames_and_python_values(column):
    given = ([column([NAIVE]).field("x")], [], LIMITS, Notes())
    with pytest.raises(InvalidInput, match="time zone Asia/Tokyo"):
        scan_frame(pl.DataFrame(typed("Asia/Tokyo")), *given)
    with pytest.raises(InvalidInput, match=r"-05:00' has a time zone"):
        scan_rows([{"x": datetime.fromisoformat(OFFSET)}], *given)


@pytest.mark.parametrize(("zone", "kept"), [("+05:30", "UTC"), ("Asia/Kolkata", "Asia/Kolkata")])
def test_a_kept_time_is_the_same_instant(zone, kept):
    (chunk,) = scan(source(as_parquet(typed(zone))), [RELEASED], ["x"], LIMITS, Notes())
    assert (chunk.kept["x"].dtype.time_zone, chunk.kept["x"][0]) == (kept, datetime.fromisoformat(UTC))


def test_a_late_zone_among_times_without_one_is_pointed_out(column, small_blocks):
    table = column([NAIVE] * 100 + [OFFSET])
    assert set(cells(table)["x"]) == {INSTANT}
    assert "with and without a time zone" in table.profile.warnings[0]


@pytest.mark.parametrize(
    "placeholder",
    [
        *("0000-00-00", "0000-00-00 00:00:00", "0000-00-00T00:00:00Z", "00/00/0000", "00.00.00", "00000000", "0"),
        *("1900-01-00", "00.01.1900", "1/0/1900", "00-Jan-00", "9999-99-99", "  /  /    ", "__.__.____", "infinity"),
        *("0001-01-01T00:00:00Z", "1753-01-01", "12/30/1899", "1900-01-01 00:00:00", "1970-01-01", "00:00:00"),
    ],
)
def test_placeholders_are_missing_dates(column, small_blocks, placeholder):
    table = column([placeholder] * 70 + [f"2024-01-{day:02}" for day in range(1, 31)] + [placeholder])
    assert cells(table)["x"] == [None] * 70 + [datetime(2024, 1, day) for day in range(1, 31)] + [None]
    assert "71 " in table.profile.warnings[0]
    notes = Notes()
    assert score(f"x,n\n{placeholder},1\n", [column(["2024-01-31"]).field("x")], notes) == {"x": [None]}
    assert "counted as missing" in notes.warnings()[0]


def test_placeholders_in_typed_cells(upload):
    day = date(2024, 1, 31)
    for data in (as_parquet(pa.table({"x": [date(1, 1, 1), day]})), as_xlsx([["x"], [time()], [day]])):
        assert cells(upload(data)) == {"x": [None, datetime(2024, 1, 31)]}


@pytest.mark.parametrize(
    "written",
    [["1900-01-01", "1901-01-01"], ["1970-01-01", "1955-06-01"], ["1970-01-01"], ["9999-12-31", "2024-01-31"]],
)
def test_days_that_may_be_meant_stay_dates(column, written):
    assert cells(column(written))["x"] == list(map(datetime.fromisoformat, written))


def test_midnight_and_a_released_models_early_days_stay(column):
    assert cells(column(["00:00:00", "08:30:00"]))["x"][0] == datetime(1970, 1, 1)
    assert column(["1900-01-01", "2024-01-31"]).read([RELEASED])["x"][0] == datetime(1900, 1, 1)


@pytest.mark.parametrize("written", ["3/14/{}", "14.03.{}", "14-Mar-{} 00:00"])
@pytest.mark.parametrize(
    ("trained", "years"),
    [
        (["1940-05-01", "1999-05-01", "9999-12-31"], [1931, 1952, 1999, 2008]),
        (["1905-05-01", "2024-05-01"], [1952, 2024, 2034]),
        (["1900-01-01", "2024-05-01"], [1969, 2024, 2052]),
    ],
)
def test_two_digit_years_are_those_around_trainings(column, written, trained, years):
    field, texts = column(trained).field("x"), [written.format(f"{year % 100:02}") for year in years]
    expected = [datetime(year, 3, 14) for year in years]
    assert score("\n".join(["x", *texts]), [field])["x"] == column(texts).read([field])["x"].to_list() == expected


def test_a_released_model_keeps_its_century():
    assert score("x\n3/14/52\n", [RELEASED])["x"] == [datetime(2052, 3, 14)]


@pytest.mark.parametrize("form", ["%y/%m/%d", "%y.%m.%d", "%y/%m/%d %H:%M"])
def test_a_two_digit_year_in_front_is_not_taken_for_the_day(column, form):
    texts = [f"{datetime(2023 + day % 2, 1, day):{form}}" for day in range(1, 32)]
    table = column(texts)
    assert table.field("x").type == "categorical"
    assert "start with a two-digit year" in table.profile.warnings[0]
    with pytest.raises(InvalidInput, match="start with a two-digit year"):
        score("\n".join(["x", *texts]), [column(["2024-01-31"]).field("x")], delimiter="comma")
    with pytest.raises(InvalidInput, match="start with a two-digit year"):
        table.read([table.field("x", "date")])
    assert cells(column(texts, date_order="dmy"))["x"][0] == datetime(2001, 1, 24)


@pytest.mark.parametrize(("form", "day"), [("%d.%m.%y", 1), ("%d/%m/%y", 31), ("%m/%d/%y", 15)])
def test_one_day_of_many_years_keeps_its_year_last(column, form, day):
    days = [datetime(year, 3, day) for year in range(2001, 2027)]
    assert cells(column([f"{day:{form}}" for day in days]))["x"] == days


def test_a_date_with_points_is_not_called_a_number():
    with pytest.raises(InvalidInput, match="is not a date"):
        score("x\n01.27.2023\n", [RELEASED])


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d-%b-%y", "%d.%m.%y 00:00"])
@pytest.mark.parametrize(("first", "last"), [(1940, 1999), (1925, 2020), (1960, 1975), (1985, 2030)])
def test_trainings_own_two_digit_years_are_one_run(column, small_blocks, form, first, last):
    days = [datetime(year, 3, 14) for year in range(last, first - 1, -1)] + [datetime(1970, 1, 1)] * (first < 1970)
    table = column([f"{day:{form}}" for day in days])
    assert cells(table)["x"] == score("\n".join(["x", *map(datetime.isoformat, days)]), [table.field("x")])["x"] == days
    assert (f"read as {first} to {last}" in " ".join(table.profile.warnings)) == (first < 1969)


@pytest.mark.parametrize("form", ["%y/%m/%d", "%y.%m.%d", "%y-%m-%d", "%y/%m/%d %H:%M"])
def test_trainings_years_tell_that_the_year_is_first(column, form):
    fields, notes = [column(["2023-01-01", "2024-06-30"]).field("x")], Notes()
    days = [datetime(2023, 1, 27), datetime(2024, 3, 5)]
    texts = [f"{day:{form}}" for day in days]
    assert score("\n".join(["x", *texts]), fields, notes, delimiter="comma")["x"] == days
    assert column(texts).read(fields)["x"].to_list() == days
    assert "year first" in notes.warnings()[0]


def test_one_date_that_may_start_with_its_year_is_refused(column):
    fields = [column(["2023-01-01", "2024-06-30"]).field("x")]
    with pytest.raises(InvalidInput, match="start with a two-digit year"):
        score("x\n23/01/27\n", fields)
    expected = {"x": [datetime(2027, 1, 23)]}
    assert score("x\n23/01/27\n", fields, date_order="dmy") == expected
    assert score("x\n23/01/27\n", [column(["31/01/23", "30/06/24"]).field("x")]) == expected
    assert score("x\n23/01/24\n", fields) == {"x": [datetime(2024, 1, 23)]}
