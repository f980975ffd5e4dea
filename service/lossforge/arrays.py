"""Short names for array types, and for choices of rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Indices = NDArray[np.integer[Any]]


def evenly(count: int, most: int) -> slice:
    """Evenly spaced rows of `count`, no more than `most` of them."""
    return slice(None, None, count // most + 1)


def row_numbers(count: int) -> Indices:
    return np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)
