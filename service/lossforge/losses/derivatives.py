"""A formula with its first two derivatives in the margin."""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy
from sympy.printing.str import StrPrinter

from lossforge.losses import double
from lossforge.losses import symbolic as fn
from lossforge.losses.codegen import function_source
from lossforge.losses.parser import MAX_SIZE, PROBABILITIES, parse, refuse, size
from lossforge.losses.symbolic import Expr, Y, Z
from lossforge.runtime.arrays import Floats

Arguments = Mapping[str, float | Floats]

_MAX_DERIVED_BITS, _MAX_DERIVED_EXPONENT = 4000, 500
# The generated code keeps every value that it computes, and a long formula has thousands.
_ROWS_AT_ONCE = 2**14


class Formula:
    def __init__(self, value: Expr) -> None:
        self.arguments: list[str] = sorted(symbol.name for symbol in value.free_symbols - {Y, Z})
        self.uses_label: bool = value.has(Y)
        self._value = value
        # A constant factor is kept apart, so that safe curvature can leave it out exactly.
        self._factor, shape = value.as_content_primitive()
        try:
            gradient = _tidy(shape.diff(Z))
            # Differentiating multiplies a formula's size, so the first derivative is measured before the second.
            if size(gradient) > MAX_SIZE:
                raise refuse("its derivative is too large; write it with fewer nested terms")
            self.unscaled = (gradient, _tidy(gradient.diff(Z)))
            self.derivatives = tuple(self._factor * derivative for derivative in self.unscaled)
            _check_numbers(sympy.Tuple(*self.unscaled, *self.derivatives))
        except ArithmeticError as error:
            raise refuse(f"in its derivative, {error}") from None
        if gradient == 0:
            raise refuse("its gradient in the margin z is zero everywhere, so there is nothing to learn")

    def value(self, label: Floats, margin: Floats, arguments: Arguments) -> Floats:
        return self._call(self._value_function, label, margin, arguments)[0]

    def slopes(self, label: Floats, margin: Floats, arguments: Arguments) -> tuple[Floats, Floats]:
        gradient, hessian = self._call(self._slopes_function, label, margin, arguments)
        return gradient, hessian

    def texts(self) -> tuple[str, str]:
        gradient, hessian = (_Printer().doprint(_in_probabilities(derivative)) for derivative in self.derivatives)
        return gradient, hessian

    @cached_property
    def _value_function(self) -> Callable[..., Any]:
        return self._define([self._value])

    @cached_property
    def _slopes_function(self) -> Callable[..., Any]:
        return self._define(list(self.derivatives))

    def _define(self, results: list[Expr]) -> Callable[..., Any]:
        namespace: dict[str, Any] = {"fn": double}
        exec(function_source("generated", results, self.arguments), namespace)
        function: Callable[..., Any] = namespace["generated"]
        return function

    def _call(self, function: Callable[..., Any], label: Floats, margin: Floats, arguments: Arguments) -> list[Floats]:
        values = [np.asarray(arguments[name], np.float64) for name in self.arguments]
        shape = np.broadcast(label, margin).shape
        with np.errstate(all="ignore"):
            if len(shape) != 1 or shape[0] <= _ROWS_AT_ONCE:
                return [r if np.shape(r) == shape else np.full(shape, r) for r in function(label, margin, *values)]
            results: list[Floats] = []
            for start in range(0, shape[0], _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                parts = function(
                    *(each[rows] if np.shape(each) == shape else each for each in (label, margin, *values))
                )
                results = results or [np.empty(shape, np.asarray(part).dtype) for part in parts]
                for result, part in zip(results, parts, strict=True):
                    result[rows] = part
        return results


@lru_cache(maxsize=256)
def derive(text: str, classes: bool) -> Formula:
    return Formula(parse(text, classes))


def _check_numbers(expr: Expr) -> None:
    """Exact arithmetic can give what floats, or the generated code, cannot hold."""
    if expr.has(sympy.nan, sympy.zoo):
        raise ArithmeticError("it divides by zero")
    for number in expr.atoms(sympy.Rational):
        digits = max(abs(number.p), number.q).bit_length()
        if number and not (digits < _MAX_DERIVED_BITS and 1e-300 < abs(float(number)) < 1e300):
            raise ArithmeticError("a constant comes to more digits than a float holds; use smaller exponents")
    if any(abs(power.exp) > _MAX_DERIVED_EXPONENT for power in expr.atoms(sympy.Pow)):
        raise ArithmeticError(f"an exponent comes to more than {_MAX_DERIVED_EXPONENT}")


def _tidy(expr: Expr) -> Expr:
    """Over one denominator where that is shorter, since terms that would cancel in float32 then cancel exactly."""
    return min(expr, sympy.together(expr), key=size) if size(expr) < 300 else expr


def _in_probabilities(expr: Expr) -> Expr:
    """Back in terms of p and pt, as people write it."""
    if not expr.has(fn.sigmoid):
        return expr
    plain = {(2 * Y - 1) ** 2: 1, (1 - 2 * Y) ** 2: 1, 1 - 2 * Y: -sympy.Symbol("(2*y - 1)")}
    plain[2 * Y - 1] = -plain[1 - 2 * Y]
    for name, probability in PROBABILITIES.items():
        for margin, text in (probability.args[0], name), (-probability.args[0], f"(1 - {name})"):
            plain |= {fn.sigmoid(margin): sympy.Symbol(text), fn.softplus(-margin): -fn.log(sympy.Symbol(text))}

    def as_power(argument: Expr) -> Expr:
        logs = [factor for factor in sympy.Mul.make_args(argument) if isinstance(factor, fn.log)]
        return logs[0].args[0] ** (argument / logs[0]) if logs else fn.exp(argument)

    expr = expr.xreplace(plain).replace(fn.exp, as_power).xreplace({plain[2 * Y - 1] ** 2: 1})
    return sympy.factor_terms(expr) if size(expr) < MAX_SIZE else expr


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Function(self, expr: Expr) -> str:
        name, args = type(expr).__name__, [self._print(arg) for arg in expr.args]
        if sign := {"less": " < ", "at_most": " <= ", "equal": " == "}.get(name):
            return f"({sign.join(args)})"
        if name == "where" and type(expr.args[0]).__name__ in ("less", "at_most", "equal"):
            args[0] = args[0][1:-1]
        return f"{'abs' if name == 'absolute' else name}({', '.join(args)})"
