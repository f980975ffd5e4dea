"""A training job, checked and with its rows sorted into folds."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from lossforge.bundle.links import Calibration, Link
from lossforge.errors import InvalidInput
from lossforge.losses import BoundLoss
from lossforge.losses.checks import check_trainable
from lossforge.losses.kernel import has_kernel
from lossforge.planning.columns import bind_with_event, find_features, find_monotone, find_roles, unknown_columns
from lossforge.planning.decisions import StandIn, find_stand_in
from lossforge.planning.labelled import Labelled, Roles, optional_field, read_labelled, require_columns
from lossforge.planning.on_scale import check_on_scale
from lossforge.planning.options import check_intervals, check_options, check_sizes, check_way
from lossforge.planning.spellings import merged_elsewhere, settle_classes
from lossforge.planning.splits import Fold, make_folds, read_groups, resolve_validation
from lossforge.planning.terrain import Terrain, survey
from lossforge.planning.wild import without_wild
from lossforge.runtime.arrays import Indices
from lossforge.schemas.models import Output
from lossforge.schemas.specs import TrainSpec, Validation
from lossforge.schemas.tables import ColumnType, Field
from lossforge.tables import StoredTable
from lossforge.tasks import Task, task_of_loss


@dataclass(frozen=True)
class Plan:
    spec: TrainSpec  # with the validation scheme filled in
    loss: BoundLoss
    roles: Roles
    features: dict[str, ColumnType]
    monotone: dict[str, int]
    classes: list[str]
    table: StoredTable
    data: Labelled
    # Where the folds' held-out rows are: the same table and rows, unless there is a validation data set.
    held_table: StoredTable
    held_data: Labelled
    groups: Indices | None  # numbers the rows that must stay on one side of any split
    folds: list[Fold]
    ids: list[str]
    warnings: list[str]
    terrain: Terrain | None  # None where a kernel trains the loss
    stand_in: StandIn | None
    asked_validation: Validation | None
    unheeded: Indices  # rows with a wild label that the loss bears
    repeats: float = 1.0  # how often a row occurs, on average, where some are copies
    spelled: dict[str, Field] = field(default_factory=dict)  # the features that keep some spellings apart

    @property
    def feature_fields(self) -> list[Field]:
        return [self.spelled.get(name) or self.table.field(name, kind) for name, kind in self.features.items()]

    @property
    def task(self) -> Task:
        return task_of_loss(self.loss)

    @property
    def outputs(self) -> list[Output]:
        return self.task.outputs(self.loss, self.roles.target.name, self.classes)

    @cached_property
    def plain_link(self) -> Link:
        """Without anything that held-out rows would fit."""
        settling = self.terrain.settling if self.terrain else Calibration()
        calibration = settling if settling.moves_amounts else self.task.plain_calibration(self.loss, self.data.label)
        return Link(tuple(output.link for output in self.outputs), calibration, self.loss.predictor)

    @property
    def margins(self) -> int:
        """How many trees each round grows."""
        return len(self.loss.definition.margins if self.loss.definition.names_its_margins else self.outputs)

    @property
    def is_staged(self) -> bool:
        return self.terrain is not None and self.terrain.staged

    @property
    def is_rough(self) -> bool:
        return self.terrain is not None and any(self.terrain.rough)

    @property
    def exact(self) -> bool:
        return self.spec.objective.curvature == "exact"

    @property
    def is_hand_set(self) -> bool:
        """Whether the spec says what its trees are to be like, so that no others may be added unasked."""
        return self.exact or bool(self.spec.booster.model_dump(exclude_none=True, exclude={"monotone"}))

    @property
    def holds_out_apart(self) -> bool:
        """Whether the held-out rows are those of a validation data set."""
        return self.held_data is not self.data

    @property
    def refit(self) -> bool:
        """Whether the served model is trained on all rows."""
        return self.spec.validation is None or bool(self.spec.validation.refit)

    @property
    def time(self) -> str | None:
        """The column by which the latest rows are held out."""
        validation = self.spec.validation
        return self.table.field(validation.time).name if validation and validation.time else None

    def heeded(self, positions: Indices) -> Labelled:
        """These held-out rows, with no weight on the `unheeded`. On a linear scale their labels are out of reach, and
        each step towards them would count as a gain, whatever it did to the others."""
        data = self.held_data.take(positions)
        heeded = ~np.isin(positions, self.unheeded)
        if self.holds_out_apart or heeded.all() or not heeded.any():
            return data
        return replace(data, weight=np.where(heeded, 1.0 if data.weight is None else data.weight, 0.0))

    def split(self, validation: Validation, seed: int) -> list[Fold]:
        return make_folds(validation, self.table, self.data, self.groups, len(self.classes), seed)

    def choosing(self, **choices: Any) -> Self:
        """With these fields of its spec filled in."""
        return replace(self, spec=self.spec.model_copy(update=choices))


def plan_training(spec: TrainSpec, table: StoredTable, validation: StoredTable | None) -> Plan:
    """Raises InvalidInput if the spec cannot work on this data."""
    loss, warnings = bind_with_event(spec), list(table.profile.warnings)
    roles = find_roles(spec, table, loss)
    features = find_features(spec, table, roles)
    monotone = find_monotone(spec, table, features, loss)
    for name in spec.segments:
        (validation or table).field(name, param="segments")

    roles = replace(roles, target=settle_classes(table, roles.target, features, loss, warnings))
    warnings += merged_elsewhere(spec, table, features)
    data, classes = read_labelled(table, roles, loss, warnings, positive=spec.objective.positive)
    if loss.definition.link == "log" and not (data.label > 0).any():
        raise InvalidInput(f"The target {roles.target.name!r} is never above 0, so there is no rate to fit.", "target")
    unheeded: Indices = np.zeros(0, np.intp)
    if not classes:
        data, notes, unheeded = without_wild(data, loss, table, roles.target.name, spec.recipe.keep_wild)
        warnings += notes
    groups = read_groups(spec.validation, table, data)
    scheme = resolve_validation(spec.validation, spec.effort, data.label, groups)
    asked, spec = spec, spec.model_copy(update={"validation": scheme})
    if asked.validation and not spec.validation:
        warnings.append(f"{len(data)} rows are too few to hold any out, so there are no held-out figures.")
    check_options(spec, loss, table.profile.sparse)
    loss = loss.fitted_to(data.label, classes, data.weight)
    check_sizes(spec, loss, data)
    check_intervals(loss, data)
    check_on_scale(spec.objective, loss, data)
    loss = task_of_loss(loss).with_baseline(loss, data.label, data.weight, data.columns)
    terrain, stand_in = _find_way(spec, loss, data)
    check_way(spec, loss, terrain, stand_in)
    warnings += unknown_columns(spec, roles, features)

    held, folds = data, []
    if validation is not None:
        held = _read_validation(table, validation, roles, features, loss, classes, warnings)
        folds = [Fold(np.arange(len(data)), np.arange(len(held)))]
    elif spec.validation:
        folds = make_folds(spec.validation, table, data, groups, len(classes), spec.seed)
    ids = [table.field(name).name for name in spec.columns.id]
    return Plan(
        spec,
        loss,
        roles,
        features,
        monotone,
        classes,
        table,
        data,
        validation or table,
        held,
        groups,
        folds,
        ids,
        warnings,
        terrain,
        stand_in,
        asked.validation,
        unheeded,
    )


def _find_way(spec: TrainSpec, loss: BoundLoss, data: Labelled) -> tuple[Terrain | None, StandIn | None]:
    """How the loss has to be trained. Exact curvature asks for its own derivatives, whatever they are like."""
    exact = spec.objective.curvature == "exact"
    if exact and (loss.has_several_margins or not has_kernel(loss.formula)):
        message = "Exact curvature needs one margin, and no special function such as lgamma. Use `safe`."
        raise InvalidInput(message, "objective.curvature")
    stand_in = None if exact else find_stand_in(loss, data)
    terrain = None if exact or stand_in else survey(loss, data)
    if not (terrain or stand_in):
        check_trainable(loss, data.label, data.columns, exact)
    return terrain, stand_in


def _read_validation(
    table: StoredTable,
    validation: StoredTable,
    roles: Roles,
    features: dict[str, ColumnType],
    loss: BoundLoss,
    classes: list[str],
    warnings: list[str],
) -> Labelled:
    notes: list[str] = []
    if roles.weight and optional_field(validation, roles.weight.name) is None:
        notes.append(f"It has no {roles.weight.name!r}, so its rows have the same weight.")
        roles = replace(roles, weight=None)
    try:
        fields = [] if table.profile.sparse else [table.field(name, kind) for name, kind in features.items()]
        require_columns(validation, [*roles.fields, *fields], "validation.dataset")
        held, _ = read_labelled(validation, roles, loss, notes, classes)
    except InvalidInput as error:
        raise InvalidInput(f"In the validation data set: {error.message}", "validation.dataset") from None
    warnings += [f"In the validation data set: {note}" for note in notes]
    return held
