"""A request's objective to a bound loss, with every parameter checked."""

from dataclasses import replace
from itertools import pairwise

from lossforge.errors import InvalidInput, suggest
from lossforge.losses.bound import BoundLoss
from lossforge.losses.catalog import BUILT_IN, TWO_CLASSES
from lossforge.losses.definition import Loss, cost
from lossforge.losses.derivatives import derive
from lossforge.losses.equations import equations
from lossforge.losses.parser import RESERVED, refuse
from lossforge.losses.prediction import parse_prediction, with_prediction
from lossforge.schemas.base import FEWEST_ORDERED
from lossforge.schemas.losses import LinkName, Objective, ParamInfo, ParamValue, Predict, SavedLoss

MAX_LEVELS = 20


def bind(objective: Objective) -> BoundLoss:
    if objective.loss is None:
        return _bind_formula(objective)
    if objective.loss not in BUILT_IN:
        raise InvalidInput(f"Unknown loss {objective.loss!r}. {suggest(objective.loss, BUILT_IN)}", "objective.loss")
    return _bind_params(BUILT_IN[objective.loss], objective.params)


def expand_saved(objective: Objective, saved: SavedLoss) -> Objective:
    """The objective with the saved formula written out, so that a job does not depend on what is saved later."""
    formula = {"loss": None} | saved.model_dump(include={"formula", "task", "link", "margins", "predict"})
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


def try_deriving(objective: Objective) -> None:
    """All the work on a typed formula whose time has no bound. The parameters play no part in it."""
    margins = tuple(objective.margins or ["z"])
    for margin in margins:
        equations(derive(objective.formula or "", objective.task == "binary", margin), margins)
    _names_in(objective.predict)


def _names_in(predict: Predict | None) -> set[str]:
    texts = [predict] if isinstance(predict, str) else (predict or {}).values()
    return {symbol.name for text in texts for symbol in parse_prediction(text).free_symbols}


def _bind_formula(objective: Objective) -> BoundLoss:
    text, binary, margins = objective.formula or "", objective.task == "binary", tuple(objective.margins or ["z"])
    formula, *_ = [derive(text, binary, margin) for margin in margins]
    names = [name for name in formula.arguments if name not in margins]
    for name in objective.params:
        if name in (*RESERVED, *margins) or name not in {*names, *_names_in(objective.predict)}:
            reason = "is a reserved name" if name in (*RESERVED, *margins) else "does not appear in the formula"
            raise InvalidInput(f"The parameter {name!r} {reason}.", f"objective.params.{name}")
    if not formula.uses_label:
        raise refuse("it does not use the label y")
    if "z" in names:
        raise refuse(f"it uses z, but its margins are {', '.join(margins)}")
    allowed: tuple[LinkName, ...] = ("logit",) if binary else ("identity", "log")
    if objective.link not in (None, *allowed):
        raise InvalidInput(f"A {objective.task} formula takes the link {' or '.join(allowed)}.", "objective.link")
    params = tuple(
        cost(name, 0, "").model_copy(update={"default": value, "minimum": -1e30, "maximum": 1e30})
        for name, value in objective.params.items()
    )
    link = objective.link or allowed[0]
    definition = Loss("formula", text, "binary" if binary else "regression", link, "", "", params, margins=margins)
    given = {name: float(value) if isinstance(value, bool) else value for name, value in objective.params.items()}
    loss = _bind_params(replace(definition, domain=TWO_CLASSES) if binary else definition, given)
    columns = {name: name for name in names if name not in loss.params}
    loss = replace(loss, column_names={**loss.column_names, **columns})
    return loss if binary or objective.link else with_prediction(loss, objective.predict)


def _rise(numbers: list[float]) -> bool:
    return all(after - before > 1e-9 for before, after in pairwise(numbers))


def _is_baseline(shares: dict[str, float]) -> bool:
    try:
        points = sorted((float(time), share) for time, share in shares.items())
    except ValueError:
        return False
    usable = len(points) <= 100 and all(0 <= time < 1e30 and 0 < share < 1 for time, share in points)
    return usable and all(before[1] <= after[1] for before, after in pairwise(points))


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
        case (
            ("flag", bool())
            | ("width" | "fitted" | "order" | "cuts" | "baseline", "auto")
            | ("number_or_column", str())
            | ("class_weights", "balanced")
        ):
            return value
        case "fitted", bool():
            return float(value)
        case "flag", _:
            raise wrong("true or false")
        case "levels", list() as levels:
            if not 0 < len(set(levels)) == len(levels) <= MAX_LEVELS:
                raise wrong(f"1 to {MAX_LEVELS} different levels")
            return sorted(map(in_range, levels))
        case "order", str() as names:
            return _checked(param, [name.strip() for name in names.split(",")])
        case "order", list() as names if FEWEST_ORDERED <= len(set(names)) == len(names):
            return [name if isinstance(name, str) else f"{name:.15g}" for name in names]
        case "order", _:
            raise wrong(f"a list of {FEWEST_ORDERED} or more different classes, from the lowest to the highest")
        case "cuts", list() as cuts if len(cuts) >= FEWEST_ORDERED - 1 and _rise(list(map(in_range, cuts))):
            return cuts
        case "cuts", _:
            raise wrong("`auto`, or a list of rising numbers with one between each class and the next")
        case "baseline", dict() as shares if _is_baseline(shares):
            return shares
        case "baseline", _:
            raise wrong("`auto`, or up to 100 times, each with the share above 0 and below 1 that has ended by then")
        case "class_weights", list() as weights:
            return list(map(in_range, weights))
        case "class_weights", dict() as by_name:
            return {name: in_range(weight) for name, weight in by_name.items()}
        case "class_weights", _:
            raise wrong("weights by class name, a list in class order, or `balanced`")
    return in_range(value)
