"""Counts a column's different values by their hashes."""

import numpy as np
import polars as pl

from lossforge.runtime.arrays import Array
from lossforge.runtime.jit import compiled

_ALL_HASHES = 2**64 - 1
_SCATTER, _HALF_WORD, _ONE = np.uint64(0x9E3779B97F4A7C15), np.uint64(32), np.uint64(1)


class Distinct:
    """Past `capacity` values it counts a sample of them; polars' own estimate can be a fifth off."""

    def __init__(self, capacity: float) -> None:
        self._capacity, self._one_in, self._held = capacity, 1, 0
        self._slots = np.zeros(64, np.uint64)

    def add(self, values: pl.Series) -> Array:
        """`values` has no nulls. Gives which of them are counted for the first time."""
        return self.add_hashes(values.hash().to_numpy(writable=True))

    def add_hashes(self, hashes: Array) -> Array:
        new, done = np.zeros(len(hashes), np.bool_), 0
        while done < len(hashes):
            done += self._insert(hashes[done:], new[done:])
            while self._held > min(self._capacity, len(self._slots) // 2):
                self._make_room()
        return new

    def count(self) -> int:
        return self._held * self._one_in

    def _insert(self, hashes: Array, new: Array) -> int:
        room = len(self._slots) // 2 + 1 - self._held
        done, added = _insert(self._slots, hashes, np.uint64(_ALL_HASHES // self._one_in), room, new)
        self._held += added
        return done

    def _make_room(self) -> None:
        hashes, size = self._slots[self._slots != 0], len(self._slots)
        if self._held > self._capacity:
            self._one_in *= 2
        else:
            size *= 2
        self._slots, self._held = np.zeros(size, np.uint64), 0
        self._insert(hashes, np.zeros(len(hashes), np.bool_))


def warm() -> None:
    """Load the kernel from numba's cache, or compile it. Without polars, whose threads a fork would lose."""
    Distinct(1).add_hashes(np.zeros(1, np.uint64))


@compiled
def _insert(slots: Array, hashes: Array, largest: np.uint64, room: int, new: Array) -> tuple[int, int]:
    """Open addressing, with 0 for an empty slot. Gives how many hashes it saw, and how many it added."""
    last, added = np.uint64(len(slots) - 1), 0
    for row in range(len(hashes)):
        key = hashes[row] | _ONE
        if key > largest:
            continue
        at = (key * _SCATTER >> _HALF_WORD) & last
        while slots[at] != key and slots[at]:
            at = (at + _ONE) & last
        if not slots[at]:
            slots[at], new[row], added = key, True, added + 1
            if added == room:
                return row + 1, added
    return len(hashes), added
