"""Rows of typed cells: a worksheet, or JSON's array of arrays."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import Detected
from lossforge.tables.formats.cells import batch_of
from lossforge.tables.formats.grid import GridReader
from lossforge.tables.formats.table_bounds import SAMPLE_ROWS, TOTAL, filled, find_table
from lossforge.tables.notes import counted
from lossforge.tables.reader import Batch, ReadRequest, batch_rows
from lossforge.tables.words import cell_text


def as_texts(row: Any) -> list[str]:
    return ["" if cell is None else cell_text(cell) for cell in (row if isinstance(row, list) else [row])]


class SheetReader(GridReader):
    fixed_types = False

    def __init__(self, rows: Callable[[], Iterator[Any]], request: ReadRequest, detected: Detected) -> None:
        super().__init__(request, detected)
        self._rows = rows
        above = request.options.skip_rows or 0
        bounds = find_table([as_texts(row) for row in islice(rows(), above, above + SAMPLE_ROWS)], request)
        self.adopt(bounds, above + bounds.skipped)
        self._start = above + bounds.start

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        rows: list[list[Any]] = []
        places: list[int] = []
        whole = True
        for place, row in self._data():
            if len(rows) == batch_rows(len(self.names)):
                yield self._batch(rows, places, wanted)
                rows, places, whole = [], [], False
            rows.append(row)
            places.append(place)
        labelled = self.detected.format == "xlsx" and any(TOTAL.search(" ".join(as_texts(row))) for row in rows[-2:])
        if labelled:
            left = self.drop_totals([as_texts(row) for row in rows], places, whole=whole)
            del rows[left:], places[left:]
        if rows:
            yield self._batch(rows, places, wanted)

    def _data(self) -> Iterator[tuple[int, list[Any]]]:
        width, is_json = len(self.names), self.detected.format == "json"
        previous = self._start
        for place, row in enumerate(islice(self._rows(), self._start, None), self._start + 1):
            if not isinstance(row, list) or len(row) != width:
                raise InvalidInput(f"Ragged row: row {place} must be a list of {counted(width, 'value')}.")
            if is_json or any(cell is not None and (not isinstance(cell, str) or filled([cell])) for cell in row):
                for empty in range(previous + 1, place):
                    if self.is_row([], empty, separated=False):
                        yield empty, [None] * width
                yield place, row
                previous = place

    def _batch(self, rows: list[list[Any]], places: list[int], wanted: Sequence[int]) -> Batch:
        return self.checked(
            batch_of(((at, [row[at] for row in rows]) for at in wanted), places, self.limits.json_depth)
        )
