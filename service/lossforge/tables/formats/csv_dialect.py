"""Which character separates a file's cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from lossforge.tables.formats.table_bounds import SAMPLE_ROWS, Row, best_header, filled
from lossforge.tables.reader import ReadRequest
from lossforge.tables.types.numerals import is_missing, is_number

_NAMED = {"comma": ",", "semicolon": ";", "tab": "\t", "bar": "|", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=([,;|\t])"?[,;\t]*[\r\n]')

csv.field_size_limit(2**31 - 1)  # our own limit on cells has a clearer message


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    spaced: bool = False  # a space follows each delimiter

    def rows(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[tuple[list[str], int]]:
        """Each row, with the number of lines read so far."""
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        spaced = self.spaced or self.delimiter == " "
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=spaced, strict=strict)
        return ((row, reader.line_num) for row in reader)

    def sample(self, text: str, most: int = SAMPLE_ROWS) -> list[Row]:
        return [row for row, _ in islice(self.rows(io.StringIO(text, newline="")), most)]


def excel_hint(text: str) -> str | None:
    return hint[1] if (hint := _EXCEL_HINT.match(text)) else None


def find_dialect(text: str, hint: str | None, request: ReadRequest) -> CsvDialect:
    given = request.options.delimiter
    if delimiter := _NAMED.get(given or "", given) or hint:
        return _dialect(text, delimiter)
    dialects = [_dialect(text, delimiter) for delimiter in ",;\t| " if delimiter in text]
    if request.scoring and request.keys and dialects:
        top = dialects[0].sample(text, 1)
        if len(top[0]) > 1 and best_header(top, request.keys)[0] == len(request.keys):
            return dialects[0]
    samples = {dialect: dialect.sample(text) for dialect in dialects}
    if request.scoring and samples:
        headers = {dialect: best_header(rows, request.keys) for dialect, rows in samples.items()}
        best = max(headers, key=lambda dialect: headers[dialect][0])
        found, index = headers[best]
        if found:
            return best if len(samples[best][index]) > 1 else _one_column(text)
    fits = {dialect: fit for dialect, rows in samples.items() if (fit := _fit(dialect, rows, request))}
    best_fit = max(fits, key=fits.__getitem__, default=None)
    if best_fit is None or (best_fit.delimiter == "," and _titled_numbers(text) and len(samples[best_fit][0]) == 1):
        return _one_column(text)
    return best_fit


def _dialect(text: str, delimiter: str) -> CsvDialect:
    start = text[:4000]
    return CsvDialect(delimiter, delimiter != " " and start.count(f"{delimiter} ") > 0.8 * start.count(delimiter))


def _fit(dialect: CsvDialect, rows: list[Row], request: ReadRequest) -> tuple[bool, bool, float, float, bool] | None:
    """Higher is better: rows of one length, whose cells are free of the other delimiters."""
    rows = [row for row in rows if filled(row) or len(row) > 1]
    lengths = Counter(map(len, rows))
    width = max(lengths, key=lambda length: (lengths[length], length), default=1)
    if width == 1:
        return None
    share = lengths[width] / len(rows)
    cells = [cell for row in rows[-10:] for cell in row[:50]]
    if dialect.delimiter == " " and (share < 0.75 or len(rows[0]) == 1 or not any(map(is_number, cells))):
        return None
    clean = sum(is_number(cell) or not re.search('[,;\t|"]', cell) for cell in cells) / len(cells)
    expected = request.names is not None and width == len(request.names)
    return expected, dialect.delimiter != " " and share > 0.5, round(share + clean, 2), clean, dialect.delimiter != ","


def _titled_numbers(text: str) -> bool:
    return "," in text and all(is_number(line) or is_missing(line) for line in text.splitlines()[1:SAMPLE_ROWS])


def _one_column(text: str) -> CsvDialect:
    """In a single column of numbers, a comma is part of the number."""
    return CsvDialect(";" if _titled_numbers(text) else ",")
