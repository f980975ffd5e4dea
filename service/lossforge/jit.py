"""numba's compiler, with the options every kernel here wants and with signatures left visible to mypy."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile on first call, keep the result on disk, and release the GIL while it runs."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A helper that LLVM must inline, so that the loop around it can vectorise."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})(function))
