"""Which rows are held out."""

from typing import NamedTuple

import numpy as np

from lossforge.errors import InvalidInput
from lossforge.features import column_cells, column_of, count_levels, level_codes
from lossforge.planning.labelled import Labelled
from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge.schemas.specs import Effort, Validation
from lossforge.tables import StoredTable
from lossforge.tasks import cutoffs


class Fold(NamedTuple):
    """Rising positions among the labelled rows. With a validation data set, `held` counts that set's rows."""

    train: Indices
    held: Indices


def resolve_validation(
    validation: Validation | None, effort: Effort, label: Floats, groups: Indices | None
) -> Validation | None:
    """Fill in a scheme that suits the table's size."""
    if validation is None:
        return None
    rows, unusual = len(label), count_unusual(label)
    few = rows < cutoffs.FOLDS_BELOW_ROWS[effort] or (
        effort != "fast" and unusual < cutoffs.FOLDS_BELOW_UNUSUAL_ROWS and rows < cutoffs.MOST_ROWS_FOR_FOLDS
    )
    chosen: dict[str, object] = {"refit": validation.dataset is None if validation.refit is None else validation.refit}
    if validation.fraction is None and validation.folds is None and validation.dataset is None:
        if rows < cutoffs.FEWEST_ROWS_TO_SPLIT and validation == Validation():
            return None
        few_groups = groups is not None and groups.max() < cutoffs.FEWEST_ROWS_TO_SPLIT
        if few and chosen["refit"] and not validation.time and not few_groups:
            chosen["folds"] = 5
        else:
            chosen["fraction"] = 0.2 if validation.time else round(min(0.2, cutoffs.MOST_HELD_OUT / rows), 6)
            # The latest period, whole groups and rare events are each worth more than their number of rows.
            dispensable = not (validation.time or validation.group) and unusual >= cutoffs.UNUSUAL_ROWS_TO_SPARE
            if validation.refit is None and dispensable and rows >= cutoffs.NO_REFIT_FROM_ROWS[effort]:
                chosen |= {"refit": False, "fraction": round(cutoffs.HELD_OUT_FOR_GOOD / rows, 6)}
    elif validation.folds and not chosen["refit"]:
        raise InvalidInput("Folds give several models, so the served one needs `refit`.", "validation.refit")
    return validation.model_copy(update=chosen)


def count_unusual(label: Floats) -> int:
    """Rows that differ from the median. Where nearly all labels are alike, these carry the information."""
    return int(np.count_nonzero(label != np.quantile(label, 0.5, method="lower")))


def read_groups(validation: Validation | None, table: StoredTable, data: Labelled) -> Indices | None:
    """Each row's group, numbered from 0."""
    if validation is None or validation.group is None:
        return None
    return np.unique(_read(table, data, validation.group, "validation.group"), return_inverse=True)[1]


def read_times(name: str, table: StoredTable, data: Labelled) -> Floats:
    return _read(table, data, name, "validation.time")


def make_folds(
    validation: Validation, table: StoredTable, data: Labelled, groups: Indices | None, classes: int, seed: int
) -> list[Fold]:
    """Rows of one group stay on one side. `part` numbers each row's fold; rows in part -1 are never held out."""
    count = validation.folds or 1
    if validation.time:
        part = _by_time(read_times(validation.time, table, data), count, validation.fraction)
    elif validation.group and groups is not None:
        part = _by_group(groups, count, validation.fraction, np.random.default_rng(seed))
    else:
        part = random_parts(validation, data.label, groups, classes, seed)
    folds = [
        Fold(np.flatnonzero(part < k if validation.time else part != k), np.flatnonzero(part == k))
        for k in range(count)
    ]
    column = validation.time or validation.group
    for fold in folds:
        if not (len(fold.train) and len(fold.held)):
            cause = f"{column!r} has too few different values" if column else f"{len(data):,} rows are too few"
            raise InvalidInput(
                f"{cause} for this split. Ask for fewer folds, or set `validation` to null.", "validation"
            )
        if classes and np.ptp(data.label[fold.train]) == 0:
            raise InvalidInput("This split leaves only one class to train on. Choose another split.", "validation")
    return folds


def random_parts(validation: Validation, label: Floats, copies: Indices | None, classes: int, seed: int) -> Array:
    """Stratified by the label. Rows that `copies` numbers alike stay together."""
    if copies is not None:
        _, first, original = np.unique(copies, return_index=True, return_inverse=True)
        return random_parts(validation, label[first], None, classes, seed)[original]
    return _stratified(_strata(label, classes), validation.folds or 1, validation.fraction, np.random.default_rng(seed))


def _read(table: StoredTable, data: Labelled, name: str, param: str) -> Floats:
    field = table.field(name, param=param)
    if field.type == "categorical" and param == "validation.time":
        raise InvalidInput(f"{field.name!r} holds neither dates nor numbers, so it cannot order the rows.", param)
    values = column_of(table.read([field]), field).gather(data.rows)
    if values.has_nulls():
        place = table.place(int(data.rows[values.is_null().arg_max() or 0]))
        raise InvalidInput(f"Column {field.name!r} is blank on {place}. The split needs it in every row.", param)
    if field.type == "categorical":
        return level_codes(values, field, list(count_levels(values, field)))
    return column_cells(values)


def _strata(label: Floats, classes: int) -> Array:
    if classes:
        return label.astype(np.int16)
    edges = np.quantile(label, np.linspace(0, 1, min(10, len(label) // 50 + 1) + 1)[1:-1], method="lower")
    return np.searchsorted(edges, label).astype(np.int16)


def _stratified(strata: Array, folds: int, fraction: float | None, rng: np.random.Generator) -> Array:
    order = rng.permutation(len(strata))
    order = order[np.argsort(strata[order], kind="stable")]
    part, sizes = np.full(len(strata), -1, np.int8), np.bincount(strata)
    if fraction is None:
        part[order] = np.arange(len(order)) % folds
    else:
        for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
            part[order[start : start + max(0, min(size - 1, max(1, round(fraction * size))))]] = 0
    part[sizes[strata] == 1] = -1  # a class's only row is needed for training
    return part


def _by_time(times: Floats, folds: int, fraction: float | None) -> Array:
    """Each fold trains on everything before it. Rows of the same moment stay together."""
    shares = np.arange(1, folds + 1) / (folds + 1) if fraction is None else [1 - fraction]
    moments = np.unique(times)
    starts = np.maximum(np.quantile(times, shares, method="higher"), moments[min(1, len(moments) - 1)])
    return np.searchsorted(starts, times, "right") - 1


def _by_group(groups: Indices, folds: int, fraction: float | None, rng: np.random.Generator) -> Array:
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    order, part = rng.permutation(len(sizes)), np.full(len(sizes), -1, np.int8)
    if fraction is None:
        # Dealt out from the largest down, so that the folds come out about equal.
        part[order[np.argsort(-sizes[order], kind="stable")]] = np.arange(len(sizes)) % folds
    else:
        enough = int(np.abs(np.cumsum(sizes[order]) - fraction * len(groups)).argmin()) + 1
        part[order[: min(enough, len(sizes) - 1)]] = 0
    return part[group]
