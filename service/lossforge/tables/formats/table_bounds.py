"""Finds the table in a grid that may also hold a title, units and totals."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import polars as pl

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import DecimalMark
from lossforge.tables.reader import ReadRequest
from lossforge.tables.types.dates import is_date
from lossforge.tables.types.numerals import is_missing, is_number, mark_of_sample, read_numbers
from lossforge.tables.words import PADDING, name_key

Row = Sequence[str]

SAMPLE_ROWS = 120
TOTAL = re.compile(r"\b(?:(?:grand )?totals?|sum|summe|gesamt|totaal|totale|合计|合計)\b:?", re.IGNORECASE)

_AVERAGE = re.compile(r"(?:average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|gemiddelde)[.:]?")
_TITLE_ROWS = 60
_UNIT = re.compile(
    r"[(\[][^0-9]+[)\]]|[-%$€£¥]|°[cf]?|[kmµ]?g|[kcm]?m[23²³]?|m?[sl]|[kmg]?(?:w|wh|hz|b|pa|v)|km/h|m/s|mph|lbs?|ft"
    r"|h|min|sec|(?:second|minute|hour|day|week|month|year|unit)s|count|pcs|usd|eur|gbp|chf|jpy"
)


@dataclass
class TableBounds:
    names: list[str]
    header: bool
    skipped: int  # rows above the header, or above the data where there is none
    start: int  # the first row of data
    decimal: DecimalMark | None = None
    warnings: list[str] = field(default_factory=list)


def filled(row: Row) -> list[str]:
    return [cell for cell in row if cell.strip(PADDING)]


def best_header(rows: Sequence[Row], keys: frozenset[str]) -> tuple[int, int]:
    """How many of `keys` the best row names, and which row that is."""
    best = (0, 0)
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        if (found := len(keys.intersection(map(name_key, row)))) > best[0]:
            best = (found, index)
        if 2 * best[0] > len(keys):
            break
    return best


def find_table(rows: Sequence[Row], request: ReadRequest) -> TableBounds:
    """`rows` are the first rows after any that the caller asked to skip."""
    first = next((index for index, row in enumerate(rows) if filled(row)), None)
    headless = _is_headless(request)
    if first is None:
        if not (headless and rows):
            raise InvalidInput("The file starts with nothing but empty rows. Send a table with at least one row.")
        first = 0
    found, named = best_header(rows, request.keys) if request.scoring and not headless else (0, 0)
    if found:
        top, header = named, True
    elif headless or (request.scoring and request.options.header is None and _trained_headless(request)):
        top, header = first, False
        if request.scoring:  # leading rows of empty cells are owed an answer too
            top = next(index for index, row in enumerate(rows) if row) if any(len(row) > 1 for row in rows) else 0
    else:
        top, header = _guess(rows, first, request)
    bounds = _bounds(rows, top, header, request)
    if top > first:
        bounds.warnings.insert(0, f"Skipped {top} row{'s' * (top > 1)} above the table. If wrong, set `skip_rows`.")
    return bounds


def _is_headless(request: ReadRequest) -> bool:
    return request.names is not None or request.options.header is False


def _trained_headless(request: ReadRequest) -> bool:
    return bool(request.fields) and all(field.file_width for field in request.fields)


def _bounds(rows: Sequence[Row], top: int, header: bool, request: ReadRequest) -> TableBounds:
    start = top + header
    body = [row for row in rows[start:] if row]
    names = list(rows[top]) if header else [""] * max(len(rows[top]), 1)
    if header and (lengths := {len(row) for row in body if filled(row)}) and len(lengths) == 1:
        # A separator at the end of the header alone, or of every row but the header.
        (length,) = lengths
        if not any(filled(row[min(length, len(names)) :]) for row in (names, *body)):
            names = (names + [""] * length)[:length]
    bounds = TableBounds(names, header, top, start)
    body = [row for row in body if len(row) == len(names)]
    if header and len(body) > 1 and rows[start] is body[0] and _is_units(body[0], body[1:]):
        bounds.start += 1
        bounds.warnings.append("Left out the row of units below the header.")
        del body[0]
    bounds.decimal = request.options.decimal or mark_of_sample(zip(*body, strict=True))
    return bounds


def _is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell.strip(PADDING))


def _value_columns(body: Sequence[Row]) -> list[int]:
    """The columns that hold mostly numbers or dates."""
    columns = ([cell for cell in column if not is_missing(cell)] for column in zip(*body[-20:], strict=True))
    return [position for position, cells in enumerate(columns) if 2 * sum(map(_is_value, cells)) > len(cells)]


def _is_units(row: Row, body: Sequence[Row]) -> bool:
    units = {position: name_key(cell) for position, cell in enumerate(row) if cell.strip(PADDING)}
    if not units or not all(map(_UNIT.fullmatch, units.values())):
        return False
    values = _value_columns(body)
    if set(units.values()) == {"-"}:  # unless a dash is how this file writes a missing value
        return len(values) > 1 and list(units) == values and not any("-" in other for other in body)
    return len(units) <= 2 * len(units.keys() & values) and any(
        unit != "-" and _is_value(body[0][position]) for position, unit in units.items()
    )


def _guess(rows: Sequence[Row], first: int, request: ReadRequest) -> tuple[int, bool]:
    """The row at which the table starts, and whether it is a header."""
    present = [index for index in range(first, len(rows)) if filled(rows[index])]
    lengths = Counter(len(rows[index]) for index in present)
    width = max(lengths, key=lambda length: (lengths[length], length))
    shaped = [rows[index] for index in present if len(rows[index]) == width]
    body = shaped[max(len(shaped) // 2, 1) :] or shaped
    values = _value_columns(body)

    def names_values(row: Row) -> bool:
        return any(not is_missing(row[at]) and not _is_value(row[at]) for at in values if at < len(row))

    def is_data(row: Row) -> bool:
        if len(row) != width or row[0].rstrip().endswith(":"):
            return False
        if not values:
            return 2 * len(filled(row)) > max(len(filled(other)) for other in body)
        return 2 * sum(_is_value(row[at]) for at in values) > sum(not is_missing(row[at]) for at in values)

    def fullness(index: int) -> tuple[int, bool, bool]:
        # Between equals: not a comment, and after a gap, as a table is below its title.
        cells = filled(rows[index])
        return len(set(cells)), not cells[0].startswith("# "), index > first and not filled(rows[index - 1])

    if request.options.skip_rows is not None:
        top = first
    else:
        data = next((index for index in present[:_TITLE_ROWS] if is_data(rows[index])), first)
        above = [index for index in present if index < data] if values else []
        top = max(above, key=fullness, default=data)
        if above and width > 2 and len(filled(rows[top])) == 1 and not is_number(filled(rows[top])[0]):
            top = data  # only a title
        elif not values and len(rows[first]) != width and len(filled(rows[first])) > max(width // 2, 1):
            top = first  # a header that does not fit its rows is refused, never skipped
        elif above and len(rows[top]) == width and not names_values(rows[top]):
            top = above[0]
    row = rows[top]
    if request.options.header:
        return top, True
    if values:
        return top, names_values(row) or _counts_up([row[at] for at in values if at < len(row)], body, values)
    later = [rows[index] for index in present if index > top and len(rows[index]) == len(row)]
    recurring = sum(any(other[at] == cell for other in later) for at, cell in enumerate(row))
    return top, 2 * recurring <= len(row)


def _counts_up(cells: Sequence[str], body: Sequence[Row], values: Sequence[int]) -> bool:
    """Headers that are numbers: years, or the 0, 1, 2 that pandas writes."""
    cells = filled(cells)
    if len(cells) < 2 or not all(re.fullmatch("[0-9]{1,4}", cell) for cell in cells):
        return False
    numbers = list(map(int, cells))
    if any(second != first + 1 for first, second in pairwise(numbers)):
        return False
    if 1900 <= numbers[0] <= 2100:
        return not any(re.fullmatch("(19|20)[0-9]{2}", row[values[0]]) for row in body[1:] or body)
    return numbers[0] == 0 and (len(numbers) > 5 or sum("." in row[values[-2]] for row in body) > len(body) / 2)


def is_average(row: Row) -> bool:
    labels = [name_key(cell) for cell in filled(row) if not is_number(cell)]
    return len(labels) == 1 and bool(_AVERAGE.fullmatch(labels[0]))


def ends_with_totals(rows: Sequence[Row], whole: bool, decimal: DecimalMark | None, scoring: bool) -> bool:
    """Whether the last row says "Total" and adds up. `whole`: the rows are all there are."""
    *body, last = rows
    cells = {position: cell for position, cell in enumerate(last) if cell.strip(PADDING)}
    labels = [position for position, cell in cells.items() if not is_number(cell)]
    if not body or len(labels) != 1 or not TOTAL.fullmatch(label := name_key(cells.pop(labels[0]))):
        return False
    if any(name_key(row[labels[0]]) == label for row in body):
        return False
    sums = 0
    for position in cells:
        column = pl.Series([row[position].strip(PADDING) for row in rows], dtype=pl.String)
        numbers = read_numbers(column).under(decimal)
        total, above = numbers[-1], float(numbers[:-1].sum())
        if total and above and (math.isclose(total, above, rel_tol=1e-3) or (not whole and total / above > 1)):
            sums += 1
    if scoring:  # a record that loses its answer is worse than an answer too many, so chance must be ruled out
        return len(body) > 1 and sums > 0 and 2 * sums >= len(cells)
    return sums > 0 or (not cells and len(last) > 1)
