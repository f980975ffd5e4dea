"""What every step of one job shares."""

from dataclasses import dataclass

from lossforge.planning import Plan
from lossforge.runtime.arrays import Floats
from lossforge.schemas.specs import Booster
from lossforge_workers.backends import Backend
from lossforge_workers.matrix.source import Source
from lossforge_workers.progress import Progress


@dataclass(frozen=True)
class SpreadPlan:
    """How a staged loss learns its margins after the first."""

    centres: Floats  # each row's first sum on the terrain's scale, from a fit that did not see the row
    settings: Booster
    additive: bool  # whether its trees start from curves


@dataclass(frozen=True)
class Workspace:
    plan: Plan
    source: Source
    backend: Backend
    progress: Progress
    spread: SpreadPlan | None = None
