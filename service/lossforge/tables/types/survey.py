"""Looks at every cell of a column, and records what bears on its type."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import cast

import polars as pl

from lossforge.tables.notes import shown
from lossforge.tables.reader import Batch, Reader
from lossforge.tables.types.centuries import year_seems_first
from lossforge.tables.types.dates import (
    DATETIME,
    EPOCHS,
    Zones,
    is_date,
    is_no_date,
    is_on,
    read_dates,
    zones_of_times,
)
from lossforge.tables.types.dtypes import LONG, as_text, simplified, within_calendar
from lossforge.tables.types.inference import FEW, FEW_WORDS, MOST_STRAY_TEXT, NAMED, Strays, TypeInference
from lossforge.tables.types.numerals import is_unit, on_side, read_numbers, signed
from lossforge.tables.types.parsing import given_words
from lossforge.tables.words import MISSING_AMONG_NUMBERS, longer_than_all, trimmed

_MOST_UNITS = 20
_PADDED = r"^0[0-9]"
_POINT_ZERO = r"^-?[0-9]+\.0+$"
_CELL = pl.first()
_SPELLINGS = [
    _CELL.str.contains(pattern).any().alias(name)
    for name, pattern in {
        "fractions": r"[.,][0-9]*[1-9]|[0-9][eE]",
        "zeros": _PADDED,
        "long": r"^[+-]?[0-9]{16,}$",
        "point_zero": _POINT_ZERO,
        "proves_point": r"^[+-]?(?:0?|[0-9]{4,})\.|\.(?:[0-9]{1,2}|[0-9]{4,})$",
    }.items()
]


class ColumnSurvey:
    def __init__(self, position: int, reader: Reader) -> None:
        self.position = position
        self.seen = TypeInference(reader.names[position], reader)
        self._reader = reader
        self._given = given_words(reader)

    def see(self, batch: Batch) -> None:
        """Leaves the batch's column in the cheapest form to parse that loses nothing."""
        column = simplified(batch.columns[self.position])
        if column is None:
            self.seen.nested = True
            return
        if column.dtype == pl.String and self.seen.integers and (whole := _plain_integers(column)) is not None:
            column = whole
        batch.columns[self.position] = column
        self.seen.percent_cells |= self.position in batch.percent
        if (signs := batch.percent_signs.get(self.position)) is not None:
            self.seen.percent_signs += int(signs.sum())
        if (floats := batch.floats.get(self.position)) is not None:
            self._see_native(floats)
            column = column.set(floats.is_not_null(), None)
        if column.dtype == pl.String:
            if not self._see_plain_numbers(column):
                self._see_text(column, batch)
        elif column.count():
            self._see_native(column)

    def _see_native(self, column: pl.Series) -> None:
        count = column.count()
        self.seen.present += count
        if len(self.seen.spellings) <= FEW:
            # In order, since polars may sort them, and the least numbers are no sample.
            self._see_examples(as_text(column.unique(maintain_order=True).head(FEW + 3)).drop_nulls())
            self.seen.spellings.discard("NaN")
        if column.dtype == DATETIME:
            self.seen.not_numbers.add(count)
            self.seen.integers = False
            times = self._see_times(within_calendar(column))
            self._see_zones(zones_of_times(times, self._reader.zones.get(self.position)), times)
            return
        self._see_no_dates(count, column)
        if column.dtype == pl.Int64:
            self.seen.long_digits |= max(abs(cast(int, column.min())), abs(cast(int, column.max()))) >= LONG
        else:
            self.seen.integers = False
            self.seen.fractions = self.seen.fractions or bool((column.floor() != column).any())

    def _see_plain_numbers(self, column: pl.Series) -> bool:
        """A short cut for the commonest text, which only has to be told from codes."""
        if self.seen.marks.commas or column.head(20).cast(pl.Float64, strict=False).count() < column.head(20).count():
            return False
        text = column.unique().drop_nulls()
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() or not math.isfinite(values.sum()):
            return False
        detected = self._reader.detected
        by_delimiter = detected.delimiter == "," and detected.decimal != ","
        found = self._see_spelling(text)
        if not (found["proves_point"] or (found["fractions"] and by_delimiter) or "." in self.seen.marks.proven):
            return False
        if found["zeros"]:
            self._see_padded(*column.alias("cell").drop_nulls().value_counts())
        self.seen.marks.proven.add(".")
        self.seen.present += column.count()
        self._see_no_dates(column.count(), text)
        self.seen.integers = self.seen.integers and not len(text)
        self._see_examples(text)
        return True

    def _see_spelling(self, numbers: pl.Series) -> dict[str, bool]:
        found = numbers.to_frame().select(_SPELLINGS).row(0, named=True)
        self.seen.fractions |= found["fractions"]
        self.seen.long_digits |= found["long"]
        self.seen.point_zero |= found["point_zero"]
        return found

    def _see_padded(self, text: pl.Series, counts: pl.Series) -> None:
        padded = text.str.contains(_PADDED)
        if len(self.seen.padded) <= FEW:
            for cell, count in zip(text.filter(padded).head(FEW + 1), counts.filter(padded), strict=False):
                self.seen.padded[cell] += count

    def _see_examples(self, text: pl.Series) -> None:
        if len(self.seen.spellings) <= FEW:
            self.seen.add_spellings(text.head(FEW + 1).to_list())

    def _see_text(self, column: pl.Series, batch: Batch) -> None:
        tally = column.alias("cell").value_counts(name="count")
        if self.position not in batch.floats:
            batch.spellings[self.position] = tally["cell"]
        tally = tally.with_columns(trimmed(tally["cell"], ["", *self._given])).drop_nulls()
        text, counts = self._without_words(tally)
        if not len(text):
            return
        self.seen.present += int(counts.sum())
        self._see_examples(text)
        self.seen.integers = self.seen.integers and _plain_integers(text) is not None
        is_number = None
        if not self.seen.not_numbers.many(self.seen.present):
            is_number = self._see_numbers(text, counts, column, batch)
        else:
            self.seen.not_numbers.add(0)
            # It can no longer be numeric, so only what bears on its categories counts.
            self.seen.point_zero = self.seen.point_zero or bool(text.str.contains(_POINT_ZERO).any())
        if is_number is not None and is_number.all():
            self._see_no_dates(int(counts.sum()), text)
        elif not self.seen.not_dates.many(self.seen.present):
            self._see_dates(text, counts, column, batch)
        else:
            self.seen.not_dates.add(0)

    def _without_words(self, tally: pl.DataFrame) -> pl.DataFrame:
        """Those that could mean missing are counted apart."""
        if longer_than_all(tally["cell"], MISSING_AMONG_NUMBERS):
            return tally
        is_word = tally["cell"].str.to_lowercase().is_in(list(MISSING_AMONG_NUMBERS))
        for word, count in tally.filter(is_word).iter_rows():
            self.seen.words[word] += count
        return tally.filter(~is_word)

    def _see_no_dates(self, count: int, numbers: pl.Series) -> None:
        """Even so the column may hold dates, if a number or two stand for none in a long run of rows."""
        if self.seen.not_dates.words is None or len(few := numbers.unique().drop_nulls()) > FEW_WORDS:
            self.seen.not_dates.add(count)
        elif not is_no_date(words := as_text(few)).all():
            self.seen.not_dates.add(count, words.str.to_lowercase())

    def _see_numbers(self, text: pl.Series, counts: pl.Series, column: pl.Series, batch: Batch) -> pl.Series:
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() or "." not in self.seen.marks.proven:
            sides = {side: cells for side in ("CR", "DR") if (cells := on_side(text, side)).any()}
            readings = read_numbers(signed(text, "DR") if sides else text)
            self.seen.marks.see(text, readings)
            values = readings.under(None)
            for side, cells in sides.items():
                self.seen.sides += Counter({side: int(counts.filter(cells & values.is_not_null()).sum())})
            units = readings.units.set(values.is_null(), None)
            for unit, cells in self._units(units):
                self._see_strays(self.seen.units.setdefault(unit, Strays()), text, counts, cells, column, batch)
                units = units.set(cells, None)
            values = values.set(units.is_not_null(), None)
            if not self.seen.doubtful_number and len(doubtful := text.filter(readings.ambiguous())):
                self.seen.doubtful_number = self._locate(doubtful, column, batch)[0]
        is_number = values.is_not_null()
        self._see_strays(self.seen.not_numbers, text, counts, ~is_number, column, batch)
        if self._see_spelling(text.filter(is_number))["zeros"]:
            self._see_padded(text.filter(is_number), counts.filter(is_number))
        return is_number

    def _units(self, units: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        """The commonest units, each in one letter case, and which cells have it."""
        for unit in units.drop_nulls().value_counts(sort=True)[:_MOST_UNITS, 0]:
            unit = next((known for known in self.seen.units if is_unit(pl.Series([unit]), known)[0]), unit)
            cells = is_unit(units, unit).fill_null(False)
            if cells.any() and (unit in self.seen.units or len(self.seen.units) < _MOST_UNITS):
                yield unit, cells
                units = units.set(cells, None)

    def _see_dates(self, text: pl.Series, counts: pl.Series, column: pl.Series, batch: Batch) -> None:
        if len(text) > 1000 and not any(map(is_date, text.head(50))):
            self.seen.not_dates.add(int(counts.sum()))
            return
        readings = read_dates(text)
        if not (self.seen.year_first or self._reader.request.options.date_order):
            self.seen.year_first = year_seems_first(text)
        if not self.seen.year_first:
            self.seen.orders |= readings.proven()
        if not self.seen.doubtful_date and len(doubtful := text.filter(readings.ambiguous())):
            self.seen.doubtful_date = str(doubtful.min())
        times = readings.under(None)
        self._see_strays(self.seen.not_dates, text, counts, times.is_null() & ~is_no_date(text), column, batch)
        if times.count():
            self._see_zones(readings.zones(), self._see_times(times, readings.short_years()))

    def _see_times(self, times: pl.Series, short: pl.Series | None = None) -> pl.Series:
        """Gives them without those that may be placeholders."""
        times = times.zip_with(~is_on(times, EPOCHS), times.clear(len(times)))
        years = times.dt.year()
        if short is not None:
            self.seen.short_years.update(years.filter(short).drop_nulls().unique() % 100)
            years = years.filter(~short)
        self.seen.years.update(years.drop_nulls().unique())
        return times

    def _see_zones(self, zones: Zones, times: pl.Series) -> None:
        kinds = {"none": zones.none, "offset": zones.offset, "utc": ~(zones.none | zones.offset)}
        self.seen.zones.update(kind for kind, cells in kinds.items() if (cells & times.is_not_null()).any())

    def _see_strays(
        self, strays: Strays, text: pl.Series, counts: pl.Series, chosen: pl.Series, column: pl.Series, batch: Batch
    ) -> None:
        if not chosen.any():
            return
        words = text.filter(chosen)
        if strays.words is not None and len(strays.first) < NAMED:
            new = words.filter(~words.str.to_lowercase().is_in(list(strays.words)))
            found = self._locate(new, column, batch) if len(new) else []
            strays.first += [f"{shown(cell)} on {place}" for place, cell in found][: NAMED - len(strays.first)]
        strays.add(int(counts.filter(chosen).sum()), words.head(MOST_STRAY_TEXT).str.to_lowercase())

    def _locate(self, cells: pl.Series, column: pl.Series, batch: Batch) -> list[tuple[str, str]]:
        """The places of the first few different ones."""
        text = trimmed(column)
        rows = (text.is_in(cells.implode()) & text.is_first_distinct()).fill_null(False).arg_true().head(NAMED)
        return [(self._reader.place(batch, row), text[row]) for row in rows]


def _plain_integers(text: pl.Series) -> pl.Series | None:
    """The numbers, if writing them out gives back the very same text."""
    if text.head(20).cast(pl.Int64, strict=False).null_count() > text.head(20).null_count():
        return None
    whole = text.cast(pl.Int64, strict=False)
    if whole.null_count() > text.null_count():
        return None
    padded = (_CELL.str.starts_with("0") & (_CELL.str.len_bytes() > 1)) | _CELL.str.starts_with("+")
    return None if text.to_frame().select((padded | _CELL.str.starts_with("-0")).any()).item() else whole
