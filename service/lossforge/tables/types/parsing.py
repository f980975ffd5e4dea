"""Cells to typed columns, by fields that were fixed beforehand."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from lossforge.errors import InvalidInput
from lossforge.schemas.tables import DateOrder, DecimalMark, Field
from lossforge.tables.notes import Notes, shown
from lossforge.tables.reader import Batch, Reader
from lossforge.tables.types.centuries import with_year_first, year_seems_first
from lossforge.tables.types.dates import (
    CENTURY_START,
    DATETIME,
    DateReadings,
    Zones,
    is_no_date,
    is_on,
    read_dates,
    zones_of_times,
)
from lossforge.tables.types.dtypes import as_text, simplified, within_calendar
from lossforge.tables.types.numerals import (
    DecimalMarks,
    NumberReadings,
    is_unit,
    points_are_decimal,
    read_numbers,
    signed,
)
from lossforge.tables.types.sizes import (
    mark_by_size,
    may_group_thousands,
    mostly_within,
    other_percent_scale,
    percent_scale_warning,
)
from lossforge.tables.words import PLAIN_MISSING, flag_words, missing_numbers, missing_words, name_key, trimmed

DTYPES: Mapping[str, pl.DataType] = {"numeric": pl.Float64(), "categorical": pl.String(), "date": DATETIME}
FLOAT32_MAX = 3.4028234663852886e38

AMBIGUOUS_NUMBER = "has a mark that may be decimal or separate thousands. Set `decimal` to `.` or `,`"
YEAR_FIRST = (
    "the dates seem to start with a two-digit year. Write them like 2024-01-31 or, if the year is last, "
    "set `date_order`"
)
_AMBIGUOUS_PERCENT = (
    "is a percentage, but training had bare numbers, where 12% may have been 12 or 0.12. Write it as training did"
)
_ORDERS = {"dmy": "day", "mdy": "month"}


def refusal(name: str, place: str, cell: object, problem: str) -> InvalidInput:
    return InvalidInput(f"Column {shown(name)}, {place}: {shown(cell)} {problem}.", name)


def given_words(reader: Reader) -> list[str]:
    words = reader.request.options.missing
    return sorted({word.strip().lower() for word in words.split(",")} - {""}) if words else []


def _has_points(text: pl.Series) -> bool:
    return bool(text.str.contains(".", literal=True).any())


def _scaled(values: pl.Series, chosen: pl.Series, factor: float) -> pl.Series:
    return (values * factor).round_sig_figs(15).zip_with(chosen, values)  # or 0.07 would be 7.000000000000001


class ColumnParser:
    """Parses one column of one file. `surveyed` is what a pass over all its rows found, if there was one."""

    def __init__(
        self, field: Field, position: int, reader: Reader, notes: Notes, surveyed: Field | None = None
    ) -> None:
        if extra := given_words(reader):
            field = field.model_copy(update={"missing_words": sorted({*field.missing_words, *extra})})
        self.field, self.position = field, position
        self._reader, self._notes = reader, notes
        options = reader.request.options
        self._mark, self._order = options.decimal, options.date_order
        if surveyed:
            settled = surveyed.type == "numeric" and (surveyed.whole or not may_group_thousands(field))
            self._mark = self._mark or surveyed.decimal or ("." if settled else None)
            self._order = self._order or surveyed.date_order
        self._order_given = bool(options.date_order)
        self._sentinels = missing_numbers(field)
        self._unremarked = {*PLAIN_MISSING, *field.missing_words, *(surveyed.stray_words if surveyed else ())}
        self._marks = DecimalMarks()
        self._assumed: DecimalMark | None = None
        self._by_size: DecimalMark | None = None
        self._orders: set[DateOrder] = {self._order} if self._order else set()
        self._ordered_by: DateOrder | None = None
        self._year_first: bool | None = None

    @property
    def takes_floats(self) -> bool:
        """Whether the reader's own parse of a number gives what ours would."""
        if self.field.type != "numeric":
            return False
        of_file = self._reader.detected.decimal
        if self._mark:
            return self._mark == (of_file or ".")
        return of_file == "," or self._points_are_decimal()

    def parse(self, batch: Batch) -> pl.Series:
        raw = batch.columns[self.position]
        column = simplified(raw)
        if column is None:
            place = self._reader.place(batch, int(raw.is_not_null().arg_max() or 0))
            raise InvalidInput(
                f"Column {shown(self.field.name)}, {place}: a list, an object or raw bytes is not a value. "
                "Send one number or text in each cell.",
                self.field.name,
            )
        if self.field.type == "numeric":
            written = column
            if (floats := batch.floats.get(self.position)) is not None:
                others = self._numbers(column.set(floats.is_not_null(), None), batch)
                column = floats.zip_with(floats.is_not_null(), others)
            typed = self._finite(self._with_percent_cells(self._numbers(column, batch), batch))
            if other_scale := other_percent_scale(self.field):
                typed = self._check_percent_scale(typed, written, other_scale, batch)
        elif self.field.type == "date":
            typed = self._times(column, batch) if column.dtype == DATETIME else self._dates(as_text(column), batch)
        else:
            text = as_text(column)
            spellings = batch.spellings[self.position] if self.position in batch.spellings else text.unique()
            words = missing_words(self.field)
            clean = len(text) > 1000 and trimmed(spellings, words).equals(spellings)
            typed = text if clean else trimmed(text, words)
        return typed.alias(self.field.name)

    def _refuse_first(self, faulty: pl.Series, text: pl.Series, batch: Batch, problem: str) -> None:
        if faulty.any():
            row = int(faulty.arg_max() or 0)
            raise refusal(self.field.name, self._reader.place(batch, row), text[row], problem)

    def _without_missing(self, text: pl.Series, unread: pl.Series) -> pl.Series:
        present = trimmed(text, missing_words(self.field))
        marked = trimmed(text.filter(unread & present.is_null()), self._unremarked)
        self._note_marked(marked)
        return present

    def _note_marked(self, text: pl.Series) -> None:
        if text.count():
            self._notes.add(self.field.name, "marked", text.count(), text.drop_nulls().unique(maintain_order=True))

    def _points_are_decimal(self) -> bool:
        """Whether 1.234 may be read without a look at the rest of the column."""
        if self._mark:
            return self._mark == "."
        if may_group_thousands(self.field) and "." not in self._marks.proven:
            return False
        return not self._marks.commas and points_are_decimal(self._reader.detected, self.field)

    def _numbers(self, column: pl.Series, batch: Batch) -> pl.Series:
        if column.dtype.is_numeric():
            if self._reader.detected.format == "csv":
                self._assumed = self._assumed or self._reader.detected.decimal or "."
            return column.cast(pl.Float64)
        text = as_text(column)
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() > text.null_count():
            text = self._without_missing(text, values.is_null())
            if self.field.flag:
                words, lower = flag_words(self.field), text.str.to_lowercase()
                text = text.zip_with(~lower.is_in(list(words)), lower.replace(words))
            values = text.cast(pl.Float64, strict=False)
        if values.null_count() == text.null_count() and (self._points_are_decimal() or not _has_points(text)):
            self._assumed = self._assumed or ("." if self._points_are_decimal() else None)
            return values
        text = trimmed(text, missing_words(self.field))
        readings = read_numbers(signed(text, self.field.minus) if self.field.minus else text)
        unit = "%" if self.field.percent == "fraction" else self.field.unit
        foreign_unit = ~is_unit(readings.units, unit or "").fill_null(True)
        if not unit:
            self._refuse_first(readings.units == "%", text, batch, _AMBIGUOUS_PERCENT)
        faulty = (readings.under(None).is_null() & text.is_not_null()) | foreign_unit
        problem = "is not a number, and the column is numeric. Correct or empty the cell, or name the word in `missing`"
        self._refuse_first(faulty, text, batch, problem)
        values = readings.under(self._mark or self._settle(text, readings, batch))
        return _scaled(values, readings.units.is_not_null(), 0.01) if self.field.percent == "fraction" else values

    def _with_percent_cells(self, values: pl.Series, batch: Batch) -> pl.Series:
        """A worksheet stores 12% as 0.12."""
        if self.field.percent == "fraction" and (signs := batch.percent_signs.get(self.position)) is not None:
            values = _scaled(values, signs, 0.01)
        if (cells := batch.percent.get(self.position)) is None:
            return values
        if self.field.percent == "refused":
            self._refuse_first(cells, as_text(_scaled(values, cells, 100)) + "%", batch, _AMBIGUOUS_PERCENT)
        return _scaled(values, cells, 100) if self.field.unit == "%" else values

    def _check_percent_scale(
        self, values: pl.Series, written: pl.Series, other_scale: tuple[float, float], batch: Batch
    ) -> pl.Series:
        """Only its size tells whether a number without a percent sign is a fraction."""
        bare = values.is_not_null()
        if written.dtype == pl.String:
            bare &= ~written.str.contains("[%\N{FULLWIDTH PERCENT SIGN}]")
        for formatted in batch.percent, batch.percent_signs:
            if self.position in formatted:
                bare &= ~formatted[self.position]
        if not mostly_within(values.filter(bare).to_numpy(), *other_scale):
            return values
        if self.field.unit == "%" and self.position in batch.percent:
            self._notes.say(
                f"Column {shown(self.field.name)}: plain cells among its percent cells were read as fractions."
            )
            return _scaled(values, bare & (values.abs() <= max(1, other_scale[1])), 100)
        self._notes.say(percent_scale_warning(self.field))
        return values

    def _settle(self, text: pl.Series, readings: NumberReadings, batch: Batch) -> DecimalMark | None:
        detected = self._reader.detected
        self._marks.see(text, readings)
        mark = self._marks.settle(detected, self.field)
        if mark == "." and self._marks.doubtful == {"."} and may_group_thousands(self.field):
            mark = self._mark_by_size(text, readings, batch)
        if mark is None:
            self._refuse_first(readings.ambiguous(), text, batch, AMBIGUOUS_NUMBER)
        if (self._assumed, mark) == (".", ",") and detected.decimal is None:
            problem = "has a decimal comma, after rows that were read with points. Set `decimal` to `.` or `,`"
            self._refuse_first(readings.point.is_null() & text.is_not_null(), text, batch, problem)
        self._assumed = self._assumed or mark
        return mark

    def _mark_by_size(self, text: pl.Series, readings: NumberReadings, batch: Batch) -> DecimalMark | None:
        if self._marks.proven:
            if self._by_size == ",":
                problem = "has a decimal point, after rows where it separated thousands. Set `decimal` to `.` or `,`"
                self._refuse_first(readings.comma.is_null() & text.is_not_null(), text, batch, problem)
            return "."
        if not self._by_size and (doubtful := readings.ambiguous()).any():
            self._by_size = mark_by_size(readings.point.filter(doubtful), self.field)
            if self._by_size == ",":
                self._notes.say(
                    f"Column {shown(self.field.name)}: the point in {shown(text.filter(doubtful)[0])} was read as "
                    "separating thousands, since training had whole numbers of that size. If wrong, set `decimal`."
                )
        return self._by_size

    def _finite(self, values: pl.Series) -> pl.Series:
        if not self._sentinels and (values.dot(values) or 0) < FLOAT32_MAX**2:
            return values
        numbers = values.to_numpy()
        infinite = np.abs(numbers) > FLOAT32_MAX
        self._notes.add(self.field.name, "infinite", int(infinite.sum()), numbers[infinite][:100].tolist())
        missing = infinite | np.isin(numbers, self._sentinels) if self._sentinels else infinite
        return pl.Series(np.where(missing, np.nan, numbers), nan_to_null=True)

    def _times(self, column: pl.Series, batch: Batch) -> pl.Series:
        times = within_calendar(column)
        self._notes.add(self.field.name, "infinite", times.null_count() - column.null_count())
        times = self._without_placeholders(times)
        zone = self._reader.zones.get(self.position)
        if self.field.zone:
            self._check_zones(zones_of_times(times, zone), times, batch, f"the time zone {zone}")
        return times

    def _dates(self, text: pl.Series, batch: Batch) -> pl.Series:
        text = self._without_missing(text, text.is_not_null())
        if (blank := is_no_date(text)).any():
            self._note_marked(text.filter(blank))
            text = text.set(blank, None)
        century_start = self.field.century_start or CENTURY_START
        if self.field.years and not self._order_given and self._year_first is not False:
            text = self._placing_years(text, self.field.years, century_start, batch)
        readings = read_dates(text, compact=True, counts=self.field.levels == "number", century_start=century_start)
        faulty = ~readings.fit(None) & text.is_not_null()
        if faulty.any():
            is_count = name_key(text.filter(faulty)[0]).replace(".", "", 1).isdigit()
            what = "a number, perhaps a spreadsheet's serial date" if is_count else "not a date"
            self._refuse_first(faulty, text, batch, f"is {what}. Write dates like 2024-01-31 or 2024-01-31 14:30")
        if self.field.century_start and not self._order_given and year_seems_first(text):
            self._refuse_first(text.is_not_null(), text, batch, f"is in a column where {YEAR_FIRST}")
        order = self._date_order(text, readings, batch) if readings.depend_on_order else None
        times = self._without_placeholders(readings.under(order))
        if self.field.zone:
            self._check_zones(readings.zones(), text.set(times.is_null(), None), batch)
        return times

    def _placing_years(self, text: pl.Series, trained: tuple[int, int], century_start: int, batch: Batch) -> pl.Series:
        """Training's years may tell that 24/01/31 starts with its year. If so, it is written out."""
        turned = with_year_first(text, century_start)
        if not (short := turned.is_not_null()).any():
            return text
        if self._year_first is None:
            cells, (first, last) = text.filter(short), trained
            if_first = read_dates(turned.filter(short)).under(None).dt.year()
            if_last = read_dates(cells, century_start=century_start).under(self.field.date_order).dt.year()
            fits, fits_last = (int(years.is_between(first, last + 1).sum()) for years in (if_first, if_last))
            self._year_first = fits > fits_last and not if_first.has_nulls()
            # One date may be an outlier, and later ones may be new.
            sure = fits == len(cells) and (if_last.has_nulls() or (cells.n_unique() > 1 and (if_last < first).any()))
            if self._year_first and not sure:
                self._refuse_first(short, text, batch, f"is in a column where {YEAR_FIRST}")
        if not self._year_first:
            return text
        self._notes.say(
            f"Column {shown(self.field.name)}: its dates were read with the year first, since only so are they in "
            "training's years. If the year is last, set `date_order`."
        )
        return turned.zip_with(short, text)

    def _without_placeholders(self, times: pl.Series) -> pl.Series:
        if self.field.placeholder_dates and (placeholder := is_on(times, self.field.placeholder_dates)).any():
            self._note_marked(as_text(times.filter(placeholder)))
            return times.zip_with(~placeholder, times.clear(len(times)))
        return times

    def _check_zones(self, zones: Zones, cells: pl.Series, batch: Batch, zone: str = "a time zone") -> None:
        """Nothing says where a time without a zone was, so it cannot be set beside one with an offset."""
        if self.field.zone == "none":
            problem = f"has {zone}, but training's times had none. Send local times without a zone, as training did"
            self._refuse_first(zones.offset & cells.is_not_null(), cells, batch, problem)
        else:
            problem = "has no time zone, but training's times had one. Add it, as in 2024-01-31T14:30-05:00"
            self._refuse_first(zones.none & cells.is_not_null(), cells, batch, problem)

    def _date_order(self, text: pl.Series, readings: DateReadings, batch: Batch) -> DateOrder | None:
        """Training's order holds. Where the file shows the other, a row alone would be read differently, so refuse."""
        if self._order_given:
            return self._order
        self._orders |= readings.proven()
        orders = self._orders | ({self.field.date_order} if self.field.date_order else set())
        problem = "may have the day or the month first"
        if len(orders) == 2:
            problem += (
                f", and {'the column has' if len(self._orders) == 2 else 'training and this file have'} both orders"
            )
        fix = "Set `date_order` to `dmy` or `mdy`, or write dates like 2024-01-31"
        if len(orders) != 1:
            self._refuse_first(readings.ambiguous(), text, batch, f"{problem}. {fix}")
            if self._ordered_by:
                other = ~readings.fit(self._ordered_by) & text.is_not_null()
                earlier = f"does not have the {_ORDERS[self._ordered_by]} first, as earlier rows were read"
                self._refuse_first(other, text, batch, f"{earlier}. {fix}")
            return None
        (order,) = orders
        if readings.ambiguous().any():
            self._ordered_by = order
        return order
