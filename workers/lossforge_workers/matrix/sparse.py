"""The features of a wide, thin libsvm table, which stays sparse throughout."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse

from lossforge.bundle import Forest
from lossforge.features import Column, Encoding, Input
from lossforge.planning import Plan
from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge.scoring import Scorer
from lossforge.tables import StoredTable
from lossforge_workers.matrix.design import Design, View
from lossforge_workers.matrix.rows import Rows
from lossforge_workers.matrix.target_encoding import Lookup

CELLS_A_CHUNK = 2**22


class SparseSource:
    """XGBoost takes an absent entry as missing and learns which way it goes, so the served encoding maps 0 there."""

    def __init__(self, plan: Plan, sample: Indices) -> None:
        self._plan, self._sample = plan, sample
        self.warnings: list[str] = []
        self.categories: dict[int, int] = {}
        self.parts: Indices = np.zeros(0, np.int8)
        self._names = list(plan.features)
        matrix = self._load(plan.table, plan.data.rows)
        # A column seen once cannot be worth a split, and each column costs time in every node.
        useful = np.flatnonzero(np.bincount(matrix.indices, minlength=len(self._names)) > 1)
        useful = useful if len(useful) else np.zeros(1, np.intp)
        self._names, self.width = [self._names[i] for i in useful], len(useful)
        self._matrix = self._held = matrix[:, useful]
        if plan.holds_out_apart:
            self._held = self._load(plan.held_table, plan.held_data.rows)

    def _load(self, table: StoredTable, rows: Indices) -> sparse.csr_matrix:
        if table.profile.sparse:
            names, matrix = table.sparse()
        else:
            names = [column.name for column in table.profile.columns if column.name in self._plan.features]
            frames = table.frames([self._plan.table.field(name) for name in names])
            matrix = sparse.vstack([sparse.csr_array(frame.fill_null(0).to_numpy()) for frame in frames], "csr")
        place = {name: index for index, name in enumerate(self._names)}
        entries = matrix[rows].tocoo()
        columns = np.array([place.get(name, -1) for name in names], np.int32)[entries.col]
        kept = (columns >= 0) & np.isfinite(entries.data)
        where = (entries.row[kept], columns[kept])
        return sparse.csr_matrix((entries.data[kept].astype(np.float32), where), (len(rows), len(place)))

    def values(self, column: int) -> Array:
        return np.asarray(self._matrix[:, column].toarray().ravel())

    def design(self, positions: Indices, lookups: Mapping[int, Sequence[Lookup]], months: bool) -> Design:
        return Design(Encoding(inputs=[], columns=[]), [], {}, [], np.zeros(self.width, bool))

    def rows(self, design: Design, positions: Indices, view: View = "serve", held: bool = False) -> Rows:
        return Rows((self._held if held else self._matrix).__getitem__, positions, self.width, sparse=True)

    def sums(self, forest: Forest, rows: Rows) -> Floats:
        used, forest = _narrowed(forest)
        scorer, matrix = Scorer(forest), rows.read(rows.positions)[:, used]
        size, margins = max(1, CELLS_A_CHUNK // len(used)), []
        for start in range(0, len(rows), size):
            dense = matrix[start : start + size].toarray()
            dense[dense == 0] = np.nan
            margins.append(scorer.margins(dense))
        return np.concatenate(margins)

    def finish(self, design: Design, forest: Forest) -> tuple[Encoding, Forest, Floats]:
        """Only the columns that the trees use become the model's features."""
        used, forest = _narrowed(forest)
        encoding = Encoding(
            inputs=[Input(field=self._plan.table.field(self._names[i])) for i in used],
            columns=[Column(input=i, kind="nonzero") for i in range(len(used))],
        )
        return encoding, forest, np.ascontiguousarray(self._matrix[self._sample][:, used].T.toarray(), np.float64)


def _narrowed(forest: Forest) -> tuple[Indices, Forest]:
    used = np.unique(forest.splits["column"]) if len(forest.splits) else np.zeros(1, np.intp)
    nodes = forest.nodes.copy()
    nodes["column"] = np.where(nodes["left"] < 0, 0, np.searchsorted(used, nodes["column"]))
    return used, Forest(nodes, forest.roots, forest.base)
