"""Shows that reading is linear: for each format, how much longer ten times the rows take to upload and to score.

python benchmarks/reading.py [--rows 100000] [--columns 30] [--formats csv parquet]
"""

import argparse
import gzip
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from lossforge.settings import Limits
from lossforge.tables import Notes, Source, StoredTable, ingest, scan

XLSX_SHARE = 20  # a workbook gets this many times fewer rows, since writing one is slow


def make_table(rows: int, columns: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    values = random.normal(size=(rows, columns)).round(6)
    values[random.random(values.shape) < 0.02] = np.nan
    features = pl.DataFrame(values, [f"f{index + 1}" for index in range(columns)], orient="row", nan_to_null=True)
    return features.with_columns(label=random.integers(2, size=rows))


def write_gzip(table: pl.DataFrame, path: Path) -> None:
    path.write_bytes(gzip.compress(table.write_csv().encode(), 1))


def write_untidy(table: pl.DataFrame, path: Path) -> None:
    """An empty line after every row forces the row-by-row parser."""
    table.write_csv(path, line_terminator="\n\n")


def write_libsvm(table: pl.DataFrame, path: Path) -> None:
    entries = [pl.lit(f"{name[1:]}:") + pl.col(name).cast(pl.String) for name in table.columns[:-1]]
    lines = table.select(pl.concat_str("label", *entries, separator=" ", ignore_nulls=True))
    lines.write_csv(path, include_header=False)


def write_xlsx(table: pl.DataFrame, path: Path) -> None:
    import openpyxl

    workbook = openpyxl.Workbook(write_only=True)
    sheet = workbook.create_sheet()
    for row in (table.columns, *table.iter_rows()):
        sheet.append(row)
    workbook.save(path)


WRITERS = {
    "csv": pl.DataFrame.write_csv,
    "csv-gzip": write_gzip,
    "csv-decimal-comma": partial(pl.DataFrame.write_csv, separator=";", decimal_comma=True),
    "csv-untidy": write_untidy,
    "parquet": pl.DataFrame.write_parquet,
    "arrow": pl.DataFrame.write_ipc_stream,
    "json": pl.DataFrame.write_json,
    "jsonl": pl.DataFrame.write_ndjson,
    "libsvm": write_libsvm,
    "xlsx": write_xlsx,
}


def measure(format: str, rows: int, columns: int, repeats: int) -> tuple[float, float]:
    """The best seconds to upload and to scan for scoring."""
    uploads, scans, limits = [], [], Limits()
    with tempfile.TemporaryDirectory() as scratch:
        original = Path(scratch) / "table"
        WRITERS[format](make_table(rows, columns), original)
        for _ in range(repeats):
            directory = Path(tempfile.mkdtemp(dir=scratch))
            upload = Source(shutil.copy(original, Path(scratch) / "upload"))
            start = time.perf_counter()
            table = StoredTable(directory, ingest(upload, directory, limits))
            uploads.append(time.perf_counter() - start)
            fields = [table.field(f"f{index + 1}") for index in range(columns)]
            start = time.perf_counter()
            scanned = sum(chunk.frame.height for chunk in scan(Source(original), fields, [], limits, Notes()))
            scans.append(time.perf_counter() - start)
            assert scanned == table.profile.rows == rows
            shutil.rmtree(directory)
    return min(uploads), min(scans)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="of the smaller table")
    parser.add_argument("--columns", type=int, default=30)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--formats", nargs="+", choices=WRITERS, default=list(WRITERS))
    given = parser.parse_args()
    print("| Format | Rows | Upload, s | 10 times the rows | Ratio | Scan, s | 10 times the rows | Ratio |")
    print("|---" * 8 + "|")
    for format in given.formats:
        rows = max(given.rows // XLSX_SHARE, 10) if format == "xlsx" else given.rows
        small, large = (measure(format, size, given.columns, given.repeats) for size in (rows, 10 * rows))
        figures = (f"{few:.3f} | {many:.3f} | {many / few:.1f}" for few, many in zip(small, large, strict=True))
        print(f"| {format} | {rows:,} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
