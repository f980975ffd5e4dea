"""What has been seen of a column's cells, and the type that follows from it."""

import re
from dataclasses import dataclass, field

from lossforge.schemas.tables import ColumnType, DateOrder, DecimalMark, Field
from lossforge.tables.notes import counted, shown
from lossforge.tables.reader import Reader
from lossforge.tables.types.numerals import DecimalMarks
from lossforge.tables.types.parsing import AMBIGUOUS_NUMBER, given_words, refusal
from lossforge.tables.words import FLAGS, MISSING

FEW = 500  # distinct values; with more, and fractions, a column is a measurement whatever its zeros
NAMED = 5

_REGIONS = {"emea", "apac", "latam", "amer", "asia", "anz", "mea", "row", "europe"}
_ANSWERS = {"no", "si", "sí", "ja", "ok", "ko"}
_DATE_NAME = re.compile("date|datum|fecha|_at$|_on$|^day$", re.IGNORECASE)


@dataclass
class Misfits:
    """Cells that are not of a type, and where the first few are."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def many(self, present: int) -> bool:
        return self.count > 1000 and 5 * self.count > present


@dataclass
class TypeInference:
    name: str
    reader: Reader
    present: int = 0
    nested: bool = False
    integers: bool = True
    fractions: bool = False
    leading_zeros: bool = False
    long_digits: bool = False
    point_zero: bool = False  # a whole number written like 7.0
    words: set[str] = field(default_factory=set)  # that could mean missing
    spellings: set[str] = field(default_factory=set)  # stops growing past FEW
    units: set[str] = field(default_factory=set)
    orders: set[DateOrder] = field(default_factory=set)
    marks: DecimalMarks = field(default_factory=DecimalMarks)
    not_numbers: Misfits = field(default_factory=Misfits)
    not_dates: Misfits = field(default_factory=Misfits)
    with_units: Misfits = field(default_factory=Misfits)
    doubtful_number: tuple[str, str] | None = None  # its place and text
    doubtful_date: str | None = None

    def takes_floats(self) -> bool:
        """Once true, no spelling of a plain number can change the outcome, so the reader may parse natively."""
        settled = self.marks.proven == {self.reader.detected.decimal or "."}
        return settled and self._is_measurement() and not self.not_numbers.count and not self.units

    def decide(self, order_of_file: DateOrder | None) -> Field:
        order = self._date_order(order_of_file)
        holds_numbers = self._holds_numbers()
        kind: ColumnType = "categorical"
        if holds_numbers and not self._is_code():
            kind = "numeric"
        elif self.present and not self.not_dates.count and (order or not self.doubtful_date):
            kind = "date"
        given = given_words(self.reader)
        decided = Field(name=self.name, type=kind, date_order=order, missing_words=given)
        few = {spelling.lower() for spelling in self.spellings} if len(self.spellings) < 10 else set()
        mark = self._decimal()
        if self.marks.commas or (mark == "," and (self.marks.doubtful or self.marks.proven)):
            decided.decimal = mark
        if kind == "numeric":
            decided.levels = "number"
            decided.whole = not self.fractions
            decided.unit = min(self.units, default=None)
            decided.flag = bool(few) and few <= {"0", "1", "0.0", "1.0"}
        elif kind == "categorical":
            decided.levels = "text" if self.point_zero else "whole"
            decided.flag = bool(few) and few <= FLAGS.keys()
            if holds_numbers or decided.flag:
                decided.missing_words = sorted({*given, *map(str.lower, self.words)} - MISSING)
            elif self.words:
                decided.value_words = sorted(self._value_words().difference(given))
        return decided

    def conclude(self, decided: Field) -> list[str]:
        """Warnings, once every row has been seen. Raises if the numbers can be read in two ways."""
        column = f"Column {shown(self.name)}"
        if decided.type == "numeric" and self.doubtful_number and not self._decimal():
            raise refusal(self.name, *self.doubtful_number, AMBIGUOUS_NUMBER)
        if decided.unit:
            return [f"{column}: read as numbers, without their unit {shown(decided.unit)}."]
        if decided.type == "numeric" and self._may_be_serial_dates():
            return [f"{column} may hold a spreadsheet's serial dates. If so, list it in `columns.date` when you train."]
        if decided.type != "categorical":
            return []
        if self.doubtful_date and not self.not_dates.count:
            return [
                f"{column} is categorical because dates like {shown(self.doubtful_date)} may have the day or the "
                "month first. To use them as dates, upload again with `date_order` set to `dmy` or `mdy`."
            ]
        not_numbers = self.not_numbers
        if not self._mostly_with_units():
            first = not_numbers.first + self.with_units.first
            not_numbers = Misfits(not_numbers.count + self.with_units.count, first[:NAMED])
        for misfits, what in ((not_numbers, "numbers"), (self.not_dates, "dates")):
            if misfits.first and misfits.count <= max(0.1 * self.present, min(3, 0.34 * self.present)):
                return [
                    f"{column} is categorical because of {counted(misfits.count, 'stray cell')} among its {what}: "
                    f"{', '.join(misfits.first)}{', …' * (misfits.count > NAMED)}. If it should hold {what}, "
                    "correct those cells, or upload again with those words in `missing`."
                ]
        return []

    def _is_measurement(self) -> bool:
        return self.fractions and len(self.spellings) > FEW

    def _is_code(self) -> bool:
        return (self.leading_zeros and not self._is_measurement()) or (self.long_digits and not self.fractions)

    def _mostly_with_units(self) -> bool:
        return 2 * self.with_units.count > self.present

    def _holds_numbers(self) -> bool:
        """A unit counts if most cells have the same one. Otherwise "12 kg" is a stray cell, and "3 East" a name."""
        one_unit = len({unit.lower() for unit in self.units}) == 1 and self._mostly_with_units()
        return not self.not_numbers.count and (one_unit or not self.units)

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

    def _may_be_serial_dates(self) -> bool:
        days = (int(day[0]) if (day := re.match("[0-9]{5}(?![0-9])", text)) else 0 for text in self.spellings)
        if _DATE_NAME.search(self.name):
            return bool(self.spellings) and all(10_000 < day < 73_000 for day in days)  # 1927 to 2099
        return len(self.spellings) >= 10 and all(42_000 < day < 49_000 for day in days)  # 2015 to 2034


def only(orders: set[DateOrder]) -> DateOrder | None:
    return next(iter(orders)) if len(orders) == 1 else None
