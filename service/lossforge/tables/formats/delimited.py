"""CSV and its kin. A regular block is parsed natively; any other, row by row."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise

import numpy as np
import polars as pl

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Detected
from lossforge.tables.formats.csv_dialect import excel_hint, find_dialect
from lossforge.tables.formats.grid import GridReader
from lossforge.tables.formats.records import Records, regular_records
from lossforge.tables.formats.table_bounds import SAMPLE_ROWS, TOTAL, find_table
from lossforge.tables.formats.text import Text
from lossforge.tables.notes import counted, shown
from lossforge.tables.reader import Batch, ReadRequest

_LARGEST_BLOCK = 2**24
_BY_ROW_BLOCK = 2**19  # Python's rows take many times the room of their text
_DOS_END = b"\x1a"  # Ctrl-Z
_END = "\0end of block\0"


@dataclass
class _Cursor:
    line: int
    unread: bytes = b""  # the start of a record whose quote is still open


class DelimitedReader(GridReader):
    unit = "line"

    def __init__(self, text: Text, request: ReadRequest) -> None:
        super().__init__(request, Detected(format="csv"))
        self._text = text
        head = text.first_lines((request.options.skip_rows or 0) + 30)
        hint = excel_hint(head[:100].decode(errors="ignore"))
        above = request.options.skip_rows or int(bool(hint))
        lines = head.splitlines(keepends=True)[: above + 4 * SAMPLE_ROWS]
        if len(longest := max(lines, key=len, default=b"")) > 2**20 and b'"' not in longest:
            self.check_width(max(map(longest.count, b",;\t|")))  # before millions of cells are made
        sample = b"".join(lines[above:]).decode()
        self._dialect = find_dialect(sample, hint, request)
        delimiter = self._dialect.delimiter
        # Under a known header the sample only serves to find the decimal mark, and bare commas rule out one.
        plain = request.scoring and delimiter == "," and '"' not in sample and self._starts_with_header(sample)
        parsed = list(islice(self._dialect.rows(io.StringIO(sample, newline="")), 8 if plain else SAMPLE_ROWS))
        self.check_width(max((len(row) for row, _ in parsed), default=0))
        bounds = find_table([row for row, _ in parsed], request)
        lines_above = [above, *(above + read for _, read in parsed)]
        self.adopt(bounds, lines_above[bounds.skipped])
        self.detected.delimiter = delimiter
        self._first_line = lines_above[bounds.start] + 1
        self._first_byte = sum(map(len, lines[: self._first_line - 1]))
        # A survey reads its first block as text, so it wants just enough rows to tell which columns are plain floats.
        enough = min(1200 * len(sample) // max(len(lines), 1), _LARGEST_BLOCK)
        self._first_block = max(len(head), enough, 2**22 if request.fields else 2**18)
        self._blank = b' \t\r\n"' + delimiter.encode()
        self._empty_row = re.compile(b"\n[%b]*\n" % re.escape(self._blank.replace(b"\n", b"")))
        self._mixed: set[int] = set()

    def _starts_with_header(self, sample: str) -> bool:
        return self.request.keys <= set(sample.partition("\n")[0].strip().lower().split(","))

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        # Each column of a block has a fixed cost, so wide tables get larger blocks.
        blocks = self._text.blocks(self._first_block, _LARGEST_BLOCK * min(max(len(self.names) // 100, 1), 3))
        first = next(blocks, b"")[self._first_byte :]
        cursor, empty = _Cursor(self._first_line), b""
        for fresh, following in pairwise(chain([first], blocks, [None])):
            if fresh and following is None and len(self.names) > 1 and _last_lines(fresh, 1).strip() == _DOS_END:
                fresh = fresh[: fresh.rindex(_DOS_END)]
            if not fresh:
                continue
            # Empty rows wait for the next block, because those at the very end are not rows.
            block, empty = self._split_empty_end(empty + (fresh if fresh.endswith(b"\n") else fresh + b"\n"))
            nothing_else = following is None and cursor.line == self._first_line
            if not block and (nothing_else or len(empty) > self.limits.line_bytes):
                block, empty = empty, b""
            if block:
                yield from self._parse(block, cursor, following is None, wanted, numeric)
        if cursor.unread:
            raise _unclosed(cursor.line)
        if self.request.scoring and (empty.strip() or (empty and len(self.names) == 1)):
            self.warn("Left out the empty rows at the end of the file.")
        self.detected.encoding = self._text.encoding.replace("ascii", "utf-8")
        for warning in self._text.warnings:
            self.warn(warning)

    def _split_empty_end(self, block: bytes) -> tuple[bytes, bytes]:
        blank = self._blank.replace(b'"', b"")
        if self.request.names or _last_lines(block, 1).strip(blank):
            return block, b""
        content = len(block.rstrip(blank))
        cut = block.index(b"\n", content) + 1 if content else 0
        return block[:cut], block[cut:]

    def _parse(
        self, block: bytes, cursor: _Cursor, last: bool, wanted: Sequence[int], numeric: set[int]
    ) -> Iterator[Batch]:
        if len(cursor.unread) > self.limits.line_bytes:
            raise _unclosed(cursor.line)
        fresh, block, cursor.unread = block, cursor.unread + block, b""
        totals = last and bool(TOTAL.search(_last_lines(block, 2).decode()))
        records = None if totals else self._regular(block)
        if records is not None:
            end, read, line = int(records.ends[-1]) + 1, int(records.lines[-1]) + 1, cursor.line
            columns = self._parse_natively(block[:end], records, wanted, numeric)
            if all(len(column) == len(records.ends) for column in columns):
                one_line_each = read == len(records.ends)
                places = (
                    range(line, line + read) if one_line_each else [line, *(records.lines[:-1] + line + 1).tolist()]
                )
                cursor.line, cursor.unread = line + read, block[end:]
                yield Batch(dict(zip(wanted, columns, strict=True)), places)
                return
        if len(fresh) > _BY_ROW_BLOCK and (cut := block.find(b"\n", len(block) - len(fresh) // 2) + 1) < len(block):
            # Halving confines the slow way to the part that needs it.
            cursor.unread = block[: -len(fresh)]
            yield from self._parse(block[-len(fresh) : cut], cursor, False, wanted, numeric)
            yield from self._parse(block[cut:], cursor, last, wanted, numeric)
        elif (batch := self._parse_by_row(block, cursor, totals, wanted)).places:
            yield batch

    def _regular(self, block: bytes) -> Records | None:
        delimiter, width = self._dialect.delimiter, len(self.names)
        if delimiter == " " and (
            block.startswith(b" ") or any(gap in block for gap in (b"\t", b"  ", b" \r", b" \n", b"\n "))
        ):
            return None
        records = regular_records(block, delimiter, width)
        if records is None:
            return None
        lengths = np.diff(records.ends, prepend=-1)
        if lengths.max() > min(self.limits.cell_bytes, self.limits.line_bytes):
            return None
        first = block[: records.ends[0]]
        if lengths.min() <= 3 * width + 2 and (not first.strip(self._blank) or self._empty_row.search(block)):
            return None
        return records

    def _parse_natively(
        self, block: bytes, records: Records, wanted: Sequence[int], numeric: set[int]
    ) -> list[pl.Series]:
        if not wanted:
            return []
        comma = self.detected.decimal == ","
        floats = numeric - self._mixed
        if comma and floats and b"." in block:  # polars would take it for a decimal point
            floats -= records.columns_with(block, ".", len(self.names))
        try:
            columns = self._read_csv(block, wanted, floats, comma and bool(floats))
        except pl.exceptions.ComputeError:
            columns = self._read_csv(block, wanted, set(), False)
            for position, text in zip(wanted, columns, strict=True):
                plain = text.str.replace(",", ".", literal=True) if comma and position in floats else text
                if position in floats and plain.cast(pl.Float64, strict=False).null_count() > text.null_count():
                    self._mixed.add(position)
        if self._dialect.spaced:
            return [column.str.strip_chars_start(" ") if column.dtype == pl.String else column for column in columns]
        return columns

    def _read_csv(self, block: bytes, wanted: Sequence[int], floats: set[int], comma: bool) -> list[pl.Series]:
        # polars would take these first bytes for a compressed file or a byte-order mark.
        guarded = block.startswith((b"x", b"(", b"\x1f", b"\xef"))
        return pl.read_csv(
            b"\n" + block if guarded else block,
            skip_lines=int(guarded),
            has_header=False,
            separator=self._dialect.delimiter,
            quote_char='"' if b'"' in block else None,
            schema={str(at): pl.Float64 if at in floats else pl.String for at in range(len(self.names))},
            columns=None if list(wanted) == list(range(len(self.names))) else list(wanted),
            decimal_comma=comma,
        ).get_columns()

    def _parse_by_row(self, block: bytes, cursor: _Cursor, totals: bool, wanted: Sequence[int]) -> Batch:
        line = cursor.line
        lines = io.StringIO(block.decode(), newline="").readlines()
        rows, places, read = [], [], 0
        for row, now in self._dialect.rows([*lines, _END]):
            if now > len(lines):
                break
            raw = lines[read] if now == read + 1 else self._multiline(lines[read:now], line + read)
            if len(raw) > self.limits.cell_bytes // 4:
                self.check_cell(max(len(cell.encode()) for cell in row or [""]), f"line {line + read}")
            self._text.check_line(len(raw), f"Line {line + read}")
            if self.is_row(row, line + read, separated=len(row) > 1):
                if len(row) != len(self.names) and (row or len(self.names) > 1):
                    raise self._ragged(len(row), line + read, raw)
                rows.append(row or [""])
                places.append(line + read)
            read = now
        if totals and rows:
            left = self.drop_totals(rows, places, whole=line == self._first_line)
            del rows[left:], places[left:]
        columns = {at: pl.Series([row[at] or None for row in rows], dtype=pl.String) for at in wanted}
        cursor.line, cursor.unread = line + read, "".join(lines[read:]).encode()
        return Batch(columns, places)

    def _multiline(self, lines: list[str], line: int) -> str:
        """A stray quote would swallow the rows up to the next one, so a record of several lines must be exact."""
        try:
            list(self._dialect.rows(lines, strict=True))
        except csv.Error:
            raise _unclosed(line) from None
        return "".join(lines)

    def _ragged(self, cells: int, line: int, raw: str) -> InvalidInput:
        return InvalidInput(
            f"Ragged row: line {line} has {counted(cells, 'cell')} where the table has {len(self.names):,}: "
            f"{shown(raw.strip())}. Mend the line, and put quotes around cells that hold {self._dialect.delimiter!r}."
        )


def _last_lines(block: bytes, count: int) -> bytes:
    start = len(block)
    for _ in range(count):
        start = block.rfind(b"\n", 0, max(start - 1, 0)) + 1
    return block[start:]


def _unclosed(line: int) -> InvalidInput:
    return InvalidInput(f"A quote opened on line {line} is not properly closed. Close it, and double any quote inside.")
