import json
from datetime import datetime

import polars as pl
import pyarrow as pa
import pytest

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Field
from lossforge.tables import Notes, ReadOptions, Source, scan, scan_columns, scan_frame, scan_rows
from tests.support.tables import LIMITS, as_csv, as_parquet, as_xlsx, fields_of, score, source

X, KIND = Field(name="x", type="numeric"), Field(name="kind", type="categorical")


def test_columns_are_found_by_name():
    assert score("note, KIND ,X\nn,007,1\n", [X, KIND]) == {"x": [1], "kind": ["007"]}
    with pytest.raises(InvalidInput, match=r"Missing column 'kind'\. Did you mean 'kinds'") as refused:
        score("x,kinds\n1,a\n", [X, KIND])
    assert refused.value.param == "kind"


@pytest.mark.parametrize("data", ["x,kind\n", "x,kind", "[]", '{"rows": []}', '{"columns": {"x": [], "kind": []}}'])
def test_no_rows_give_one_empty_chunk(data):
    (chunk,) = scan(source(data), [X, KIND], ["x"], LIMITS, Notes())
    assert (chunk.frame.shape, chunk.kept.shape) == ((0, 2), (0, 1))


def test_a_row_of_missing_values_keeps_its_place():
    assert score("x\n1\n\n3\n\n", [X]) == {"x": [1, None, 3]}
    assert score('x\n1\n""\n', [X]) == {"x": [1, None]}
    assert score("\n2\n", [X], header=False) == {"x": [None, 2]}
    assert score(as_xlsx([["x"], [1], [], [3]]), [X]) == {"x": [1, None, 3]}
    assert score("x,kind\n,\n", [X, KIND]) == {"x": [None], "kind": [None]}
    assert score("x,kind\n1,a\n,\n\n3,b\n,\n", [X, KIND])["x"] == [1, None, 3]
    assert score('[{"x": 1}, {}, {"x": null}]', [X]) == {"x": [1, None, None]}


@pytest.mark.parametrize(
    ("data", "names", "expected"),
    [
        ("a,1\n,\n", ["kind", "x"], [1, None]),
        (",\r\na,1\r\n,\r\n , ", ["kind", "x"], [None, 1, None, None]),
        (",", ["kind", "x"], [None]),
        ("a,1\n\n", ["kind", "x"], [1]),
        ("a,1\nb,2\nTotal,3\n", ["kind", "x"], [1, 2, 3]),
        ("a,1\nsum,\n", ["kind", "x"], [1, None]),
        ("1\n\n", ["x"], [1, None]),
        ("\n", ["x"], [None]),
        ("a,1\n" * 200 + ",\n" * 900, ["kind", "x"], [1] * 200 + [None] * 900),
    ],
    ids=range(9),
)
def test_none_of_a_callers_bare_records_is_left_out(small_blocks, data, names, expected):
    bare = Source(data.encode(), options=ReadOptions(format="csv", delimiter="comma"), names=names)
    assert pl.concat(chunk.frame for chunk in scan(bare, [X], [], LIMITS, Notes()))["x"].to_list() == expected


@pytest.mark.parametrize("write", [as_csv, as_xlsx])
@pytest.mark.parametrize(
    ("rows", "answers"),
    [
        ([["BP", 1, 10, 5], ["Eni", 2, 20, 7], ["Total", 3, 30, 6]], 2),
        ([["BP", 1, 10, 5], ["Eni", 2, 20, 7], ["Total", 3, 30, 6], ["Mean", 1.5, 15, 6]], 2),
        ([["BP", 1, 10, 5], ["Eni", 0, 20, 7], ["Total", 1, 25, 6]], 3),
        ([["BP", 1, 10, 5], ["Eni", 0, 20, 7], ["Total", None, None, None]], 3),
        ([["BP", 1, 10, 5], ["Total", 1, 10, 5]], 2),
    ],
)
def test_under_a_header_only_beyond_doubt_is_a_last_row_totals(write, rows, answers):
    notes = Notes()
    assert len(score(write([["kind", "x", "y", "z"], *rows]), [X, KIND], notes)["x"]) == answers
    assert len(notes.warnings()) == (len(rows) > answers)


def test_files_without_a_header(upload):
    table = upload("1,a,0\n2,b,1\n")
    first_two, last_two = fields_of(table)[:2], fields_of(table)[1:]
    for data in ("5,c,1", "5,c", "column_2,column_1\nc,5"):
        assert score(data, first_two) == {"column_1": [5], "column_2": ["c"]}
    assert score("c,1", last_two) == {"column_2": ["c"], "column_3": [1]}
    with pytest.raises(InvalidInput, match="no header and 4 columns"):
        score("5,c,1,9", first_two)
    with pytest.raises(InvalidInput, match="header=false"):
        score("5,c\n6,d\n", [X, KIND])
    with pytest.raises(InvalidInput, match="1 column"):
        score("5\n6,d\n7,e\n", [X, KIND], header=False)
    assert score("5,c\n", [X, KIND], header=False) == {"x": [5], "kind": ["c"]}
    (chunk,) = scan(Source(b"c,9,5", names=["kind", "spare", "x"]), [X, KIND], [], LIMITS, Notes())
    assert chunk.frame.rows() == [(5, "c")]


@pytest.mark.parametrize("cell", ["high", "12 kg", "$5", "true", "1.2.3", "0x10", "2024-01-01"])
def test_text_in_a_numeric_column_is_refused(small_blocks, cell):
    with pytest.raises(InvalidInput, match=r"'x', line 402: .* is not a number"):
        score("x,kind\n" + "1.5,a\n" * 400 + f"{cell},a\n", [X, KIND])
    with pytest.raises(InvalidInput, match=r"'x', row 2: .* is not a number"):
        score(json.dumps([{"x": 1.5}, {"x": cell}]), [X])


def test_odd_numbers_count_as_missing_and_are_reported(small_blocks):
    notes = Notes()
    found = score("x\n" + "inf\n1\n-1e39\nNaN\n#REF!\n" * 100, [X], notes)
    assert found["x"] == [None, 1, None, None, None] * 100
    assert sorted(notes.warnings()) == [
        "Column 'x': 100 cells with a mark in place of a value ('#REF!'), counted as missing.",
        "Column 'x': 200 cells infinite or too large ('inf', '-1e+39'), counted as missing.",
    ]


@pytest.mark.parametrize(
    ("trained", "data", "expected"),
    [
        ("x;y\n0.5;1", "x;y\n1,5;1\n1.234;1", [1.5, 1234]),
        ("x;y\n0.5;1", "x;y\n1,234;0,5", [1.234]),
        ("x;y\n0.5;1", "x\n1,5\n", [1.5]),
        ("x;y\n0.5;1", 'x,y\n"1,234.5",1\n"1,234",1', [1234.5, 1234]),
        ("x;y\n0.5;1", "x;y\n1,234;1", None),
        ("x;y\n0.5;1", '[{"x": "1,234"}]', None),
        ("x;y\n0,5;1", "x;y\n1,234;1", [1.234]),
        ("x;y\n0,5;1", "x,y\n1.234,1", [1.234]),
        ("x;y\n0,5;1", '[{"x": 1.234}, {"x": "NA"}]', [1.234, None]),
        ("x;y\n0,5;1", "x;y\n1.234;1", None),
        ("x;y\n0,5;1", '[{"x": 1.234}, {"x": "1,234"}]', [1.234, 1.234]),
        ("x;y\n3931;1", "x;y\n1.234;1", None),
        ("x;y\n0.5;1", "x;y\n1.234;1", [1.234]),
        ("x;y\n0,5;1", "x;y\n1.25;1", [1.25]),
        ("x;y\n1,000.5;1", '[{"x": "1,234"}]', [1234]),
        ("x;y\n0.5;1", "x;y\n" + "1.234;1\n" * 400 + "0,5;1\n", None),
    ],
)
def test_the_decimal_mark_is_the_files_own_or_refused(upload, small_blocks, trained, data, expected):
    fields = [upload(trained).field("x")]
    if expected:
        assert score(data, fields)["x"] == expected
    else:
        with pytest.raises(InvalidInput, match="`decimal`"):
            score(data, fields)
        assert score(data, fields, decimal=",")["x"][0] in (1.234, 1234)


def test_a_date_is_read_one_way_or_refused(upload, small_blocks):
    day_first, iso = (fields_of(upload(f"day\n{day}\n")) for day in ("31/01/2024", "2024-01-31"))
    assert score("day\n01/02/2024\n2024-03-04\n", day_first)["day"] == [datetime(2024, 2, 1), datetime(2024, 3, 4)]
    assert score("day\n01/02/2024\n01/31/2024\n", iso)["day"][0] == datetime(2024, 1, 2)
    assert score("day\n01/02/2024\n", day_first, date_order="mdy")["day"] == [datetime(2024, 1, 2)]
    for data, fields in [
        ("day\n01/02/2024\n", iso),
        ("day\n01/02/2024\n01/31/2024\n", day_first),
        ("day\n" + "01/02/2024\n" * 200 + "2024-01-01\n" * 200 + "01/31/2024\n", day_first),
    ]:
        with pytest.raises(InvalidInput, match="date_order"):
            score(data, fields)
    for cell, cause in (("45322", "serial date"), ("2024-02-30", "not a date")):
        with pytest.raises(InvalidInput, match=f"line 2.*{cause}"):
            score(f"day\n{cell}\n", iso)


def test_every_route_gives_the_same_frame():
    columns = {"X": [1, float("inf"), None], "kind": [7.0, 2.5, float("nan")]}
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    frame, given = pl.DataFrame(columns, strict=False), ([X, KIND], [], LIMITS, Notes())
    chunks = [
        scan_rows(rows, *given),
        scan_columns(columns, *given),
        scan_frame(frame, *given),
        *scan(source(as_parquet(frame.to_arrow())), *given),
        *scan(source(json.dumps({"rows": rows})), *given),
    ]
    assert [chunk.frame.rows() for chunk in chunks] == [[(1, "7"), (None, "2.5"), (None, None)]] * 5
    assert [scan_rows([row], *given).frame.row(0) for row in rows] == chunks[0].frame.rows()
    with pytest.raises(InvalidInput, match="'x', row 2: a list"):
        scan_rows([{"x": 1, "kind": 1}, {"x": [1], "kind": 1}], *given)


def test_kept_columns_come_back_as_they_came():
    def kept(data):
        (chunk,) = scan(source(data), [X], ["x", "ID"], LIMITS, Notes(), keep_if_present=["id", "absent"])
        return chunk.kept.to_dict(as_series=False)

    assert kept("id,x\n 007 ,1.50\nNA,\n") == {"id": [" 007 ", "NA"], "x": ["1.50", None]}
    assert kept('[{"id": 12345678901234567890123, "x": 1.5}]') == {"id": ["12345678901234567890123"], "x": ["1.5"]}
    assert kept(as_parquet(pa.table({"id": [2**62 + 1], "x": [1]}))) == {"id": [2**62 + 1], "x": [1]}


def test_a_stored_table_is_read_by_another_tables_fields(upload):
    trained = fields_of(upload("zone,land,day,x\n007,NA,31/01/2024,1\n7,DE,01/01/2024,2\n"))
    other = upload("X,day,land,zone\n3,01/02/2024,NA,7\n")
    assert other.read(trained).rows() == [("7", "NA", datetime(2024, 2, 1), 3)]
    with pytest.raises(InvalidInput, match="Missing column 'kind'"):
        other.read([KIND])
