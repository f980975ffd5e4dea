"""What calamine does not tell of a workbook: a sheet's memory, its percent cells and its formulas without results."""

import re
import zipfile
from array import array
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from xml.parsers import expat

from lossforge.tables.source import CELL_BYTES, open_member

_Attributes = dict[str, str]
_BUILT_IN_PERCENT = {"9", "10"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')  # in a number format, where % does not multiply
_UNSHOWN = re.compile(r"[_*]%")  # a gap or a fill
_DIGITS = "0123456789"


class WorkbookParts:
    """Parts are found by their last name in any case, so that none that calamine might read is passed over."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = defaultdict(list)
        for member in archive.infolist():
            self._members[_last_name(member.filename)].append(member)
        targets = defaultdict(list)
        for _, link in self._elements("workbook.xml.rels", "Relationship"):
            targets[link.get("Id")].append(link.get("Target", ""))
        self.sheets = [  # the parts of each, in the workbook's order
            {target for key, id in sheet.items() if key.rpartition(":")[2] == "id" for target in targets[id]}
            for _, sheet in self._elements("workbook.xml", "sheet")
        ]
        self.calculates_on_load = any(
            settings.get("fullCalcOnLoad") in ("1", "true") for _, settings in self._elements("workbook.xml", "calcPr")
        )
        self.percent_styles = self._percent_styles()
        self.shared_sizes = array("q")
        self.parse("sharedStrings.xml", self._start_shared, self._add_shared)

    def parse(self, part: str, start: Callable[[str, _Attributes], None], text: Callable[[str], None] | None) -> None:
        for member in self._members[_last_name(part)]:
            parser = expat.ParserCreate()
            parser.buffer_text = True
            parser.StartElementHandler, parser.CharacterDataHandler = start, text
            parser.StartDoctypeDeclHandler = _refuse_doctype
            with open_member(self._archive, member) as xml:
                while piece := xml.read(2**24):  # old expats parse an unfinished tag again with each piece
                    parser.Parse(piece)

    def _elements(self, part: str, *names: str) -> list[tuple[str, _Attributes]]:
        found = []

        def start(tag: str, attributes: _Attributes) -> None:
            if (name := tag.rpartition(":")[2]) in names:
                found.append((name, attributes))

        self.parse(part, start, None)
        return found

    def _percent_styles(self) -> dict[str, bool]:
        """The styles that show a percent sign, and whether each multiplies by 100."""
        formats = dict.fromkeys(_BUILT_IN_PERCENT, True)
        styles: list[bool | None] = []
        for name, element in self._elements("styles.xml", "numFmt", "cellXfs", "xf"):
            if name == "numFmt" and "%" in _UNSHOWN.sub("", code := element.get("formatCode", "")):
                formats[element.get("numFmtId", "")] = "%" in _LITERAL.sub("", code)
            elif name == "cellXfs":  # the named styles before it are not the cells' own
                styles.clear()
            elif name == "xf":
                styles.append(formats.get(element.get("numFmtId", "")))
        return {str(style): multiplies for style, multiplies in enumerate(styles) if multiplies is not None}

    def _start_shared(self, tag: str, attributes: _Attributes) -> None:
        if tag.rpartition(":")[2] == "si":
            self.shared_sizes.append(0)

    def _add_shared(self, text: str) -> None:
        if self.shared_sizes:
            self.shared_sizes[-1] += len(text.encode())


class SheetCells:
    """One pass over a sheet's cells. A row or a cell without a reference follows the one before it."""

    def __init__(self, parts: WorkbookParts, index: int) -> None:
        # By column, and whether the format multiplies. Rows and columns count from 1.
        self.percent_rows: dict[tuple[int, bool], array[int]] = defaultdict(lambda: array("q"))
        self._parts = parts
        self._height = self._width = self._copies = 0
        self._empty_formulas: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._zero_formulas: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._calculated = False
        for part in parts.sheets[index]:
            self._row = self._cell_row = self._column = 0
            self._cell: _Attributes = {}
            self._shared = self._in_value = False
            self._result: str | None = None  # of the cell in hand, if it is a formula
            parts.parse(part, self._start, self._text)
            self._end_cell()

    @property
    def memory(self) -> int:
        """A sheet is loaded as a full rectangle, with each shared text copied."""
        return self._height * self._width * CELL_BYTES + self._copies

    @property
    def uncalculated_rows(self) -> dict[int, "array[int]"]:
        """By column. A library that writes formulas stores no result, or 0 for all and a request to calculate."""
        if self._zero_formulas and self._parts.calculates_on_load and not self._calculated:
            return self._zero_formulas
        return self._empty_formulas

    def _end_cell(self) -> None:
        if self._result == "" and self._cell.get("t", "n") == "n":
            self._empty_formulas[self._column].append(self._cell_row)
        elif self._result == "0":
            self._zero_formulas[self._column].append(self._cell_row)
        elif self._result:
            self._calculated = True
        self._result = None

    def _start(self, tag: str, attributes: _Attributes) -> None:
        tag = tag.rpartition(":")[2]
        self._in_value = tag == "v"
        if tag in ("c", "row") and self._result is not None:
            self._end_cell()
        if tag == "f":
            self._result = ""
        elif tag == "c":
            self._cell, self._cell_row, self._column = attributes, self._row, self._column + 1
            if reference := attributes.get("r"):
                letters = reference.rstrip(_DIGITS)
                self._cell_row, self._column = _number(reference[len(letters) :]), _column_number(letters)
        elif tag == "row":
            self._row, self._column = _number(attributes["r"]) if "r" in attributes else self._row + 1, 0
        elif tag in ("v", "is"):  # a cell that is only formatted has neither, and takes no room
            self._height, self._width = max(self._height, self._cell_row), max(self._width, self._column)
            kind = self._cell.get("t", "n")
            self._shared = kind == "s"
            if kind == "n" and (multiplies := self._parts.percent_styles.get(self._cell.get("s", ""))) is not None:
                self.percent_rows[self._column, multiplies].append(self._cell_row)

    def _text(self, text: str) -> None:
        if self._in_value and self._result == "":
            self._result = text.strip()
        if self._shared:
            self._shared, sizes = False, self._parts.shared_sizes
            index = int(text) if re.fullmatch(r"\s*\+?[0-9]{1,20}\s*", text) else 0
            self._copies += sizes[index] if index < len(sizes) else 0


def _last_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1].lower()


def _number(digits: str) -> int:
    if not (digits.isascii() and digits.isdigit() and len(digits) < 11):
        raise expat.ExpatError(f"{digits[:20]!r} is no place in a sheet")
    return int(digits)


@lru_cache(2**14)
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,7}", letters):
        raise expat.ExpatError(f"{letters[:20]!r} is no column of a sheet")
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters.upper())))


def _refuse_doctype(*_: object) -> None:
    raise expat.ExpatError("a workbook has no DOCTYPE")
