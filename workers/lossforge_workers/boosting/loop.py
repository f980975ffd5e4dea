"""The boosting loop. Folds advance together, so early stopping sees their held-out rows as one set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from lossforge.arrays import Singles
from lossforge.bundle import Forest
from lossforge.schemas.metrics import METRICS
from lossforge.schemas.models import Metrics
from lossforge.schemas.specs import Booster
from lossforge_workers.boosting.chain import SEGMENT_ROUNDS, Chain
from lossforge_workers.boosting.matrices import Rows, training_matrix, watched_matrix
from lossforge_workers.boosting.objective import Objective, Problem
from lossforge_workers.monitor import Monitor

# Below this many cells a round is so short that a second thread costs more than it saves.
CELLS_FOR_THREADS = 100_000
MOST_ROUNDS = 20_000


@dataclass(frozen=True)
class Watch:
    """`measure` takes each fold's sums on its training rows and on its held-out rows."""

    measure: Callable[[list[Singles], list[Singles]], dict[str, Metrics]]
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


@dataclass(frozen=True)
class Boosted:
    history: History
    forests: Callable[[], list[Forest]]  # cut to the best round; a call, since trials never need them


class Trainer:
    """Each fold's matrices, built once and shared by every set of settings tried on them."""

    shares = 1

    def __init__(self, train: Sequence[Rows], held: Sequence[Rows], max_bin: int, threads: int) -> None:
        self._threads = threads if len(train[0]) * train[0].width >= CELLS_FOR_THREADS else 1
        self._train = [training_matrix(rows, max_bin, self._threads) for rows in train]
        self._held = [watched_matrix(rows, self._threads) for rows in held]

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
        objectives, outputs = [Objective(problem) for problem in problems], len(problems[0].start)
        history, saved = _resume(monitor.load_checkpoint(stage), len(problems))
        chains = [Chain([train, *self._held[k : k + 1]], outputs) for k, train in enumerate(self._train)]
        for chain, segments in zip(chains, saved, strict=True):
            for segment in segments:
                chain.extend({"nthread": self._threads}, segment)

        total = settings.rounds or 1
        for number in range(len(history.rounds), total):
            if number - history.best_round >= max(watch.patience, 1):
                break
            if number % SEGMENT_ROUNDS == 0:
                if number and monitor.checkpoint_due():
                    monitor.save_checkpoint(stage, msgspec.msgpack.encode((history, [c.saved() for c in chains])))
                for chain, signs in zip(chains, monotone, strict=True):
                    chain.extend(self._params(settings, signs, seed * MOST_ROUNDS + number, outputs))
            for chain, objective in zip(chains, objectives, strict=True):
                chain.boost(number % SEGMENT_ROUNDS, *objective.slopes(chain.sums[0]))
            held = [chain.sums[1] for chain in chains if self._held]
            history.record(watch.measure([chain.sums[0] for chain in chains], held), watch)
            monitor.round(stage, number + 1, total, history.rounds[-1])
        return Boosted(history, lambda: [chain.forest(history.best_round) for chain in chains])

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
            "nthread": self._threads,
        }


def _resume(state: bytes | None, folds: int) -> tuple[History, list[list[bytearray]]]:
    if state is None:
        return History(), [[]] * folds
    return msgspec.msgpack.decode(state, type=tuple[History, list[list[bytearray]]])
