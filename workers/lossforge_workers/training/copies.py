"""Rows that are copies of each other, as after a bad join or oversampling. Rows that repeat by chance are not."""

import numpy as np
import polars as pl
from scipy import stats

from lossforge.features import column_of
from lossforge.planning import Plan
from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge.schemas.tables import ColumnProfile
from lossforge.tables import level_keys
from lossforge.tasks import cutoffs

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def find_copies(plan: Plan) -> Indices | None:
    """For each row, the position of the first row that it is a copy of, or its own. None if there are no copies."""
    columns = [column for column in plan.table.profile.columns if column.name in plan.features]
    tied, keys = _tied_rows(plan, sorted(columns, key=lambda column: -column.distinct))
    if not len(tied):
        return None
    # A pattern is one combination of the features' values that several rows share.
    _, first, pattern, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    label, rows = plan.data.label, len(plan.data)
    by_chance = stats.poisson.sf(sizes - 2, _expected_rows(plan, columns, tied[first], sizes))
    suspect = (by_chance < cutoffs.COPY_CHANCE) & (sizes <= max(cutoffs.MOST_COPIES, cutoffs.MOST_COPIES_SHARE * rows))
    mixed = np.bincount(pattern, label[tied] != label[tied[first]][pattern]) > 0
    _, kind, counts = np.unique(label, return_inverse=True, return_counts=True)
    mixed_if_unrelated = 1 - counts[kind[tied[first]]] / rows
    if not mixed[suspect].sum() < cutoffs.COPY_DISAGREEMENT * mixed_if_unrelated[suspect].sum():
        return None
    originals, copy = np.arange(rows), (suspect & ~mixed)[pattern]
    originals[tied[copy]] = tied[first][pattern[copy]]
    return originals


def _hashes(plan: Plan, column: ColumnProfile) -> Array:
    field = plan.table.field(column.name, plan.features[column.name])
    values = column_of(plan.table.read([field]), field)
    if field.type == "categorical" and column.respelled is not False:
        values = level_keys(values, field)
    return values.hash().to_numpy()[plan.data.rows]


def _tied_rows(plan: Plan, columns: list[ColumnProfile]) -> tuple[Indices, Array]:
    """Those that equal another in every column, with their hashes. Most tables have none left after a few columns."""
    tied, keys = np.arange(len(plan.data)), np.zeros(len(plan.data), np.uint64)
    for column in columns:
        keys = keys * _MIXER + _hashes(plan, column)[tied]
        repeated = pl.Series(keys).is_duplicated().to_numpy()
        tied, keys = tied[repeated], keys[repeated]
        if not len(tied):
            break
    return tied, keys


def _expected_rows(plan: Plan, columns: list[ColumnProfile], examples: Indices, sizes: Indices) -> Floats:
    """How many rows each pattern would have if the columns were independent."""
    expected = np.full(len(examples), float(len(plan.data)))
    for column in columns:
        counts = pl.DataFrame({"hash": _hashes(plan, column)}).select(pl.len().over("hash")).to_series().to_numpy()
        # A level is as common as it is seen to be. A measurement's own repeats are the very thing in question.
        measured = column.type != "categorical" and column.distinct >= cutoffs.VALUES_OF_A_MEASUREMENT
        expected *= (counts[examples] - measured * sizes) / len(plan.data)
    return expected
