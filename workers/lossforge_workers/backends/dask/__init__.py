"""Training on a Dask cluster. Dask is an extra, so this is imported only where it is used."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lossforge.planning import Plan
from lossforge.runtime.arrays import Indices, Singles
from lossforge_workers.backends.dask.trainer import DaskTrainer
from lossforge_workers.matrix.stored import StoredRows, StoredSource


@dataclass(frozen=True)
class DaskBackend:
    url: str
    locate: Callable[[str], str]  # a data set's directory or URL, as the cluster reaches it
    threads: int = 1

    def load(self, plan: Plan, sample: Indices) -> StoredSource:
        return StoredSource(plan, sample, self.threads, self.locate)

    def trainer(
        self, train: Sequence[StoredRows], held: Sequence[StoredRows], max_bin: int, gradients: Sequence[Singles]
    ) -> DaskTrainer:
        return DaskTrainer(self.url, train, held, max_bin)
