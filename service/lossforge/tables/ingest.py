"""An upload becomes a stored table.

Types need every row, yet most files show theirs in the first batch. So the first pass also writes the table by the
types seen so far, and a second pass is made only if a later row changed one.
"""

import hashlib
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from math import inf
from pathlib import Path

import polars as pl

from lossforge.errors import InvalidInput
from lossforge.runtime.threads import read_ahead
from lossforge.schemas.tables import ColumnProfile, Field, TableProfile
from lossforge.settings import Limits
from lossforge.tables.distinct import Distinct
from lossforge.tables.formats import open_reader
from lossforge.tables.formats.damage import refusing_damage
from lossforge.tables.formats.libsvm import LibsvmReader
from lossforge.tables.notes import Notes, listed
from lossforge.tables.reader import Batch, NeedsAllNames, Reader, ReadRequest
from lossforge.tables.source import Source
from lossforge.tables.sparse import profile_features
from lossforge.tables.stored import ORIGINAL, TABLE
from lossforge.tables.types.inference import only
from lossforge.tables.types.parsing import ColumnParser
from lossforge.tables.types.sizes import Sizes
from lossforge.tables.types.survey import ColumnSurvey
from lossforge.tables.words import level_keys
from lossforge.tables.writers import TableWriter

_MOST_WARNINGS = 100
_PARSED_BY = ("type", "stray_words", "unit", "minus", "date_order", "century_start", "zone", "placeholder_dates")


def ingest(source: Source, directory: Path, limits: Limits) -> TableProfile:
    """Fills the empty `directory`. On an error it is left empty, and a source file stays where it was."""
    try:
        with ThreadPoolExecutor(1, "checksum") as pool, refusing_damage():
            checksum = pool.submit(_sha256, source.data)
            profile = _read(source, directory / TABLE, limits)
        profile.sha256 = checksum.result()
        if isinstance(source.data, Path):
            shutil.move(source.data, directory / ORIGINAL)
        else:
            (directory / ORIGINAL).write_bytes(source.data)
    except BaseException:
        (directory / TABLE).unlink(missing_ok=True)
        (directory / ORIGINAL).unlink(missing_ok=True)
        raise
    return profile


def _read(source: Source, path: Path, limits: Limits) -> TableProfile:
    """JSON names its columns as it goes, yet most files have them all in their first records."""
    with open_reader(source, ReadRequest(source.options, limits, early_names=True)) as reader:
        try:
            return _store(reader, path)
        except (NeedsAllNames, InvalidInput):  # a later column may also lift a refusal
            if not reader.names_are_early:
                raise
    with open_reader(source, ReadRequest(source.options, limits)) as reader:
        return _store(reader, path)


def _sha256(data: Path | bytes) -> str:
    if isinstance(data, bytes):
        return hashlib.sha256(data).hexdigest()
    digest = hashlib.sha256()
    with data.open("rb") as file:
        while piece := file.read(2**22):
            digest.update(piece)
    return digest.hexdigest()


class _Pass:
    """Types, counts and writes every batch by one choice of fields."""

    def __init__(self, fields: dict[int, Field], reader: Reader, path: Path) -> None:
        self.fields = fields
        self.notes = Notes()
        self.parsers = [ColumnParser(field, at, reader, self.notes, field) for at, field in fields.items()]
        self.rows = 0
        self._missing = [0] * len(fields)
        capacity = 2**15 if len(fields) <= 256 else 2**12 if len(fields) <= 1024 else 2**10
        self._distinct = [Distinct(inf if field.type == "categorical" else capacity) for field in fields.values()]
        self._spellings = {at: Distinct(inf) for at, field in fields.items() if field.type == "categorical"}
        self._sizes = {at: Sizes() for at, field in fields.items() if field.type == "numeric"}
        self._writer = TableWriter(path, "parquet", compress=False)

    def add(self, batch: Batch) -> None:
        columns = [parser.parse(batch) for parser in self.parsers]
        with ThreadPoolExecutor(1, "write") as pool:
            written = pool.submit(self._writer.write, pl.DataFrame(columns))
            for index, (column, (at, field)) in enumerate(zip(columns, self.fields.items(), strict=True)):
                self._missing[index] += column.null_count()
                values = column.alias("").drop_nulls()  # polars would take a name such as ^a$ for a pattern
                if at in self._sizes:
                    self._sizes[at].add(values)
                if at in self._spellings:
                    values = level_keys(values.filter(self._spellings[at].add(values)), field)
                self._distinct[index].add(values)
            written.result()
        self.rows += len(batch.places)

    def close(self) -> None:
        self._writer.close()

    def profiles(self, fields: dict[int, Field], surveys: Sequence[ColumnSurvey]) -> dict[int, ColumnProfile]:
        infinite = self.notes.counts("infinite")
        measured = {at: {"whole": sizes.whole, "usual_sizes": sizes.usual()} for at, sizes in self._sizes.items()}
        return {
            at: ColumnProfile(
                **dict(field) | measured.get(at, {}),
                missing=missing,
                distinct=min(distinct.count(), self.rows - missing),
                infinite=infinite[field.name],
                strays=surveys[at].seen.strays(field.type).count,
                respelled=surveys[at].seen.ways_to_be_missing(field, missing) > 1
                or (at in self._spellings and self._spellings[at].count() > distinct.count()),
                integers=surveys[at].seen.integers and field.type == "numeric",
            )
            for (at, field), missing, distinct in zip(fields.items(), self._missing, self._distinct, strict=True)
        }


def _store(reader: Reader, path: Path) -> TableProfile:
    surveys = [ColumnSurvey(position, reader) for position in range(len(reader.names))]
    fields, done = _survey(reader, surveys, path)
    warnings = [warning for at, field in fields.items() for warning in surveys[at].seen.conclude(field)]
    if done is None:
        with closing(_Pass(fields, reader, path)) as done:
            floats = {parser.position for parser in done.parsers if parser.takes_floats}
            with closing(read_ahead(reader.batches(list(fields), floats))) as batches:
                for batch in batches:
                    done.add(batch)
    columns, left_out = _useful(done.profiles(fields, surveys), reader, done.rows)
    if nested := [survey.seen.name for survey in surveys if survey.seen.nested]:
        left_out.append(f"Left out nested or binary columns, which cannot be features: {listed(nested, 50)}.")
    if empty := [column.name for column in columns if column.missing == done.rows]:
        left_out.append(f"Empty columns, with no value in any row: {listed(empty, 50)}.")
    if reader.detected.header is False:
        reader.warn("The file has no header, so its columns are column_1, column_2, …. If wrong, set `header`.")
        for column in columns:
            column.file_width = len(reader.names)
    sparse = isinstance(reader, LibsvmReader) and reader.sparse
    if isinstance(reader, LibsvmReader):
        columns += profile_features(reader, done.rows, done.notes) if sparse else []
        for column in columns[1:]:
            column.libsvm = reader.index_range
    reader.detected.date_order = only({column.date_order for column in columns if column.date_order})
    if len(warnings) > _MOST_WARNINGS:
        warnings[_MOST_WARNINGS:] = [f"{len(warnings) - _MOST_WARNINGS:,} more columns have such warnings."]
    return TableProfile(
        rows=done.rows,
        columns=columns,
        sha256="",
        sparse=sparse,
        warnings=[*reader.warnings, *left_out, *warnings, *done.notes.warnings()],
        detected=reader.detected,
        options=reader.request.options,
    )


def _survey(reader: Reader, surveys: list[ColumnSurvey], path: Path) -> tuple[dict[int, Field], _Pass | None]:
    """The fields, and the finished pass if they held from the first batch on."""
    floats: set[int] = set()
    fields: dict[int, Field] = {}
    early: _Pass | None = None
    try:
        with closing(read_ahead(reader.batches(range(len(surveys)), floats))) as batches:
            for index, batch in enumerate(batches):
                for survey in surveys:
                    survey.see(batch)
                floats |= {survey.position for survey in surveys if survey.seen.takes_floats()}
                fields = _fields(surveys)
                if index == 0:
                    early = _Pass(fields, reader, path)
                if early and _parsing(early.fields) != _parsing(fields):
                    early.close()
                    early = None
                if early:
                    early.add(batch)
    finally:
        if early:
            early.close()
    if not fields:
        found = f" It has only a header: {listed(reader.names)}." if reader.names else ""
        raise InvalidInput(f"The file has no rows of data.{found} Send a table with at least one row.")
    return fields, early


def _fields(surveys: list[ColumnSurvey]) -> dict[int, Field]:
    order = only({order for survey in surveys for order in survey.seen.orders})
    fields = {survey.position: survey.seen.decide(order) for survey in surveys if not survey.seen.nested}
    if not fields:
        names = f", only nested or binary ones: {listed(survey.seen.name for survey in surveys)}" if surveys else ""
        raise InvalidInput(f"The table has no column that can be used{names}. Give each value a column of its own.")
    return fields


def _parsing(fields: dict[int, Field]) -> list[object]:
    """What the stored values depend on."""
    return [
        (at, field.levels, field.flag, field.missing_words, field.value_words)
        if field.type == "categorical"
        else (at, field.decimal == ",", field.percent == "fraction", *(getattr(field, name) for name in _PARSED_BY))
        for at, field in fields.items()
    ]


def _useful(profiles: dict[int, ColumnProfile], reader: Reader, rows: int) -> tuple[list[ColumnProfile], list[str]]:
    """Without the nameless columns that a trailing separator or an exported index leaves."""
    columns, warnings = [], []
    for at, column in profiles.items():
        nameless = at in reader.unnamed and bool(reader.detected.header)
        if column.name == "__index_level_0__" or (
            nameless and at == 0 and column.integers and column.distinct > 0.95 * rows
        ):
            warnings.append("Left out the nameless column of row numbers.")
        elif column.missing < rows or not (nameless or (at in reader.unnamed and at == len(reader.names) - 1)):
            columns.append(column)
    return columns or list(profiles.values()), warnings
