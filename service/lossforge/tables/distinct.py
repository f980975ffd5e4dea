"""Counts distinct values in bounded memory."""

import math
import secrets

import numpy as np
import polars as pl

from lossforge.runtime.arrays import Array
from lossforge.runtime.jit import compiled

_MIXER, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)
_EMPTY = np.uint64(2**64 - 1)
# Picks slots, so that no file can be made whose values all want the same one. Counts do not depend on it.
_SALT = np.uint64(secrets.randbits(64) | 1)


class Distinct:
    """A set of hashes. Past `capacity`, a power of two, it keeps those below a falling ceiling and scales the count."""

    def __init__(self, capacity: int | None) -> None:
        self._capacity = capacity or 2**62
        self._halvings = self._size = 0
        self._slots = np.full(64, _EMPTY)

    def add(self, values: pl.Series) -> None:
        values = values.alias("")  # polars would read a name such as `^a$` as a pattern
        values = values.filter(values.is_not_null()) if values.null_count() else values
        if values.dtype == pl.String:
            bits = values.hash().to_numpy()
        else:
            bits = (values.to_physical().to_numpy() + 0).view(np.uint64)  # adding zero makes -0.0 into 0.0
        hashes = _hashes(np.require(bits, requirements=("C", "W")), self._ceiling)
        while len(hashes := self._insert(hashes)):
            kept = self._slots.compress(self._slots != _EMPTY)
            if self._size >= self._capacity:
                self._halvings += 1
                kept, hashes = (some.compress(some < self._ceiling) for some in (kept, hashes))
            self._slots, self._size = np.full(2 * min(4 * self._size, self._capacity), _EMPTY), 0
            self._insert(kept)

    def count(self) -> int:
        return self._size << self._halvings

    @property
    def _ceiling(self) -> np.uint64:
        return _EMPTY >> np.uint64(self._halvings)

    def _insert(self, hashes: Array) -> Array:
        """Gives back those that there was no room for."""
        taken, self._size = _insert(hashes, self._slots, self._size, _SALT)
        return hashes[taken:]


@compiled
def _hashes(bits: Array, ceiling: np.uint64) -> Array:
    hashes, count = np.empty(len(bits), np.uint64), np.uint64(0)
    for value in bits:
        value = (value ^ value >> _HALF) * _MIXER
        hashes[count] = value = value ^ value >> _HALF
        count += np.uint64(value < ceiling)
    return hashes[:count]


@compiled
def _insert(hashes: Array, slots: Array, size: int, salt: np.uint64) -> tuple[int, int]:
    """Linear probing, until half the slots are full. Gives how many hashes it took, and the new size."""
    mask, shift = np.uint64(len(slots) - 1), np.uint64(64 - round(math.log2(len(slots))))
    for taken, value in enumerate(hashes):
        slot = value * salt >> shift
        while slots[slot] != value and slots[slot] != _EMPTY:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] != value:
            if 2 * size == len(slots):
                return taken, size
            slots[slot], size = value, size + 1
    return len(hashes), size


def warm() -> None:
    _insert(_hashes(np.zeros(1, np.uint64), _EMPTY), np.full(2, _EMPTY), 0, _SALT)
