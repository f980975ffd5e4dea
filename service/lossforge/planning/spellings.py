"""Spellings in columns that are not features. Those of features are settled in training, by a pilot model."""

import numpy as np
import polars as pl

from lossforge.features import column_of, count_levels, level_codes
from lossforge.features.spellings import BLANK, Variants, find_variants, rarest_first, remarks, with_spellings
from lossforge.features.telling_apart import tell_apart
from lossforge.losses import BoundLoss
from lossforge.runtime.arrays import Array
from lossforge.schemas.specs import TrainSpec
from lossforge.schemas.tables import ColumnType, Field
from lossforge.tables import StoredTable
from lossforge.tasks import cutoffs


def settle_classes(
    table: StoredTable, target: Field, features: dict[str, ColumnType], loss: BoundLoss, warnings: list[str]
) -> Field:
    """The target's field. Codes such as `a` and `A` are two classes if the features tell them apart."""
    values, found = _read_variants(table, target)
    if not found:
        return target
    classes = {key: [list(variants)] for key, variants in found.items()}
    alone = len(count_levels(values, target)) == 1
    codes = [key for key in found if alone or sum(map(str.isalpha, key)) <= cutoffs.LETTERS_OF_A_CODE]
    if codes and (alone or loss.definition.task == "multiclass"):
        rows = rarest_first([found], len(values), cutoffs.ROWS_TO_SPLIT_CLASSES, cutoffs.FEWEST_ROWS_OF_A_SPELLING)
        fields = [table.field(*each) for each in list(features.items())[: cutoffs.FEATURES_TO_SPLIT_CLASSES]]
        scores = np.hstack([_contrasts(column_of(table.read([field]), field).gather(rows), field) for field in fields])
        sampled = find_variants(values.gather(rows), target)
        told = tell_apart([sampled[key] for key in codes], scores, cutoffs.SPELLING_CHANCE)
        classes |= zip(codes, told, strict=True)
    warnings += remarks(target.name, classes.values(), "since the features tell them apart", "as classes")
    return with_spellings(target, classes.values())


def merged_elsewhere(spec: TrainSpec, table: StoredTable, features: dict[str, ColumnType]) -> list[str]:
    """Warnings. A typo must not put one group on both sides of a split, and merging two groups does no harm."""
    named = dict.fromkeys(spec.segments, "as segments")
    if spec.validation and spec.validation.group:
        named[spec.validation.group] = "as groups"
    warnings = []
    for name, role in named.items():
        if table.has(name) and (field := table.field(name)).name not in features:
            merged = [[list(variants)] for variants in _read_variants(table, field)[1].values()]
            warnings += remarks(field.name, merged, "", role)
    return warnings


def _read_variants(table: StoredTable, field: Field) -> tuple[pl.Series, dict[str, Variants]]:
    column = table.column(field.name)
    if not field.type == column.type == "categorical" or column.respelled is False:
        return pl.Series(), {}
    values = column_of(table.read([field]), field)
    return values, {key: variants for key, variants in find_variants(values, field).items() if key != BLANK}


def _contrasts(values: pl.Series, field: Field) -> Array:
    """Whether a row has each of the commonest levels; or how high its number ranks, and how near the middle."""
    if field.type == "categorical":
        counts = count_levels(values, field)
        commonest = sorted(counts, key=counts.__getitem__, reverse=True)[: cutoffs.FEW_LEVELS]
        return np.asarray(level_codes(values, field, commonest)[:, None] == np.arange(len(commonest) + 1), np.float32)
    ranks = values.rank().fill_null(0).to_numpy() / len(values) - 0.5
    return np.column_stack([ranks, np.abs(ranks)]).astype(np.float32)
