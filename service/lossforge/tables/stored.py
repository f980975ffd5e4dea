"""A table that has been ingested."""

import sys
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from lossforge.errors import InvalidInput, suggest
from lossforge.schemas.tables import ColumnProfile, ColumnType, Field, TableProfile
from lossforge.settings import Limits
from lossforge.tables.binding import bind
from lossforge.tables.formats import open_reader
from lossforge.tables.formats.damage import refusing_damage
from lossforge.tables.formats.grid import MERGED_WARNING, TOTALS_WARNING
from lossforge.tables.formats.libsvm import FEATURE, LABEL, LibsvmReader
from lossforge.tables.notes import Notes, shown
from lossforge.tables.reader import ReadRequest
from lossforge.tables.scan import chunks
from lossforge.tables.source import Source
from lossforge.tables.sparse import sparse_matrix
from lossforge.tables.types.dates import CENTURY_START
from lossforge.tables.types.sizes import may_group_thousands, other_percent_scale
from lossforge.tables.words import missing_words, name_key

ORIGINAL = "original"
TABLE = "table.parquet"
_PINNED = {"format", "sheet", "encoding", "delimiter", "header", "skip_rows"}


class StoredTable:
    def __init__(self, directory: Path, profile: TableProfile, limits: Limits | None = None) -> None:
        self.directory = directory
        self.profile = profile
        # What was once let in stays readable, by whatever rule it was weighed.
        self._limits = (limits or Limits()).model_copy(update={"expansion": sys.maxsize, "memory_bytes": sys.maxsize})
        detected = profile.detected
        self._is_libsvm = bool(detected and detected.format == "libsvm")
        # The file must be read again just as it was, though its name is gone and detection may have changed.
        same = detected.model_dump(include=_PINNED, exclude_none=True) if detected else {}
        self.source = Source(directory / ORIGINAL, options=profile.options.model_copy(update=same))

    @cached_property
    def _columns(self) -> dict[str, ColumnProfile]:
        return {name_key(column.name): column for column in self.profile.columns}

    def column(self, name: str, param: str | None = None) -> ColumnProfile:
        column = self._columns.get(name_key(name))
        if column is None:
            known = suggest(name, [column.name for column in self.profile.columns])
            raise InvalidInput(f"The data set has no column {shown(name)}. {known}", param)
        return column

    def field(self, name: str, type: ColumnType | None = None, param: str | None = None) -> Field:
        column = self.column(name, param)
        return Field(**{key: getattr(column, key) for key in Field.model_fields} | {"type": type or column.type})

    def has(self, name: str) -> bool:
        """A libsvm table has every feature, since an absent entry is 0."""
        return name_key(name) in self._columns or (self._is_libsvm and bool(FEATURE.fullmatch(name)))

    def frames(self, fields: Sequence[Field], notes: Notes | None = None) -> Iterator[pl.DataFrame]:
        """All rows, in bounded chunks. The fields may be those of a model trained on another table."""
        if absent := [field.name for field in fields if not self.has(field.name)]:
            bind(absent, [column.name for column in self.profile.columns], {})
        stored = [field for field in fields if self._is_stored(field)]
        others = [field for field in fields if not self._is_stored(field)]
        if not others:
            yield from self._from_parquet(stored)
            return
        groups, ready = self._from_parquet(stored), pl.DataFrame()
        for parsed in self._from_original(others, notes or Notes()):
            while stored and ready.height < parsed.height:
                ready = pl.concat([ready, next(groups)]) if ready.height else next(groups)
            columns = {column.name: column for column in (*ready.head(parsed.height), *parsed)}
            ready = ready.slice(parsed.height)
            yield pl.DataFrame([columns[field.name] for field in fields])

    def read(self, fields: Sequence[Field], notes: Notes | None = None) -> pl.DataFrame:
        return pl.concat(self.frames(fields, notes), rechunk=False)

    def sparse(self) -> tuple[list[str], Any]:
        """The features that are ever other than 0, and a `csr_array` of them. A missing value is a stored NaN."""
        names = [column.name for column in self.profile.columns[1:]]
        with open_reader(self.source, self._request([self.field(LABEL)])) as reader:
            assert isinstance(reader, LibsvmReader)
            return names, sparse_matrix(reader, names)

    def place(self, row: int) -> str:
        """Where a row, counted from 0, is in the user's file."""
        before = 0
        with open_reader(self.source, self._request([self.field(self.profile.columns[0].name)])) as reader:
            for batch in reader.batches([], set()):
                if row < before + len(batch.places):
                    return reader.place(batch, row - before)
                before += len(batch.places)
        return f"row {row + 1}"

    def _request(self, fields: Sequence[Field]) -> ReadRequest:
        totals = any(warning.startswith(TOTALS_WARNING) for warning in self.profile.warnings)
        merged = MERGED_WARNING in self.profile.warnings
        return ReadRequest(self.source.options, self._limits, fields, totals=totals, merged_cells=merged, admitted=True)

    def _is_stored(self, field: Field) -> bool:
        """Whether table.parquet holds what parsing the original by `field` would give."""
        column = self._columns.get(name_key(field.name))
        if column is None or (self.profile.sparse and column.name != LABEL):
            return False
        if (field.libsvm and field.libsvm != column.libsvm) or not set(field.missing_words) <= set(
            column.missing_words
        ):
            return False
        if field.type == column.type == "categorical":
            return missing_words(field) == missing_words(column)
        if field.type == "categorical":
            return column.integers and (not column.missing or (field.levels == "number" and not field.value_words))
        if field.type != column.type:
            return False
        if field.type == "date":
            if (field.century_start or CENTURY_START) != (column.century_start or CENTURY_START):
                return False
            if field.years and not column.years:
                return False  # its years may come first
            return field.zone in (None, column.zone) and field.placeholder_dates == column.placeholder_dates
        may_be_percent = self.source.options.format == "xlsx" or other_percent_scale(field)
        if may_be_percent and (field.unit, field.percent) != (column.unit, column.percent):
            return False
        if may_group_thousands(field) and not column.whole:
            return False
        return column.unit in (None, field.unit) and column.minus in (None, field.minus)

    def _from_parquet(self, fields: Sequence[Field]) -> Iterator[pl.DataFrame]:
        import pyarrow.parquet as pq

        names = [self._columns[name_key(field.name)].name for field in fields]
        with pq.ParquetFile(self.directory / TABLE) as file:
            for group in range(file.num_row_groups):
                frame = pl.DataFrame(file.read_row_group(group, list(dict.fromkeys(names))))
                columns = []
                for field, name in zip(fields, names, strict=True):
                    column = frame.get_column(name)
                    if field.type == "categorical" and column.dtype != pl.String:
                        column = column.cast(pl.Int64).cast(pl.String)
                    columns.append(column.alias(field.name))
                yield pl.DataFrame(columns, height=file.metadata.row_group(group).num_rows)

    def _from_original(self, fields: Sequence[Field], notes: Notes) -> Iterator[pl.DataFrame]:
        with refusing_damage(), open_reader(self.source, self._request(fields)) as reader:
            reader.warnings.clear()  # the profile has these
            for chunk in chunks(reader, notes, self._columns):
                yield chunk.frame
