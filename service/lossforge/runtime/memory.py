"""Allocators keep freed memory for themselves, so one step's peak would add to the next one's."""

import ctypes

import pyarrow as pa

_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it


def release_unused() -> None:
    pa.default_memory_pool().release_unused()
    if _TRIM:
        _TRIM(0)
