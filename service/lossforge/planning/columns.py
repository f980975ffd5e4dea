"""Which column plays which part."""

from lossforge.errors import InvalidInput
from lossforge.losses import BoundLoss
from lossforge.planning.labelled import Roles
from lossforge.schemas.specs import TrainSpec
from lossforge.schemas.tables import ColumnType, Field
from lossforge.tables import StoredTable
from lossforge.tasks import task_of_loss

TYPES: tuple[ColumnType, ...] = ("numeric", "categorical", "date")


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
    if exposure and link not in ("log", "logit"):
        message = "An exposure adds its logarithm to the margin, which suits `poisson`, `gamma`, `tweedie`"
        raise InvalidInput(f"{message} and two-class losses. With this loss, use it as a feature.", "columns.exposure")
    if offset and link == "softmax":
        raise InvalidInput("With a margin for each class, one offset has no meaning.", "columns.offset")
    loss_columns = {symbol: _loss_column(table, symbol, name, loss) for symbol, name in loss.column_names.items()}
    if any(field.name == target.name for field in loss_columns.values()):
        raise InvalidInput(f"In a loss, write the target {target.name!r} as y.", "objective")
    return Roles(target, weight, exposure, offset, loss_columns)


def _loss_column(table: StoredTable, symbol: str, name: str, loss: BoundLoss) -> Field:
    if symbol in loss.params:
        return table.field(name, "numeric", f"objective.params.{symbol}")
    try:
        return table.field(name, "numeric")
    except InvalidInput as error:
        message = f"The formula uses {name!r}, which is neither a parameter nor a column. {error.message}"
        raise InvalidInput(message, "objective.formula") from None


def find_features(spec: TrainSpec, table: StoredTable, roles: Roles) -> dict[str, ColumnType]:
    """Each feature's name and type, in the table's order."""
    columns = spec.columns
    left_out = {field.name for field in roles.fields}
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


def find_monotone(spec: TrainSpec, table: StoredTable, features: dict[str, ColumnType], link: str) -> dict[str, int]:
    monotone = {}
    for given, direction in spec.booster.monotone.items():
        param = f"booster.monotone.{given}"
        name = table.field(given, param=param).name
        if link == "softmax":
            raise InvalidInput("A monotone constraint cannot hold with more than two classes.", param)
        if name not in features:
            raise InvalidInput(f"{name!r} is not a feature, so it cannot be constrained.", param)
        if features[name] == "categorical":
            raise InvalidInput(f"{name!r} is categorical and has no order, so it cannot be monotone.", param)
        if table.profile.sparse:
            raise InvalidInput("A sparse table's zeros take their own branch, so monotone cannot hold.", param)
        monotone[name] = int(direction)
    return monotone
