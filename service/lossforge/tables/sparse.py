"""Wide, thin libsvm, which is never made dense."""

from typing import Any

import numpy as np
import polars as pl

from lossforge.schemas.tables import ColumnProfile
from lossforge.tables.formats.libsvm import LibsvmReader
from lossforge.tables.notes import Notes
from lossforge.tables.types.parsing import FLOAT32_MAX

_VALUE = pl.col("value")
_USABLE = _VALUE.abs() <= FLOAT32_MAX


def profile_features(reader: LibsvmReader, rows: int, notes: Notes) -> list[ColumnProfile]:
    """A column for each index that is ever other than 0. `distinct` is a lower bound, exact as to 1 or more."""
    usable = _VALUE.filter(_USABLE)
    totals: list[pl.DataFrame] = []
    for entries in reader.entries():
        block = entries.cells.filter(_VALUE != 0).group_by("index")
        totals.append(
            block.agg(
                count=pl.len().cast(pl.Int64),
                missing=(~_USABLE).sum().cast(pl.Int64),
                infinite=(~_USABLE & _VALUE.is_not_nan()).sum().cast(pl.Int64),
                distinct=usable.n_unique(),
                low=usable.min(),
                high=usable.max(),
            )
        )
        if len(totals) == 16:
            totals = [_merged(totals)]
    columns = []
    for index, count, missing, infinite, distinct, low, high in _merged(totals).sort("index").iter_rows():
        notes.add(f"f{index}", "infinite", infinite)
        distinct = max(distinct, 2 * (low != high)) + (count < rows)
        columns.append(
            ColumnProfile(
                name=f"f{index}", type="numeric", levels="number", missing=missing, distinct=distinct, infinite=infinite
            )
        )
    return columns


def _merged(totals: list[pl.DataFrame]) -> pl.DataFrame:
    sums = pl.col("count", "missing", "infinite").sum()
    return pl.concat(totals).group_by("index").agg(sums, pl.max("distinct"), pl.min("low"), pl.max("high"))


def sparse_matrix(reader: LibsvmReader, names: list[str]) -> Any:
    """A `csr_array` of the named columns, which are in rising order. A missing value is a stored NaN."""
    from scipy import sparse

    indexes = np.array([int(name[1:]) for name in names], np.int64)
    parts = []
    for labels, _, cells in reader.entries():
        cells = cells.filter(_VALUE != 0).with_columns(pl.when(_USABLE).then(_VALUE).otherwise(float("nan")))
        row, index, value = (column.to_numpy() for column in cells)
        where = row.astype(np.int32), np.searchsorted(indexes, index).astype(np.int32)
        parts.append(sparse.csr_array((value, where), shape=(len(labels), len(names))))
    return sparse.vstack(parts, format="csr")
