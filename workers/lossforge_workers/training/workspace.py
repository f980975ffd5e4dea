"""What every step of one job shares."""

from dataclasses import dataclass

from lossforge.planning import Plan
from lossforge_workers.backends import Backend
from lossforge_workers.matrix.source import Source
from lossforge_workers.progress import Progress


@dataclass(frozen=True)
class Workspace:
    plan: Plan
    source: Source
    backend: Backend
    progress: Progress
