"""xlsx workbooks."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import IO, Any

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from lossforge.errors import InvalidInput, TooLarge, suggest
from lossforge.schemas.tables import Detected
from lossforge.settings import Limits
from lossforge.tables.formats.sheet import SheetReader, as_texts
from lossforge.tables.formats.table_bounds import SAMPLE_ROWS, best_header
from lossforge.tables.notes import listed, shown
from lossforge.tables.reader import Reader, ReadRequest
from lossforge.tables.source import Payload, open_archive, open_member
from lossforge.tables.words import name_key

# A cell that is only formatted closes itself, and takes no room.
_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})([0-9]{1,10})["'][^<>]{0,200}(?<!/)>""")
_SHARED_START = re.compile(rb"<si\b")
_SHARED_USE = re.compile(rb't="s"[^<>]{0,200}>\s*<v>([0-9]{1,10})<')
_CELL_BYTES = 32


def workbook_reader(payload: Payload, request: ReadRequest) -> Reader:
    _check_size(payload, request.limits)
    payload.file.seek(0)
    workbook = CalamineWorkbook.from_filelike(payload.file)
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if asked := request.options.sheet:
        names = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(asked)]
        if not names:
            known = suggest(asked, [sheet.name for sheet in sheets])
            raise InvalidInput(f"The workbook has no sheet {shown(asked)}. {known}", "sheet")
    loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    sheet = max((sheet for sheet in loaded if sheet.start), key=lambda sheet: _merit(sheet, request), default=None)
    if sheet is None:
        raise InvalidInput("The workbook's sheets are empty. Send a table with at least one row.")
    reader = SheetReader(lambda: _rows(sheet), request, Detected(format="xlsx", sheet=sheet.name))
    if len(names) > 1:
        reader.warn(f"Read the sheet {shown(sheet.name)}, out of {listed(names)}. For another, set `sheet`.")
    return reader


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


def _check_size(payload: Payload, limits: Limits) -> None:
    """A sheet is loaded as a full rectangle with each shared text copied, so a small file could take all memory."""
    most = min(limits.memory_bytes, payload.allowance)
    with open_archive(payload) as archive:
        members = archive.infolist()
        size = sum(member.file_size for member in members)
        payload.check_unpacked(size)
        extent = _Extent()
        # The shared texts come first, since cells refer to them.
        for member in sorted(members, key=lambda member: "sharedstrings" not in member.filename.lower()):
            if size <= most:
                with open_member(archive, member) as xml:
                    size = max(size, extent.measure(xml))
    if size > most:
        raise TooLarge(
            f"The workbook would take {size:,} bytes of memory, past the limit of {most:,}. Clear any cells far "
            "from the table, save it as CSV, or raise LOSSFORGE_MAX_MEMORY_BYTES."
        )


class _Extent:
    def __init__(self) -> None:
        self._shared: list[int] = []

    def measure(self, xml: IO[bytes]) -> int:
        """The bytes that one part of the archive takes once loaded."""
        height, width, copies, rest = 0, 0, 0, b""
        while piece := rest + (fresh := xml.read(2**22)):
            rest = b""
            if fresh and (end := max(piece.rfind(b"<si>"), piece.rfind(b"<row "), 0)):
                piece, rest = piece[:end], piece[end:]
            self._shared += map(len, _SHARED_START.split(piece)[1:])
            copies += sum(self._shared[at] for at in map(int, _SHARED_USE.findall(piece)) if at < len(self._shared))
            if cells := _CELL.findall(piece):
                letters, numbers = zip(*cells, strict=True)
                height = max(height, *map(int, set(numbers)))
                width = max(width, *map(_column_number, set(letters)))
        return height * width * _CELL_BYTES + copies


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))
