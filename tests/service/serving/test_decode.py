"""The short cuts give what the tables give, or stand aside."""

import io
import json
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lossforge.features import column_cells
from lossforge.schemas.tables import Field
from lossforge.serving.decode.arrow import arrow_cells
from lossforge.serving.decode.dates import PlainDates
from lossforge.serving.decode.values import NotPlain
from lossforge.serving.loaded import LoadedModel, VersionKey
from lossforge.settings import Limits
from lossforge.tables import Notes, Source, scan, scan_columns
from tests.support.bundles import REGIONS, make_bundle, sample_frame

MIXED, NUMERIC = ("age", "owner", "region", "band", "signed"), ("Stamp", "age", "owner")
seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)

OTHER_DATES = ["%m/%d/%Y %H:%M", "%d/%m/%y", " %m/%d/%y %I:%M %p", "%d.%m.%Y", "%a, %d %b %Y %T GMT", "%Y%m%d", "%R-05"]
numbers = st.floats(-1e38, 1e38) | st.integers(-(2**60), 2**60)
texts = st.text(' aNI"é:\\,.07-\t', max_size=4)
USUAL = {
    "age": numbers | st.just(-999),
    "Stamp": numbers,
    "owner": st.sampled_from([0, 1, True, False, 1.0]),
    "region": st.sampled_from([*REGIONS, " NORTH ", "ÎLE D'YEU", "7", "NA", "", "elsewhere", " Elsewhere"]),
    "band": st.sampled_from([1, 2.0, "10", "010", -2.5, "1.0", "1e1", "3"]),
    "signed": st.builds(
        format,
        st.datetimes(datetime(1890, 1, 1), datetime(2110, 1, 1)),
        st.sampled_from(["%F", "%FT%T", "%F %T", "%FT%TZ", "%FT%T+02:00", *OTHER_DATES]),
    ),
    "note": texts | numbers,
}
anything = st.one_of(numbers, st.floats(), texts, st.booleans(), st.sampled_from([10**30, [], "2024-02-30", 7, "inf"]))


@st.composite
def tables(draw, names):
    """(name, values) pairs, mostly as a caller would send them."""
    rows, odd = draw(st.integers(1, 3)), draw(st.sampled_from([None, None, None, *names, "note"]))
    chosen = [*names, *draw(st.sampled_from([[], [], ["note"], ["note"], ["age"]]))]
    return [
        (
            draw(st.sampled_from([name, name, name.upper(), f" {name}"])),
            draw(st.lists(anything if name == odd else USUAL[name] | st.none(), min_size=rows, max_size=rows)),
        )
        for name in draw(st.permutations(chosen))
    ]


@cache
def served(names):
    return LoadedModel(VersionKey("m", 1, ""), make_bundle(columns=names), b"")


def unweighed(values):
    pass


def check_agreement(model, short_cut, chunks):
    plain_notes, notes = Notes(), Notes()
    try:
        cells = short_cut(plain_notes)
    except NotPlain:
        return
    np.testing.assert_array_equal(cells, np.hstack([model.predictor.cells(c.frame, notes) for c in chunks(notes)]))
    assert plain_notes.warnings() == notes.warnings()


def from_file(model, body):
    return lambda notes: scan(Source(body), model.predictor.fields, (), Limits(), notes)


def as_object(pairs):
    return "{" + ", ".join(f"{json.dumps(name)}: {json.dumps(value)}" for name, value in pairs) + "}"


@pytest.mark.parametrize("names", [MIXED, NUMERIC, ("region",), ("age",)])
@seeded
@given(data=st.data())
def test_short_cuts_agree_with_the_tables(names, data):
    model, pairs = served(names), data.draw(tables(names))
    rows = [as_object((name, values[row]) for name, values in pairs) for row in range(len(pairs[0][1]))]
    body = data.draw(
        st.sampled_from([f'{{"rows": [{", ".join(rows)}]}}', f'{{"columns": {as_object(pairs)}}}'])
    ).encode()
    check_agreement(model, lambda notes: model.plain_json.cells(body, notes, unweighed), from_file(model, body))
    check_agreement(
        model,
        lambda notes: model.plain.from_columns(dict(pairs), notes, unweighed),
        lambda notes: [scan_columns(dict(pairs), model.predictor.fields, (), Limits(), notes)],
    )


@pytest.mark.parametrize("names", [MIXED, NUMERIC])
@pytest.mark.parametrize("rows", [1, 1000])
def test_ordinary_bodies_take_the_short_cuts(names, rows):
    model, frame = served(names), sample_frame(1000, seed=3).rename(str.upper)
    for body in ({"rows": frame[:rows].to_dicts()}, {"columns": frame[:rows].to_dict(as_series=False)}):
        assert model.plain_json.cells(json.dumps(body).encode(), Notes(), unweighed).shape == (len(names), rows)


date_fields = st.builds(
    partial(Field, name="x", type="date"),
    date_order=st.sampled_from([None, "dmy", "mdy"]),
    zone=st.sampled_from([None, "none", "offset"]),
    levels=st.sampled_from(["text", "number"]),
    years=st.sampled_from([None, (2022, 2024)]),
    century_start=st.sampled_from([None, 1930]),
    placeholder_dates=st.sampled_from([[], ["1970-01-01"]]),
    missing_words=st.sampled_from([[], ["31 dec 9999"]]),
)
date_cells = st.one_of(
    st.builds(format, st.datetimes(datetime(2019, 1, 1), datetime(2033, 1, 1)), st.sampled_from(OTHER_DATES)),
    st.sampled_from(["01/02/2024", "13/02/24", "02/13/2024", "23/01/27", "22/12/31 23:00-05:00", "2024-01-31T00:00Z"]),
    st.sampled_from([None, "", "NA", "00000", "1/1/1970", "31 Dec 9999", 20240131, 45322.5, 1706659200, True]),
)


@seeded
@given(date_fields, st.lists(date_cells, min_size=1, max_size=2))
def test_plain_dates_agree_with_the_tables(field, values):
    if (cells := PlainDates(field).cells(values)) is not None:
        chunk = scan_columns({"x": values}, [field], (), Limits(), notes := Notes())
        np.testing.assert_array_equal(cells, column_cells(chunk.frame["x"]))
        assert not notes.warnings()


@pytest.mark.parametrize("form", [*OTHER_DATES[:1], *OTHER_DATES[2:-1], "%F", "%m/%d/%y", "%FT%T.%fZ", "%d-%b-%y"])
@pytest.mark.parametrize("rows", [1, 40])
def test_every_spelling_of_a_date_takes_the_short_cut(form, rows):
    field = Field(name="x", type="date", date_order="mdy", years=(2022, 2024), century_start=1969, zone="none")
    days = [datetime(2023, 3, 4, tzinfo=UTC) + timedelta(days=row) for row in range(rows)]
    assert PlainDates(field).cells([f"{day:{form}}" for day in days]) == [day.timestamp() for day in days]


def test_dates_that_seem_to_start_with_their_year_are_not_plain():
    field = Field(name="x", type="date", date_order="dmy", century_start=1969)
    assert PlainDates(field).cells([f"24/01/{day:02}" for day in range(1, 32)]) is None


@pytest.mark.parametrize("repeat", ['"age": 1, "age": 2', '"age": 1, "\\u0061ge": 2', '"age": 1, "n": "a", "n": "b"'])
def test_a_repeated_key_is_never_plain(repeat):
    with pytest.raises(NotPlain):
        served(("age",)).plain_json.cells(f'{{"rows": [{{{repeat}}}]}}'.encode(), Notes(), unweighed)


def as_stream(columns, **options):
    table, sink = pa.table(columns, NUMERIC[::-1]), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


@pytest.mark.parametrize("kind", [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint32, np.uint64])
def test_arrow_columns_of_different_widths_lose_nothing(kind):
    largest = min(np.iinfo(kind).max, 2**53 - 1)
    whole = pa.array([largest, None], pa.from_numpy_dtype(kind))
    body = as_stream([pa.array([1, 0], pa.int8()), pa.array([0.1, -999], pa.float32()), whole])
    cells = arrow_cells(served(NUMERIC).plain, body)
    np.testing.assert_array_equal(cells, [[largest, np.nan], [float(np.float32(0.1)), np.nan], [1, 0]])
    only_whole = as_stream([pa.array([1, 0], pa.int8()), pa.array([-1, 0], pa.int8()), whole])
    np.testing.assert_array_equal(arrow_cells(served(NUMERIC).plain, only_whole), [[largest, np.nan], [-1, 0], [1, 0]])


@pytest.mark.parametrize("odd", [[np.inf], ["1"], [True], [None], [datetime(2024, 1, 1)], [[1]], np.float16([0.1])])
def test_other_arrow_columns_agree_with_the_tables(odd):
    model, body = served(NUMERIC), as_stream([[1], pa.array(odd), [1.0]])
    check_agreement(model, lambda _: arrow_cells(model.plain, body), from_file(model, body))


def test_arrow_that_is_packed_split_or_damaged_is_left_to_the_tables():
    whole = as_stream([[1.0]] * 3)
    split = as_stream([pa.chunked_array([[1.0], [2.0]])] * 3)
    for body in (as_stream([[1.0]] * 3, compression="zstd"), split, whole[:-12], whole[:30]):
        with pytest.raises(NotPlain):
            arrow_cells(served(NUMERIC).plain, body)
