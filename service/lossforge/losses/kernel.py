"""A formula's gradient and curvature as one vectorised float32 loop, cached on disk by content."""

import hashlib
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from lossforge.expressions import FUNCTIONS
from lossforge.losses import single
from lossforge.losses.codegen import function_source
from lossforge.losses.derivatives import Arguments, Formula
from lossforge.runtime import jit
from lossforge.runtime.arrays import Singles
from lossforge.runtime.kernel_cache import kernel_directory

Curvature = Literal["exact", "bounded", "secant"]

CURVATURES: dict[Curvature, str] = {
    "exact": "",
    # Under a logit or log link. No row can ask for a step past 2, even where the Hessian is negative or vanishes.
    "bounded": "h = h if h > fn.HALF * abs(g) else fn.HALF * abs(g)",
    # Under the identity link: the parabola that has this row's slope and is least at its label, or a steeper true
    # Hessian. Beside a kink that is too steep to move, so it is held to what it would be at a distance of `floor`.
    "secant": """g = fn.ZERO if (z == y) & (g != g) else g
        far = z - y if abs(z - y) > floor else (floor if z > y else -floor)
        slope, most = slopes(y, y + far, {arguments})
        most = most if most > abs(slope / far) else abs(slope / far)
        h = h if h * abs(z - y) > abs(g) else abs(g / (z - y))
        h = h if h < most else most""",
}

TEMPLATE = """import numba
from lossforge.runtime.jit import inlined
from lossforge.losses import single as fn

number, column = numba.float32, numba.types.Array(numba.float32, 1, "C", readonly=True)
signature = (*[column] * 4, *[number] * 4, *[number[::1]] * 2, {kinds})

@inlined
{slopes}
@numba.njit(signature, cache=True, nogil=True, error_model="numpy", fastmath={{"contract"}})
def kernel(margin, start, label, weight, stretch, floor, g_scale, h_scale, gradient, curvature, {parameters}):
    finite = True
    for i in range(len(margin)):
        y, z = label[i], stretch * margin[i] + start[i]
        g, h = slopes(y, z, {arguments})
        {curvature}
        g, h = g * (weight[i] * g_scale), h * (weight[i] * h_scale)
        gradient[i], curvature[i] = g, h
        finite &= abs(g) + abs(h) < fn.INFINITY
    return finite
"""


def has_kernel(formula: Formula) -> bool:
    """Whether `single` has every function that its derivatives need."""
    operations = {step.operation for step in formula.slopes_program.steps}
    return all(hasattr(single, name) for name in operations & FUNCTIONS.keys())


class Kernel:
    """Parameters are arguments, not constants, so tuning them compiles nothing."""

    def __init__(self, formula: Formula, curvature: Curvature, arguments: Arguments, scaled: bool) -> None:
        """With `scaled`, the caller rescales the result, so the formula's constant factor is left out."""
        self._arguments = [
            np.ascontiguousarray(value, np.float32) if np.ndim(value) else np.float32(value)
            for value in (arguments[name] for name in formula.arguments)
        ]
        by_row = tuple(bool(np.ndim(value)) for value in self._arguments)
        self._run = _load(_source(formula, curvature, by_row, scaled))

    def __call__(
        self,
        margin: Singles,
        start: Singles,
        label: Singles,
        weight: Singles,
        gradient: Singles,
        curvature: Singles,
        stretch: float = 1.0,
        floor: float = 0.0,
        g_scale: float = 1.0,
        h_scale: float = 1.0,
    ) -> bool:
        """Fill `gradient` and `curvature` at z = stretch * margin + start. False if any is not finite."""
        numbers = map(np.float32, (stretch, floor, g_scale, h_scale))
        return self._run(margin, start, label, weight, *numbers, gradient, curvature, *self._arguments)


@cache
def _source(formula: Formula, curvature: Curvature, by_row: tuple[bool, ...], scaled: bool) -> str:
    arguments = ", ".join(f"a{i}[i]" if row else f"a{i}" for i, row in enumerate(by_row))
    slopes = formula.unscaled if scaled else formula.derivatives
    return TEMPLATE.format(
        slopes=function_source("slopes", formula.program(*slopes)),
        kinds=", ".join("column" if row else "number" for row in by_row),
        parameters=", ".join(f"a{i}" for i in range(len(by_row))),
        arguments=arguments,
        curvature=CURVATURES[curvature].format(arguments=arguments),
    )


@cache
def _load(source: str) -> Callable[..., bool]:
    # numba's cache does not notice a change in what a kernel inlines, so that is part of the name.
    inlined = b"".join(Path(str(module.__file__)).read_bytes() for module in (single, jit))
    name = f"lossforge_kernel_{hashlib.sha256(source.encode() + inlined).hexdigest()[:32]}"
    path = kernel_directory() / f"{name}.py"
    if not path.exists():
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_text(source)
        draft.replace(path)
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    with jit.wide_vectors():
        spec.loader.exec_module(module)
    kernel: Callable[..., bool] = module.kernel
    return kernel
