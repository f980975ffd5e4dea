"""Short names for array types, and ways to choose and gather rows."""

from collections.abc import Iterable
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


def at_random(positions: Indices, most: int) -> Indices:
    """No more than `most` of these rising positions, and the same ones every time."""
    if len(positions) <= most:
        return positions
    return np.sort(np.random.default_rng(0).choice(positions, most, replace=False))


def row_numbers(count: int) -> Indices:
    return np.arange(count, dtype=np.int32 if count < 2**31 else np.int64)


def stacked(chunks: Iterable[Array], whole: Array) -> Array:
    """Fills `whole` with the chunks, holding one at a time."""
    first = 0
    for chunk in chunks:
        whole[first : first + len(chunk)] = chunk
        first += len(chunk)
    return whole
