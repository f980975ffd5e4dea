"""Small tables in every format, and short ways to read them."""

import csv
import gzip
import io
import json
import tempfile
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from lossforge.settings import Limits
from lossforge.tables import Notes, ReadOptions, Source, StoredTable, ingest, scan

LIMITS = Limits()


def source(data, **options):
    return Source(data.encode() if isinstance(data, str) else data, options=ReadOptions(**options))


def store(parent, data, limits=LIMITS, **options):
    directory = Path(tempfile.mkdtemp(dir=parent))
    return StoredTable(directory, ingest(source(data, **options), directory, limits), limits)


def fields_of(table):
    return [table.field(column.name) for column in table.profile.columns]


def cells(table):
    return table.read(fields_of(table)).to_dict(as_series=False)


def score(data, fields, notes=None, limits=LIMITS, **options):
    chunks = scan(source(data, **options), fields, [], limits, notes or Notes())
    return pl.concat(chunk.frame for chunk in chunks).to_dict(as_series=False)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def as_xlsx(*sheets, formats=None, merged=()):
    """`formats` has number formats by cell, such as `A2`; `merged` has ranges, such as `A2:A4`."""
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for number, rows in enumerate(sheets, 1):
        sheet = workbook.create_sheet(f"Sheet{number}")
        for row in rows:
            sheet.append(row)
        for cell, number_format in (formats or {}).items():
            sheet[cell].number_format = number_format
        for span in merged:
            sheet.merge_cells(span)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def as_sheet_xml(rows, **other_parts):
    """A workbook with these `row` elements below the header `x`."""
    with zipfile.ZipFile(io.BytesIO(as_xlsx([["x"]]))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    header = '<row><c t="inlineStr"><is><t>x</t></is></c></row>'
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet><sheetData>{header}{rows}</sheetData></worksheet>"
    return as_zip(**parts | {f"xl/{name}.xml": xml for name, xml in other_parts.items()})


def as_parquet(table, **options):
    pq.write_table(table, file := io.BytesIO(), **options)
    return file.getvalue()


def as_arrow(table, opener=pa.ipc.new_stream, compression=None, rows=None):
    with opener(file := io.BytesIO(), table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        writer.write_table(table, rows)
    return file.getvalue()


def as_zip(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def in_every_format(columns):
    """The same rows as each kind of file, by its name."""
    names, rows = list(columns), [list(row) for row in zip(*columns.values(), strict=True)]
    records = [dict(zip(names, row, strict=True)) for row in rows]
    grid = [names, *([str(cell).lower() if isinstance(cell, bool) else cell for cell in row] for row in rows)]
    commas = [[str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in row] for row in grid]
    plain, table = as_csv(grid).encode(), pa.table(columns)

    def dumps(value):
        return json.dumps(value, default=str).encode()

    return {
        "plain.csv": plain,
        "quoted.csv": as_csv(grid, quoting=csv.QUOTE_ALL, lineterminator="\r\n").encode(),
        "mac.csv": as_csv(grid, lineterminator="\r").encode(),
        "bom.csv": as_csv(grid).encode("utf-8-sig"),
        "windows.csv": as_csv(commas, delimiter=";", lineterminator="\r\n").encode("cp1252"),
        "unicode.txt": as_csv(grid, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
        "big-endian.txt": as_csv(grid, delimiter="\t").encode("utf-16-be"),
        "bars.txt": as_csv(grid, delimiter="|").encode(),
        "titled.csv": b"Loans\n\n" + plain + b"\n\n",
        "table.csv.gz": gzip.compress(plain),
        "table.csv.zst": pa.compress(plain, "zstd", asbytes=True),
        "table.zip": as_zip(**{"data/table.csv": plain, "__MACOSX/._table.csv": b"x"}),
        "table.parquet": as_parquet(table, row_group_size=7),
        "stream.arrow": as_arrow(table, rows=7),
        "file.arrow": as_arrow(table, pa.ipc.new_file, "lz4"),
        "records.json": dumps(records),
        "rows.json": dumps({"rows": records, "note": 1}),
        "wrapped.json": dumps({"count": len(rows), "data": records}),
        "columns.json": dumps({"columns": columns}),
        "split.json": dumps({"columns": names, "data": rows}),
        "arrays.json": dumps([names, *rows]),
        "indexed.json": dumps({name: dict(enumerate(values)) for name, values in columns.items()}),
        "table.jsonl": b"\n".join(map(dumps, records)),
        "table.xlsx": as_xlsx([names, *rows]),
    }
