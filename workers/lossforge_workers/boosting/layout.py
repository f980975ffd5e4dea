"""How one fit's rows are handed to XGBoost."""

from dataclasses import dataclass

import numpy as np
import xgboost

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Array, Indices
from lossforge.runtime.memory import release_unused
from lossforge_workers.boosting.matrices import Rows, training_matrix
from lossforge_workers.boosting.objective import Problem
from lossforge_workers.boosting.ordering import branch_order
from lossforge_workers.boosting.ranking import Ranking

# Packing pays on a table of this many rows, or of this many cells.
PACKED_FROM_ROWS, PACKED_FROM_CELLS = 200_000, 2_000_000


@dataclass(frozen=True)
class Layout:
    """The rows as they are. `matrices` has the training rows, then any held-out ones."""

    matrices: list[xgboost.DMatrix]

    def arrange(self, problem: Problem) -> Problem:
        return problem

    def places(self, rows: slice) -> Indices | slice:
        """Where these training rows are in the matrix."""
        return rows

    def undo(self, forest: Forest) -> Forest:
        return forest


@dataclass(frozen=True)
class Packed(Layout):
    """Ranks in place of values, and the training rows in another order."""

    ranking: Ranking
    order: Indices

    def arrange(self, problem: Problem) -> Problem:
        return problem.take(self.order)

    def places(self, rows: slice) -> Indices:
        places = np.empty_like(self.order)
        places[self.order] = np.arange(len(places), dtype=places.dtype)
        return places[rows].copy()

    def undo(self, forest: Forest) -> Forest:
        return self.ranking.undo(forest)


def lay_out(train: Rows, held: Rows | None, gradients: Array | None, max_bin: int, threads: int) -> Layout:
    """A large table is packed, if its `gradients` [outputs, rows] at the intercept are given."""
    large = len(train) >= PACKED_FROM_ROWS or len(train) * train.width >= PACKED_FROM_CELLS
    if gradients is None or train.sparse or not large:
        watched = [xgboost.DMatrix(held.read(held.positions), nthread=threads)] if held else []
        return Layout([training_matrix(train, max_bin, threads), *watched])
    release_unused()
    ranking, ranks = Ranking.fit(train, gradients, max_bin, threads)
    order = branch_order(ranks, gradients[gradients.var(axis=1).argmax()])
    ranks = ranks.take(order, axis=0)
    cuts = xgboost.QuantileDMatrix(ranking.every_rank(), max_bin=max_bin, nthread=threads)
    matrix = xgboost.QuantileDMatrix(ranks, max_bin=max_bin, nthread=threads, ref=cuts)
    del ranks
    release_unused()
    watched = [xgboost.DMatrix(ranking.apply(held, threads), nthread=threads)] if held else []
    return Packed([matrix, *watched], ranking, order)
