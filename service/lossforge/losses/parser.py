"""A formula's text to a sympy expression, through an allow-list over Python's syntax tree. Nothing is evaluated."""

import ast
import functools
import re
import warnings
from collections.abc import Callable

import sympy

from lossforge.errors import InvalidInput, suggest
from lossforge.expressions import FUNCTIONS
from lossforge.losses.symbolic import Expr, Y, Z, fn

MAX_LENGTH = 1000
MAX_DEPTH = 24
MAX_TERMS = 120
MAX_SIZE = 800
MAX_EXPONENT = 16
MAX_DEGREE = MAX_EXPONENT**2
MAX_NUMBER_BITS = 256

PROBABILITIES = {"p": fn.sigmoid(Z), "pt": fn.sigmoid((2 * Y - 1) * Z)}
RESERVED = ("y", "z", *PROBABILITIES)


def _add(a: Expr, b: Expr) -> Expr:
    total = a + b
    # 1 - sigmoid(x) loses every digit for large x; sigmoid(-x) loses none.
    if total.is_Add and isinstance(rest := 1 - total, fn.sigmoid | fn.normal_cdf):
        return rest.func(-rest.args[0])
    return total


def _power(base: Expr, exponent: Expr) -> Expr:
    if exponent.is_Number and abs(exponent) > MAX_EXPONENT:
        raise ArithmeticError(f"an exponent is past the limit of {MAX_EXPONENT}")
    return fn.power(base, exponent)


def _divide(a: Expr, b: Expr) -> Expr:
    if b == 0:
        raise ArithmeticError("it divides by zero")
    return a / b if b.is_Number else a * fn.power(b, -1)


def _smaller(a: Expr, b: Expr) -> Expr:
    return fn.where(fn.less(b, a), b, a)


def _larger(a: Expr, b: Expr) -> Expr:
    return fn.where(fn.less(a, b), b, a)


OPERATORS: dict[type, Callable[[Expr, Expr], Expr]] = {
    ast.Add: _add,
    ast.Sub: lambda a, b: _add(a, -b),
    ast.Mult: lambda a, b: a * b,
    ast.Div: _divide,
    ast.Pow: _power,
    ast.Lt: fn.less,
    ast.LtE: fn.at_most,
    ast.Gt: lambda a, b: fn.less(b, a),
    ast.GtE: lambda a, b: fn.at_most(b, a),
    ast.Eq: fn.equal,
    ast.NotEq: lambda a, b: 1 - fn.equal(a, b),
    ast.And: lambda a, b: fn.where(a, 1 - fn.equal(b, 0), 0),
    ast.Or: lambda a, b: fn.where(a, 1, 1 - fn.equal(b, 0)),
}
# Each function with its number of arguments.
CALLS: dict[str, tuple[Callable[..., Expr], int]] = {
    "abs": (fn.absolute, 1),
    "min": (_smaller, 2),
    "max": (_larger, 2),
    **{name: (getattr(fn, name), function.arguments) for name, function in FUNCTIONS.items() if function.typed},
}


def refuse(reason: str) -> InvalidInput:
    return InvalidInput(
        f"The formula cannot be used: {reason}{'' if reason.endswith('?') else '.'}", "objective.formula"
    )


def size(expr: Expr) -> int:
    """Nodes in the written-out expression, counted no further than the limit."""
    count, waiting = 0, [expr]
    while waiting and count <= MAX_SIZE:
        count += 1
        waiting += waiting.pop().args
    return count


def _degree(expr: Expr) -> int:
    """The product of the exponents along the deepest chain of powers, up to the nearest function."""
    if expr.is_Pow:
        return abs(int(expr.exp)) * _degree(expr.base)
    return max(map(_degree, expr.args)) if expr.is_Add or expr.is_Mul else 1


def parse(text: str, classes: bool) -> Expr:
    """Names other than y, z and, where there are `classes`, p and pt, become symbols for the caller to bind."""
    if len(text) > MAX_LENGTH:
        raise refuse(f"it has {len(text):,} characters, and the limit is {MAX_LENGTH:,}")
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            tree = _tree(text)
    except SyntaxError as error:
        raise refuse(f"{error.msg}, at character {_indent(text) + (error.offset or 1)}") from None
    except (ValueError, RecursionError, MemoryError):
        raise refuse("it is not an expression, or is nested too deeply") from None
    if sum(isinstance(node, ast.expr) for node in ast.walk(tree)) > MAX_TERMS:
        raise refuse(f"it has more than {MAX_TERMS} names, numbers and operations")
    try:
        return _Builder(text, classes).build(tree.body, 1)
    except ArithmeticError as error:
        raise refuse(str(error)) from None


def place_of(name: str, text: str) -> int:
    """The character, counted from 1, at which a formula first uses a name."""
    return min(_place(node, text) for node in ast.walk(_tree(text)) if isinstance(node, ast.Name) and node.id == name)


def _one_line(text: str) -> str:
    return re.sub(r"\s", " ", text).strip()


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _tree(text: str) -> ast.Expression:
    return ast.parse(_one_line(text), mode="eval")


def _place(node: ast.expr, text: str) -> int:
    """Python counts bytes, where people count characters."""
    return _indent(text) + len(_one_line(text).encode()[: node.col_offset].decode()) + 1


class _Builder:
    def __init__(self, text: str, classes: bool) -> None:
        self.text, self.classes = text, classes

    def build(self, node: ast.expr, depth: int) -> Expr:
        if depth > MAX_DEPTH:
            raise refuse(f"it is nested more than {MAX_DEPTH} deep")
        built = self._translate(node, functools.partial(self.build, depth=depth + 1))
        if size(built) > MAX_SIZE:  # each min, max or chained comparison repeats its arguments
            raise refuse("it is too large when written out; nest min and max less deeply")
        # sympy merges nested powers and multiplies out numbers, so the limits are checked on each result.
        for factor in sympy.Mul.make_args(built):
            if factor.is_Pow and abs(factor.exp) > MAX_EXPONENT:
                raise refuse(f"an exponent is past the limit of {MAX_EXPONENT}")
        # It also takes numbers and denominators out through every enclosing power, which multiplies their digits.
        if _degree(built) > MAX_DEGREE:
            raise refuse(f"the exponents of its nested powers multiply to more than {MAX_DEGREE}")
        for term in sympy.Add.make_args(built):
            coefficient = term.as_coeff_Mul()[0]
            if max(abs(coefficient.p), coefficient.q).bit_length() > MAX_NUMBER_BITS:
                raise refuse("a constant in it has too many digits")
            fn.number(float(coefficient))
        return built

    def _translate(self, node: ast.expr, build: Callable[[ast.expr], Expr]) -> Expr:
        match node:
            case ast.Constant(value=int() | float() as value):
                return fn.number(float(value))
            case ast.Name(id=name) if name in PROBABILITIES:
                if not self.classes:
                    raise refuse(f"{name} is a probability, which needs the task `binary`")
                return PROBABILITIES[name]
            case ast.Name(id=name):
                return sympy.Symbol(name)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return -build(operand) if isinstance(sign, ast.USub) else build(operand)
            case ast.BinOp(op=ast.BitXor()):
                raise refuse("write a power as **, not ^")
            case ast.BinOp(left=left, op=operator, right=right) if type(operator) in OPERATORS:
                return OPERATORS[type(operator)](build(left), build(right))
            case ast.BoolOp(op=joiner, values=values):
                return functools.reduce(OPERATORS[type(joiner)], map(build, values))
            case ast.Compare(left=left, ops=tests, comparators=others) if all(type(t) in OPERATORS for t in tests):
                sides = [build(side) for side in (left, *others)]
                return sympy.Mul(*(OPERATORS[type(t)](a, b) for t, a, b in zip(tests, sides, sides[1:], strict=False)))
            case ast.Call(func=ast.Name(id=name), args=args, keywords=[]):
                if name not in CALLS:
                    unknown = f"{name}, at character {_place(node, self.text)}, is not a known function"
                    raise refuse(f"{unknown}. {suggest(name, CALLS).rstrip('.')}")
                function, count = CALLS[name]
                if len(args) != count:
                    raise refuse(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(args)}")
                return function(*map(build, args))
        raise refuse(f"`{ast.unparse(node)[:60]}` is not arithmetic, a comparison or one of {', '.join(CALLS)}")
