"""Looks at every cell of a column, and records what bears on its type."""

import math
from typing import cast

import polars as pl

from lossforge.tables.notes import shown
from lossforge.tables.reader import Batch, Reader
from lossforge.tables.types.dates import DATETIME, is_date, read_dates
from lossforge.tables.types.dtypes import as_text, simplified
from lossforge.tables.types.inference import FEW, NAMED, Misfits, TypeInference
from lossforge.tables.types.numerals import read_numbers
from lossforge.tables.types.parsing import given_words
from lossforge.tables.words import MISSING_AMONG_NUMBERS, trimmed

_LONG = 10**15  # a float64 cannot hold every whole number with more digits
_CELL = pl.first()
_SPELLINGS = [
    _CELL.str.contains(pattern).any().alias(name)
    for name, pattern in {
        "fractions": r"[.,][0-9]*[1-9]|[0-9][eE]",
        "zeros": r"^0[0-9]",
        "long": r"^[+-]?[0-9]{16,}$",
        "point_zero": r"^-?[0-9]+\.0+$",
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
            self._see_examples(as_text(column.unique().head(FEW + 3)).drop_nulls())
            self.seen.spellings.discard("NaN")
        if column.dtype == DATETIME:
            self.seen.not_numbers.count += count
            self.seen.integers = False
            return
        self.seen.not_dates.count += count
        if column.dtype == pl.Int64:
            self.seen.long_digits |= max(abs(cast(int, column.min())), abs(cast(int, column.max()))) >= _LONG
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
        self.seen.marks.proven.add(".")
        self.seen.present += column.count()
        self.seen.not_dates.count += column.count()
        self.seen.integers = self.seen.integers and not len(text)
        self._see_examples(text)
        return True

    def _see_spelling(self, numbers: pl.Series) -> dict[str, bool]:
        found = numbers.to_frame().select(_SPELLINGS).row(0, named=True)
        self.seen.fractions |= found["fractions"]
        self.seen.leading_zeros |= found["zeros"]
        self.seen.long_digits |= found["long"]
        self.seen.point_zero |= found["point_zero"]
        return found

    def _see_examples(self, text: pl.Series) -> None:
        if len(self.seen.spellings) <= FEW:
            self.seen.spellings.update(text.head(FEW + 1).to_list())

    def _see_text(self, column: pl.Series, batch: Batch) -> None:
        tally = column.alias("cell").value_counts(name="count")
        tally = tally.with_columns(trimmed(tally["cell"], ["", *self._given])).drop_nulls()
        is_word = tally["cell"].str.to_lowercase().is_in(list(MISSING_AMONG_NUMBERS))
        self.seen.words.update(tally["cell"].filter(is_word))
        text, counts = tally.filter(~is_word)
        if not len(text):
            return
        self.seen.present += int(counts.sum())
        self._see_examples(text)
        self.seen.integers = self.seen.integers and _plain_integers(text) is not None
        is_number = None
        if not self.seen.not_numbers.many(self.seen.present):
            is_number = self._see_numbers(text, counts, column, batch)
        else:
            self._see_spelling(text)
        if is_number is not None and is_number.all():
            self.seen.not_dates.count += int(counts.sum())
        elif not self.seen.not_dates.many(self.seen.present):
            self._see_dates(text, counts, column, batch)

    def _see_numbers(self, text: pl.Series, counts: pl.Series, column: pl.Series, batch: Batch) -> pl.Series:
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() or "." not in self.seen.marks.proven:
            readings = read_numbers(text)
            self.seen.marks.see(text, readings)
            values = readings.under(None)
            with_unit = readings.units.is_not_null() & values.is_not_null()
            self._misfit(self.seen.with_units, text, counts, with_unit, column, batch)
            self.seen.units.update(readings.units.filter(with_unit).unique().sort().head(NAMED))
            if not self.seen.doubtful_number and len(doubtful := text.filter(readings.ambiguous())):
                self.seen.doubtful_number = self._locate(doubtful, column, batch)[0]
        is_number = values.is_not_null()
        self._misfit(self.seen.not_numbers, text, counts, ~is_number, column, batch)
        self._see_spelling(text.filter(is_number))
        return is_number

    def _see_dates(self, text: pl.Series, counts: pl.Series, column: pl.Series, batch: Batch) -> None:
        if len(text) > 1000 and not any(map(is_date, text.head(50))):
            self.seen.not_dates.count += int(counts.sum())
            return
        readings = read_dates(text)
        self.seen.orders |= readings.proven()
        if not self.seen.doubtful_date and len(doubtful := text.filter(readings.ambiguous())):
            self.seen.doubtful_date = str(doubtful.min())
        self._misfit(self.seen.not_dates, text, counts, readings.under(None).is_null(), column, batch)

    def _misfit(
        self, misfits: Misfits, text: pl.Series, counts: pl.Series, bad: pl.Series, column: pl.Series, batch: Batch
    ) -> None:
        misfits.count += int(counts.filter(bad).sum())
        if bad.any() and len(misfits.first) < NAMED:
            found = self._locate(text.filter(bad), column, batch)
            misfits.first += [f"{shown(cell)} on {place}" for place, cell in found][: NAMED - len(misfits.first)]

    def _locate(self, cells: pl.Series, column: pl.Series, batch: Batch) -> list[tuple[str, str]]:
        text = trimmed(column)
        rows = text.is_in(cells.implode()).fill_null(False).arg_true().head(NAMED)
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
