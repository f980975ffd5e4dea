"""Spellings of a feature's value count as one, unless the target tells them apart.

They are judged on what a pilot model leaves unexplained, since a strong column would otherwise drown their differences.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from lossforge.features import column_of
from lossforge.features.spellings import (
    BLANK,
    Clusters,
    Variants,
    as_written,
    find_variants,
    rarest_first,
    remarks,
    with_spellings,
    with_value_words,
)
from lossforge.features.telling_apart import tell_apart
from lossforge.planning import Fold, Plan
from lossforge.runtime.arrays import Array, Indices, row_numbers
from lossforge.schemas.specs import Booster, Recipe
from lossforge.schemas.tables import Field
from lossforge.tasks import cutoffs
from lossforge_workers.backends.cpu import CpuBackend
from lossforge_workers.progress import Progress
from lossforge_workers.training.choose import choose_without_validation
from lossforge_workers.training.encode import PILOT
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.workspace import Workspace

# The usual pilot leaves too much of a very strong column. This one follows it, but also some of the noise.
CLOSE_PILOT = Booster(rounds=50, learning_rate=0.3, max_depth=6, reg_lambda=1, min_child_weight=3, max_bin=256)
WILD_ROWS = 10  # at each end of the residuals, which are pulled in so that they drown nothing


def settle_spellings(plan: Plan) -> Plan:
    fields = {field.name: field for field in _candidates(plan)}
    written = _read_as_written(plan, list(fields.values()))
    found = {name: each for name, field in fields.items() if (each := _variants(plan, written[name], field))}
    if not found:
        return plan
    enough = int(np.clip(cutoffs.SPELLING_CELLS // (len(plan.features) + len(plan.outputs)), *cutoffs.SPELLING_ROWS))
    sample = rarest_first(found.values(), len(plan.data), enough, cutoffs.FEWEST_ROWS_OF_A_SPELLING)
    scores, groups = _unexplained(_pilot_fits(plan, sample)), None if plan.groups is None else plan.groups[sample]
    spelled, warnings = {}, list(plan.warnings)
    for name in found:
        values = written[name].gather(sample)
        rows = _independent_rows(values, groups)
        field, told = _settle(
            plan, values.gather(rows), fields[name], scores[rows], cutoffs.SPELLING_CHANCE / len(found)
        )
        if field != fields[name]:
            spelled[name] = field
        warnings += remarks(
            name, told, "since the target tells them apart", "since the target does not tell them apart"
        )
    features = plan.features | {name: field.type for name, field in spelled.items()}
    return replace(plan, features=features, spelled=spelled, warnings=warnings)


def _candidates(plan: Plan) -> list[Field]:
    """The features that may have a value with several spellings. A few numbers beside words may prove to be codes."""
    table, fields = plan.table, []
    named = {table.field(name).name for name in (*plan.spec.columns.numeric, *plan.monotone)}
    for name, kind in plan.features.items():
        column = table.column(name)
        few = kind == column.type == "numeric" and column.distinct <= cutoffs.FEW_LEVELS and name not in named
        doubtful = column.respelled is not False and (kind == "categorical" or (few and column.missing))
        if not column.libsvm and (doubtful or (kind == "categorical" != column.type and not column.integers)):
            fields.append(table.field(name, "categorical"))
    return fields


def _read_as_written(plan: Plan, fields: list[Field]) -> dict[str, pl.Series]:
    """Only the original file has the words for missing."""
    asked = [as_written(field) if plan.table.column(field.name).missing else field for field in fields]
    parts: dict[str, list[pl.Series]] = {field.name: [] for field in fields}
    for frame in plan.table.frames(asked) if asked else ():
        for field in asked:
            parts[field.name].append(column_of(frame, field).cast(pl.Categorical))
    return {name: pl.concat(own).gather(plan.data.rows) for name, own in parts.items()}


def _variants(plan: Plan, values: pl.Series, field: Field) -> dict[str, Variants]:
    """While a column is numeric, 7 and 7.0 are no spellings."""
    found = find_variants(values, field)
    return {key: own for key, own in found.items() if key == BLANK or plan.features[field.name] == "categorical"}


def _settle(plan: Plan, values: pl.Series, field: Field, scores: Array, chance: float) -> tuple[Field, list[Clusters]]:
    """The words for missing come first, since one that proves to be a value has spellings of its own."""
    found, missing = _variants(plan, values, field), []
    if BLANK in found:
        missing = tell_apart([found[BLANK]], scores, chance)
        field = with_value_words(field, missing[0])
        found = _variants(plan, values, field)
    told = tell_apart([variants for key, variants in found.items() if key != BLANK], scores, chance)
    return with_spellings(field, told), [*missing, *told]


def _independent_rows(values: pl.Series, groups: Indices | None) -> Indices:
    """Where each group or set of copies has one spelling, its further rows prove nothing more."""
    if groups is not None:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        if len(first) >= cutoffs.GROUPS_TO_JUDGE_SPELLINGS and values.gather(first[group]).equals(values):
            return first
    return row_numbers(len(values))


def _pilot_fits(plan: Plan, sample: Indices) -> Fits:
    """With all spellings merged. No choice that a resolved spec fills in bears on them, nor does the backend."""
    data, rows = plan.data.take(sample), row_numbers(len(sample))
    safe = plan.spec.objective.model_copy(update={"curvature": "safe"})
    pilot = plan.choosing(objective=safe, booster=PILOT, recipe=Recipe(), validation=None)
    pilot = replace(pilot, data=data, held_data=data, groups=None, monotone={})
    work = Workspace(pilot, CpuBackend().load(pilot, rows[:0]), CpuBackend(), Progress())
    return Fits(work, [Fold(rows, rows[:0])], choose_without_validation(work)[0])


def _unexplained(fits: Fits) -> Array:
    """For each row, the loss's gradients after each pilot, and then how one of them goes with the other columns."""
    source, data, rows = fits.work.source, fits.plan.data, fits.folds[0].train
    matrix, left = source.rows(fits.designs[0], rows, "train"), []
    middle = [len(fits.plan.outputs) // 2]
    for settings in CLOSE_PILOT, PILOT:
        (forest,) = fits.boost(settings, Progress(), "spellings").forests()
        if fits.plan.loss.quantiles:  # whose gradients give only the side of an error
            errors = data.label[:, None] - fits.finish([forest])[0].margins(source, data, rows)[:, middle]
            left += [errors, np.abs(errors)]
        left.append(fits.starts[0].slopes(source.sums(forest, matrix).astype(np.float32))[0].T)
    wild = min(WILD_ROWS / len(rows), 0.01)
    left = [np.clip(each, *np.quantile(each, [wild, 1 - wild], axis=0)) for each in left]

    gains = np.bincount(forest.splits["column"], forest.splits["gain"], matrix.width)
    partners = np.argsort(-gains, kind="stable")[: cutoffs.SPELLING_PARTNERS]
    columns = pl.DataFrame(np.concatenate([chunk[:, partners] for chunk in matrix.chunks()]))
    ranks = columns.select(pl.all().rank() / pl.len() - 0.5).to_numpy()
    return np.hstack([*left, left[-1][:, middle] * ranks], dtype=np.float32)
