"""What a typed formula predicts: an expression in its margins that is on the target's scale."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import sympy

from lossforge.errors import InvalidInput, suggest
from lossforge.losses.bound import BoundLoss
from lossforge.losses.codegen import to_program
from lossforge.losses.equations import equations
from lossforge.losses.parser import parse, place_of
from lossforge.losses.printing import as_text
from lossforge.losses.symbolic import Expr, fn
from lossforge.runtime.arrays import Floats
from lossforge.schemas.losses import Predict

PROBES = np.array([0.3, 1.1, 2.5])
STEPS = np.array([1e-3, 1e-2, 0.1, 1, 10, 100])


def with_prediction(loss: BoundLoss, given: Predict | None) -> BoundLoss:
    """Its link is `formula` with no `predict` where the prediction is neither given nor can be worked out."""
    margins = loss.definition.margins
    if given is not None:
        _check_names(loss, given)
    predict = given or (None if (found := _work_out(loss)) is None else as_text(found))
    if len(margins) == 1 and isinstance(predict, str):
        margin, expression = loss.formula.margin, parse(predict, False)
        if expression in (margin, fn.exp(margin)):
            return replace(
                loss, definition=replace(loss.definition, link="identity" if expression == margin else "log")
            )
    return replace(loss, definition=replace(loss.definition, link="formula", predict=predict))


def _check_names(loss: BoundLoss, given: Predict) -> None:
    margins = loss.definition.margins
    known = [*margins, *(name for name in loss.params if name not in loss.column_names)]
    for text in given.values() if isinstance(given, Mapping) else [given]:
        names = sorted(symbol.name for symbol in parse_prediction(text).free_symbols)
        for name in (name for name in names if name not in known):
            unknown = f"`predict` uses {name!r} at character {place_of(name, text)}, which is no margin or number"
            raise InvalidInput(f"{unknown} in `params`. {suggest(name, known)}", "objective.predict")
        if not set(names) & set(margins):
            raise InvalidInput(
                f"`predict` uses no margin in {text!r:.80}, so it is the same on every row.", "objective.predict"
            )


def parse_prediction(text: str) -> Expr:
    try:
        return parse(text, False)
    except InvalidInput as error:
        raise InvalidInput(error.message.replace("The formula", "`predict`", 1), "objective.predict") from None


def _work_out(loss: BoundLoss) -> Expr:
    margins = loss.definition.margins
    if len(margins) == 1 and _is_least_at_log_label(loss):
        return fn.exp(loss.formula.margin)
    allowed = {*margins, *(name for name in loss.params if name not in loss.column_names)}
    stated = []
    for formula in loss.formulas:
        found = equations(formula, margins)
        if any(each.is_direct for each in found):
            stated.append([formula.margin])
        elif labels := [each.label for each in found if _uses_only(each.label, allowed)]:
            stated.append(labels)
    if len(margins) > 1:  # two margins that both face the label are the ends of an interval, or the like
        return stated[0][0] if len(stated) == 1 else None
    margin, compared = loss.formula.margin, stated[0] if stated else []
    if compared == [margin]:
        return margin
    usual = [margin, fn.exp(margin), fn.sigmoid(margin), fn.exp(-margin), 1 / margin, fn.normal_cdf(margin)]
    best = next((label for label in [*compared, *usual] if _is_least_where(loss, label)), None)
    return compared[0] if best is None and len(compared) == 1 else best


def _uses_only(expr: Expr, names: set[str]) -> bool:
    return expr is not None and {symbol.name for symbol in expr.free_symbols} <= names


def _is_least_at_log_label(loss: BoundLoss) -> bool:
    label = np.array([0.5, 3.0, 20.0])
    columns = dict.fromkeys(loss.column_names, np.ones(3))
    below, at, above = (loss.values(label, np.log(label)[:, None] + step, columns) for step in (-1e-3, 0, 1e-3))
    return bool(((at < below) & (at < above)).all())


@np.errstate(all="ignore")
def _is_least_where(loss: BoundLoss, prediction: Expr) -> bool:
    """Whether a row's loss is least when this expression gives its label. A column may be a flag, so 0 is tried too."""
    numbers = {name: float(value) for name, value in loss.params.items() if isinstance(value, int | float)}
    program = to_program([prediction], [loss.formula.margin, *map(sympy.Symbol, numbers)])
    for probes in PROBES, PROBES / 3:  # the second are for a margin that is a share
        (label,) = program.run([probes, *numbers.values()])
        if any(_is_least_at(loss, label, probes, filling) for filling in (1.0, 0.0)):
            return True
    return False


def _is_least_at(loss: BoundLoss, label: Floats, margins: Floats, filling: float) -> bool:
    arguments = loss.arguments(label, dict.fromkeys(loss.column_names, np.full(len(label), filling)))
    # Rounding may put the exact point on the wrong side of a step.
    near, above, below = (
        np.nan_to_num(loss.formula.value(label, margins + steps[:, None], arguments), nan=np.inf, posinf=np.inf)
        for steps in (np.array([-1e-9, 0, 1e-9]), STEPS, -STEPS)
    )
    least = near.min(axis=0)
    slack = 1e-9 * np.abs(least)
    return all((side >= least - slack).all() and (side > least + slack).any(axis=0).all() for side in (above, below))
