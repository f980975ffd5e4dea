"""A request's objective to a bound loss, with every parameter checked."""

from dataclasses import replace

import numpy as np

from lossforge.errors import InvalidInput, suggest
from lossforge.losses.bound import BoundLoss
from lossforge.losses.catalog import BUILT_IN, TWO_CLASSES
from lossforge.losses.definition import Loss, cost
from lossforge.losses.derivatives import derive
from lossforge.losses.parser import RESERVED, refuse
from lossforge.schemas.losses import LinkName, Objective, ParamInfo, ParamValue, SavedLoss

MAX_LEVELS = 20


def bind(objective: Objective) -> BoundLoss:
    if objective.loss is None:
        return _bind_formula(objective)
    if objective.loss not in BUILT_IN:
        raise InvalidInput(f"Unknown loss {objective.loss!r}. {suggest(objective.loss, BUILT_IN)}", "objective.loss")
    return _bind_params(BUILT_IN[objective.loss], objective.params)


def expand_saved(objective: Objective, saved: SavedLoss) -> Objective:
    """The objective with the saved formula written out, so that a job does not depend on what is saved later."""
    formula = {"loss": None, "formula": saved.formula, "task": saved.task, "link": saved.link}
    return objective.model_copy(update=formula | {"params": {**saved.params, **objective.params}})


def _bind_params(definition: Loss, given: dict[str, ParamValue]) -> BoundLoss:
    known = {param.name: param for param in definition.params}
    for name in sorted(given.keys() - known.keys()):
        message = f"The loss {definition.name} has no parameter {name!r}. {suggest(name, known)}"
        raise InvalidInput(message, f"objective.params.{name}")
    params = {name: _checked(param, given.get(name, param.default)) for name, param in known.items()}
    columns = {
        name: value
        for name, value in params.items()
        if known[name].kind == "number_or_column" and isinstance(value, str)
    }
    return BoundLoss(definition, params, columns)


def _bind_formula(objective: Objective) -> BoundLoss:
    text, binary = objective.formula or "", objective.task == "binary"
    formula = derive(text, binary)
    for name in objective.params:
        if name in RESERVED or name not in formula.arguments:
            reason = "is a reserved name" if name in RESERVED else "does not appear in the formula"
            raise InvalidInput(f"The parameter {name!r} {reason}.", f"objective.params.{name}")
    if not formula.uses_label:
        raise refuse("it does not use the label y")
    allowed: tuple[LinkName, ...] = ("logit",) if binary else ("identity", "log")
    if objective.link not in (None, *allowed):
        raise InvalidInput(f"A {objective.task} formula takes the link {' or '.join(allowed)}.", "objective.link")
    params = tuple(
        cost(name, 0, "").model_copy(update={"default": value, "minimum": -1e30, "maximum": 1e30})
        for name, value in objective.params.items()
    )
    definition = Loss("formula", text, "binary" if binary else "regression", allowed[0], "", "", params)
    given = {name: float(value) if isinstance(value, bool) else value for name, value in objective.params.items()}
    loss = _bind_params(replace(definition, domain=TWO_CLASSES) if binary else definition, given)
    columns = {name: name for name in formula.arguments if name not in loss.params}
    loss = replace(loss, column_names={**loss.column_names, **columns})
    link = objective.link or ("log" if not binary and _is_least_at_log_label(loss) else allowed[0])
    return replace(loss, definition=replace(loss.definition, link=link))


def _is_least_at_log_label(loss: BoundLoss) -> bool:
    """Such a formula treats z as a logarithm; serving z itself would be silently wrong."""
    label = np.array([0.5, 3.0, 20.0])
    columns = dict.fromkeys(loss.column_names, np.ones(3))
    below, at, above = (loss.values(label, np.log(label)[:, None] + step, columns) for step in (-1e-3, 0, 1e-3))
    return bool(((at < below) & (at < above)).all())


def _checked(param: ParamInfo, value: ParamValue) -> ParamValue:
    def wrong(expected: str) -> InvalidInput:
        return InvalidInput(f"{param.name} must be {expected}, not {value!r:.80}.", f"objective.params.{param.name}")

    def in_range(number: ParamValue) -> float:
        low, high = param.minimum or 0.0, param.maximum or 0.0
        words = f"above {low:g} and below {high:g}" if param.exclusive else f"from {low:g} to {high:g}"
        if isinstance(number, bool) or not isinstance(number, int | float):
            raise wrong(f"a number {words}")
        if not (low < number < high if param.exclusive else low <= number <= high):
            raise wrong(words)
        return float(number)

    match param.kind, value:
        case ("flag", bool()) | ("width", "auto") | ("number_or_column", str()) | ("class_weights", "balanced"):
            return value
        case "flag", _:
            raise wrong("true or false")
        case "levels", list() as levels:
            if not 0 < len(set(levels)) == len(levels) <= MAX_LEVELS:
                raise wrong(f"1 to {MAX_LEVELS} different levels")
            return sorted(map(in_range, levels))
        case "class_weights", list() as weights:
            return list(map(in_range, weights))
        case "class_weights", dict() as by_name:
            return {name: in_range(weight) for name, weight in by_name.items()}
        case "class_weights", _:
            raise wrong("weights by class name, a list in class order, or `balanced`")
    return in_range(value)
