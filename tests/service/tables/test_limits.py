import gzip
import io

import numpy as np
import openpyxl
import pyarrow as pa
import pytest

from lossforge.errors import InvalidInput, TooLarge
from lossforge.schemas.tables import Field
from lossforge.settings import Limits
from tests.support.tables import as_arrow, as_parquet, as_sheet_xml, as_xlsx, as_zip, cells, in_every_format, score

TEXT = b"a,b\n" + b"1,2\n" * 100_000
ZEROS = pa.table({"a": np.zeros(400_000)})
SHARED = pa.table({"a": pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), ["x" * 1000])})
BOMBS = {
    "gzip": gzip.compress(TEXT),
    "zstd": pa.compress(TEXT, "zstd", asbytes=True),
    "zip": as_zip(table=TEXT),
    "parquet runs": as_parquet(ZEROS),
    "parquet dictionary": as_parquet(SHARED),
    "arrow stream": as_arrow(ZEROS.slice(0, 100_000), compression="zstd"),
    "arrow file": as_arrow(ZEROS.slice(0, 100_000), pa.ipc.new_file, "lz4"),
    "arrow dictionary": as_arrow(SHARED),
    "parquet bytes": as_parquet(SHARED.cast(pa.schema({"a": pa.binary()}))),
    "parquet fixed bytes": as_parquet(pa.table({"a": pa.array([b"x" * 1000] * 1000, pa.binary(1000))})),
    "parquet delta": as_parquet(
        pa.table({"a": ["x" * 1000] * 1000}), use_dictionary=False, column_encoding={"a": "DELTA_BYTE_ARRAY"}
    ),
    "xlsx shared text": as_xlsx([["a"]] + [["x" * 5000]] * 100),
}


@pytest.mark.parametrize("name", BOMBS)
def test_what_unpacks_past_the_limit_is_refused(upload, name):
    limits = Limits(unpacked_bytes=300_000)
    assert len(BOMBS[name]) < 20_000
    with pytest.raises(TooLarge):
        upload(BOMBS[name], limits)
    with pytest.raises(TooLarge):
        score(BOMBS[name], [Field(name="a", type="categorical")], limits=limits)
    assert upload(BOMBS[name]).profile.rows >= 100


VIEW = pa.array(["x" * 1000], pa.string_view()).buffers()
VIEWS = pa.Array.from_buffers(pa.string_view(), 2000, [None, pa.py_buffer(VIEW[1].to_pybytes()[:16] * 2000), VIEW[2]])
KEYS = b",".join(b'"k%d":1' % number for number in range(300))
SMALL_BUT_COSTLY = {
    "json columns": gzip.compress(b'{"columns": {"a": [' + b"0.125," * 175_000 + b"0]}}"),
    "json records": gzip.compress(b"[" + b"{}," * 30_000 + b'{"a": 1}]'),
    "json arrays": gzip.compress(b'[["a"]' + b",[1]" * 30_000 + b"]"),
    "json keys": gzip.compress(b"[{%b}" % KEYS + b",{}" * 5000 + b"]"),
    "empty lines": gzip.compress(b"a,b\n" + b"\n" * 50_000 + b"1,2\n"),
    "libsvm zeros": gzip.compress(b"1 300:1\n" + b"1\n" * 5000),
    "xlsx tags": as_sheet_xml("<row><c><v>1</v></c></row>" + "<a/>" * 40_000),
    "parquet nulls": as_parquet(pa.table({"a": pa.nulls(200_000)})),
    "arrow nulls": as_arrow(pa.table({"a": pa.nulls(200_000)})),
    "arrow views": as_arrow(pa.table({"a": VIEWS}), compression="zstd"),
}


@pytest.mark.parametrize("name", SMALL_BUT_COSTLY)
def test_what_takes_far_more_than_its_text_is_refused(upload, monkeypatch, name):
    table = upload(SMALL_BUT_COSTLY[name])
    monkeypatch.setattr(Limits, "unpacked", lambda limits, size: min(limits.unpacked_bytes, limits.expansion * 6000))
    with pytest.raises(TooLarge, match="MAX_EXPANSION"):
        upload(SMALL_BUT_COSTLY[name])
    as_stored = table.field(table.profile.columns[0].name).model_copy(update={"missing_words": ["other"]})
    assert table.read([as_stored]).height == table.profile.rows


@pytest.mark.parametrize(
    "rows",
    [
        '<row r="1000000">' + "<c/>" * 90 + "<c><v>1</v></c></row>",
        "<row/>" * 2000 + "<row>" + "<c/>" * 16_000 + "<c><v>1</v></c></row>",
        "<row><c note='>' r = 'XFD1048576'><v>1</v></c></row>",
        '<row><x:c xmlns:x="x" r="XFD1048576"><x:v>1</x:v></x:c></row>',
        "<row><c t='s'><v>0</v></c></row>" * 3000,
    ],
    ids=range(5),
)
def test_a_sheet_is_weighed_however_its_cells_are_written(upload, rows):
    with pytest.raises(TooLarge, match="far from the table"):
        upload(as_sheet_xml(rows, sharedStrings=f"<sst><si><t>{'x' * 100_000}</t></si></sst>"))


def test_cells_need_no_references(upload):
    assert cells(upload(as_sheet_xml("<row><c><v>1</v></c></row><row><c><v>2</v></c></row>"))) == {"x": [1, 2]}


def test_the_allowance_follows_the_packed_size_and_the_route():
    limits = Limits()
    assert [limits.unpacked(size) for size in (1, 2**24, 2**40)] == [2**28, 200 * 2**24, limits.unpacked_bytes]
    assert limits.online().unpacked(2**26) == 2**28


def test_a_far_away_cell_is_refused_but_a_far_away_format_is_not(upload):
    workbook = openpyxl.load_workbook(io.BytesIO(as_xlsx([["a"], [1]])))
    workbook.active["XFD1048576"].number_format = "0.00"
    workbook.save(formatted := io.BytesIO())
    assert upload(formatted.getvalue()).profile.rows == 1
    workbook.active["XFD1048576"] = 1
    workbook.save(filled := io.BytesIO())
    with pytest.raises(TooLarge, match="far from the table"):
        upload(filled.getvalue())


def test_archives_hold_one_plain_file(upload):
    with pytest.raises(InvalidInput, match="holds 2 files"):
        upload(as_zip(a=TEXT, b=TEXT))
    with pytest.raises(InvalidInput, match="twice"):
        upload(gzip.compress(gzip.compress(TEXT)))


@pytest.mark.parametrize(
    ("name", "data"),
    in_every_format({"a": [1, 2], "b": ["x", "y" * 200], "c": [1, 2]}).items(),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_columns_and_cells_in_every_format(upload, name, data):
    with pytest.raises(TooLarge, match="MAX_COLUMNS"):
        upload(data, Limits(columns=2))
    with pytest.raises(TooLarge, match=r"(line|row) \d.*MAX_CELL_BYTES"):
        upload(data, Limits(cell_bytes=199))
    assert upload(data, Limits(columns=3, cell_bytes=200)).profile.rows == 2


@pytest.mark.parametrize(
    ("data", "limits", "setting"),
    [
        ("1 4000000000:1\n", {}, "LIBSVM_INDEX"),
        ('[{"a": 1, "b": ' + "[" * 70 + "]" * 70 + "}]", {}, "JSON_DEPTH"),
        ("[" * 100_000, {}, "JSON_DEPTH"),
        ('{"a": [' + "1," * 1_500_000 + "1]}", {"memory_bytes": 2**20}, "MEMORY_BYTES"),
        ("a,b\n1," + "x" * 3_000_000, {"line_bytes": 1000}, "LINE_BYTES"),
        ("a," * 1_000_000, {}, "COLUMNS"),
    ],
    ids=range(6),
)
def test_other_limits_name_their_setting(upload, data, limits, setting):
    with pytest.raises(TooLarge, match=f"LOSSFORGE_MAX_{setting}"):
        upload(data, Limits(**limits))
