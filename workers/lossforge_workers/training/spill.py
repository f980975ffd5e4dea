"""Room for a large table's features, which are read only to build matrices and need not stay in memory between."""

import mmap
import os
import tempfile

import numpy as np

from lossforge.runtime.arrays import Singles

SPILL_FROM_CELLS = 2**24


class Spill:
    """`values` is [columns, rows]. Past a size it is a mapped temporary file, whose pages the system can reclaim."""

    def __init__(self, columns: int, rows: int) -> None:
        self._map: mmap.mmap | None = None
        self.values: Singles
        if columns * rows < SPILL_FROM_CELLS or not hasattr(os, "posix_fallocate"):
            self.values = np.empty((columns, rows), np.float32)
            return
        with tempfile.TemporaryFile() as file:
            # Reserved now, so that a full disk is an error here and not a crash at some later write.
            os.posix_fallocate(file.fileno(), 0, 4 * columns * rows)
            self._map = mmap.mmap(file.fileno(), 0)
        self.values = np.frombuffer(self._map, np.float32).reshape(columns, rows)

    def let_go(self) -> None:
        """Nothing is lost: a page comes back when it is next read."""
        if self._map:
            self._map.madvise(mmap.MADV_DONTNEED)
