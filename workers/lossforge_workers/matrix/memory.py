"""Features held by the job's own process."""

import mmap
import os
import tempfile

import numpy as np

from lossforge.features import DATE_PARTS
from lossforge.planning import Plan
from lossforge.runtime.arrays import Array, Indices, Singles
from lossforge.tables import Notes
from lossforge_workers.matrix.dense import DenseSource
from lossforge_workers.matrix.design import Design, View, load_base
from lossforge_workers.matrix.rows import Rows

SPILL_FROM_CELLS = 2**24


class MemorySource(DenseSource):
    def __init__(self, plan: Plan, sample: Indices, threads: int) -> None:
        room = sum(len(DATE_PARTS) if kind == "date" else 1 for kind in plan.features.values())
        self._spill = _Spill(room, len(plan.data))
        super().__init__(plan, sample, threads)
        self._base = self._held_base = self._spill.values[: self.width]
        if plan.holds_out_apart:
            notes = Notes()
            self._held_base = load_base(plan.held_table, self.encoding, plan.held_data.rows, notes)
            self.warnings += [f"In the validation data set: {note}" for note in notes.warnings()]

    def _keep(self, column: int, values: Singles) -> None:
        self._spill.values[column] = values
        self._spill.let_go()

    def values(self, column: int) -> Array:
        return np.asarray(self._base[column])

    def rows(self, design: Design, positions: Indices, view: View = "serve", held: bool = False) -> Rows:
        def read(chosen: Indices) -> Singles:
            matrix = design.matrix(self._held_base if held else self._base, self.parts, view, chosen)
            self._spill.let_go()
            return matrix

        return Rows(read, positions, design.width)


class _Spill:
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
