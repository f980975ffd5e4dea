"""Compiling a kernel whose parts lie in several files."""

import hashlib
from pathlib import Path

from lossforge.runtime.arrays import Array
from lossforge.runtime.jit import Function, compiled

# numba takes a microsecond longer over named tuples, so they are passed as plain ones and named again inside.
Tables = tuple[tuple[Array, ...], ...]

SOURCES = sorted(Path(__file__).parent.glob("*.py"))
DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, SOURCES))).hexdigest()[:12]


def kernel(function: Function) -> Function:
    """As `compiled`. numba's disk cache watches only the function's own file, so its name stands for the others."""
    function.__qualname__ += f"_{DIGEST}"
    return compiled(function)
