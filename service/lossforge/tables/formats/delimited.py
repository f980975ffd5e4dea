"""CSV and its kin. A regular block is parsed natively; any other, row by row."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, pairwise

import numpy as np
import polars as pl

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Detected
from lossforge.tables.formats.dialect import excel_hint, find_dialect
from lossforge.tables.formats.grid import GridReader
from lossforge.tables.formats.layout import SAMPLE_ROWS, TOTAL, find_layout
from lossforge.tables.formats.reader import Batch, Request
from lossforge.tables.formats.records import Records, regular_records
from lossforge.tables.formats.text import Text
from lossforge.tables.notes import counted, shown

_FIRST_BLOCK = 2**20
_END = "\0end of block\0"


class DelimitedReader(GridReader):
    unit = "line"

    def __init__(self, text: Text, request: Request) -> None:
        super().__init__(request, Detected(format="csv"))
        self._text = text
        head = text.head
        if text.size > len(head) + 4:
            # Whole lines, and enough of them however wide they are.
            wanted = (request.options.skip_rows or 0) + 30
            head = next(text.blocks(min(len(head) * max(wanted // (head.count(b"\n") + 1), 1), 2**22)))
        self._head_bytes = len(head)
        hint = excel_hint(head[:100].decode(errors="ignore"))
        above = request.options.skip_rows or int(bool(hint))
        lines = head.splitlines(keepends=True)[: above + 4 * SAMPLE_ROWS]
        sample = b"".join(lines[above:]).decode()
        self._dialect = find_dialect(sample, hint, request)
        delimiter = self._dialect.delimiter
        # At scoring the sample is only needed to find the decimal mark, which is a point unless cells can hold commas.
        plain = request.scoring and delimiter == "," and '"' not in sample and self._starts_with_header(sample)
        parsed = list(islice(self._dialect.rows(io.StringIO(sample, newline="")), 8 if plain else SAMPLE_ROWS))
        self.check_width(max((len(row) for row, _ in parsed), default=0))
        layout = find_layout([row for row, _ in parsed], request)
        lines_above = [above, *(above + read for _, read in parsed)]
        self.adopt(layout, lines_above[layout.skipped])
        self.detected.delimiter = delimiter
        self._first_line = lines_above[layout.start] + 1
        self._first_byte = sum(map(len, lines[: self._first_line - 1]))
        self._blank = b' \t\r\n"' + delimiter.encode()
        self._empty_row = re.compile(b"\n[%b]*\n" % re.escape(self._blank.replace(b"\n", b"")))
        self._mixed: set[int] = set()

    def _starts_with_header(self, sample: str) -> bool:
        return self.request.keys <= set(sample.partition("\n")[0].strip().lower().split(","))

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        scale = min(max(len(self.names) // 100, 1), 4)
        blocks = self._text.blocks(max(_FIRST_BLOCK * scale, self._head_bytes), 2**24 * scale)
        first = next(blocks)[self._first_byte :]
        line, rest = self._first_line, b""
        for fresh, following in pairwise(chain([first], blocks, [None])):
            block = rest + (fresh or b"")
            if not block.endswith(b"\n"):
                block += b"\n"
            # Empty rows wait for the next block, because those at the very end are not rows.
            block, rest = self._split_empty_end(block)
            if not block and (len(rest) > self.limits.line_bytes or (following is None and line == self._first_line)):
                block, rest = (rest if fresh or following else b""), b""
            if block:
                batch, read, unread = self._parse(block, line, following is None, wanted, numeric)
                line, rest = line + read, unread + rest
                if unread and (following is None or len(unread) > self.limits.line_bytes):
                    raise _unclosed(line)
                if batch.places:
                    yield batch
        if self.request.scoring and rest.strip():
            self.warn("Left out the rows of empty cells at the end of the file.")
        self.detected.encoding = self._text.encoding or "utf-8"
        self.warnings += [warning for warning in self._text.warnings if warning not in self.warnings]

    def _split_empty_end(self, block: bytes) -> tuple[bytes, bytes]:
        blank = self._blank.replace(b'"', b"")
        if _last_line(block).strip(blank):
            return block, b""
        content = len(block.rstrip(blank))
        cut = block.index(b"\n", content) + 1 if content else 0
        return block[:cut], block[cut:]

    def _parse(
        self, block: bytes, line: int, last: bool, wanted: Sequence[int], numeric: set[int]
    ) -> tuple[Batch, int, bytes]:
        """The block's whole records, the lines they take, and what is left inside an open quote."""
        totals = last and bool(TOTAL.search(_last_line(block).decode()))
        records = None if totals else self._regular(block)
        if records is None:
            return self._parse_by_row(block, line, totals, wanted)
        end, read = int(records.ends[-1]) + 1, int(records.lines[-1]) + 1
        columns = self._parse_natively(block[:end], wanted, numeric)
        if any(len(column) != len(records.ends) for column in columns):
            return self._parse_by_row(block, line, totals, wanted)
        places = (
            range(line, line + read) if read == len(records.ends) else [line, *(records.lines[:-1] + line + 1).tolist()]
        )
        return Batch(dict(zip(wanted, columns, strict=True)), places), read, block[end:]

    def _regular(self, block: bytes) -> Records | None:
        delimiter, width = self._dialect.delimiter, len(self.names)
        if delimiter == " " and (block.startswith(b" ") or re.search(b"\t| [ \r\n]|\n ", block)):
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

    def _parse_natively(self, block: bytes, wanted: Sequence[int], numeric: set[int]) -> list[pl.Series]:
        if not wanted:
            return []
        comma = self.detected.decimal == ","
        floats = set() if comma and b"." in block else numeric - self._mixed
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

    def _parse_by_row(self, block: bytes, line: int, totals: bool, wanted: Sequence[int]) -> tuple[Batch, int, bytes]:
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
        if totals and rows and self.drop_totals(rows, places[-1], whole=line == self._first_line):
            del rows[-1], places[-1]
        columns = {at: pl.Series([row[at] or None for row in rows], dtype=pl.String) for at in wanted}
        return Batch(columns, places), read, "".join(lines[read:]).encode()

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


def _last_line(block: bytes) -> bytes:
    return block[block.rfind(b"\n", 0, -1) + 1 :]


def _unclosed(line: int) -> InvalidInput:
    return InvalidInput(f"A quote opened on line {line} is not properly closed. Close it, and double any quote inside.")
