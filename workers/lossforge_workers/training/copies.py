"""Rows that are copies of each other, as after a bad join or oversampling. Rows that repeat by chance are not."""

from typing import NamedTuple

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
# These bound the search for copies that differ in some columns.
MOST_SEEDS, MOST_ROWS_A_VALUE, MOST_COLUMNS, PAIRED_ROWS, LEAST_SHARE_OF_PAIRS = 4, 10, 100, 50_000, 0.05


class Copies(NamedTuple):
    originals: Indices  # for each row, the position of the first row that it is a copy of, or its own
    differing: list[str]  # the features in which copies need not agree


def find_copies(plan: Plan) -> Copies | None:
    """A join to many rows repeats some columns and the label, and adds others that differ. Those are copies too."""
    features = [column for column in plan.table.profile.columns if column.name in plan.features]
    features.sort(key=lambda column: -column.distinct)
    repeated = _repeated_together(plan, features)
    for columns in ([repeated] if 0 < len(repeated) < len(features) else []) + [features]:
        if (originals := _originals(plan, columns)) is not None:
            return Copies(originals, [column.name for column in features if column not in columns])
    return None


def _is_measured(column: ColumnProfile) -> bool:
    return column.type != "categorical" and column.distinct >= cutoffs.VALUES_OF_A_MEASUREMENT


def _repeated_together(plan: Plan, features: list[ColumnProfile]) -> list[ColumnProfile]:
    """The columns that agree, far beyond chance, on rows which share a measurement and their label."""
    rows, label = len(plan.data), pl.Series(plan.data.label).hash().to_numpy()
    measured = [each for each in features if _is_measured(each) and each.distinct <= 0.95 * rows]
    for first in range(min(MOST_SEEDS, len(measured))):
        # A coarse measurement ties too many rows by chance, so the next ones join it.
        values = np.cumprod([float(each.distinct) for each in measured[first : first + MOST_SEEDS]])
        found = measured[first : first + 1 + int(np.searchsorted(values, rows))]
        found = found[:1] if values[0] >= rows / MOST_ROWS_A_VALUE else found
        keys = _with_hashes(plan, np.zeros(rows, np.uint64), found)
        if _excess_agreement(label, _tied_pairs(keys)) < LEAST_SHARE_OF_PAIRS:
            continue
        while True:
            pairs = _tied_pairs(keys)
            rest = [each for each in features[:MOST_COLUMNS] if each not in found]
            excess = [_excess_agreement(_hashes(plan, each), pairs) for each in rest]
            enough = max(LEAST_SHARE_OF_PAIRS, max(excess, default=0) / 2)
            if not (more := [each for each, share in zip(rest, excess, strict=True) if share >= enough]):
                break
            keys, found = _with_hashes(plan, keys, more), found + more
        if sum(map(_is_measured, found)) >= cutoffs.MEASUREMENTS_OF_A_COPY:
            return [each for each in features if each in found]
    return []


def _with_hashes(plan: Plan, keys: Array, columns: list[ColumnProfile]) -> Array:
    for column in columns:
        keys = keys * _MIXER + _hashes(plan, column)
    return keys


def _tied_pairs(keys: Array) -> tuple[Indices, Indices]:
    """Rows with the same key, each with the next such row."""
    some = np.flatnonzero(keys % np.uint64(len(keys) // PAIRED_ROWS + 1) == 0)  # whole groups, on a large table
    order = some[np.argsort(keys[some], kind="stable")]
    tied = keys[order[1:]] == keys[order[:-1]]
    return order[1:][tied], order[:-1][tied]


def _excess_agreement(values: Array, pairs: tuple[Indices, Indices]) -> float:
    """Of the pairs that would differ by chance, the share that agree. 0 unless that is clear."""
    first, second = (values[side] for side in pairs)
    if len(first) < cutoffs.FEWEST_ROWS_TO_SPLIT:
        return 0.0
    chance, seen = np.mean(first == np.random.default_rng(0).permutation(second)), np.mean(first == second)
    clear = seen - chance > cutoffs.PAIR_EVIDENCE * np.sqrt(2 * seen * (1 - chance) / len(first))
    return float((seen - chance) / (1 - chance)) if clear else 0.0


def _originals(plan: Plan, columns: list[ColumnProfile]) -> Indices | None:
    tied, keys = _tied_rows(plan, columns)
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
        expected *= (counts[examples] - _is_measured(column) * sizes) / len(plan.data)
    return expected
