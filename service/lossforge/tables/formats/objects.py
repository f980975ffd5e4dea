"""Tables of decoded JSON: records, or columns."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Detected
from lossforge.tables.formats.cells import batch_of
from lossforge.tables.notes import shown
from lossforge.tables.reader import Batch, Reader, ReadRequest, batch_rows, repeated_header
from lossforge.tables.words import name_key

Record = Mapping[str, Any]


class RecordsReader(Reader):
    """A key that one record lacks is a missing value; a key that all lack is a missing column."""

    fixed_types = False

    def __init__(self, groups: Callable[[], Iterable[Sequence[Record]]], request: ReadRequest) -> None:
        super().__init__(request, Detected(format="json"))
        self._groups = groups
        names: dict[str, str] = {}
        sought = request.keys.union(map(name_key, request.keep_if_present))
        for _, spellings, places in self._spelled():
            for key, spelled in spellings.items():
                names.setdefault(key, spelled[0])
            self.check_width(len(names))
            self.implied_cells = 0 if request.fields else len(names) * places.stop
            if request.keys and sought <= names.keys():
                break
        self._keys = list(names)
        self.name_columns(list(names.values()))

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        step = batch_rows(len(wanted))
        for group, spellings, places in self._spelled():
            for start in range(0, len(group), step):
                records = group[start : start + step]
                columns = ((at, _column(records, spellings.get(self._keys[at], [""]))) for at in wanted)
                yield self.checked(batch_of(columns, places[start : start + step], self.limits.json_depth))

    def _spelled(self) -> Iterator[tuple[Sequence[Record], dict[str, list[str]], range]]:
        done = 0
        for records in self._groups():
            names: dict[str, Any] = {}
            for row, record in enumerate(records, done + 1):
                if not isinstance(record, dict):
                    raise InvalidInput(f'Row {row} is {shown(record)}. Each row must be an object, like {{"a": 1}}.')
                names |= record
            self.check_width(len(names) // 2)
            spellings: dict[str, list[str]] = {}
            for name in names:
                spellings.setdefault(name_key(name), []).append(name)
            for spelled in spellings.values():
                if len(spelled) > 1:
                    _refuse_together(records, spelled)
            yield records, spellings, range(done + 1, done + len(records) + 1)
            done += len(records)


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
