"""Brings the many column types of Parquet and Arrow down to text, whole numbers, floats and moments."""

import polars as pl

from lossforge.tables.types.dates import DATETIME
from lossforge.tables.words import cell_text

LONG = 10**15  # a float64 cannot hold every whole number with more digits


def simplified(column: pl.Series) -> pl.Series | None:
    """None for a column that is nested, or bytes that are not text."""
    kind = column.dtype
    if isinstance(kind, pl.Float64 | pl.String | pl.Int64 | pl.Float32):
        return column
    if kind.is_nested() or kind == pl.Object:
        return None
    if isinstance(kind, pl.Decimal) and kind.scale:
        return column.cast(pl.String).cast(pl.Float64)  # rounds as the same number in a text file does
    if kind.is_float():
        return column.cast(pl.Float32)
    if kind.is_integer() and (whole := column.cast(pl.Int64, strict=False)).null_count() == column.null_count():
        return whole
    if isinstance(kind, pl.Datetime):
        return column.cast(pl.Int64).cast(pl.Datetime(kind.time_unit)).cast(DATETIME, strict=False)
    if kind == pl.Date:
        return column.cast(DATETIME, strict=False)
    if kind == pl.Time:
        return (column.cast(pl.Int64) // 1000).cast(DATETIME)
    if kind == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        return None


def as_text(column: pl.Series) -> pl.Series:
    """`column` is simplified. Spelled as `cell_text` spells one value."""
    if column.dtype.is_float():
        whole = column.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((column.floor() == column) & whole.is_not_null(), column.cast(pl.String))
    if column.dtype == DATETIME:
        column = within_calendar(column)
        moments = column.unique().drop_nulls()
        texts = pl.Series([cell_text(moment) for moment in moments], dtype=pl.String)
        return column.replace_strict(moments, texts, default=None, return_dtype=pl.String)
    return column.cast(pl.String)


def within_calendar(moments: pl.Series) -> pl.Series:
    """Databases write infinity as a year far past 9999."""
    inside = moments.cast(pl.Int64).is_between(-62_135_596_800 * 10**6, 253_402_300_800 * 10**6 - 1)
    return moments if inside.all() else moments.zip_with(inside, moments.clear(len(moments)))
