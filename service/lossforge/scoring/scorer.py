"""A forest and a matrix to margins."""

import numpy as np

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Floats, Singles
from lossforge.scoring import scan
from lossforge.scoring.scan_tables import Scan
from lossforge.scoring.walk import Walk

SCAN_FROM_ROWS = 12


class Scorer:
    """Both kernels add the leaves in float32 and in tree order, so a row scores the same alone or in a batch."""

    def __init__(self, forest: Forest) -> None:
        self._base = forest.base
        self._width = int(forest.splits["column"].max(initial=-1)) + 1
        self._few = Walk(forest)
        self._many = Scan(forest) if scan.available() and forest.depths.max() <= scan.MAX_DEPTH else self._few

    def margins(self, matrix: Singles) -> Floats:
        """[rows, columns] to [rows, outputs]. Runs on the calling thread, without the GIL."""
        rows, width = matrix.shape
        if width < self._width or matrix.dtype != np.float32:
            raise ValueError(f"the forest needs a float32 matrix of at least {self._width} columns")
        sums = np.zeros((rows, len(self._base)), np.float32)
        kernel = self._few if rows < SCAN_FROM_ROWS else self._many
        if matrix.flags.f_contiguous:
            kernel.add(matrix.ravel("F"), 1, rows, sums)
        else:
            kernel.add(matrix.ravel(), width, 1, sums)
        return sums + self._base
