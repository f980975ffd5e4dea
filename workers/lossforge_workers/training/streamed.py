"""Feature rows that stay in the blob store until some process needs them."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from lossforge.features import Encoding
from lossforge.runtime.arrays import Indices, Singles
from lossforge.settings import Settings
from lossforge.store.blobs import open_blobs
from lossforge.tables import Notes, StoredTable
from lossforge_workers.boosting import Rows
from lossforge_workers.training.design import Design, base_chunks, load_base


@dataclass(frozen=True)
class StreamedRows:
    table: StoredTable
    location: str
    encoding: Encoding  # target-free
    design: Design
    rows: Indices  # in the table
    parts: Indices | None

    def take(self, chosen: slice) -> Self:
        return replace(self, rows=self.rows[chosen], parts=None if self.parts is None else self.parts[chosen])

    def chunks(self) -> Iterator[Singles]:
        """For scoring, in the job's own process."""
        for base in base_chunks(self.table, self.encoding, self.rows, Notes()):
            yield self.design.matrix(base, None, np.arange(base.shape[1]))

    def loaded(self) -> Rows:
        """On a Dask worker, which fetches the files with its own credentials."""
        store, folder = self.location.rsplit("/", 1)
        with tempfile.TemporaryDirectory() as scratch:
            directory = open_blobs(Settings(blob_url=store)).fetch(folder, Path(scratch))
            base = load_base(StoredTable(directory, self.table.profile), self.encoding, self.rows, Notes())
        return Rows(partial(self.design.matrix, base, self.parts), np.arange(len(self.rows)), self.design.width)
