"""xlsx workbooks."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import Any

import polars as pl
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lossforge.errors import InvalidInput, TooLarge, suggest
from lossforge.schemas.tables import Detected
from lossforge.settings import Limits
from lossforge.tables.formats.grid import MERGED_WARNING
from lossforge.tables.formats.sheet import SheetReader, as_texts
from lossforge.tables.formats.table_bounds import SAMPLE_ROWS, best_header
from lossforge.tables.formats.xlsx_parts import SheetCells, WorkbookParts
from lossforge.tables.notes import listed, shown
from lossforge.tables.reader import Batch, Reader, ReadRequest
from lossforge.tables.source import CELL_BYTES, TEXT_COPIES, Payload, open_archive, open_member
from lossforge.tables.words import name_key


def workbook_reader(payload: Payload, request: ReadRequest) -> Reader:
    archive = open_archive(payload)
    _check_packing(archive, payload, request.limits)
    parts = WorkbookParts(archive)
    payload.file.seek(0)
    workbook = CalamineWorkbook.from_filelike(payload.file)
    if len(parts.sheets) != len(workbook.sheet_names):
        raise zipfile.BadZipFile("its list of sheets is not valid")
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if asked := request.options.sheet:
        names = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(asked)]
        if not names:
            known = suggest(asked, [sheet.name for sheet in sheets])
            raise InvalidInput(f"The workbook has no sheet {shown(asked)}. {known}", "sheet")
    cells = {}
    for name in names:
        cells[name] = SheetCells(parts, workbook.sheet_names.index(name))
        _check_memory(cells[name].memory, payload, request.limits)
        payload.check_expansion(sum(sheet.memory for sheet in cells.values()))
    loaded = (workbook.get_sheet_by_name(name, load_merged_cells=True) for name in cells)
    sheet = max((sheet for sheet in loaded if sheet.start), key=lambda sheet: _merit(sheet, request), default=None)
    if sheet is None:
        raise InvalidInput("The workbook's sheets are empty. Send a table with at least one row.")
    reader = WorksheetReader(sheet, cells[sheet.name], payload, request)
    if len(names) > 1:
        reader.warn(f"Read the sheet {shown(sheet.name)}, out of {listed(names)}. For another, set `sheet`.")
    return reader


class WorksheetReader(SheetReader):
    def __init__(self, sheet: CalamineSheet, cells: SheetCells, payload: Payload, request: ReadRequest) -> None:
        super().__init__(partial(_rows, sheet), request, Detected(format="xlsx", sheet=sheet.name))
        first = sheet.start[1] + 1 if sheet.start else 1
        self._percent_rows = [
            (column - first, multiplies, pl.Series(rows)) for (column, multiplies), rows in cells.percent_rows.items()
        ]
        uncalculated = {} if request.admitted else cells.uncalculated_rows
        self._uncalculated = {column - first: rows for column, rows in uncalculated.items()}
        self._payload, self._memory = payload, cells.memory
        self._merged_down: dict[int, dict[int, int]] = defaultdict(dict)  # by first row and position: the last row
        for (top, left), (bottom, _) in sheet.merged_cell_ranges:
            if request.merged_cells and bottom > top and 0 <= (at := left + 1 - first) < len(self.names):
                self._merged_down[top + 1][at] = bottom + 1

    def batches(self, wanted: Sequence[int], numeric: set[int]) -> Iterator[Batch]:
        uncalculated = [  # the first below the header, in each column
            (row, at)
            for at in self._uncalculated.keys() & wanted
            for row in islice((row for row in self._uncalculated[at] if row > self._start), 1)
        ]
        for batch in super().batches(wanted, numeric):
            if uncalculated and (first := min(uncalculated))[0] <= batch.places[-1]:
                raise _no_result(self.names[first[1]], first[0])
            for at, multiplies, rows in (each for each in self._percent_rows if each[0] in batch.columns):
                shown_so = pl.Series(batch.places).is_in(rows.implode())
                if (cells := shown_so & batch.columns[at].is_not_null()).any():
                    (batch.percent if multiplies else batch.percent_signs)[at] = cells
            yield batch

    def _data(self) -> Iterator[tuple[int, list[Any]]]:
        """A cell that is merged down several records is stored in the first alone, but belongs to them all."""
        merged: dict[int, tuple[Any, int]] = {}
        memory = self._memory
        for place, row in super()._data():
            for at, (value, last) in list(merged.items()):
                if place > last:
                    del merged[at]
                elif row[at] is None:
                    row[at] = value
                    self.warn(MERGED_WARNING)
                    if isinstance(value, str):
                        memory += len(value.encode())
                        _check_memory(memory, self._payload, self.limits)
            for at, last in self._merged_down.get(place, {}).items():
                merged[at] = row[at], last
            yield place, row


def _no_result(name: str, row: int) -> InvalidInput:
    return InvalidInput(
        f"Column {shown(name)}, row {row}: the formula has never been calculated, so the file holds no result. "
        "Recalculate and save the workbook in a spreadsheet program, or write values in place of formulas.",
        name,
    )


def _merit(sheet: CalamineSheet, request: ReadRequest) -> tuple[int, int]:
    """The sheet that names the model's columns, or else the largest."""
    top = [as_texts(row) for row in islice(_rows(sheet), SAMPLE_ROWS)] if request.scoring else []
    return best_header(top, request.keys)[0], sheet.height * sheet.width


def _rows(sheet: CalamineSheet) -> Iterator[list[Any]]:
    """From the sheet's first row, so that row numbers are the user's, and its first column in use."""
    for row in sheet.iter_rows(preserve_errors=True, empty_as_none=True):
        yield [_plain(cell) for cell in row[len(row) - sheet.width :]]


def _plain(cell: Any) -> Any:
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**63 else cell
    if isinstance(cell, CellError):
        return cell.value
    return cell.total_seconds() if isinstance(cell, timedelta) else cell


def _check_packing(archive: zipfile.ZipFile, payload: Payload, limits: Limits) -> None:
    size = sum(member.file_size for member in archive.infolist())
    payload.check_unpacked(size)
    _check_memory(size, payload, limits)
    payload.check_expansion(TEXT_COPIES * size)
    tags = 0
    for member in archive.infolist():
        with open_member(archive, member) as xml:
            while piece := xml.read(2**22):
                tags += piece.count(b"<")
                payload.check_expansion(CELL_BYTES * tags)


def _check_memory(size: int, payload: Payload, limits: Limits) -> None:
    if size > (most := min(limits.memory_bytes, payload.allowance)):
        raise TooLarge(
            f"The workbook would take {size:,} bytes of memory, past the limit of {most:,}. Clear any cells far "
            "from the table, save it as CSV, or raise LOSSFORGE_MAX_MEMORY_BYTES."
        )
