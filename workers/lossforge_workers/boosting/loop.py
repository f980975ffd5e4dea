"""The boosting loop. Folds advance together, so early stopping sees their held-out rows as one set."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from typing import Any

import msgspec
from xgboost import collective

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Singles
from lossforge.schemas.metrics import METRICS
from lossforge.schemas.models import Metrics
from lossforge.schemas.specs import Booster
from lossforge_workers.boosting.chain import SEGMENT_ROUNDS, Chain
from lossforge_workers.boosting.lanes import Lanes
from lossforge_workers.boosting.layout import lay_out
from lossforge_workers.boosting.matrices import Rows
from lossforge_workers.boosting.objective import Objective, Problem
from lossforge_workers.monitor import Monitor

# Below this many cells a round is so short that a second thread costs more than it saves.
CELLS_FOR_THREADS = 10_000
LANES_BELOW_ROWS = 100_000
# Folds on threads of their own meet this often. Rounds past the stop are dropped, so the result is the same.
LANE_ROUNDS = SEGMENT_ROUNDS // 10
MOST_ROUNDS = 20_000


@dataclass(frozen=True)
class Watch:
    """`measure` takes the sums on the first fold's `followed` training rows, and on each fold's held-out rows."""

    measure: Callable[[Singles, list[Singles]], dict[str, Metrics]]
    followed: slice
    metric: str | None = None  # None runs every round
    patience: int = 0


@dataclass
class History:
    rounds: list[dict[str, Metrics]] = field(default_factory=list)
    best_round: int = 0
    best_score: float | None = None

    def record(self, metrics: dict[str, Metrics], watch: Watch) -> None:
        self.rounds.append(metrics)
        value = metrics["validation"][watch.metric] if watch.metric else None
        if value is not None and watch.metric:
            score = -value if METRICS[watch.metric].maximise else value
            if self.best_score is None or score < self.best_score:
                self.best_round, self.best_score = len(self.rounds), score
        elif self.best_score is None:
            self.best_round = len(self.rounds)

    def stalled(self, watch: Watch) -> bool:
        return len(self.rounds) - self.best_round >= max(watch.patience, 1)


@dataclass(frozen=True)
class Boosted:
    history: History
    forests: Callable[[], list[Forest]]  # cut to the best round; a call, since trials never need them


class Trainer:
    """Each fold's matrices, built once and shared by every set of settings tried on them."""

    shares = 1

    def __init__(
        self, train: Sequence[Rows], held: Sequence[Rows], max_bin: int, threads: int, gradients: Sequence[Singles] = ()
    ) -> None:
        side_by_side = len(train[0]) < LANES_BELOW_ROWS and not collective.is_distributed()
        self._lanes = min(threads, len(train)) if side_by_side else 1
        self._threads = threads // self._lanes if len(train[0]) * train[0].width >= CELLS_FOR_THREADS else 1
        self._layouts = [lay_out(*fold, max_bin, self._threads) for fold in zip_longest(train, held, gradients)]

    def boost(
        self,
        problems: Sequence[Problem],
        settings: Booster,
        monotone: Sequence[Sequence[int]],
        seed: int,
        watch: Watch,
        monitor: Monitor,
        stage: str,
    ) -> Boosted:
        layouts, outputs = self._layouts, len(problems[0].start)
        objectives = [Objective(layout.arrange(problem)) for layout, problem in zip(layouts, problems, strict=True)]
        followed = layouts[0].places(watch.followed)
        history, saved = _resume(monitor.load_checkpoint(stage), len(problems))
        chains = [Chain(layout.matrices, outputs) for layout in layouts]
        for chain, segments in zip(chains, saved, strict=True):
            for segment in segments:
                chain.extend({"nthread": self._threads}, segment)

        total, stride = settings.rounds or 1, LANE_ROUNDS if self._lanes > 1 else 1

        def advance(fold: int, numbers: range) -> list[list[Singles]]:
            """For each round, the sums on the followed rows and on any held-out ones."""
            chain, steps = chains[fold], []
            for number in numbers:
                if number % SEGMENT_ROUNDS == 0:
                    chain.extend(self._params(settings, monotone[fold], seed * MOST_ROUNDS + number, outputs))
                chain.boost(number % SEGMENT_ROUNDS, *objectives[fold].slopes(chain.sums[0]))
                trained, *held = chain.sums
                steps.append([sums.copy() for sums in (trained[slice(0) if fold else followed], *held)])
            return steps

        with closing(Lanes(self._lanes)) as lanes:
            while (first := len(history.rounds)) < total and not history.stalled(watch):
                if first and first % SEGMENT_ROUNDS == 0 and monitor.checkpoint_due():
                    monitor.save_checkpoint(stage, msgspec.msgpack.encode((history, [c.saved() for c in chains])))
                numbers = range(first, min(first + stride, total))
                for folds in zip(*lanes.map(partial(advance, numbers=numbers), range(len(chains))), strict=True):
                    history.record(watch.measure(folds[0][0], [sums for fold in folds for sums in fold[1:]]), watch)
                    monitor.round(stage, len(history.rounds), total, history.rounds[-1])
                    if history.stalled(watch):
                        break
        pairs = list(zip(layouts, chains, strict=True))
        return Boosted(history, lambda: [layout.undo(chain.forest(history.best_round)) for layout, chain in pairs])

    def _params(self, settings: Booster, monotone: Sequence[int], seed: int, outputs: int) -> dict[str, Any]:
        params = settings.model_dump(exclude={"rounds", "base_margin", "monotone"})
        if any(monotone):
            params["monotone_constraints"] = f"({','.join(map(str, monotone))})"
        return params | {
            "tree_method": "hist",
            "base_score": 0.0,
            "num_class": outputs if outputs > 1 else 0,
            "disable_default_eval_metric": True,
            "seed": seed,
            "seed_per_iteration": True,  # or folds on one thread would share a stream of random numbers
            "nthread": self._threads,
        }


def _resume(state: bytes | None, folds: int) -> tuple[History, list[list[bytearray]]]:
    if state is None:
        return History(), [[]] * folds
    return msgspec.msgpack.decode(state, type=tuple[History, list[list[bytearray]]])
