"""Training in the job's own process."""

from collections.abc import Sequence
from dataclasses import dataclass

from lossforge.planning import Plan
from lossforge.runtime.arrays import Indices, Singles
from lossforge_workers.backends.cpu.trainer import CpuTrainer
from lossforge_workers.matrix.memory import MemorySource
from lossforge_workers.matrix.rows import Rows
from lossforge_workers.matrix.source import Source
from lossforge_workers.matrix.sparse import SparseSource


@dataclass(frozen=True)
class CpuBackend:
    threads: int = 1

    def load(self, plan: Plan, sample: Indices) -> Source:
        return SparseSource(plan, sample) if plan.table.profile.sparse else MemorySource(plan, sample, self.threads)

    def trainer(
        self, train: Sequence[Rows], held: Sequence[Rows], max_bin: int, gradients: Sequence[Singles]
    ) -> CpuTrainer:
        return CpuTrainer(train, held, max_bin, self.threads, gradients)
