"""Decides a column's type from all of its cells. The order of the rows never changes the outcome."""

from dataclasses import dataclass, field

import polars as pl

from lossforge.schemas.tables import ColumnType, DateOrder, DecimalMark, Field
from lossforge.tables.dates import DATETIME, is_date, read_dates
from lossforge.tables.formats.reader import Batch, Reader
from lossforge.tables.native import as_text, simplified
from lossforge.tables.notes import counted, shown
from lossforge.tables.numerals import Marks, read_numbers
from lossforge.tables.parsing import AMBIGUOUS_NUMBER, given_words, refusal
from lossforge.tables.words import FLAGS, MISSING, MISSING_AMONG_NUMBERS, trimmed

_FEW = 500  # distinct values; with more, and fractions, a column is a measurement whatever its zeros
_LONG = 10**15  # a float64 cannot hold every whole number with more digits
_NAMED = 5
_REGIONS = {"emea", "apac", "latam", "amer", "asia", "anz", "mea", "row", "europe"}


@dataclass
class _Misfits:
    """Cells that are not of a type, and where the first few are."""

    count: int = 0
    first: list[str] = field(default_factory=list)

    def many(self, present: int) -> bool:
        return self.count > 1000 and 5 * self.count > present


class ColumnSurvey:
    def __init__(self, position: int, reader: Reader) -> None:
        self.position, self.name = position, reader.names[position]
        self.nested = False
        self.integers = True
        self.orders: set[DateOrder] = set()
        self._reader = reader
        self._given = given_words(reader)
        self._present = 0
        self._words: set[str] = set()
        self._spellings: set[str] = set()  # stops growing past _FEW
        self._not_numbers, self._not_dates, self._with_units = _Misfits(), _Misfits(), _Misfits()
        self._marks = Marks()
        self._units: set[str] = set()
        self._fractions = self._zeros = self._long = self._point_zero = False
        self._doubtful_number: tuple[str, str] | None = None
        self._doubtful_date: str | None = None

    @property
    def takes_floats(self) -> bool:
        """Once true, no spelling of a plain number can change the outcome, so the reader may parse natively."""
        detected = self._reader.detected
        proven = {detected.decimal or "."}
        sure = self._marks.proven == proven or (
            detected.delimiter == "," and proven == {"."} and not self._marks.commas
        )
        return sure and self._is_measurement() and not self._not_numbers.count and not self._units

    def see(self, batch: Batch) -> None:
        column = simplified(batch.columns[self.position])
        if column is None:
            self.nested = True
            return
        if column.dtype == pl.String and self.integers and (whole := _plain_integers(column)) is not None:
            column = whole
        batch.columns[self.position] = column
        if column.dtype == pl.String:
            self._see_text(column, batch)
        elif column.count():
            self._see_native(column, batch)

    def _see_native(self, column: pl.Series, batch: Batch) -> None:
        count = column.count()
        self._present += count
        if len(self._spellings) <= _FEW:
            self._spellings.update(as_text(column.unique().head(_FEW + 3)).drop_nulls())
            self._spellings.discard("NaN")
        if column.dtype == DATETIME:
            self._not_numbers.count += count
            self.integers = False
            return
        self._not_dates.count += count
        if column.dtype == pl.Int64:
            self._long |= bool(((column >= _LONG) | (column <= -_LONG)).any())
        else:
            self.integers = False
            self._fractions = self._fractions or bool((column.floor() != column).any())

    def _see_text(self, column: pl.Series, batch: Batch) -> None:
        tally = column.alias("cell").value_counts(name="count")
        tally = tally.with_columns(trimmed(tally["cell"], ["", *self._given])).drop_nulls()
        is_word = tally["cell"].str.to_lowercase().is_in(list(MISSING_AMONG_NUMBERS))
        self._words.update(tally["cell"].filter(is_word))
        text, counts = tally.filter(~is_word)
        if not len(text):
            return
        self._present += int(counts.sum())
        if len(self._spellings) <= _FEW:
            self._spellings.update(text.sort().head(_FEW + 1) if len(text) < 4 * _FEW else text.head(_FEW + 1))
        self.integers = self.integers and _plain_integers(text) is not None
        self._point_zero = self._point_zero or bool(text.str.contains(r"^-?[0-9]+\.0+$").any())
        is_number = None
        if not self._not_numbers.many(self._present):
            is_number = self._see_numbers(text, counts, column, batch)
        if is_number is not None and is_number.all():
            self._not_dates.count += int(counts.sum())
        elif not self._not_dates.many(self._present):
            self._see_dates(text, counts, column, batch)

    def _see_numbers(self, text: pl.Series, counts: pl.Series, column: pl.Series, batch: Batch) -> pl.Series:
        values = text.cast(pl.Float64, strict=False)
        if self.position in batch.pointed:
            self._marks.proven.add(".")
        if values.null_count() or "." not in self._marks.proven:
            readings = read_numbers(text)
            self._marks.see(text, readings)
            values = readings.under(None)
            with_unit = readings.units.is_not_null() & values.is_not_null()
            self._misfit(self._with_units, text, counts, with_unit, column, batch)
            self._units.update(readings.units.filter(with_unit).unique().sort().head(_NAMED))
            if not self._doubtful_number and len(doubtful := text.filter(readings.ambiguous())):
                self._doubtful_number = self._locate(doubtful, column, batch)[0]
        is_number = values.is_not_null()
        self._misfit(self._not_numbers, text, counts, ~is_number, column, batch)
        numbers = text.filter(is_number)
        self._fractions = self._fractions or bool(numbers.str.contains(r"[.,][0-9]*[1-9]|[0-9][eE]").any())
        self._zeros = self._zeros or bool(numbers.str.contains(r"^0[0-9]").any())
        self._long = self._long or bool(numbers.str.contains(r"^[+-]?[0-9]{16,}$").any())
        return is_number

    def _see_dates(self, text: pl.Series, counts: pl.Series, column: pl.Series, batch: Batch) -> None:
        if len(text) > 1000 and not any(map(is_date, text.head(50))):
            self._not_dates.count += int(counts.sum())
            return
        moments = read_dates(text)
        self.orders |= moments.proven()
        if not self._doubtful_date and len(doubtful := text.filter(moments.ambiguous())):
            self._doubtful_date = str(doubtful.min())
        self._misfit(self._not_dates, text, counts, moments.under(None).is_null(), column, batch)

    def _misfit(
        self, misfits: _Misfits, text: pl.Series, counts: pl.Series, bad: pl.Series, column: pl.Series, batch: Batch
    ) -> None:
        misfits.count += int(counts.filter(bad).sum())
        if bad.any() and len(misfits.first) < _NAMED:
            found = self._locate(text.filter(bad), column, batch)
            misfits.first += [f"{shown(cell)} on {place}" for place, cell in found][: _NAMED - len(misfits.first)]

    def _locate(self, cells: pl.Series, column: pl.Series, batch: Batch) -> list[tuple[str, str]]:
        text = trimmed(column)
        rows = text.is_in(cells.implode()).fill_null(False).arg_true().head(_NAMED)
        return [(self._reader.place(batch, row), text[row]) for row in rows]

    def _is_measurement(self) -> bool:
        return self._fractions and len(self._spellings) > _FEW

    def _is_code(self) -> bool:
        return (self._zeros and not self._is_measurement()) or (self._long and not self._fractions)

    def _units_used(self) -> list[str]:
        return sorted({unit.lower(): unit for unit in sorted(self._units)}.values())

    def _decimal(self) -> DecimalMark | None:
        detected = self._reader.detected
        return self._reader.request.options.decimal or self._marks.settle(detected.decimal, detected.delimiter, None)

    def _date_order(self, of_file: DateOrder | None) -> DateOrder | None:
        if not (self.orders or self._doubtful_date):
            return None
        given = self._reader.request.options.date_order
        return given or (next(iter(self.orders)) if len(self.orders) == 1 else None if self.orders else of_file)

    def _holds_numbers(self) -> bool:
        """A unit counts if most cells have it. Otherwise "12 kg" is a stray cell, and "3 East" a name."""
        units = self._units_used()
        return not self._not_numbers.count and (
            not units or (len(units) == 1 and 2 * self._with_units.count > self._present)
        )

    def _value_words(self) -> list[str]:
        """NA is a value among two-letter codes and regions, and Nan or Null where it is spelled like a name."""
        values = {word.lower() for word in self._words if word in ("Na", "Nan", "Null")}
        others = {spelling.lower() for spelling in self._spellings}
        codes = sum((len(other) == 2 and other.isalpha()) or other in _REGIONS for other in others)
        if codes > 0.6 * len(others) and not others <= {"no", "si", "sí", "ja", "ok", "ko"}:
            values |= {"na"} & {word.lower() for word in self._words}
        return sorted(values - set(self._given))

    def field(self, date_order: DateOrder | None) -> Field:
        """`date_order` is what the file's other columns show."""
        order = self._date_order(date_order)
        holds_numbers = self._holds_numbers()
        kind: ColumnType = "categorical"
        if holds_numbers and not self._is_code():
            kind = "numeric"
        elif self._present and not self._not_dates.count and (order or not self._doubtful_date):
            kind = "date"
        field = Field(name=self.name, type=kind, date_order=order, missing_words=self._given)
        few = {spelling.lower() for spelling in self._spellings} if len(self._spellings) < 10 else set()
        if self._marks.commas or (self._decimal() == "," and self._marks.doubtful | self._marks.proven):
            field.decimal = self._decimal()
        if kind == "numeric":
            field.levels = "number"
            field.unit = next(iter(self._units_used()), None)
            field.flag = bool(few) and few <= {"0", "1", "0.0", "1.0"}
        elif kind == "categorical":
            field.levels = "text" if self._point_zero else "whole"
            field.flag = bool(few) and few <= FLAGS.keys()
            if holds_numbers or field.flag:
                field.missing_words = sorted({*self._given, *map(str.lower, self._words)} - MISSING)
            else:
                field.value_words = self._value_words()
        return field

    def conclude(self, field: Field) -> list[str]:
        """Warnings, once every row has been seen. Raises if the numbers can be read in two ways."""
        column = f"Column {shown(self.name)}"
        if field.type == "numeric" and self._doubtful_number and not self._decimal():
            raise refusal(self.name, *self._doubtful_number, AMBIGUOUS_NUMBER)
        if field.unit:
            return [f"{column}: read as numbers, without their unit {shown(field.unit)}."]
        if field.type != "categorical":
            return []
        if self._doubtful_date and not self._not_dates.count:
            return [
                f"{column} is categorical because dates like {shown(self._doubtful_date)} may have the day or the "
                "month first. To use them as dates, upload again with `date_order` set to `dmy` or `mdy`."
            ]
        not_numbers = self._not_numbers
        if 2 * self._with_units.count <= self._present:
            first = not_numbers.first + self._with_units.first
            not_numbers = _Misfits(not_numbers.count + self._with_units.count, first[:_NAMED])
        for misfits, what in ((not_numbers, "numbers"), (self._not_dates, "dates")):
            if misfits.first and misfits.count <= max(0.1 * self._present, min(3, 0.34 * self._present)):
                return [
                    f"{column} is categorical because of {counted(misfits.count, 'stray cell')} among its {what}: "
                    f"{', '.join(misfits.first)}{', …' * (misfits.count > _NAMED)}. If it should hold {what}, "
                    "correct those cells, or upload again with those words in `missing`."
                ]
        return []


def _plain_integers(text: pl.Series) -> pl.Series | None:
    """The numbers, if writing them out gives back the very same text."""
    if text.head(20).cast(pl.Int64, strict=False).null_count() > text.head(20).null_count():
        return None
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.cast(pl.String).equals(text) else None
