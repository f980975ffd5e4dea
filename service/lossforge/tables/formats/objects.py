"""Tables of decoded JSON: records, or columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import polars as pl

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Detected
from lossforge.tables.formats.cells import batch_of
from lossforge.tables.formats.json_lines import ArrowRecords, Records
from lossforge.tables.notes import shown
from lossforge.tables.reader import Batch, NeedsAllNames, Reader, ReadRequest, batch_rows, repeated_header
from lossforge.tables.words import name_key

Record = Mapping[str, Any]
_Group = tuple[Records, dict[str, list[str]], range]  # with the spellings of each key, and the row numbers


class RecordsReader(Reader):
    """A key that one record lacks is a missing value; a key that all lack is a missing column."""

    fixed_types = False

    def __init__(self, groups: Callable[[], Iterable[Records]], request: ReadRequest, text_bytes: int = 0) -> None:
        super().__init__(request, Detected(format="json"))
        self._groups, self._text_bytes = groups, text_bytes
        self.names_are_early = request.early_names and text_bytes > 0
        names: dict[str, str] = {}
        sought = request.keys.union(map(name_key, request.keep_if_present))
        self._begun: Iterator[_Group] | None = None
        for group, spellings, places in (spelled_groups := self._spelled()):
            for key, spelled in spellings.items():
                names.setdefault(key, spelled[0])
            self.check_width(len(names))
            self.implied_cells = 0 if request.fields else len(names) * places.stop
            if self.names_are_early or (request.keys and sought <= names.keys()):
                if places.start == 1:  # the first pass over the batches can go on from here
                    self._begun = chain([(group, spellings, places)], spelled_groups)
                break
        self._keys = list(names)
        self.name_columns(list(names.values()))

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        groups, self._begun, step = self._begun or self._spelled(), None, batch_rows(len(wanted))
        for group, spellings, places in groups:
            # Where cells outnumber bytes, they must all be counted before more are made.
            sparse = len(self._keys) * places.stop > self._text_bytes
            if self.names_are_early and (sparse or spellings.keys() - self._keys):
                raise NeedsAllNames
            keys = {at: spellings.get(self._keys[at], []) for at in wanted}
            for start in range(0, len(group), step):
                yield self.checked(self._batch(group, keys, start, places[start : start + step]))

    def _batch(self, group: Records, keys: dict[int, list[str]], start: int, places: range) -> Batch:
        if isinstance(group, ArrowRecords):
            absent = pl.Series(dtype=pl.String).clear(len(places))
            return Batch(
                {at: group.column(key[0], start, len(places)) if key else absent for at, key in keys.items()}, places
            )
        records = group[start : start + len(places)]
        return batch_of(((at, _column(records, key)) for at, key in keys.items()), places, self.limits.json_depth)

    def _spelled(self) -> Iterator[_Group]:
        done = 0
        for records in self._groups():
            names = records.keys if isinstance(records, ArrowRecords) else _keys(records, done + 1)
            self.check_width(len(names) // 2)
            spellings: dict[str, list[str]] = {}
            for name in names:
                spellings.setdefault(name_key(name), []).append(name)
            for spelled in spellings.values():
                if len(spelled) > 1 and not isinstance(records, ArrowRecords):
                    _refuse_together(records, spelled)
            yield records, spellings, range(done + 1, done + len(records) + 1)
            done += len(records)


def _keys(records: Sequence[Any], first_row: int) -> list[str]:
    names: dict[str, Any] = {}
    for row, record in enumerate(records, first_row):
        if not isinstance(record, dict):
            raise InvalidInput(f'Row {row} is {shown(record)}. Each row must be an object, like {{"a": 1}}.')
        names |= record
    return list(names)


def _refuse_together(records: Sequence[Record], spellings: list[str]) -> None:
    for record in records:
        if len(present := [name for name in spellings if name in record]) > 1:
            raise repeated_header(present[0], present[1])


def _column(records: Sequence[Record], spellings: list[str]) -> list[Any]:
    if len(spellings) == 1:
        (name,) = spellings
        return [record.get(name) for record in records]
    return [next((record[name] for name in spellings if name in record), None) for record in records]


class ColumnsReader(Reader):
    fixed_types = False

    def __init__(self, names: Sequence[str], columns: Sequence[Any], request: ReadRequest) -> None:
        super().__init__(request, Detected(format="json"))
        self.name_columns(names)
        for name, values in zip(names, columns, strict=True):
            if not isinstance(values, list | tuple):
                raise InvalidInput(f"Column {shown(name)} must be a list with a value for each row.", name)
            if len(values) != len(columns[0]):
                raise InvalidInput(
                    f"Column {shown(name)} has {len(values):,} values, but {shown(names[0])} has "
                    f"{len(columns[0]):,}. Give each column one value a row.",
                    name,
                )
        self._columns = columns

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        rows, step = len(self._columns[0]) if self._columns else 0, batch_rows(len(wanted))
        for start in range(0, rows, step):
            columns = ((at, self._columns[at][start : start + step]) for at in wanted)
            places = range(start + 1, min(start + step, rows) + 1)
            yield self.checked(batch_of(columns, places, self.limits.json_depth))
