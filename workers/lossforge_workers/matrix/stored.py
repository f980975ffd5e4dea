"""Feature rows that stay in the blob store until some process needs them."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from lossforge.features import Encoding
from lossforge.planning import Plan
from lossforge.runtime.arrays import Array, Indices, Singles
from lossforge.settings import Settings
from lossforge.store.blobs import open_blobs
from lossforge.tables import Notes, StoredTable
from lossforge_workers.matrix.dense import DenseSource
from lossforge_workers.matrix.design import Design, View, base_chunks, load_base
from lossforge_workers.matrix.rows import Rows


@dataclass(frozen=True)
class StoredRows:
    table: StoredTable
    location: str
    encoding: Encoding  # target-free
    design: Design
    rows: Indices  # in the table
    parts: Indices
    view: View

    def take(self, chosen: slice) -> Self:
        return replace(self, rows=self.rows[chosen], parts=self.parts[chosen])

    def chunks(self) -> Iterator[Singles]:
        """In the job's own process."""
        first = 0
        for base in base_chunks(self.table, self.encoding, self.rows, Notes()):
            yield self.design.matrix(base, self.parts[first:], self.view, np.arange(base.shape[1]))
            first += base.shape[1]

    def loaded(self) -> Rows:
        """On a Dask worker, which fetches the files with its own credentials."""
        store, folder = self.location.rsplit("/", 1)
        with tempfile.TemporaryDirectory() as scratch:
            directory = open_blobs(Settings(blob_url=store)).fetch(folder, Path(scratch))
            base = load_base(StoredTable(directory, self.table.profile), self.encoding, self.rows, Notes())
        return Rows(
            partial(self.design.matrix, base, self.parts, self.view), np.arange(len(self.rows)), self.design.width
        )


class StoredSource(DenseSource):
    """Holds no features. `locate` gives the directory or URL at which other machines find a data set's files."""

    def __init__(self, plan: Plan, sample: Indices, threads: int, locate: Callable[[str], str]) -> None:
        super().__init__(plan, sample, threads)
        held_out = plan.spec.validation.dataset if plan.spec.validation else None
        self._location, self._held_location = locate(plan.spec.dataset), locate(held_out or plan.spec.dataset)

    def _keep(self, column: int, values: Singles) -> None:
        """It is read again when it is needed."""

    def values(self, column: int) -> Array:
        one = self.encoding.columns[column]
        alone = Encoding(inputs=[self.encoding.inputs[one.input]], columns=[one.model_copy(update={"input": 0})])
        return np.asarray(load_base(self._plan.table, alone, self._plan.data.rows, Notes())[0])

    def rows(self, design: Design, positions: Indices, view: View = "serve", held: bool = False) -> StoredRows:
        plan, parts = self._plan, self.parts[positions] if view == "train" else self.parts[:0]
        if held:
            table, location, data = plan.held_table, self._held_location, plan.held_data
        else:
            table, location, data = plan.table, self._location, plan.data
        return StoredRows(table, location, self.encoding, design, data.rows[positions], parts, view)
