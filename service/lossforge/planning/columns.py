"""Which column plays which part."""

import numpy as np

from lossforge.errors import InvalidInput, suggest
from lossforge.losses import BoundLoss, bind
from lossforge.losses.parser import place_of
from lossforge.planning.labelled import Roles
from lossforge.runtime.arrays import Floats
from lossforge.schemas.specs import TrainSpec
from lossforge.schemas.tables import ColumnType, Field
from lossforge.tables import StoredTable
from lossforge.tasks import task_of_loss
from lossforge.tasks.expressions import Expressions

TYPES: tuple[ColumnType, ...] = ("numeric", "categorical", "date")


def bind_with_event(spec: TrainSpec) -> BoundLoss:
    """`columns.event` is the loss's parameter of that name."""
    objective, event = spec.objective, spec.columns.event
    if objective.loss != "survival":
        if event is not None:
            raise InvalidInput("`columns.event` goes with the loss `survival`.", "columns.event")
        return bind(objective)
    if event is None:
        message = "Name `columns.event`: 1 where the time ended, and 0 where it was still running."
        raise InvalidInput(f"{message} If every time ended, choose the loss `distribution`.", "columns.event")
    return bind(objective.model_copy(update={"params": {**objective.params, "event": event}}))


def find_roles(spec: TrainSpec, table: StoredTable, loss: BoundLoss) -> Roles:
    link, target = loss.definition.link, table.field(spec.target, task_of_loss(loss).target_type, "target")
    taken = {target.name: "the target"}
    found: list[Field | None] = []
    for role in ("weight", "exposure", "offset"):
        name, param = getattr(spec.columns, role), f"columns.{role}"
        found.append(field := None if name is None else table.field(name, "numeric", param))
        if field and taken.setdefault(field.name, role) != role:
            raise InvalidInput(f"{field.name!r} cannot be both {taken[field.name]} and {role}.", param)
    weight, exposure, offset = found
    if exposure and link not in ("log", "logit") and not _multiplies(loss):
        message = "An exposure adds its logarithm to the margin, which suits losses of counts and costs"
        raise InvalidInput(f"{message} and two-class losses. With this loss, use it as a feature.", "columns.exposure")
    if offset and link == "softmax":
        raise InvalidInput("With a margin for each class, one offset has no meaning.", "columns.offset")
    loss_columns = {symbol: _loss_column(table, symbol, name, loss) for symbol, name in loss.column_names.items()}
    if any(field.name == target.name for field in loss_columns.values()):
        raise InvalidInput(f"In a loss, write the target {target.name!r} as y.", "objective")
    return Roles(target, weight, exposure, offset, loss_columns)


def _steps_of_first_margin(loss: BoundLoss) -> tuple[Floats, Floats] | None:
    """Under the link `formula`, the judged prediction before and after the first margin rises by 1."""
    task, margins = task_of_loss(loss), np.array([0.2, 0.5, 2.0])
    if not (isinstance(task, Expressions) and loss.predictor):
        return None
    others = [0.5] * (loss.predictor.inputs - 1)
    before, after = (loss.predictor.run([first, *others])[task.centre] for first in (margins, margins + 1))
    return before, after


def _multiplies(loss: BoundLoss) -> bool:
    steps = _steps_of_first_margin(loss)
    return steps is not None and np.allclose(steps[1], np.exp(1) * steps[0])


def _loss_column(table: StoredTable, symbol: str, name: str, loss: BoundLoss) -> Field:
    if loss.definition.name == "survival":
        return table.field(name, param="columns.event")
    if symbol in loss.params:
        return table.field(name, "numeric", f"objective.params.{symbol}")
    try:
        return table.field(name, "numeric")
    except InvalidInput as error:
        uses = f"The formula uses {name!r} at character {place_of(name, loss.definition.formula)}"
        if table.has(name):
            raise InvalidInput(f"{uses}. {error.message}", "objective.formula") from None
        known = ["y", *loss.definition.margins, *loss.params, *(column.name for column in table.profile.columns)]
        message = f"{uses}, which is neither a parameter nor a column. {suggest(name, known)}"
        raise InvalidInput(message, "objective.formula") from None


def unknown_columns(spec: TrainSpec, roles: Roles, features: dict[str, ColumnType]) -> list[str]:
    """A warning for each column that the loss uses and the model cannot see."""
    names = dict.fromkeys(field.name for field in roles.loss_columns.values() if field.name not in features)
    names = {} if spec.columns.event else names
    advice = " If it is known at scoring, list it in `columns.known`."
    return [
        f"The loss uses column {name!r}, which is not a feature, so it cannot move a prediction.{advice}"
        for name in names
    ]


def _known_columns(spec: TrainSpec, table: StoredTable, roles: Roles) -> set[str]:
    known, used = set(), [field.name for field in roles.loss_columns.values()]
    for given in spec.columns.known:
        if (name := table.field(given, param="columns.known").name) not in used:
            raise InvalidInput(f"The loss does not use {name!r}. {suggest(name, used)}", "columns.known")
        if spec.columns.event:
            raise InvalidInput("Whether a time has ended is not known at scoring.", "columns.known")
        known.add(name)
    return known - {field.name for field in (roles.exposure, roles.offset) if field}


def find_features(spec: TrainSpec, table: StoredTable, roles: Roles) -> dict[str, ColumnType]:
    """Each feature's name and type, in the table's order."""
    columns = spec.columns
    left_out = {field.name for field in roles.fields} - _known_columns(spec, table, roles)
    for role in ("ignore", "id"):
        left_out.update(table.field(name, param=f"columns.{role}").name for name in getattr(columns, role))
    if spec.validation and spec.validation.group:
        # Held-out groups are new ones, about which the group's own name says nothing.
        left_out.add(table.field(spec.validation.group, param="validation.group").name)
    declared: dict[str, ColumnType] = {}
    for kind in TYPES:
        for name in getattr(columns, kind):
            field = table.field(name, kind, f"columns.{kind}")
            if declared.setdefault(field.name, kind) != kind:
                raise InvalidInput(f"{field.name!r} cannot be both {declared[field.name]} and {kind}.", "columns")
            if field.name not in left_out and table.field(name).type != kind:
                table.read([field])  # refuses a cell that is not of the type, with its line

    features = {
        column.name: declared.get(column.name, column.type)
        for column in table.profile.columns
        if column.name not in left_out and (column.missing < table.profile.rows or column.respelled)
    }
    if not features:
        raise InvalidInput("No column is left to be a feature.", "columns")
    return features


def find_monotone(
    spec: TrainSpec, table: StoredTable, features: dict[str, ColumnType], loss: BoundLoss
) -> dict[str, int]:
    monotone = {}
    for given, direction in spec.booster.monotone.items():
        param = f"booster.monotone.{given}"
        name = table.field(given, param=param).name
        if loss.definition.link == "softmax" or loss.has_several_margins:
            raise InvalidInput(
                "A monotone constraint cannot hold with more than two classes, or several margins.", param
            )
        if (steps := _steps_of_first_margin(loss)) and (steps[1] < steps[0]).any():
            raise InvalidInput("A monotone constraint needs a prediction that rises with the margin.", param)
        if name not in features:
            raise InvalidInput(f"{name!r} is not a feature, so it cannot be constrained.", param)
        if features[name] == "categorical":
            raise InvalidInput(f"{name!r} is categorical and has no order, so it cannot be monotone.", param)
        if table.profile.sparse:
            raise InvalidInput("A sparse table's zeros take their own branch, so monotone cannot hold.", param)
        monotone[name] = int(direction)
    return monotone
