"""The shapes that a table takes in a JSON file."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Detected, ReadOptions
from lossforge.settings import Limits
from lossforge.tables.formats.damage import refusing_damage
from lossforge.tables.formats.json_lines import JsonLines, Records, joined
from lossforge.tables.formats.json_values import JsonValues
from lossforge.tables.formats.objects import ColumnsReader, RecordsReader
from lossforge.tables.formats.sheet import SheetReader
from lossforge.tables.formats.text import Text
from lossforge.tables.notes import counted
from lossforge.tables.reader import Reader, ReadRequest
from lossforge.tables.source import Payload
from lossforge.tables.words import cell_text, name_key

_ROWS_OPEN = re.compile(r'\{\s*"rows"\s*:\s*(?=\[\s*\{)')
_ROWS_CLOSE = re.compile(r"\}")
_NEXT_KEY = re.compile(r",")
_COLON = re.compile(r":")
_ARRAYS = re.compile(rb"\s*\[\s*\[")
_MOST_OTHER_KEYS = 10_000
_GROUP_BYTES, _GROUP_ROWS = 2**22, 2**16
_WORTH_ARROW_BYTES, _ARROW_GROUP_BYTES = 2**17, 2**24


def json_reader(text: Text, request: ReadRequest) -> Reader:
    values = JsonValues(text, request.limits)
    if _ARRAYS.match(text.head) or (values.peek() == "{" and not values.skip(_ROWS_OPEN)):
        document = values.value()
        if not values.peek():
            return _document_reader(document, request)
    return RecordsReader(lambda: _groups(text, request.limits), request, text.payload.size)


def parse_json(data: bytes, limits: Limits) -> Any:
    """One document. A repeated key is refused, and NaN is read."""
    with refusing_damage():
        text = Text(Payload(io.BytesIO(data), len(data), None, len(data)), ReadRequest(ReadOptions(), limits))
        values = JsonValues(text, limits)
        document = values.value()
        if values.peek():
            raise values.invalid("More follows the document")
    return document


def _groups(text: Text, limits: Limits) -> Iterator[Records]:
    values = JsonValues(text, limits)
    wrapped = values.skip(_ROWS_OPEN)
    if values.peek() == "[":
        records = _array(values, wrapped)
        while group := _take(records, values, _GROUP_BYTES, _GROUP_ROWS):
            yield group
        return
    lines = JsonLines(limits.columns, may_help=text.payload.size >= _WORTH_ARROW_BYTES)
    while values.peek():
        yield joined(list(_group_of_lines(values, lines)))


def _group_of_lines(values: JsonValues, lines: JsonLines) -> Iterator[Records]:
    """Its parts. What Arrow has read takes little room, so a group of only that may grow with the file."""
    end, rows = values.consumed + _GROUP_BYTES, _GROUP_ROWS
    last = max(end, values.consumed + min(2 * values.consumed, _ARROW_GROUP_BYTES))
    while values.consumed <= last and rows > 0 and values.peek():
        ahead = values.whole_lines() if lines.may_help else ""
        part: Records | None = lines.read(ahead)
        if part is not None:
            values.advance(len(ahead))
        elif values.consumed > end:
            return
        else:
            size, last = min(end - values.consumed, len(ahead) or _GROUP_BYTES), end
            lines.learn(part := _take(_one_after_another(values), values, size, rows))
        rows -= len(part)
        yield part


def _take(records: Iterator[Any], values: JsonValues, size: int, rows: int) -> list[Any]:
    """Until they pass `size` characters, or are that many `rows`."""
    taken, end = [], values.consumed + size
    for record in islice(records, rows):
        taken.append(record)
        if values.consumed > end:
            break
    return taken


def _one_after_another(values: JsonValues) -> Iterator[Any]:
    while values.peek():
        yield values.value()


def _array(values: JsonValues, wrapped: bool) -> Iterator[Any]:
    yield from values.items()
    for _ in range(_MOST_OTHER_KEYS if wrapped else 0):
        if not values.skip(_NEXT_KEY):
            break
        if values.value() == "rows" or not values.skip(_COLON):
            raise values.invalid("Expecting a key other than 'rows', and ':'")
        values.value()
    if wrapped and not values.skip(_ROWS_CLOSE):
        raise values.invalid("Expecting '}'")
    if values.peek():
        raise values.invalid("More follows the rows")


def _document_reader(document: Any, request: ReadRequest) -> Reader:
    if isinstance(document, list):
        return SheetReader(lambda: iter(document), request, Detected(format="json"))
    names, columns = list(document), list(document.values())
    if isinstance(document.get("columns"), dict):
        return ColumnsReader(list(document["columns"]), list(document["columns"].values()), request)
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return _split_reader([cell_text(name) for name in document["columns"]], document["data"], request)
    if not (request.scoring and request.keys <= set(map(name_key, names))):
        if isinstance(document.get("rows"), list) and request.scoring:
            return records_reader(document["rows"], request)
        tables = [value for value in columns if isinstance(value, list) and value and isinstance(value[0], dict)]
        if len(tables) == 1:
            return records_reader(tables[0], request)
    if columns and all(isinstance(column, list) for column in columns):
        return ColumnsReader(names, columns, request)
    if columns and all(isinstance(column, dict) for column in columns):
        labels = list(dict.fromkeys(chain.from_iterable(columns)))
        if not all(label.isdigit() for label in labels):
            return records_reader(columns, request)
        return ColumnsReader(names, [[column.get(label) for label in labels] for column in columns], request)
    return records_reader([document], request)


def _split_reader(names: list[str], rows: list[Any], request: ReadRequest) -> Reader:
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise InvalidInput(f"Ragged row: row {number} must be a list of {counted(len(names), 'value')}.")
    return ColumnsReader(names, list(zip(*rows, strict=True)) or [()] * len(names), request)


def records_reader(records: Sequence[Any], request: ReadRequest) -> Reader:
    return RecordsReader(lambda: [records] if records else [], request)
