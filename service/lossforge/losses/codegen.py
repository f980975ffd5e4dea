"""Expressions to straight-line Python that calls the primitives in `double` or `single`.

The code holds only numbers, the primitives' names and numbered variables. No text of the user's reaches it.
"""

from collections.abc import Sequence
from functools import cache

import sympy

from lossforge.losses.symbolic import Expr, Y, Z


def function_source(name: str, results: Sequence[Expr], arguments: Sequence[str]) -> str:
    """`def name(y, z, a0, a1, …)`, which returns `results` as a tuple. Shared parts are computed once."""
    known = {Y: "y", Z: "z"} | {sympy.Symbol(argument): f"a{i}" for i, argument in enumerate(arguments)}
    lines = [f"def {name}({', '.join(known.values())}):"]

    def variable(expr: Expr) -> str:
        if expr not in known:
            code = operation(expr)
            known[expr] = f"v{len(lines)}"
            lines.append(f"    {known[expr]} = {code}")
        return known[expr]

    def operation(expr: Expr) -> str:
        if expr.is_Number:
            return f"fn.real({float(expr)!r})"
        if expr.is_Add:
            return " + ".join(map(variable, expr.args))
        if expr.is_Mul:
            # A plain negation lets LLVM see that f(x) and f(-x) share their costly part.
            return f"-{variable(-expr)}" if expr.args[0].is_Number and expr.args[0] < 0 else product(expr.args)
        if expr.is_Pow:
            return product([expr.base] * int(expr.exp)) if expr.exp > 0 else f"fn.real(1) / {variable(1 / expr)}"
        return f"fn.{type(expr).__name__}({', '.join(map(variable, expr.args))})"

    def product(factors: Sequence[Expr]) -> str:
        # The deepest factor is ready last, so the others are multiplied while it is computed.
        return " * ".join(map(variable, sorted(factors, key=depth)))

    @cache
    def depth(expr: Expr) -> int:
        return max((1 + depth(arg) for arg in expr.args), default=0)

    returned = "".join(f"{variable(result)}, " for result in results)
    return "\n".join([*lines, f"    return ({returned})\n"])
