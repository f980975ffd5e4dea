"""How one fit's rows are handed to XGBoost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import xgboost

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Array, Indices
from lossforge.runtime.memory import release_unused
from lossforge.tasks import cutoffs
from lossforge_workers.backends.cpu.binning import Binning
from lossforge_workers.backends.cpu.row_order import branch_order
from lossforge_workers.gradients import AnyProblem
from lossforge_workers.matrix.rows import CUT_SAMPLE_ROWS, Rows


@dataclass(frozen=True)
class Matrices:
    """The rows as they are. `data` has the training rows, then any held-out ones."""

    data: list[xgboost.DMatrix]

    def arrange(self, problem: AnyProblem) -> AnyProblem:
        return problem

    def places(self, rows: slice) -> Indices | slice:
        """Where these training rows are in the matrix."""
        return rows

    def undo(self, forest: Forest) -> Forest:
        return forest


@dataclass(frozen=True)
class Packed(Matrices):
    """Bins in place of values, and the training rows in another order."""

    binning: Binning
    order: Indices

    def arrange(self, problem: AnyProblem) -> AnyProblem:
        return problem.take(self.order)

    def places(self, rows: slice) -> Indices:
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places), dtype=places.dtype)
        return places[rows].copy()

    def undo(self, forest: Forest) -> Forest:
        return self.binning.undo(forest)


def build_matrices(train: Rows, held: Rows | None, gradients: Array | None, max_bin: int, threads: int) -> Matrices:
    """A large table is packed, if its `gradients` [outputs, rows] at the intercept are given."""
    large = len(train) >= cutoffs.PACKED_FROM_ROWS or len(train) * train.width >= cutoffs.PACKED_FROM_CELLS
    if gradients is None or train.sparse or not large:
        watched = [xgboost.DMatrix(held.read(held.positions), nthread=threads)] if held else []
        return Matrices([_training_matrix(train, max_bin, threads), *watched])
    release_unused()
    binning, bins = Binning.fit(train, gradients, max_bin, threads)
    order = branch_order(bins, gradients[gradients.var(axis=1).argmax()])
    bins = bins.take(order, axis=0)
    cuts = xgboost.QuantileDMatrix(binning.every_bin(), max_bin=max_bin, nthread=threads)
    matrix = xgboost.QuantileDMatrix(bins, max_bin=max_bin, nthread=threads, ref=cuts)
    del bins
    release_unused()
    watched = [xgboost.DMatrix(binning.apply(held, threads), nthread=threads)] if held else []
    return Packed([matrix, *watched], binning, order)


class _Feed(xgboost.DataIter):
    def __init__(self, rows: Rows) -> None:
        super().__init__(release_data=True)
        self._rows = rows
        self.reset()

    def reset(self) -> None:
        self._chunks = self._rows.chunks()

    def next(self, input_data: Callable[..., None]) -> bool:
        if (chunk := next(self._chunks, None)) is not None:
            input_data(data=chunk)
        return chunk is not None


def _training_matrix(rows: Rows, max_bin: int, threads: int) -> xgboost.DMatrix:
    cuts = None
    # On a cluster every worker must take the same steps, whatever its share.
    if len(rows) > 2 * CUT_SAMPLE_ROWS and not rows.sparse and not xgboost.collective.is_distributed():
        cuts = _training_matrix(rows.sample(), max_bin, threads)
    return xgboost.QuantileDMatrix(_Feed(rows), max_bin=max_bin, nthread=threads, ref=cuts)
