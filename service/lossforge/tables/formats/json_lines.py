"""JSON Lines through Arrow's reader, wherever it gives just what Python's decoder would.

Arrow is held to the keys and types of earlier records. Unlike polars' reader, it then refuses a repeated key, a new
key and a value of another type, and such lines are left to Python.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from types import NoneType
from typing import Any

import numpy as np
import polars as pl

from lossforge.tables.formats.cells import EXACT
from lossforge.tables.reader import BATCH_CELLS
from lossforge.tables.types.dtypes import LONG
from lossforge.tables.words import name_key

_TYPES: dict[frozenset[type], str] = {
    frozenset(): "large_string",
    frozenset({str}): "large_string",
    frozenset({bool}): "bool",
    frozenset({int}): "int64",
    frozenset({float}): "double",
    frozenset({int, float}): "double",
}
_NULL_ROW = re.compile(rb"\}\s*null")  # Arrow 21 takes it for a record
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 100, 2**17


@dataclass(frozen=True)
class ArrowRecords:
    table: Any

    def __len__(self) -> int:
        return len(self.table)

    @property
    def keys(self) -> list[str]:
        return list(self.table.column_names)

    def column(self, key: str, start: int, rows: int) -> pl.Series:
        """Of the type that `batch_of` would give it."""
        column = pl.Series(self.table.column(key).slice(start, rows)).alias("")
        inexact = column.dtype == pl.Int64 and not column.is_between(-EXACT, EXACT).all()
        return column.cast(pl.String) if inexact or column.dtype == pl.Boolean or not column.count() else column


Records = Sequence[Any] | ArrowRecords


def joined(parts: Sequence[Records]) -> Records:
    if len(tables := [part.table for part in parts if isinstance(part, ArrowRecords)]) == len(parts):
        import pyarrow as pa

        return ArrowRecords(pa.concat_tables(tables))
    lists = (part.table.to_pylist() if isinstance(part, ArrowRecords) else part for part in parts)
    return [record for records in lists for record in records]


class JsonLines:
    def __init__(self, most_keys: int, *, may_help: bool) -> None:
        self.may_help = may_help
        self._most_keys = most_keys
        self._kinds: dict[str, set[type]] = {}

    def learn(self, records: Sequence[Any]) -> None:
        """From records that Python decoded."""
        self.may_help = self.may_help and all(isinstance(record, dict) for record in records)
        if not self.may_help:
            return
        for key, kind in {(key, type(value)): None for record in records for key, value in record.items()}:
            self._kinds.setdefault(key, set()).update({kind} - {NoneType})
        self.may_help = (
            len(set(map(name_key, self._kinds))) == len(self._kinds) <= self._most_keys
            and "".join(self._kinds).isprintable()  # Arrow's names end at a NUL
            and all(frozenset(kinds) in _TYPES for kinds in self._kinds.values())
        )

    def read(self, lines: str) -> ArrowRecords | None:
        """None unless they are all records like those learnt."""
        if not self._kinds:
            sample = lines[:_SAMPLE_CHARACTERS].split("\n", _SAMPLE_LINES)[:-1]
            with suppress(ValueError, RecursionError):
                self.learn([json.loads(line) for line in sample if line.strip()])
        if not (self.may_help and self._kinds and lines.startswith("{")):
            return None
        data = lines.encode()
        most_rows = np.count_nonzero(np.frombuffer(data, np.uint8) == ord("{"))
        if most_rows * len(self._kinds) > BATCH_CELLS or _NULL_ROW.search(data):
            return None
        table = self._parse(data)
        return ArrowRecords(table) if table is not None and _floats_are_short(table) else None

    def _parse(self, lines: bytes) -> Any:
        import pyarrow as pa
        from pyarrow.json import ParseOptions, ReadOptions, read_json

        schema = pa.schema({key: _TYPES[frozenset(kinds)] for key, kinds in self._kinds.items()})
        in_one_block = ReadOptions(use_threads=False, block_size=len(lines) + 1)
        try:
            table = read_json(pa.BufferReader(lines), in_one_block, ParseOptions(schema, False, "error"))
            table.validate(full=True)
        except pa.ArrowInvalid:
            return None
        return table


def _floats_are_short(table: Any) -> bool:
    """A long one may have been written as a whole number, which makes it a code. NaN has spellings that we refuse."""
    floats = (chunk for column in table.columns if column.type == "double" for chunk in column.chunks)
    # From the buffers, since Arrow's `to_numpy` imports pandas.
    return all((np.abs(np.frombuffer(chunk.buffers()[1], count=len(chunk))) < LONG).all() for chunk in floats)
