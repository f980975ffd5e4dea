"""A loss with values for its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import sympy

from lossforge.errors import InvalidInput, suggest
from lossforge.expressions import Program, Step
from lossforge.expressions.value_scale import ValueScale
from lossforge.losses.codegen import to_program
from lossforge.losses.definition import Loss
from lossforge.losses.derivatives import Arguments, Formula, derive
from lossforge.losses.intervals import as_intervals, class_intervals, cuts_between, value_scale
from lossforge.losses.multiclass import spread_over_classes, true_class_odds
from lossforge.losses.parser import parse
from lossforge.runtime.arrays import Floats
from lossforge.schemas.losses import ParamValue

# Row values for each name in the formula that stands for a column.
Columns = Mapping[str, Floats]


@dataclass(frozen=True)
class BoundLoss:
    definition: Loss
    params: Mapping[str, ParamValue]
    column_names: Mapping[str, str] = field(default_factory=dict)  # by the name that the formula uses

    @property
    def formula(self) -> Formula:
        return self.formulas[0]

    @property
    def formulas(self) -> list[Formula]:
        """The loss as a function of each named margin."""
        definition = self.definition
        return [derive(definition.formula, definition.task != "regression", margin) for margin in definition.margins]

    @property
    def has_several_margins(self) -> bool:
        """Named ones. Classes and quantiles each have a z of their own instead."""
        return len(self.definition.margins) > 1

    @property
    def predictor(self) -> Program | None:
        """From the margins to the predictions, under the link `formula`."""
        definition = self.definition
        numbers = tuple((name, float(value)) for name, value in self.params.items() if isinstance(value, int | float))
        texts = tuple(definition.predictions.values())
        return _predictor(texts, definition.margins, numbers) if texts else None

    @cached_property
    def value_scale(self) -> ValueScale:
        """Under the link `distribution`, once no parameter is `auto`."""
        return value_scale(self.params)

    def named(self, kind: str) -> list[str]:
        return [param.name for param in self.definition.params if param.kind == kind]

    @property
    def quantiles(self) -> list[float] | None:
        levels = [np.atleast_1d(np.asarray(self.params[name])).tolist() for name in self.named("levels")]
        return levels[0] if levels else None

    @property
    def class_weights(self) -> Floats:
        (name,) = self.named("class_weights")
        return np.asarray(self.params[name])

    def with_params(self, changes: Mapping[str, ParamValue]) -> Self:
        return replace(self, params={**self.params, **changes})

    def fitted_to(self, label: Floats, classes: list[str] | None, weight: Floats | None = None) -> Self:
        """Turn class weights, and every `auto`, into numbers."""
        changes: dict[str, ParamValue] = {
            name: self.definition.auto_width(label) for name in self.named("width") if self.params[name] == "auto"
        }
        if unknown := [name for name in self.named("fitted") if self.params[name] == "auto"]:
            found = self.definition.describe(label)
            changes |= {name: found[name] for name in unknown}
        for name in self.named("class_weights"):
            changes[name] = _class_weights(self.params[name], label, classes or [], weight)
        for name in self.named("cuts"):
            changes[name] = _cuts(self.params[name], label, len(classes or []), weight)
        return self.with_params(changes)

    def arguments(self, label: Floats, columns: Columns, output: int = 0) -> Arguments:
        """A number, or a value for each row, for every name in the formula."""
        if self.definition.link == "ordered":
            return class_intervals(label, np.asarray(self.params["cuts"]))
        arguments: dict[str, float | Floats] = dict(columns)
        for name, value in self.params.items():
            if isinstance(value, list):
                by_class = self.definition.link == "softmax"
                arguments[name] = np.array(value)[label.astype(np.intp)] if by_class else float(value[output])
            elif isinstance(value, int | float):
                arguments[name] = float(value)
        if self.definition.link == "distribution":
            return as_intervals(label, arguments.get("event", 1.0), self.value_scale)
        return arguments

    def with_margins(self, label: Floats, margins: Floats, columns: Columns) -> Arguments:
        """The arguments of any of `formulas`, for margins [rows, margins]."""
        return {**self.arguments(label, columns), **dict(zip(self.definition.margins, margins.T, strict=True))}

    def values(self, label: Floats, margins: Floats, columns: Columns) -> Floats:
        """Each row's loss, for margins [rows, outputs]. Over several quantiles, their mean."""
        if self.definition.link == "softmax":
            odds, _ = true_class_odds(label, margins.T)
            return self.formula.value(np.ones(len(label)), odds, self.arguments(label, columns))
        if self.has_several_margins:
            return self.formula.value(label, margins[:, 0], self.with_margins(label, margins, columns))
        each = [self.formula.value(label, z, self.arguments(label, columns, k)) for k, z in enumerate(margins.T)]
        return each[0] if len(each) == 1 else np.asarray(np.mean(each, axis=0))

    def slopes(self, label: Floats, margins: Floats, columns: Columns) -> tuple[Floats, Floats]:
        """The true gradient and Hessian, each [rows, outputs]. Each quantile has those of its own loss."""
        if self.definition.link == "softmax":
            odds, shares = true_class_odds(label, margins.T)
            in_odds = self.formula.slopes(np.ones(len(label)), odds, self.arguments(label, columns))
            gradients, hessians = spread_over_classes(label, shares, *in_odds)
            return gradients.T, hessians.T
        if self.has_several_margins:
            arguments = self.with_margins(label, margins, columns)
            each = [formula.slopes(label, z, arguments) for formula, z in zip(self.formulas, margins.T, strict=True)]
        else:
            each = [self.formula.slopes(label, z, self.arguments(label, columns, k)) for k, z in enumerate(margins.T)]
        return np.stack([g for g, _ in each], axis=1), np.stack([h for _, h in each], axis=1)


@lru_cache(maxsize=256)
def _predictor(texts: tuple[str, ...], margins: tuple[str, ...], numbers: tuple[tuple[str, float], ...]) -> Program:
    """The parameters become steps of the program. Working them into the expressions could take sympy too long."""
    inputs = [*margins, *(name for name, _ in numbers)]
    program = to_program([parse(text, False) for text in texts], [sympy.Symbol(name) for name in inputs])
    constants = tuple(Step(operation="number", number=value) for _, value in numbers)
    return Program(inputs=len(margins), steps=constants + program.steps, results=program.results)


def _cuts(given: ParamValue, label: Floats, classes: int, weight: Floats | None) -> ParamValue:
    if not isinstance(given, list):
        return cuts_between(label, classes, weight)
    if len(given) != classes - 1:
        raise InvalidInput(f"{classes} classes need {classes - 1} cuts, not {len(given)}.", "objective.params.cuts")
    return given


def _class_weights(given: ParamValue, label: Floats, classes: list[str], weight: Floats | None) -> list[float]:
    param = "objective.params.class_weights"
    if isinstance(given, list):
        if len(given) != len(classes):
            raise InvalidInput(f"class_weights has {len(given)} values for {len(classes)} classes.", param)
        return [float(each) for each in given]
    if isinstance(given, dict):
        named = {name.casefold(): name for name in classes}
        by_class = {n if n in classes else named.get(n.strip().casefold(), n): value for n, value in given.items()}
        if unknown := sorted(by_class.keys() - set(classes)):
            raise InvalidInput(f"class_weights names {unknown[0]!r}, no class. {suggest(unknown[0], classes)}", param)
        return [by_class.get(name, 1.0) for name in classes]
    totals = np.bincount(label.astype(np.intp), weight, len(classes))
    return [float(totals.mean() / total) if total else 1.0 for total in totals]
