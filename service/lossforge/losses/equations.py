"""Where a formula sets a margin against the label, as `z - log1p(y)` and `y > z` do, and what follows from that."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy

from lossforge.expressions import FUNCTIONS
from lossforge.losses.bound import BoundLoss, Columns
from lossforge.losses.derivatives import Formula
from lossforge.losses.parser import size
from lossforge.losses.symbolic import COMPARISONS, Expr, Primitive, Y, fn
from lossforge.runtime.arrays import Floats

# `z - 1.1 * y` is a mark-up on the target's scale. `z - y / 60` is another unit.
MOST_MARK_UP = 2


class Equation(NamedTuple):
    """The two sides that the formula compares, solved for each in turn. None where that cannot be done."""

    margin: Expr  # in terms of the label
    label: Expr  # in terms of the margin

    @property
    def is_direct(self) -> bool:
        """Whether the margin is on the target's own scale."""
        if self.margin is None or (slope := self.margin.diff(Y)).has(Y):
            return False
        return not slope.is_Number or bool(1 / MOST_MARK_UP <= slope <= MOST_MARK_UP)


@lru_cache(maxsize=256)
def equations(formula: Formula, margins: Sequence[str]) -> list[Equation]:
    """For the formula's own margin, the simplest first."""
    margin, found = formula.margin, []
    others = {sympy.Symbol(name) for name in margins} - {margin}
    for own, rest in _sides(formula.expression, margin):
        # Another margin may scale the margin's side or the label's, as in (y - m) / exp(s), but not join them.
        if not (own.has(Y) or rest.has(margin) or (own.free_symbols | rest.free_symbols) & others) and rest.has(Y):
            found.append(Equation(_solve(own, margin, rest), _solve(rest, Y, own)))
    return sorted(dict.fromkeys(found), key=lambda each: size(each.margin) if each.margin is not None else 10**6)


def matching_margins(loss: BoundLoss, margin: int, label: Floats, columns: Columns) -> Floats | None:
    """For each row, the value at which this margin meets the label. None if the formula never compares the two."""
    if loss.definition.link in ("identity", "log"):
        with np.errstate(all="ignore"):
            return label if loss.definition.link == "identity" else np.log(label)
    if loss.definition.takes_intervals and margin == 0:
        ends = loss.arguments(label, columns)
        return np.asarray((ends["low"] + ends["high"]) / 2)
    formula = loss.formulas[margin]
    for equation in equations(formula, loss.definition.margins) if loss.definition.link == "formula" else []:
        if equation.margin is not None:
            unused = dict.fromkeys(loss.definition.margins, 0.0)
            arguments = {**unused, **loss.arguments(label, columns)}
            return formula.run(formula.program(equation.margin), label, np.zeros(()), arguments)[0]
    return None


def _sides(root: Expr, margin: Expr) -> Iterator[tuple[Expr, Expr]]:
    """Each sum, comparison and ratio, as its part with the margin and the part that this is set against."""
    for node in sympy.preorder_traversal(root):
        if isinstance(node, COMPARISONS):
            node = node.args[0] - node.args[1]
        # The loss as a whole is a sum of costs, and compares nothing.
        if node.is_Add and node != root:
            rest, own = node.as_independent(margin, as_Add=True)
            yield own, -rest
        elif node.is_Mul and ({margin, 1 / Y} <= set(node.args) or {1 / margin, Y} <= set(node.args)):
            yield margin, Y


def _solve(side: Expr, unknown: Expr, other: Expr) -> Expr:
    """The unknown for which `side` equals `other`, found by undoing one operation at a time."""
    try:
        while side != unknown:
            if side.is_Add or side.is_Mul:
                rest, inner = side.as_independent(unknown, as_Add=bool(side.is_Add))
                if inner == side:
                    return _solve_odds(side, unknown, other)
                side, other = inner, other - rest if side.is_Add else other / rest
            elif (side.is_Pow or isinstance(side, fn.power)) and not side.args[1].has(unknown):
                side, other = side.args[0], fn.power(other, 1 / side.args[1])
            elif isinstance(side, Primitive) and (inverse := FUNCTIONS[type(side).__name__].inverse):
                side, other = side.args[0], inverse(fn, other)
            else:
                return None
    except ArithmeticError:
        return None
    return other


def _solve_odds(side: Expr, unknown: Expr, other: Expr) -> Expr:
    """The one form that holds the unknown twice and that people often write."""
    if side == unknown / (1 - unknown):
        return fn.sigmoid(fn.log(other))
    is_logit = side in (fn.log(unknown) - fn.log(1 - unknown), fn.log(unknown) - fn.log1p(-unknown))
    return fn.sigmoid(other) if is_logit else None
