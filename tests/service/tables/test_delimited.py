import csv
import io
import random

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Field
from lossforge.tables import Notes, scan
from lossforge.tables.formats import delimited
from lossforge.tables.formats.records import regular_records
from tests.support.tables import LIMITS, as_csv, cells, fields_of, score, source

AB = {"a": [1, 3, 5], "b": [2, 4, 6]}
POSITIONAL = {"column_1": [1, 3, 5], "column_2": [2, 4, 6]}


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text('a,,"\n\r', max_size=150), st.integers(1, 3))
def test_what_passes_as_regular_is_so_by_the_standard_library(text, width):
    block = f"{text}\n".encode()
    if records := regular_records(block, ",", width):
        rows = list(csv.reader(io.StringIO(block[: records.ends[-1] + 1].decode(), newline=""), strict=True))
        assert [len(row or [""]) for row in rows] == [width] * len(records.ends)


@settings(derandomize=True, max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(st.lists(st.text('x^,;" \né(', max_size=40), min_size=2, max_size=2), min_size=1, max_size=60),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.integers(2, 40),
)
def test_cells_survive_any_seam_between_blocks(small_blocks, rows, delimiter, end, gaps):
    rows = [[*row, str(number)] for number, row in enumerate(rows)]
    written = [["a", "b", "n"]]
    for number, row in enumerate(rows):
        written += [row, []] if number % gaps == 1 else [row]
    data = as_csv(written, delimiter=delimiter, lineterminator=end)
    chunks = scan(source(data), [Field(name="n", type="numeric")], ["a", "b", "n"], LIMITS, Notes())
    assert [list(row) for chunk in chunks for row in chunk.kept.fill_null("").rows()] == rows


@pytest.mark.parametrize(
    "data",
    [
        "a,b\n1,2\n3,4\n5,6",
        "a,b\r\r\n1,2\r\r\n3,4\r\r\n5,6\r\r\n",
        "a,b\r\n1,2\n3,4\r5,6\n",
        "a, b\n1, 2\n3, 4\n5, 6\n",
        '"a", "b"\n"1", "2"\n"3", "4"\n"5", "6"\n',
        " a , b \n1 , 2\n  \n3,4\n\n5,6\n,\n,\n",
        "a b\n1 2\n3 4\n5 6\n",
        "  a    b\n  1    2\n  3    4 \n  5    6\n",
        "sep=;\na;b\n1;2\n3;4\n5;6\n",
        "a,b,\n1,2,\n3,4,\n5,6,\n",
        "a,b,\n1,2\n3,4\n5,6\n",
        "a,b\n1,2,\n3,4,\n5,6,\n",
        ",a,b\n0,1,2\n1,3,4\n2,5,6\n",
        "Report, first quarter\n\na,b\n1,2\n3,4\n5,6\n",
        "Report,\n,\na,b\n1,2\n3,4\n5,6\n",
        "# Exported: 2024-01-01\n# Source: ledger\na;b\n1;2\n3;4\n5;6\n",
        "Rows:,3\nBy:,Ann\n\na,b\n1,2\n3,4\n5,6\n",
        "Exported,2024-01-31\nRows,3\n\na,b\n1,2\n3,4\n5,6\n",
        "a,b\n-,-\n1,2\n3,4\n5,6\n",
        "a,b\nkg,(EUR)\n1,2\n3,4\n5,6\n",
        "a,b\n1,2\n3,4\n5,6\nTotal,12\n",
        "a,b\n1,2\n3,4\n5,6\nTotal,12\nAverage,4\n",
        "a,b\r\n1,2\r\n3,4\r\n5,6\r\n\x1a",
    ],
)
def test_dialects_and_surroundings(upload, data):
    table = upload(data)
    assert cells(table) == AB
    assert score(data, fields_of(table)) == AB
    assert table.read([table.field("a").model_copy(update={"missing_words": ["3"]})])["a"].to_list() == [1, None, 5]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("1,2\n3,4\n5,6\n", POSITIONAL),
        ("Title\n1;2;a\n3;4;a\n5;6;a\n", POSITIONAL | {"column_3": list("aaa")}),
        ("1,5;2\n3,5;4\n", {"column_1": [1.5, 3.5], "column_2": [2, 4]}),
        ("1,,a\n2,3,b\n", {"column_1": [1, 2], "column_2": [None, 3], "column_3": ["a", "b"]}),
        ("p,x\ne,x\np,s\ne,s\n", {"column_1": list("pepe"), "column_2": list("xxss")}),
        ("kind,size\np,x\ne,x\n", {"kind": ["p", "e"], "size": ["x", "x"]}),
        ("land,2019,2020\nDE,1.5,2\nFR,3,4\n", {"land": ["DE", "FR"], "2019": [1.5, 3], "2020": [2, 4]}),
        ("0,1,2\n0.5,0.25,1\n0.1,0.2,0\n", {"0": [0.5, 0.1], "1": [0.25, 0.2], "2": [1, 0]}),
        ("full name\nAnn Lee\nBo Wu\n", {"full name": ["Ann Lee", "Bo Wu"]}),
        ("# Source: ledger\nx\n1\n2\n", {"x": [1, 2]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("tags,y\na;b,1\nc;d,2\n", {"tags": ["a;b", "c;d"], "y": [1, 2]}),
        ('size,y\n5" disk,1\n3" disk,2\n', {"size": ['5" disk', '3" disk'], "y": [1, 2]}),
        ("k,y\nx^2,1\n", {"k": ["x^2"], "y": [1]}),
        ("*,^a$\n1,x\n", {"*": [1], "^a$": ["x"]}),
        ("firm,y\nBP,1\nEni,2\nTotal,9\n", {"firm": ["BP", "Eni", "Total"], "y": [1, 2, 9]}),
    ],
)
def test_headers_and_look_alikes(upload, data, expected):
    assert cells(upload(data)) == expected


def test_detection_can_be_overridden(upload):
    assert cells(upload("7,9\n1,2\n", header=True)) == {"7": [1], "9": [2]}
    assert cells(upload("a,b\n1,2\n", header=False))["column_1"] == ["a", "1"]
    assert cells(upload("x,y\n0,0\na~b\n1~2\n3~4\n5~6\n", skip_rows=2, delimiter="~")) == AB
    assert cells(upload("a;b\n1;x,y\n", delimiter="semicolon")) == {"a": [1], "b": ["x,y"]}


@pytest.mark.parametrize(
    ("data", "line"),
    [
        ("a,b,c\n1,2\n", 2),
        ("a,b,c\n1,2,3,\n1,2,3\n1,2,3\n", 2),
        ("a,b,c\n1,2,3,4\n5,6,7,8\n", 2),
        ("a,b,c\nx,y,z,w\np,q,r,s\n", 2),
        ("a,b,c\n1,2,3\n1,2\n1,2,3,4\n1,2,3\n", 3),
        ('a,b,c\n1,"two\nlines",3\n\n1,2,3\n1,2', 6),
        ("Title\n\na,b,c\n1,2,3\n1,2,3\n1\n", 6),
        ('a,b,c\n1,2,3\n1,2,"open\n1,2,3\n', 3),
        ('a,b,c\n1,2,"open\n1,2,3\n1,2,"again\n1,2,3\n', 2),
        ("a,b,c\n" + "1,2,3\n" * 500 + "1,2,3,4\n1,2\n" + "1,2,3\n" * 500, 502),
    ],
)
def test_ragged_rows_are_refused_with_their_line(upload, small_blocks, data, line):
    with pytest.raises(InvalidInput, match=rf"line {line}\b"):
        upload(data)
    with pytest.raises(InvalidInput, match=rf"line {line}\b"):
        score(data, [Field(name="a", type="categorical")])


@pytest.mark.parametrize("header", ["load,y,load", "Load,y, load"])
def test_duplicate_headers_are_refused(upload, header):
    with pytest.raises(InvalidInput, match=r"(?i)'load' is repeated"):
        upload(f"{header}\n1,2,3\n")
    with pytest.raises(InvalidInput, match=r"(?i)'load' is repeated"):
        score(f"{header}\n1,2,3\n", [Field(name="y", type="numeric")])


def test_a_row_knows_its_line(upload, small_blocks):
    table = upload('Title\na,b\n1,"two\nlines"\n\n' + "2,x\n" * 400)
    assert [table.place(row) for row in (0, 1, 400)] == ["line 3", "line 6", "line 405"]


@pytest.mark.parametrize(("delimiter", "mark"), [(",", "."), (";", ",")])
def test_a_clean_file_is_parsed_once_and_natively(upload, monkeypatch, delimiter, mark):
    chance = random.Random(0)
    rows = [[round(chance.gauss(0, 1), 6), round(chance.gauss(0, 1), 6), "a b"] for _ in range(60_000)]
    data = as_csv([["a", "b", "c"], *rows], delimiter=delimiter).replace(".", mark)
    parsed = []
    read_csv = delimited.DelimitedReader._read_csv
    monkeypatch.delattr(delimited.DelimitedReader, "_parse_by_row")
    monkeypatch.setattr(
        delimited.DelimitedReader, "_read_csv", lambda *given: parsed.append(read_csv(*given)) or parsed[-1]
    )
    table = upload(data)
    assert sum(len(columns[0]) for columns in parsed) == len(rows)
    assert [columns[0].dtype.is_float() for columns in parsed] == [False] + [True] * (len(parsed) - 1) != [False]
    parsed.clear()
    assert score(data, [table.field("b")]) == {"b": [row[1] for row in rows]} == {"b": cells(table)["b"]}
    assert [[column.dtype.is_float() for column in columns] for columns in parsed] == [[True]]


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("pointed", ["first", "last"])
def test_points_in_dates_and_thousands_beside_decimal_commas(upload, small_blocks, pointed, quoting):
    amounts = [row + 0.25 for row in range(700)]
    written = [f"{amount}".replace(".", ",") for amount in amounts]
    columns = {"first": written, "day": ["31.03.2023"] * 700, "note": ["a;b."] * 700, "last": written}
    columns[pointed] = [*written[:-1], "1.234"]
    data = as_csv([columns, *zip(*columns.values(), strict=True)], delimiter=";", quoting=quoting)
    table = upload(data)
    for read in (cells(table), score(data, fields_of(table))):
        assert read[pointed] == [*amounts[:-1], 1234]
        assert read["last" if pointed == "first" else "first"] == amounts
