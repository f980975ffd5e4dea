"""A forest and a matrix to margins."""

import numpy as np

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Floats, Singles
from lossforge.scoring.rank_tables import ranked
from lossforge.scoring.ranks import TILE
from lossforge.scoring.scan import scan
from lossforge.scoring.scan_tables import trees_and_code
from lossforge.scoring.walk import Lanes, walk

SCAN_FROM_ROWS = 12


class Scorer:
    """Both kernels add the leaves in float32 and in tree order, so a row scores the same alone or in a batch."""

    def __init__(self, forest: Forest) -> None:
        self._base = forest.base
        pages, nodes = ranked(forest)
        self._width = int(pages.columns.max(initial=-1)) + 1
        self._walk_tables = tuple(pages), tuple(nodes), tuple(Lanes.of(forest))
        self._scan_tables = tuple(pages), tuple(nodes), trees_and_code(forest, nodes)

    def margins(self, matrix: Singles) -> Floats:
        """[rows, columns] to [rows, outputs]. Runs on the calling thread, without the GIL."""
        rows, width = matrix.shape
        if width < self._width or matrix.dtype != np.float32:
            raise ValueError(f"the forest needs a float32 matrix of at least {self._width} columns")
        sums = np.empty((rows, len(self._base)), np.float32)
        kernel, tables = (walk, self._walk_tables) if rows < SCAN_FROM_ROWS else (scan, self._scan_tables)
        # The scan reads a row's cells `TILE` at a time, so a narrower matrix is copied to lie by column.
        if matrix.flags.f_contiguous or width < TILE:
            kernel(matrix.ravel("F"), 1, rows, sums, tables)
        else:
            kernel(matrix.ravel(), width, 1, sums, tables)
        return sums + self._base
