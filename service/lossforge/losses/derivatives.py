"""A formula with its first two derivatives in the margin."""

from collections.abc import Mapping
from functools import cached_property, lru_cache

import sympy

from lossforge.expressions import Program
from lossforge.losses.codegen import to_program
from lossforge.losses.parser import MAX_SIZE, PROBABILITIES, parse, refuse, size
from lossforge.losses.printing import as_text
from lossforge.losses.symbolic import Expr, Y, fn
from lossforge.runtime.arrays import Floats

Arguments = Mapping[str, float | Floats]

_MAX_DERIVED_BITS, _MAX_DERIVED_EXPONENT = 4000, 500


class Formula:
    """As a function of one margin. Any other margins are among its `arguments`."""

    def __init__(self, value: Expr, margin: Expr) -> None:
        if not value.has(margin):
            raise refuse(f"it does not depend on the margin {margin}, so there is nothing to learn")
        self.expression, self.margin = value, margin
        self.arguments: list[str] = sorted(symbol.name for symbol in value.free_symbols - {Y, margin})
        self.uses_label: bool = value.has(Y)
        # A constant factor is kept apart, so that safe curvature can leave it out exactly.
        self._factor, shape = value.as_content_primitive()
        try:
            gradient = _tidy(shape.diff(margin))
            # Differentiating multiplies a formula's size, so the first derivative is measured before the second.
            if size(gradient) > MAX_SIZE:
                raise refuse("its derivative is too large; write it with fewer nested terms")
            self.unscaled = (gradient, _tidy(gradient.diff(margin)))
            self.derivatives = tuple(self._factor * derivative for derivative in self.unscaled)
            _check_numbers(sympy.Tuple(*self.unscaled, *self.derivatives))
        except ArithmeticError as error:
            raise refuse(f"in its derivative, {error}") from None

    def value(self, label: Floats, margin: Floats, arguments: Arguments) -> Floats:
        return self.run(self._value_program, label, margin, arguments)[0]

    def slopes(self, label: Floats, margin: Floats, arguments: Arguments) -> tuple[Floats, Floats]:
        gradient, hessian = self.run(self.slopes_program, label, margin, arguments)
        return gradient, hessian

    def texts(self) -> tuple[str, str]:
        gradient, hessian = (as_text(_in_probabilities(derivative)) for derivative in self.derivatives)
        return gradient, hessian

    def program(self, *results: Expr) -> Program:
        """Its inputs are the label, the margin, and then the arguments."""
        return to_program(results, [Y, self.margin, *map(sympy.Symbol, self.arguments)])

    def run(self, program: Program, label: Floats, margin: Floats, arguments: Arguments) -> list[Floats]:
        return program.run([label, margin, *(arguments[name] for name in self.arguments)])

    @cached_property
    def slopes_program(self) -> Program:
        return self.program(*self.derivatives)

    @cached_property
    def _value_program(self) -> Program:
        return self.program(self.expression)


@lru_cache(maxsize=256)
def derive(text: str, classes: bool, margin: str = "z") -> Formula:
    return Formula(parse(text, classes), sympy.Symbol(margin))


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
