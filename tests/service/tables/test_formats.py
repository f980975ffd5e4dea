import io
import json
import random
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lossforge.errors import InvalidInput, LossforgeError
from lossforge.tables import Source, StoredTable, ingest, parse_json
from tests.support.data import shared_file
from tests.support.tables import LIMITS, as_arrow, as_parquet, as_xlsx, cells, fields_of, in_every_format, score

COLUMNS = {
    "id": [f"{10**19 + n}" for n in range(24)],
    "zone": ["00731", "0731", "731"] * 8,
    "city": ["São Paulo", "Köln", 'The "Hague", NL', None] * 6,
    "amount": [None if n == 5 else n * 101.25 - 7 for n in range(24)],
    "count": list(range(24)),
    "active": [True, False] * 12,
    "opened": [date(2024, 1, 1) + timedelta(days=9 * n) for n in range(24)],
    "seen": [datetime(2024, 3, 1, 8, 30) + timedelta(hours=7 * n) for n in range(24)],
}
EXPECTED = COLUMNS | {
    "active": ["true", "false"] * 12,
    "opened": [datetime.combine(day, time()) for day in COLUMNS["opened"]],
}
FILES = in_every_format(COLUMNS)


@pytest.mark.parametrize("name", FILES)
def test_the_same_rows_give_the_same_table(upload, name):
    table, plain = upload(FILES[name]), upload(FILES["plain.csv"])
    assert cells(table) == EXPECTED
    assert score(FILES[name], fields_of(plain)) == EXPECTED
    assert score(FILES["plain.csv"], fields_of(table)) == EXPECTED
    assert [(c.missing, c.distinct) for c in table.profile.columns] == [
        (values.count(None), len(set(values) - {None})) for values in COLUMNS.values()
    ]
    labels = table.read([table.field("count", "categorical"), table.field("ZONE ")])
    assert labels.rows()[:2] == [("0", "00731"), ("1", "0731")]


@pytest.mark.parametrize("name", FILES)
def test_a_damaged_file_is_read_or_refused_and_leaves_nothing(tmp_path, upload, name):
    whole, chance = FILES[name], random.Random(name)
    fields = fields_of(upload(whole))
    for attempt in range(12):
        data = bytearray(whole[: chance.randrange(len(whole))] if attempt % 3 == 0 else whole)
        for _ in range(attempt % 3 * 3):
            data[chance.randrange(len(data))] = chance.choice([0, 10, 34, 255, chance.randrange(256)])
        (path := tmp_path / "upload").write_bytes(data)
        (directory := tmp_path / str(attempt)).mkdir()
        try:
            ingest(Source(path), directory, LIMITS)
            assert {file.name for file in directory.iterdir()} == {"original", "table.parquet"}
        except LossforgeError:
            assert path.exists()
            assert not list(directory.iterdir())
        try:
            assert list(score(bytes(data), fields)) == list(COLUMNS)
        except LossforgeError as error:
            assert error.status in (413, 422)


@pytest.mark.parametrize(("record", "offset"), [(b"PK\x01\x02", 6), (b"PK\x05\x06", 17)])
def test_a_damaged_zip_directory_is_refused(upload, record, offset):
    data = bytearray(FILES["table.zip"])
    data[data.index(record) + offset] = 255
    with pytest.raises(InvalidInput, match="damaged"):
        upload(bytes(data))


def test_a_panic_in_a_library_is_a_refusal(upload, monkeypatch):
    def panic(*_, **__):
        raise pl.exceptions.PanicException("index out of bounds")

    monkeypatch.setattr(pl, "read_csv", panic)
    with pytest.raises(InvalidInput, match="damaged"):
        upload("a,b\n1,2\n")


def test_what_was_detected_is_reported(upload):
    detected = upload(FILES["windows.csv"]).profile.detected
    assert (detected.encoding, detected.delimiter, detected.decimal, detected.header) == ("cp1252", ";", ",", True)
    assert upload(FILES["table.csv.zst"]).profile.detected.compression == "zstd"
    assert upload(FILES["titled.csv"]).profile.detected.skip_rows == 2


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", "größe"),
        ("cp1252", "€ 5"),
        ("cp1252", "Málaga Coruña Tromsø"),
        ("cp1252", "°C"),
        ("cp1252", "José"),
        ("cp1252", "1\xa0234"),
        ("cp1252", "µg"),
        ("cp1252", "£12"),
        ("cp1252", "café"),
        ("cp1253", "Αθήνα Πάτρα"),
        ("cp1251", "Москва Казань город"),
        ("cp932", "東京 大阪 さいたま"),
        ("gbk", "北京 上海 城市"),
        ("cp949", "서울 부산"),
    ],
)
@pytest.mark.parametrize("rows", [1, 100])
def test_windows_encodings(upload, encoding, words, rows):
    table = upload(("name,y\nplain,1\n" + f"{words},2\n" * rows).encode(encoding))
    assert cells(table)["name"] == ["plain"] + [words] * rows
    assert "encoding" in table.profile.warnings[0]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize(("name", "word", "rows"), [("x", "é", 1), ("город", "Казань", 3), ("名前", "東京😀", 20_000)])
def test_unicode_needs_no_warning(upload, encoding, name, word, rows):
    table = upload((f"{name},y\n" + f"{word},1\n" * rows).encode(encoding))
    assert (cells(table)[name], table.profile.warnings) == ([word] * rows, [])


def test_a_stored_file_is_decoded_as_it_was_at_upload(upload):
    table = upload("city\nŁódź\n".encode("cp1250"))
    table.profile.detected.encoding = "cp1250"
    again = StoredTable(table.directory, table.profile)
    assert again.read([table.field("city").model_copy(update={"missing_words": ["x"]})]).item() == "Łódź"


def test_an_encoding_can_be_given_or_show_itself_late(upload):
    assert cells(upload("city,y\nŁódź,1\n".encode("cp1250"), encoding="cp1250"))["city"] == ["Łódź"]
    assert cells(upload(("city,y\n" + "Bonn,1\n" * 90_000 + "Köln,2\n").encode("cp1252")))["city"][-1] == "Köln"
    with pytest.raises(InvalidInput, match="not utf-8 throughout"):
        upload(("city,y\n" + "Köln,1\n" * 10_000).encode() + "Köln,2\n".encode("cp1252"))
    with pytest.raises(InvalidInput, match="Unknown encoding"):
        upload("a\n1\n", encoding="rot13")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf", "empty"),
        (b"\n\n \n", "empty"),
        (b"a,b\n", "no rows"),
        (b"[]", "no rows"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not in a format"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "xlsx"),
        (b'[{"a": 1, "a": 2}]', "'a' is repeated"),
        (b'[{"a": 1, "A ": 2}]', "'a' is repeated"),
        (b'// exported today\n[{"a": 1}]', "JSON is not valid on line 1"),
        (b'[{"a": 1}, 7]', "Row 2"),
        (b'{"a": 1}\n{"a": }\n', "line 2"),
        (b'{"rows": [{"a": 1}], "rows": []}', "not valid"),
        (b'{"a": [1, 2], "b": [1]}', "'b' has 1 values"),
        (b'[["a", "b"], [1, 2], [1, 2], [3]]', "row 4"),
    ],
)
def test_what_is_no_table_is_refused(upload, data, cause):
    with pytest.raises(InvalidInput, match=cause):
        upload(data)


def test_json_keys_may_come_late_or_change_case(upload):
    padding = "x" * 1000
    lines = [json.dumps({"a": n, "note": padding}) for n in range(6000)] + ['{"A": 0.5, "late": "é", "b": NaN}']
    for data in ("\n".join(lines), f"[{','.join(lines)}]"):
        found = cells(upload(data))
        assert found["a"] == [*range(6000), 0.5]
        assert found["late"][-2:] == [None, "é"]


def test_parse_json():
    assert parse_json(b'\xef\xbb\xbf {"a": [1, Infinity]} ', LIMITS) == {"a": [1, float("inf")]}
    for data in (b"", b"{} {}", b'{"a": 1, "a": 1}', b"[" * 100_000):
        with pytest.raises(LossforgeError):
            parse_json(data, LIMITS)


@pytest.mark.parametrize("write", [as_parquet, as_arrow])
def test_columnar_types(upload, write):
    berlin = timezone(timedelta(hours=2))
    table = upload(
        write(
            pa.table(
                {
                    "big": pa.array([2**64 - 1, 1], pa.uint64()),
                    "half": pa.array(np.array([0.5, np.nan], np.float16)),
                    "money": [Decimal("1.250"), None],
                    "kind": pa.array(["a", None]).dictionary_encode(),
                    "bytes": [b"text", b"more"],
                    "when": [datetime(2024, 6, 1, 12, tzinfo=berlin), None],
                    "clock": [time(8, 30), None],
                    "took": [timedelta(minutes=2), None],
                    "nothing": [None, None],
                    "blob": [b"\xff\xfe", b"\0"],
                    "tags": [[1], []],
                    "point": [{"x": 1}, None],
                    "__index_level_0__": [5, 9],
                }
            )
        )
    )
    assert cells(table) == {
        "big": [str(2**64 - 1), "1"],
        "half": [0.5, None],
        "money": [1.25, None],
        "kind": ["a", None],
        "bytes": ["text", "more"],
        "when": [datetime(2024, 6, 1, 10), None],
        "clock": [datetime(1970, 1, 1, 8, 30), None],
        "took": [120, None],
        "nothing": [None, None],
    }
    assert any("'blob', 'tags', 'point'" in warning for warning in table.profile.warnings)


def test_files_from_polars_and_delta_coding(upload):
    frame = pl.DataFrame({"kind": ["a", "b", None], "x": [1.5, 2, 3]}, {"kind": pl.Categorical, "x": pl.Float32})
    expected = {"kind": ["a", "b", None], "x": [1.5, 2, 3]}
    for write in (frame.write_ipc, frame.write_ipc_stream, frame.write_parquet):
        write(file := io.BytesIO(), compression="zstd")
        assert cells(upload(file.getvalue())) == expected
    delta = as_parquet(pa.table(expected), use_dictionary=False, column_encoding={"kind": "DELTA_BYTE_ARRAY"})
    assert cells(upload(delta)) == expected


def test_a_workbook_as_people_keep_it(upload):
    rows = [[None, "a", 1e-12], [None, "b", "#DIV/0!"], [], [None, 7, 0.123456789012345], [None, "c", 4]]
    data = as_xlsx([["Read me"]], [[], [None, "Loans"], [None, "kind", "x"], *rows, [None, "Total", 4.123]])
    table = upload(data)
    assert cells(table) == {"kind": ["a", "b", "7", "c"], "x": [1e-12, None, 0.123456789012345, 4]}
    assert (table.profile.detected.sheet, table.place(2)) == ("Sheet2", "row 7")
    with pytest.raises(InvalidInput, match="Did you mean 'Sheet2'"):
        upload(data, sheet="Sheets2")


def test_csv_spectrum(upload):
    for path in sorted(shared_file("formats/csv-spectrum/csvs").iterdir()):
        expected = json.loads((path.parent.parent / "json" / f"{path.stem}.json").read_bytes())
        table = upload(path.read_bytes())
        found = table.read([table.field(column.name, "categorical") for column in table.profile.columns])
        assert found.fill_null("").to_dicts() == expected, path.name


def test_parquet_testing(upload):
    for path in sorted(shared_file("formats/parquet").iterdir()):
        expected = pq.read_table(path)
        flat = [field.name for field in expected.schema if not pa.types.is_nested(field.type)]
        if not flat:
            with pytest.raises(InvalidInput, match=expected.schema.names[0]):
                upload(path.read_bytes())
            continue
        table = upload(path.read_bytes())
        found = cells(table)
        assert (list(found), table.profile.rows) == (flat, expected.num_rows)
        for column in table.profile.columns:
            if column.type == "numeric":
                values = expected[column.name].to_pylist()
                assert found[column.name] == [value if value is None else float(value) for value in values]
