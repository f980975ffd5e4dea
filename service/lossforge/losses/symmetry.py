"""Changes of unit that leave a loss's minimiser alone, read from its gradient's structure."""

import math
from collections.abc import Mapping

import sympy

from lossforge.losses.bound import BoundLoss
from lossforge.losses.symbolic import COMPARISONS, Expr, Primitive, Y, fn


def ignores_shift(loss: BoundLoss) -> bool:
    """Whether adding one number to both label and margin changes nothing."""
    numbers, margin = _numbers(loss), loss.formula.margin

    def free(expr: Expr) -> bool:
        expr = _taken_branch(expr, numbers)
        if isinstance(expr, COMPARISONS):
            return free(expr.args[0] - expr.args[1])
        if expr.is_Add:
            terms = expr.as_coefficients_dict()
            return bool(terms.pop(Y, 0) + terms.pop(margin, 0) == 0) and all(map(free, terms))
        return expr not in (Y, margin) and all(map(free, expr.args))

    return free(loss.formula.unscaled[0])


def ignores_unit(loss: BoundLoss) -> bool:
    """Whether scaling label, prediction and widths together only multiplies the gradient by a constant."""
    margin, log_link = loss.formula.margin, loss.definition.link == "log"
    degrees = dict.fromkeys([*map(sympy.Symbol, loss.named("width")), Y], 1.0) | {margin: math.nan if log_link else 1.0}
    return not math.isnan(_degree(loss.formula.unscaled[0], degrees, _numbers(loss), margin if log_link else None))


def common_factors(loss: BoundLoss) -> list[str]:
    """Parameters which, scaled together, only scale the loss."""
    kinds = ("number", "number_or_column", "class_weights")
    names = [name for kind in kinds for name in loss.named(kind) if name not in loss.column_names]
    for group in (names, *([name] for name in names)):
        if _degree(loss.formula.unscaled[0], dict.fromkeys(map(sympy.Symbol, group), 1.0), _numbers(loss)) > 0:
            return group
    return []


def _numbers(loss: BoundLoss) -> dict[Expr, Expr]:
    return {sympy.Symbol(n): sympy.Rational(float(v)) for n, v in loss.params.items() if isinstance(v, int | float)}


def _taken_branch(expr: Expr, numbers: Mapping[Expr, Expr]) -> Expr:
    while isinstance(expr, fn.where) and expr.args[0] in numbers:
        expr = expr.args[1] if numbers[expr.args[0]] else expr.args[2]
    return expr


def _degree(root: Expr, degrees: Mapping[Expr, float], numbers: Mapping[Expr, Expr], log_margin: Expr = None) -> float:
    """The d for which scaling each symbol by c**degree scales `root` by c**d. NaN if there is none.

    `log_margin` is the margin, where it is the prediction's logarithm.
    """

    def shared(parts: list[Expr]) -> float:
        found = [degree(part) for part in parts if part != 0] or [0.0]
        return found[0] if all(abs(d - found[0]) < 1e-12 for d in found) else math.nan

    def constant(expr: Expr) -> float:
        plain = expr.free_symbols <= numbers.keys() - degrees.keys() and not expr.atoms(Primitive)
        return float(value) if plain and (value := expr.xreplace(numbers)).is_Rational else math.nan

    def degree(expr: Expr) -> float:
        expr = _taken_branch(expr, numbers)
        if not expr.free_symbols & degrees.keys():
            return 0.0
        if expr.is_Symbol:
            return degrees[expr]
        if expr.is_Add or isinstance(expr, fn.absolute):
            return shared(expr.args)
        if expr.is_Mul:
            return sum(map(degree, expr.args))
        if expr.is_Pow or isinstance(expr, fn.power):
            return (
                0.0
                if degree(expr.args[0]) == degree(expr.args[1]) == 0
                else degree(expr.args[0]) * constant(expr.args[1])
            )
        if isinstance(expr, fn.sqrt):
            return degree(expr.args[0]) / 2
        if isinstance(expr, (*COMPARISONS, fn.sign)):
            return 0 * shared(expr.args)
        if isinstance(expr, fn.where):
            return 0 * degree(expr.args[0]) + shared(expr.args[1:])
        if log_margin is not None and isinstance(expr, fn.exp):
            return constant(expr.args[0] / log_margin)  # exp(a z) is the prediction to the power a
        return 0.0 if all(degree(arg) == 0 for arg in expr.args) else math.nan

    return degree(root)
