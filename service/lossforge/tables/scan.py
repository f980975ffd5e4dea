"""Reads rows to score, by a model's fields."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import polars as pl

from lossforge.errors import InvalidInput
from lossforge.runtime.threads import read_ahead
from lossforge.schemas.tables import Field, ReadOptions
from lossforge.settings import Limits
from lossforge.tables.binding import bind
from lossforge.tables.formats import open_reader
from lossforge.tables.formats.damage import refusing_damage
from lossforge.tables.formats.documents import records_reader
from lossforge.tables.formats.objects import ColumnsReader
from lossforge.tables.notes import Notes, shown
from lossforge.tables.reader import Batch, Reader, ReadRequest
from lossforge.tables.source import Source
from lossforge.tables.types.dtypes import as_text, simplified
from lossforge.tables.types.parsing import DTYPES, ColumnParser
from lossforge.tables.words import name_key

_NO_OPTIONS = ReadOptions()
_WORTH_A_THREAD = 2**21


@dataclass(frozen=True)
class Chunk:
    frame: pl.DataFrame  # typed by the fields
    kept: pl.DataFrame  # as they came


def scan(
    source: Source,
    fields: Sequence[Field],
    keep: Sequence[str],
    limits: Limits,
    notes: Notes,
    *,
    keep_if_present: Sequence[str] = (),
) -> Iterator[Chunk]:
    """At least one chunk, which has no rows if the file has only a header."""
    request = ReadRequest(
        source.options, limits, fields, keep, keep_if_present, scoring=True, names=source.names, totals=not source.names
    )
    with refusing_damage(), open_reader(source, request) as reader:
        yield from chunks(reader, notes, ahead=source.size > _WORTH_A_THREAD)


def scan_rows(
    rows: Sequence[Mapping[str, Any]],
    fields: Sequence[Field],
    keep: Sequence[str],
    limits: Limits,
    notes: Notes,
    options: ReadOptions = _NO_OPTIONS,
) -> Chunk:
    """Decoded JSON records."""
    return _whole(records_reader(rows, ReadRequest(options, limits, fields, keep, scoring=True)), notes)


def scan_columns(
    columns: Mapping[str, Sequence[Any]],
    fields: Sequence[Field],
    keep: Sequence[str],
    limits: Limits,
    notes: Notes,
    options: ReadOptions = _NO_OPTIONS,
) -> Chunk:
    """Decoded JSON columns."""
    request = ReadRequest(options, limits, fields, keep, scoring=True)
    return _whole(ColumnsReader(list(columns), list(columns.values()), request), notes)


def scan_frame(
    frame: pl.DataFrame,
    fields: Sequence[Field],
    keep: Sequence[str],
    limits: Limits,
    notes: Notes,
    options: ReadOptions = _NO_OPTIONS,
    *,
    keep_if_present: Sequence[str] = (),
) -> Chunk:
    from lossforge.tables.formats.columnar import FrameReader

    return _whole(FrameReader(frame, ReadRequest(options, limits, fields, keep, keep_if_present, scoring=True)), notes)


def _whole(reader: Reader, notes: Notes) -> Chunk:
    with refusing_damage():
        parts = list(chunks(reader, notes))
    if len(parts) == 1:
        return parts[0]
    return Chunk(pl.concat(part.frame for part in parts), pl.concat(part.kept for part in parts))


def chunks(
    reader: Reader, notes: Notes, surveyed: Mapping[str, Field] | None = None, *, ahead: bool = False
) -> Iterator[Chunk]:
    fields, keep = reader.request.fields, _names_to_keep(reader)
    empty = True
    if reader.names or any(reader.batches([], set())):  # an empty JSON array has no names, and lacks none
        headless = reader.detected.header is False and not any(field.file_width for field in fields)
        positions = bind([field.name for field in fields], reader.names, reader.positions, headless=headless)
        kept = dict(zip(keep, bind(keep, reader.names, reader.positions, param="keep"), strict=True))
        parsers = [
            ColumnParser(field, at, reader, notes, surveyed.get(name_key(field.name)) if surveyed else None)
            for field, at in zip(fields, positions, strict=True)
        ]
        as_written = {*kept.values(), *(parser.position for parser in parsers if not parser.takes_floats)}
        batches = reader.batches(sorted({*positions, *kept.values()}), set(positions) - as_written)
        with closing(read_ahead(batches) if ahead else (batch for batch in batches)) as stream:
            for batch in stream:
                rows, empty = len(batch.places), False
                typed = [parser.parse(batch) for parser in parsers]
                yield Chunk(
                    _frame(typed, rows), _frame([_kept(name, at, batch, reader) for name, at in kept.items()], rows)
                )
    if empty:
        schema = {field.name: DTYPES[field.type] for field in fields}
        yield Chunk(pl.DataFrame(schema=schema), pl.DataFrame(schema=dict.fromkeys(keep, pl.String)))
    notes.say(*reader.warnings)


def _names_to_keep(reader: Reader) -> list[str]:
    present = [name for name in reader.request.keep_if_present if name_key(name) in reader.positions]
    names: dict[str, str] = {}
    for name in (*present, *reader.request.keep):
        names.setdefault(name_key(name), name.strip())
    return list(names.values())


def _frame(columns: list[pl.Series], rows: int) -> pl.DataFrame:
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=rows)


def _kept(name: str, position: int, batch: Batch, reader: Reader) -> pl.Series:
    column = batch.columns[position]
    simple = simplified(column)
    if simple is None:
        raise InvalidInput(f"Column {shown(name)} is nested or binary, and cannot be kept. Leave it out.", "keep")
    # An output file has one type for a column, which JSON and worksheets do not promise.
    return (column if reader.fixed_types else as_text(simple)).alias(name)
