"""The table of functions as sympy classes: `fn.exp`, `fn.where` and so on.

They stand in for sympy's own, which reason about complex arguments (slowly, on deep formulas) and lack the forms
that stay accurate at extreme margins: sigmoid, softplus and log-cosh.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import sympy

from lossforge.expressions import FUNCTIONS

Expr = Any
Y, Z = sympy.symbols("y z")


class Primitive(sympy.Function):  # type: ignore[misc]
    @classmethod
    def eval(cls, *args: Expr) -> Expr:
        if all(arg.is_Number for arg in args):
            with np.errstate(all="ignore"):
                return number(float(FUNCTIONS[cls.__name__].compute(*map(np.float64, args))))
        rewrite = _REWRITES.get(cls.__name__)
        return rewrite(*args) if rewrite else None

    def _eval_derivative(self, variable: Expr) -> Expr:
        if (slopes := FUNCTIONS[type(self).__name__].slopes) is None:
            return sympy.S.Zero
        each = slopes(fn, *self.args) if len(self.args) > 1 else [slopes(fn, *self.args)]
        return sympy.Add(*(slope * arg.diff(variable) for slope, arg in zip(each, self.args, strict=True)))


class sign(Primitive):
    def _eval_power(self, exponent: Expr) -> Expr:
        # True but at 0, where it gives the second derivative its limit.
        return sympy.S.One if exponent == 2 else None


class where(Primitive):
    def _eval_derivative(self, variable: Expr) -> Expr:
        condition, yes, no = self.args
        return where(condition, yes.diff(variable), no.diff(variable))


class power(Primitive):
    def _eval_derivative(self, variable: Expr) -> Expr:
        base, exponent = self.args
        through_base = exponent * power(base, exponent - 1) * base.diff(variable)
        if exponent.has(variable):
            return through_base + self * fn.log(base) * exponent.diff(variable)
        return through_base


def number(value: float) -> Expr:
    """Exact, so that a constant factor can be taken out of a loss without a trace."""
    if not (value == 0 or 1e-30 <= abs(value) <= 1e30):
        raise ArithmeticError(f"a constant in it comes to {value:g}; keep constants between 1e-30 and 1e30 in size")
    return sympy.Rational(repr(value))


_SPECIAL = {kind.__name__: kind for kind in (sign, where, power)}
fn = SimpleNamespace(number=number, **{name: _SPECIAL.get(name) or type(name, (Primitive,), {}) for name in FUNCTIONS})
COMPARISONS = (fn.less, fn.at_most, fn.equal)


def _one_plus_exp(x: Expr) -> Expr:
    """The exp(u) in 1 + exp(u), if x has that form."""
    return x - 1 if x.is_Add and isinstance(x - 1, fn.exp) else None


def _log(x: Expr) -> Expr:
    if isinstance(x, fn.exp):
        return x.args[0]
    if isinstance(x, fn.sigmoid):
        return -fn.softplus(-x.args[0])
    if isinstance(x, fn.cosh):
        return fn.log_cosh(x.args[0])
    if isinstance(x, fn.normal_cdf):
        return fn.normal_logcdf(x.args[0])
    return None if (rest := _one_plus_exp(x)) is None else fn.log1p(rest)


def _log1p(x: Expr) -> Expr:
    if isinstance(-x, fn.sigmoid):
        return -fn.softplus((-x).args[0])
    return fn.softplus(x.args[0]) if isinstance(x, fn.exp) else None


def _where(condition: Expr, yes: Expr, no: Expr) -> Expr:
    if condition.is_Number:
        return no if condition == 0 else yes
    return yes if yes == no else None


def _power(base: Expr, exponent: Expr) -> Expr:
    if exponent == -1 and (rest := _one_plus_exp(base)) is not None:
        return fn.sigmoid(-rest.args[0])
    if exponent.is_Integer:
        return base**exponent
    if exponent == sympy.S.Half:
        return fn.sqrt(base)
    return fn.exp(exponent * fn.log(base)) if isinstance(base, fn.exp | fn.sigmoid) else None


# Each gives an equal form that is simpler or more accurate, or None.
_REWRITES: dict[str, Callable[..., Expr]] = {"log": _log, "log1p": _log1p, "where": _where, "power": _power}
