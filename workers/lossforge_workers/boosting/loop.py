"""The boosting loop. Folds advance together, so early stopping sees their held-out rows as one set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec
import xgboost

from lossforge.arrays import Singles
from lossforge.bundle import Forest
from lossforge.schemas.metrics import METRICS
from lossforge.schemas.models import Metrics
from lossforge.schemas.specs import Booster
from lossforge_workers.boosting.forests import forest_from_booster
from lossforge_workers.boosting.matrices import Rows, training_matrix, watched_matrix
from lossforge_workers.boosting.objective import Objective, Problem
from lossforge_workers.monitor import Monitor

# Below this many cells a round is so short that a second thread costs more than it saves.
CELLS_FOR_THREADS = 100_000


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
        boosters = [
            xgboost.Booster(self._params(settings, signs, seed, outputs), [matrix, *self._held[k : k + 1]], saved[k])
            for k, (matrix, signs) in enumerate(zip(self._train, monotone, strict=True))
        ]

        def sums(matrices: list[xgboost.DMatrix]) -> list[Singles]:
            return [
                booster.predict(matrix, output_margin=True, validate_features=False, strict_shape=True)
                for booster, matrix in zip(boosters, matrices, strict=False)
            ]

        trained, total = sums(self._train), settings.rounds or 1
        for number in range(len(history.rounds), total):
            if number - history.best_round >= max(watch.patience, 1):
                break
            for booster, matrix, objective, current in zip(boosters, self._train, objectives, trained, strict=True):
                gradient, curvature = objective.slopes(current)
                booster.boost(matrix, number, grad=gradient, hess=curvature)
            trained = sums(self._train)
            history.record(watch.measure(trained, sums(self._held)), watch)
            monitor.round(stage, number + 1, total, history.rounds[-1])
            if monitor.checkpoint_due():
                monitor.save_checkpoint(stage, _checkpoint(history, boosters))
        return Boosted(history, lambda: [forest_from_booster(booster[: history.best_round]) for booster in boosters])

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
            "seed_per_iteration": True,  # so that folds, and a resumed job, do not share one stream
            "nthread": self._threads,
        }


def _checkpoint(history: History, boosters: list[xgboost.Booster]) -> bytes:
    return msgspec.msgpack.encode((history, [booster.save_raw("ubj") for booster in boosters]))


def _resume(state: bytes | None, folds: int) -> tuple[History, Sequence[bytearray | None]]:
    if state is None:
        return History(), [None] * folds
    return msgspec.msgpack.decode(state, type=tuple[History, list[bytearray]])
