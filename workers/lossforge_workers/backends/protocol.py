"""What training asks of a backend, and what it gets back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from lossforge.bundle import Forest
from lossforge.planning import Plan
from lossforge.runtime.arrays import Indices, Singles
from lossforge.schemas.models import Metrics
from lossforge.schemas.specs import Booster
from lossforge_workers.gradients import AnyProblem
from lossforge_workers.matrix.source import Source
from lossforge_workers.progress import Progress


@dataclass(frozen=True)
class Watch:
    """`measure` takes the sums on the first fold's `followed` training rows, and on each fold's held-out rows."""

    measure: Callable[[Singles, list[Singles]], dict[str, Metrics]]
    followed: slice
    metric: str | None = None  # None runs every round
    patience: int = 0
    maximise: bool = False
    from_round: int = 0  # the rounds before this one are never the last


@dataclass
class History:
    rounds: list[dict[str, Metrics]] = field(default_factory=list)
    best_round: int = 0
    best_score: float = math.inf  # lower is better

    def record(self, metrics: dict[str, Metrics], watch: Watch) -> None:
        self.rounds.append(metrics)
        value = metrics["validation"][watch.metric] if watch.metric else None
        if value is not None and len(self.rounds) >= watch.from_round:
            score = -value if watch.maximise else value
            if score < self.best_score:
                self.best_round, self.best_score = len(self.rounds), score
        elif self.best_score == math.inf:
            self.best_round = len(self.rounds)

    def stalled(self, watch: Watch) -> bool:
        return len(self.rounds) - self.best_round >= max(watch.patience, 1)


@dataclass(frozen=True)
class Boosted:
    history: History
    forests: Callable[[], list[Forest]]  # cut to the best round; a call, since trials never need them


@dataclass(frozen=True)
class Run:
    """One boosting of all folds."""

    stage: str
    problems: Sequence[AnyProblem]
    monotone: Sequence[Sequence[int]]  # for each fold and column
    settings: Booster
    seed: int
    watch: Watch
    centre_rounds: int = 0  # the first rounds head for the target's centre


class Trainer(Protocol):
    """Each fold's matrices, built once and shared by every run on them."""

    # The rows that a watch can see: of the first fold's training rows, and of each fold's held-out ones.
    visible_train: slice
    visible_held: slice

    def boost(self, run: Run, progress: Progress) -> Boosted: ...


class Backend(Protocol):
    def load(self, plan: Plan, sample: Indices) -> Source:
        """`sample` is the rows whose cells the report will want."""

    def trainer(self, train: Sequence[Any], held: Sequence[Any], max_bin: int, gradients: Sequence[Singles]) -> Trainer:
        """On rows from its source. Given their `gradients` [outputs, rows], it may bin and reorder them."""
