"""Counts distinct values in bounded memory."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Distinct:
    """Keeps hashes. Past `capacity` it keeps only those below a falling ceiling, and scales the count up."""

    def __init__(self, capacity: int | None) -> None:
        self._capacity = capacity
        self._halvings = 0
        self._kept: list[NDArray[np.uint64]] = []
        self._size = self._settled = 0

    def add(self, values: pl.Series) -> None:
        if values.dtype == pl.String:
            hashes = values.alias("").drop_nulls().hash().to_numpy()
        else:
            numbers = values.to_numpy()
            if values.null_count():
                numbers = numbers[~np.isnan(numbers)]
            bits = (numbers + 0).view(np.uint64)  # adding zero makes -0.0 into 0.0
            bits ^= bits >> np.uint64(32)
            hashes = np.multiply(bits, _MIXER, out=bits)
        self._kept.append(self._sampled(hashes))
        self._size += len(self._kept[-1])
        if self._size > 2 * max(self._settled, self._capacity or 2**16):
            self._settle()

    def count(self) -> int:
        self._settle()
        return self._size << self._halvings

    def _sampled(self, hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
        return hashes[hashes < np.uint64(2 ** (64 - self._halvings))] if self._halvings else hashes

    def _settle(self) -> None:
        hashes = np.sort(np.concatenate([np.empty(0, np.uint64), *self._kept]))
        hashes = np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
        while self._capacity and len(hashes) > self._capacity:
            self._halvings += 1
            hashes = self._sampled(hashes)
        self._kept, self._size, self._settled = [hashes], len(hashes), len(hashes)
