"""A reader for each format. A file's content decides which; its name and media type only settle doubts."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Format
from lossforge.tables.formats.delimited import DelimitedReader
from lossforge.tables.formats.documents import json_reader
from lossforge.tables.formats.libsvm import LibsvmReader
from lossforge.tables.formats.text import Text
from lossforge.tables.reader import Reader, ReadRequest
from lossforge.tables.source import CELL_BYTES, CONTAINER_BYTES, ZIP_MAGIC, Payload, Source, unpacked

_MAGICS: dict[bytes, Format] = {b"PAR1\x15": "parquet", b"ARROW1\0": "arrow", b"\xff" * 4: "arrow", ZIP_MAGIC: "xlsx"}
_JSON = re.compile(rb'\s*(?://.*\n\s*)*(?:\[\s*)*\{\s*["}]|\s*\[\s*(?:\[|\]\s*$)')
_ENTRIES = rb"(?:[ \t]+(?:qid|[0-9]+):[^\s:,;]+)+[ \t]*(?:#.*)?"
_LABELLED = re.compile(rb"[ \t]*(?:[-+]?[0-9.]+(?:[eE][-+]?[0-9]+)?|[A-Za-z_]+)" + _ENTRIES)
_UNLABELLED = re.compile(_ENTRIES)
_KNOWN = "CSV, TSV, JSON, JSON Lines, Parquet, Arrow, xlsx or libsvm"


@contextmanager
def open_reader(source: Source, request: ReadRequest) -> Iterator[Reader]:
    with unpacked(source, request.limits) as payload:
        reader = _reader(payload, f"{source.filename or ''} {source.content_type or ''}".lower(), request)
        payload.check_expansion(reader.implied_cells)
        reader.detected.compression = payload.compression
        yield reader


def _reader(payload: Payload, hints: str, request: ReadRequest) -> Reader:
    start = payload.start(8)
    format = request.options.format or next((name for magic, name in _MAGICS.items() if start.startswith(magic)), None)
    if format is None and start.startswith(b"PAR1") and "parquet" in hints:
        format = "parquet"
    if format in ("parquet", "arrow"):
        from lossforge.tables.formats.columnar import ArrowReader, ParquetReader

        return ParquetReader(payload, request) if format == "parquet" else ArrowReader(payload, request)
    if format == "xlsx":
        from lossforge.tables.formats.workbook import workbook_reader

        return workbook_reader(payload, request)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise InvalidInput("The file is an old or encrypted Excel workbook. Save it as plain xlsx or as CSV.")
    text = Text(payload, request)
    if text.binary or payload.start(262).endswith(b"\0ustar"):
        raise InvalidInput(f"The file is not in a format that can be read. Send {_KNOWN}.")
    format = format or _text_format(text.head, hints, request)
    if format == "json":
        payload.check_rows(b"{[", CONTAINER_BYTES)
        return json_reader(text, request)
    payload.check_rows(b"\r\n", CELL_BYTES)
    return LibsvmReader(text, request) if format == "libsvm" else DelimitedReader(text, request)


def _text_format(head: bytes, hints: str, request: ReadRequest) -> Format:
    sample = head[:4096]
    if sample.lstrip().startswith(b"```"):
        raise InvalidInput("The file starts with a code fence (```). Remove the fence lines around the table.")
    if _JSON.match(sample) or ("json" in hints and sample.lstrip().startswith((b"{", b"[", b"//", b"/*"))):
        return "json"
    lines = [line for line in head.splitlines()[:30] if line.strip() and not line.startswith(b"#")]
    trained_on_it = any(field.libsvm for field in request.fields[:1])
    if lines and _is_libsvm(lines, trained_on_it or bool(re.search(r"[./-](lib)?svm(light)?\b", hints))):
        return "libsvm"
    if len(lines) < 2 and (named := re.search(r"[./](parquet|arrow|xlsx)\b", hints)):
        raise InvalidInput(f"The file is said to be {named[1]}, but is not. Export it again.")
    return "csv"


def _is_libsvm(lines: list[bytes], expected: bool) -> bool:
    """Rows of zeros are a bare label, so the first row that has entries decides."""
    for line in lines:
        line = line if len(line) < 2000 else line[:2000].rpartition(b" ")[0]
        if _LABELLED.fullmatch(line) or (expected and _UNLABELLED.fullmatch(b" " + line)):
            return True
        if not re.fullmatch(rb"\s*[-+.0-9eE]+\s*", line):
            return expected and b":" in line
    return expected
