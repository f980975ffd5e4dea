"""An expression in the words that a formula is typed in."""

from sympy.printing.str import StrPrinter

from lossforge.losses.symbolic import COMPARISONS, Expr

_SIGNS = {"less": " < ", "at_most": " <= ", "equal": " == "}


def as_text(expr: Expr) -> str:
    return str(_Printer().doprint(expr))


class _Printer(StrPrinter):  # type: ignore[misc]
    def _print_Function(self, expr: Expr) -> str:
        name, args = type(expr).__name__, [self._print(arg) for arg in expr.args]
        if name in _SIGNS:
            return f"({_SIGNS[name].join(args)})"
        if name == "power":
            return f"(({args[0]})**({args[1]}))"
        if name == "where" and isinstance(expr.args[0], COMPARISONS):
            args[0] = args[0][1:-1]
        return f"{'abs' if name == 'absolute' else name}({', '.join(args)})"
