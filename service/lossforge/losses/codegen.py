"""Expressions to programs, and programs to straight-line Python that calls the primitives in `single`.

The code holds only numbers, the primitives' names and numbered variables. No text of the user's reaches it.
"""

from collections.abc import Sequence
from functools import cache

from lossforge.expressions import Program, Step
from lossforge.losses.symbolic import Expr


def to_program(results: Sequence[Expr], inputs: Sequence[Expr]) -> Program:
    """Shared parts are computed once."""
    known = {symbol: number for number, symbol in enumerate(inputs)}
    steps: list[Step] = []

    def value(expr: Expr) -> int:
        if expr not in known:
            steps.append(step_for(expr))
            known[expr] = len(inputs) + len(steps) - 1
        return known[expr]

    def step(operation: str, arguments: Sequence[Expr]) -> Step:
        return Step(operation=operation, arguments=tuple(map(value, arguments)))

    def step_for(expr: Expr) -> Step:
        if expr.is_Number:
            return Step(operation="number", number=float(expr))
        if expr.is_Add:
            return step("add", expr.args)
        if expr.is_Mul:
            # A plain negation lets LLVM see that f(x) and f(-x) share their costly part.
            return step("negative", [-expr]) if expr.args[0].is_Number and expr.args[0] < 0 else product(expr.args)
        if expr.is_Pow:
            return product([expr.base] * int(expr.exp)) if expr.exp > 0 else step("reciprocal", [1 / expr])
        return step(type(expr).__name__, expr.args)

    def product(factors: Sequence[Expr]) -> Step:
        # The deepest factor is ready last, so the others are multiplied while it is computed.
        return step("multiply", sorted(factors, key=depth))

    @cache
    def depth(expr: Expr) -> int:
        return max((1 + depth(arg) for arg in expr.args), default=0)

    places = tuple(map(value, results))
    return Program(inputs=len(inputs), steps=tuple(steps), results=places)


def function_source(name: str, program: Program) -> str:
    """`def name(v0, v1, …)`, which returns the results as a tuple."""
    lines = [f"def {name}({', '.join(f'v{number}' for number in range(program.inputs))}):"]
    lines += [f"    v{number} = {_code(step)}" for number, step in enumerate(program.steps, program.inputs)]
    returned = "".join(f"v{number}, " for number in program.results)
    return "\n".join([*lines, f"    return ({returned})\n"])


def _code(step: Step) -> str:
    arguments = [f"v{number}" for number in step.arguments]
    match step.operation:
        case "number":
            return f"fn.real({step.number!r})"
        case "add":
            return " + ".join(arguments)
        case "multiply":
            return " * ".join(arguments)
        case "negative":
            return f"-{arguments[0]}"
        case "reciprocal":
            return f"fn.real(1) / {arguments[0]}"
    return f"fn.{step.operation}({', '.join(arguments)})"
