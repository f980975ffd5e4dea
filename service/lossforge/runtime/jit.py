"""numba's compiler, with the options every kernel here wants and with signatures left visible to mypy."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and release the GIL while it runs."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A helper that LLVM must inline, so that the loop around it can vectorise."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})(function))


@contextmanager
def wide_vectors() -> Iterator[None]:
    """Loops compiled meanwhile take 32 values at a time, so that long chains of operations overlap."""
    with global_compiler_lock:
        binding.set_option("", "-force-vector-width=32")
        try:
            yield
        finally:
            binding.set_option("", "-force-vector-width=0")
