"""What has been seen of a column's cells, and the type that follows from it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Literal

from lossforge.schemas.tables import ColumnType, DateOrder, DecimalMark, Field
from lossforge.tables.notes import counted, listed, shown
from lossforge.tables.reader import Reader
from lossforge.tables.types.centuries import century_of
from lossforge.tables.types.codes import are_dotted_codes, are_slips, dotted_twins
from lossforge.tables.types.dates import CENTURY_START, EPOCHS, full_year
from lossforge.tables.types.numerals import DecimalMarks
from lossforge.tables.types.parsing import AMBIGUOUS_NUMBER, YEAR_FIRST, given_words, refusal
from lossforge.tables.words import MISSING, TRUE_FALSE, missing_words

FEW = 500  # distinct values; with more, and fractions, a column is a measurement whatever its zeros
NAMED = 5
FEW_WORDS = 5
_MANY_VALUES = 20  # with fewer, numbers beside words are codes
_YEARS_AHEAD = 10  # a later two-digit year may well be of the last century
MOST_STRAY_TEXT = 10_000  # characters, since the model keeps the words

_PLURALS: dict[ColumnType, str] = {"numeric": "numbers", "date": "dates"}
_REGIONS = {"emea", "apac", "latam", "amer", "asia", "anz", "mea", "row", "europe"}
_ANSWERS = {"no", "si", "sí", "ja", "ok", "ko"}
_DATE_NAME = re.compile("date|datum|fecha|_at$|_on$|^day$", re.IGNORECASE)
_IF_NUMBERS = "If it holds numbers, list it in `columns.numeric` when you train."
_BELOW_TWO = {"0", "1", "0.", "1.", "0,", "1,"}
_GROUPED = re.compile(r"0|-?[1-9][0-9]{0,2}(?:\.[0-9]{3})?")
_CODE = re.compile(r"[0-9]+[-/]?[a-z]+[0-9]*|[a-z]+[-/]?[0-9]+[a-z]*")
_UNREAD = {
    re.compile(r"-?(?:\d+ days?,? )?\d+:[0-5]\d(?::[0-5]\d)?(?:[.,]\d+)?"): (
        "durations",
        "Write each as one number, such as its minutes",
    ),
    re.compile(
        r"(?:\d{4}|\d\d)([-/.])[0-3]\d\1[0-3]\d(?:[ T].*)?|[0-3]?\d([-/.])[0-3]?\d\2\d{4}(?:[ T].*)?"
        r"|\d\d?([-/])\d\d?\3\d\d|.{6,30}[ T]\d\d?:[0-5]\d.{0,30}"
    ): ("dates", "Write them like 2024-01-31, 2024-01-31 14:30 or 2024-01-31T14:30-05:00"),
}


@dataclass
class Strays:
    """Cells that are not of a type."""

    count: int = 0
    words: set[str] | None = field(default_factory=set)  # in lower case; None once some have gone unrecorded
    first: list[str] = field(default_factory=list)  # the first few words, each with its place

    def add(self, count: int, words: Iterable[str] | None = None) -> None:
        self.count += count
        known = None if words is None or self.words is None else self.words.union(words)
        self.words = known if known is None or sum(map(len, known)) <= MOST_STRAY_TEXT else None

    def many(self, present: int) -> bool:
        """So many that later rows need not be looked at."""
        return self.count > 1000 and 5 * self.count > present and (self.words is None or len(self.words) > FEW_WORDS)

    def __str__(self) -> str:
        more = self.words is None or len(self.words) > len(self.first)
        return ", ".join(self.first) + ", …" * more if self.first else listed(sorted(self.words or ()))


@dataclass
class TypeInference:
    name: str
    reader: Reader
    present: int = 0
    nested: bool = False
    integers: bool = True
    fractions: bool = False
    padded: Counter[str] = field(default_factory=Counter)  # numbers with leading zeros; stops growing past FEW
    long_digits: bool = False
    point_zero: bool = False  # a whole number written like 7.0
    percent_cells: bool = False
    percent_signs: int = 0  # cells of a worksheet that shows 12 as 12%
    words: Counter[str] = field(default_factory=Counter)  # that could mean missing, with their cells
    spellings: set[str] = field(default_factory=set)  # stops growing past FEW
    below_two: int = 0  # how many of those spellings seem to be such numbers
    units: dict[str, Strays] = field(default_factory=dict)  # the cells that have each
    sides: Counter[str] = field(default_factory=Counter)  # CR and DR
    marks: DecimalMarks = field(default_factory=DecimalMarks)
    not_numbers: Strays = field(default_factory=Strays)
    not_dates: Strays = field(default_factory=Strays)
    orders: set[DateOrder] = field(default_factory=set)
    zones: set[str] = field(default_factory=set)  # of "none", "utc" and "offset"
    years: set[int] = field(default_factory=set)  # written in full, but for EPOCHS
    short_years: set[int] = field(default_factory=set)  # written in two digits
    doubtful_number: tuple[str, str] | None = None  # its place and text
    doubtful_date: str | None = None
    year_first: bool = False

    def add_spellings(self, spellings: Iterable[str]) -> None:
        new = set(spellings) - self.spellings
        self.spellings |= new
        self.below_two += sum(text.lstrip("-")[:2] in _BELOW_TWO or "e-" in text for text in new)

    def takes_floats(self) -> bool:
        """Once true, no spelling of a plain number can change the outcome, so the reader may parse natively."""
        settled = self.marks.proven == {self.reader.detected.decimal or "."}
        return settled and self._is_measurement() and not self.not_numbers.count and not self.units

    def decide(self, order_of_file: DateOrder | None) -> Field:
        order = self._date_order(order_of_file)
        not_numbers = self._number_strays()
        kind: ColumnType = "categorical"
        if self._are_few(not_numbers) and not self._is_code(not_numbers):
            kind = "numeric"
        elif self.not_numbers.count and self._are_few(self.not_dates) and (order or not self.doubtful_date):
            kind = "categorical" if self.year_first else "date"
        given = given_words(self.reader)
        decided = Field(name=self.name, type=kind, date_order=order, missing_words=given)
        if kind != "categorical":
            decided.stray_words = sorted(self.strays(kind).words or ())
        few = {spelling.lower() for spelling in self.spellings} if len(self.spellings) < 10 else set()
        mark = self._decimal()
        if self.marks.commas or (mark == "," and (self.marks.doubtful or self.marks.proven)):
            decided.decimal = mark
        if kind == "date" or self.year_first:
            decided.century_start = century_of(self.years, self.short_years)
        if kind == "numeric":
            decided.levels = "number"
            decided.unit, decided.percent, decided.minus = self._unit(), self._percent(), self._minus()
            decided.flag = bool(few) and few <= {"0", "1", "0.0", "1.0"}
        elif kind == "date":
            decided.zone = self._zone()
            years = self.years.union(self._short_years_in_full(decided))
            decided.placeholder_dates = [day for day in EPOCHS if int(day[:4]) + 1 < min(years, default=0)]
            if not self.short_years and (near := [year for year in years if year < CENTURY_START + 100]):
                decided.years = min(near), max(near)
        else:
            decided.levels = "text" if self.point_zero else "whole"
            decided.flag = bool(few) and few <= TRUE_FALSE.keys()
            if not not_numbers.count or decided.flag:
                decided.missing_words = sorted({*given, *map(str.lower, self.words)} - MISSING)
            elif self.words:
                decided.value_words = sorted(self._value_words().difference(given))
        decided.yes_no = decided.flag
        return decided

    def strays(self, kind: ColumnType) -> Strays:
        return self._number_strays() if kind == "numeric" else self.not_dates if kind == "date" else Strays()

    def ways_to_be_missing(self, decided: Field, missing: int) -> int:
        """How many spellings the `missing` cells have. An empty cell is one."""
        words = missing_words(decided)
        cells = [count for word, count in self.words.items() if word.lower() in words]
        return len(cells) + (missing > sum(cells))

    def conclude(self, decided: Field) -> list[str]:
        """Warnings, once every row has been seen. Raises if the numbers can be read in two ways."""
        if decided.type == "numeric" and self.doubtful_number and not self._decimal():
            raise refusal(self.name, *self.doubtful_number, AMBIGUOUS_NUMBER)
        remarks = self._why_categorical() if decided.type == "categorical" else self._remarks(decided)
        return [f"Column {shown(self.name)}{remark}" for remark in remarks]

    def _remarks(self, decided: Field) -> Iterator[str]:
        if (strays := self.strays(decided.type)).count:
            yield (
                f": {counted(strays.count, 'stray cell')} among its {_PLURALS[decided.type]} counted as missing: "
                f"{strays}. To keep them as values, list the column in `columns.categorical` when you train."
            )
        if decided.unit:
            yield f": read as numbers, without their unit {shown(decided.unit)}."
        if decided.unit == "%":
            marked = self.percent_signs + self.units.get("%", Strays()).count
            if (bare := self.present - strays.count - marked) > 0:
                yield f": {counted(bare, 'cell')} without a % sign, read as if it were there, so that 0.12 is 0.12%."
        if len(self.spellings) < _MANY_VALUES and (twins := dotted_twins(self.spellings)):
            yield (
                f": {shown(twins[0])} and {shown(twins[0] + '0')} were read as one number. If they are two codes, "
                "list the column in `columns.categorical` when you train."
            )
        if decided.type == "numeric" and self.padded and not self._is_measurement():
            yield f": read as numbers, despite the leading zeros of {listed(sorted(self.padded))}."
        if decided.type == "numeric" and decided.decimal is None and (cell := self._may_group_thousands()):
            yield f": {shown(cell)} was read as a fraction. If the point separates thousands, set `decimal` to `,`."
        if decided.minus:
            yield f": amounts marked {decided.minus} were read as negative."
        if decided.type == "numeric" and not decided.unit and self._may_be_serial_dates():
            yield " may hold a spreadsheet's serial dates. If so, list it in `columns.date` when you train."
        years = self._short_years_in_full(decided) if decided.type == "date" else []
        if years and (years[0] < CENTURY_START or years[-1] > date.today().year + _YEARS_AHEAD):
            yield f": its two-digit years were read as {years[0]} to {years[-1]}. If wrong, write them in full."
        if decided.type == "date" and {"none", "offset"} <= self.zones:
            yield " has times with and without a time zone. Those without were read as UTC; if wrong, add their zone."

    def _why_categorical(self) -> Iterator[str]:
        if self.year_first:
            yield f" is categorical because {YEAR_FIRST}."
            return
        if self.doubtful_date and self._are_few(self.not_dates):
            yield (
                f" is categorical because dates like {shown(self.doubtful_date)} may have the day or the "
                "month first. To use them as dates, upload again with `date_order` set to `dmy` or `mdy`."
            )
            return
        if self._is_dotted_code():
            twin = dotted_twins(self.spellings)[0]
            yield f" is categorical because {shown(twin)} and {shown(twin + '0')} seem to be two codes. {_IF_NUMBERS}"
            return
        for kind, what in _PLURALS.items():
            strays = self.strays(kind)
            if strays.first and strays.count <= max(0.1 * self.present, min(3, 0.34 * self.present)):
                yield (
                    f" is categorical because of {counted(strays.count, 'stray cell')} among its {what}: {strays}. "
                    f"If it should hold {what}, correct those cells, or upload again with those words in `missing`."
                )
                return
        if self.padded and not self.not_numbers.count and len(self.spellings) >= _MANY_VALUES:
            yield f" is categorical because of leading zeros, as in {shown(min(self.padded))}. {_IF_NUMBERS}"
        for pattern, (what, advice) in _UNREAD.items():
            if 2 * len(alike := list(filter(pattern.fullmatch, self.spellings))) > len(self.spellings):
                yield f" is categorical because {what} like {shown(max(alike))} cannot be read. {advice}."
                return

    def _are_few(self, strays: Strays) -> bool:
        """Whether the strays may count as missing. The more words there are, the more is lost by merging them."""
        if not strays.count:
            return True
        if strays.words is None or sum(text.lower() not in strays.words for text in self.spellings) < _MANY_VALUES:
            return False
        share = 1 if len(strays.words) == 1 else 0.5 if len(strays.words) <= FEW_WORDS else 0.05
        return strays.count <= share * self.present

    def _is_measurement(self) -> bool:
        return self.fractions and len(self.spellings) > FEW

    def _is_code(self, strays: Strays) -> bool:
        # Among whole numbers 7B is one more code, unless they are so many that it must be a slip.
        slips = len(self.spellings) > FEW and 100 * strays.count <= self.present
        lettered = not slips and any(map(_CODE.fullmatch, strays.words or ()))
        return (
            self._is_padded_code() or self._is_dotted_code() or ((self.long_digits or lettered) and not self.fractions)
        )

    def _is_padded_code(self) -> bool:
        if not self.padded or self._is_measurement():
            return False
        return len(self.padded) > FEW or not are_slips(self.padded, self.spellings, self.present)

    def _is_dotted_code(self) -> bool:
        return len(self.spellings) <= FEW and are_dotted_codes(self.spellings)

    def _unit(self) -> str | None:
        """A unit counts if most cells have it. Otherwise "12 kg" is a stray cell, and "3 East" a name."""
        usual = (unit for unit, cells in self.units.items() if 2 * cells.count > self.present)
        return None if self.percent_cells else next(usual, "%" if 2 * self.percent_signs > self.present else None)

    def _number_strays(self) -> Strays:
        strays, own = replace(self.not_numbers), "%" if self.percent_cells else self._unit()
        for unit, cells in self.units.items():
            if unit != own:
                strays.add(cells.count, cells.words)
                strays.first = (strays.first + cells.first)[:NAMED]
        return strays

    def _percent(self) -> Literal["fraction", "refused"] | None:
        if self.percent_cells:
            return "fraction"
        return "refused" if self._unit() != "%" and 2 * self.below_two < len(self.spellings) else None

    def _minus(self) -> Literal["CR", "DR"] | None:
        """Debits, as a bank statement has it; but a ledger that marks only its credits means those."""
        if not self.sides:
            return None
        return "CR" if "DR" not in self.sides and self.sides["CR"] < self.present else "DR"

    def _short_years_in_full(self, decided: Field) -> list[int]:
        return sorted(full_year(year, decided.century_start or CENTURY_START) for year in self.short_years)

    def _zone(self) -> Literal["none", "offset"] | None:
        if self.zones == {"none"}:
            return "none"
        return "offset" if self.zones - {"utc"} == {"offset"} else None

    def _decimal(self) -> DecimalMark | None:
        return self.reader.request.options.decimal or self.marks.settle(self.reader.detected)

    def _date_order(self, of_file: DateOrder | None) -> DateOrder | None:
        if not (self.orders or self.doubtful_date):
            return None
        shown_by_cells = only(self.orders) if self.orders else of_file
        return self.reader.request.options.date_order or shown_by_cells

    def _value_words(self) -> set[str]:
        """NA is a value among two-letter codes and regions, and so are Nan and Null when spelled like names."""
        values = {word.lower() for word in self.words if word in ("Na", "Nan", "Null")}
        others = {spelling.lower() for spelling in self.spellings}
        codes = sum((len(other) == 2 and other.isalpha()) or other in _REGIONS for other in others)
        if codes > 0.6 * len(others) and not others <= _ANSWERS:
            values |= {"na"} & {word.lower() for word in self.words}
        return values

    def _may_group_thousands(self) -> str | None:
        """A cell such as 1.234, if all have three digits after the point or are whole, as fractions seldom are."""
        if self.reader.detected.format != "csv" or self.reader.request.options.decimal:
            return None
        pointed = [text for text in self.spellings if "." in text]
        likely = NAMED <= len(pointed) < len(self.spellings) and all(map(_GROUPED.fullmatch, self.spellings))
        return min(pointed) if likely else None

    def _may_be_serial_dates(self) -> bool:
        days = (int(day[0]) if (day := re.match("[0-9]{5}(?![0-9])", text)) else 0 for text in self.spellings)
        if _DATE_NAME.search(self.name):
            return bool(self.spellings) and all(10_000 < day < 73_000 for day in days)  # 1927 to 2099
        return len(self.spellings) >= 10 and all(42_000 < day < 49_000 for day in days)  # 2015 to 2034


def only(orders: set[DateOrder]) -> DateOrder | None:
    return next(iter(orders)) if len(orders) == 1 else None
