"""The rows of a table that have a label, with what the loss needs to know about each."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from pydantic import ValidationError

from lossforge.errors import InvalidInput
from lossforge.features import column_of
from lossforge.losses import BoundLoss, bind
from lossforge.runtime.arrays import Array, Floats, Indices, row_numbers
from lossforge.schemas.models import ModelCard
from lossforge.schemas.specs import TrainSpec
from lossforge.schemas.tables import Field
from lossforge.tables import StoredTable
from lossforge.tasks import task_of_loss
from lossforge.tasks.cutoffs import FEW_STRAYS, FEW_STRAYS_SHARE

EVENT_WORDS = dict.fromkeys(("1", "1.0", "true", "yes", "y", "t"), 1.0) | dict.fromkeys(
    ("0", "0.0", "-0.0", "false", "no", "n", "f"), 0.0
)


@dataclass(frozen=True)
class Roles:
    """The columns that are not features."""

    target: Field
    weight: Field | None
    exposure: Field | None
    offset: Field | None
    loss_columns: dict[str, Field]  # by the name that the formula uses

    @property
    def fields(self) -> list[Field]:
        fields = [self.target, self.weight, self.exposure, self.offset, *self.loss_columns.values()]
        return list({field.name: field for field in fields if field}.values())


@dataclass(frozen=True)
class Labelled:
    rows: Indices  # positions in the table, rising
    label: Floats  # for classes, the class's index
    weight: Floats | None
    exposure: Floats | None
    offset: Floats | None
    columns: dict[str, Floats]

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def added(self) -> Floats:
        """What exposure and offset add to each row's margin."""
        added = np.zeros(len(self)) if self.offset is None else self.offset
        return added if self.exposure is None else added + np.log(self.exposure)

    def take(self, chosen: Indices) -> Self:
        if len(chosen) == len(self) and (chosen[1:] > chosen[:-1]).all():
            return self
        weight, exposure, offset = (None if v is None else v[chosen] for v in (self.weight, self.exposure, self.offset))
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return type(self)(self.rows[chosen], self.label[chosen], weight, exposure, offset, columns)


def read_labelled(
    table: StoredTable,
    roles: Roles,
    loss: BoundLoss,
    warnings: list[str],
    classes: list[str] | None = None,
    positive: str | None = None,
) -> tuple[Labelled, list[str]]:
    """The rows that count, and the classes: those given, or else the ones found."""
    reader = _Reader(table, table.read(roles.fields))
    name = roles.target.name
    _refuse_many_strays(table, roles.target)
    if dropped := reader.keep(column_of(reader.frame, roles.target).is_not_null().to_numpy()):
        warnings.append(f"Dropped {dropped:,} rows that have no {name!r}.")
    if not len(reader.rows):
        raise InvalidInput(f"The target {name!r} is empty in every row.", "target")
    weight = reader.numbers(roles.weight, "a weight of 0 or more", "columns.weight", at_least=0)
    if weight is not None and (dropped := reader.keep(weight > 0)):
        if not len(reader.rows):
            raise InvalidInput("Every row's weight is 0.", "columns.weight")
        warnings.append(f"Left out {dropped:,} rows whose weight is 0.")
        weight = weight[weight > 0]

    target, task = column_of(reader.frame, roles.target), task_of_loss(loss)
    classes = classes or task.find_classes(target, roles.target, positive, warnings)
    label, accepted, expected = task.labels(target, roles.target, loss, classes)
    reader.require(name, accepted, expected, "target")

    smallest = float(np.finfo(np.float32).tiny)
    exposure = reader.numbers(roles.exposure, "an exposure above 0", "columns.exposure", at_least=smallest)
    offset = reader.numbers(roles.offset, "an offset", "columns.offset")
    wanted, least = ("a number", -np.inf) if loss.definition.name == "formula" else ("a cost of 0 or more", 0)
    columns = {
        symbol: reader.events(field)
        if loss.definition.name == "survival"
        else np.asarray(reader.numbers(field, wanted, "objective.params", least))
        for symbol, field in roles.loss_columns.items()
    }
    return Labelled(reader.rows, label, weight, exposure, offset, columns), classes


def _refuse_many_strays(table: StoredTable, target: Field) -> None:
    """A word such as "no claim" may mean 0, and leaving those rows out would bend the model."""
    column = table.column(target.name)
    if target.type == "numeric" and column.strays > max(FEW_STRAYS, FEW_STRAYS_SHARE * table.profile.rows):
        raise InvalidInput(
            f"The target {target.name!r} holds words such as {column.stray_words[0]!r} in {column.strays:,} rows. "
            "Write the number that each stands for. If they mean that it is unknown, upload with them in `missing`.",
            "target",
        )


class _Reader:
    def __init__(self, table: StoredTable, frame: pl.DataFrame) -> None:
        self.table, self.frame = table, frame
        self.rows: Indices = row_numbers(frame.height)

    def keep(self, kept: Array) -> int:
        dropped = int(len(kept) - kept.sum())
        if dropped:
            self.frame, self.rows = self.frame.filter(kept), self.rows[kept]
        return dropped

    def numbers(self, field: Field | None, expected: str, param: str, at_least: float = -np.inf) -> Floats | None:
        if field is None:
            return None
        values = self.frame.get_column(field.name).to_numpy()
        self.require(field.name, values >= at_least, expected, param)
        return values

    def events(self, field: Field) -> Floats:
        words = column_of(self.frame, field).cast(pl.String).str.strip_chars().str.to_lowercase()
        values = words.replace_strict(EVENT_WORDS, default=None, return_dtype=pl.Float64).to_numpy()
        self.require(
            field.name, ~np.isnan(values), "1 if its time ended, or 0 if it was still running", "columns.event"
        )
        return values

    def require(self, name: str, good: Array, expected: str, param: str) -> None:
        if not good.all():
            first = int(good.argmin())
            value = self.frame.get_column(name)[first]
            found = "is blank" if value is None else f"holds {value!r:.60}"
            place = self.table.place(int(self.rows[first]))
            raise InvalidInput(f"Column {name!r} {found} on {place}. Each row needs {expected}.", param)


def optional_field(table: StoredTable, name: str | None) -> Field | None:
    return table.field(name, "numeric") if name is not None and table.has(name) else None


def require_columns(table: StoredTable, fields: list[Field], param: str) -> None:
    for field in fields:
        if not table.has(field.name):
            table.field(field.name, param=param)  # raises, with the nearest name


def check_labelled(card: ModelCard, table: StoredTable) -> tuple[Labelled, BoundLoss, list[str]]:
    """A table as a model's test set: its rows, the model's loss, and warnings."""
    try:
        spec = TrainSpec.model_validate(card.spec)
    except ValidationError:
        raise InvalidInput("This version's bundle holds no valid training spec to evaluate it by.", "model") from None
    loss, warnings = bind(spec.objective), []
    weight = optional_field(table, spec.columns.weight)
    if spec.columns.weight and weight is None:
        warnings.append(f"The data set has no {spec.columns.weight!r}, so every row has the same weight.")
    numeric = {} if card.censored else loss.column_names
    found = {symbol: field for symbol, name in numeric.items() if (field := optional_field(table, name))}
    if card.censored:
        found = {"event": table.field(loss.column_names["event"], param="dataset")}
    roles = Roles(card.target, weight, card.exposure, card.offset, found)
    require_columns(table, [*roles.fields, *card.features], "dataset")
    if len(found) < len(loss.column_names):
        warnings.append("The data set lacks a column that the loss uses, so `loss` is not measured.")
        roles = replace(roles, loss_columns={})
    return read_labelled(table, roles, loss, warnings, card.classes)[0], loss, warnings
