"""The functions that a formula is made of, each with its derivative.

They stand in for sympy's own, which reason about complex arguments (slowly, on deep formulas) and lack the forms
that stay accurate at extreme margins: sigmoid, softplus and log-cosh. A class's name is the name of the function
that computes it in `double` and in `single`.
"""

from typing import Any

import numpy as np
import sympy

from lossforge.losses import double

Expr = Any
Y, Z = sympy.symbols("y z")


class Primitive(sympy.Function):  # type: ignore[misc]
    @classmethod
    def eval(cls, *args: Expr) -> Expr:
        if all(arg.is_Number for arg in args):
            with np.errstate(all="ignore"):
                return number(float(getattr(double, cls.__name__)(*map(np.float64, args))))
        return cls.rewritten(*args)

    @classmethod
    def rewritten(cls, *args: Expr) -> Expr:
        """An equal form that is more accurate, if there is one."""
        return None

    def slope(self, x: Expr) -> Expr:
        return sympy.S.Zero

    def _eval_derivative(self, variable: Expr) -> Expr:
        slope = self.slope(self.args[0])
        return slope if slope == 0 else slope * self.args[0].diff(variable)


def number(value: float) -> Expr:
    """Exact, so that a constant factor can be taken out of a loss without a trace."""
    if not (value == 0 or 1e-30 <= abs(value) <= 1e30):
        raise ArithmeticError(f"a constant in it comes to {value:g}; keep constants between 1e-30 and 1e30 in size")
    return sympy.Rational(repr(value))


def rest_after_one(x: Expr, kind: type) -> Expr:
    """The f in 1 + f, if x has that form with f of this kind."""
    return x - 1 if x.is_Add and isinstance(x - 1, kind) else None


class exp(Primitive):
    def slope(self, x: Expr) -> Expr:
        return self


class log(Primitive):
    @classmethod
    def rewritten(cls, *args: Expr) -> Expr:
        (x,) = args
        if isinstance(x, exp):
            return x.args[0]
        if isinstance(x, sigmoid):
            return -softplus(-x.args[0])
        if isinstance(x, cosh):
            return log_cosh(x.args[0])
        return None if (rest := rest_after_one(x, exp)) is None else log1p(rest)

    def slope(self, x: Expr) -> Expr:
        return 1 / x


class log1p(Primitive):
    @classmethod
    def rewritten(cls, *args: Expr) -> Expr:
        (x,) = args
        if isinstance(-x, sigmoid):
            return -softplus((-x).args[0])
        return softplus(x.args[0]) if isinstance(x, exp) else None

    def slope(self, x: Expr) -> Expr:
        return 1 / (1 + x)


class sqrt(Primitive):
    def slope(self, x: Expr) -> Expr:
        return 1 / (2 * self)


class sigmoid(Primitive):
    def slope(self, x: Expr) -> Expr:
        return self * sigmoid(-x)


class softplus(Primitive):
    def slope(self, x: Expr) -> Expr:
        return sigmoid(x)


class tanh(Primitive):
    def slope(self, x: Expr) -> Expr:
        return 4 * sigmoid(2 * x) * sigmoid(-2 * x)  # 1 - tanh² would cancel


class cosh(Primitive):
    def slope(self, x: Expr) -> Expr:
        return self * tanh(x)


class log_cosh(Primitive):
    def slope(self, x: Expr) -> Expr:
        return tanh(x)


class absolute(Primitive):
    def slope(self, x: Expr) -> Expr:
        return sign(x)


class sign(Primitive):
    def _eval_power(self, exponent: Expr) -> Expr:
        # True but at 0, where it gives the second derivative its limit.
        return sympy.S.One if exponent == 2 else None


class less(Primitive):
    pass


class at_most(Primitive):
    pass


class equal(Primitive):
    pass


class where(Primitive):
    @classmethod
    def rewritten(cls, *args: Expr) -> Expr:
        condition, yes, no = args
        if condition.is_Number:
            return no if condition == 0 else yes
        return yes if yes == no else None

    def _eval_derivative(self, variable: Expr) -> Expr:
        condition, yes, no = self.args
        return where(condition, yes.diff(variable), no.diff(variable))


class power(Primitive):
    @classmethod
    def rewritten(cls, *args: Expr) -> Expr:
        base, exponent = args
        if exponent == -1 and (rest := rest_after_one(base, exp)) is not None:
            return sigmoid(-rest.args[0])
        if exponent.is_Integer:
            return base**exponent
        if exponent == sympy.S.Half:
            return sqrt(base)
        return exp(exponent * log(base)) if isinstance(base, exp | sigmoid) else None

    def _eval_derivative(self, variable: Expr) -> Expr:
        base, exponent = self.args
        through_base = exponent * power(base, exponent - 1) * base.diff(variable)
        return through_base + self * log(base) * exponent.diff(variable) if exponent.has(variable) else through_base
