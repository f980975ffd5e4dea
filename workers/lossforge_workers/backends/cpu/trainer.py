"""The boosting loop. Folds advance together, so early stopping sees their held-out rows as one set."""

from collections.abc import Sequence
from contextlib import closing
from functools import partial
from itertools import zip_longest
from typing import Any

import msgspec
import numpy as np
from xgboost import collective

from lossforge.runtime.arrays import Singles
from lossforge.schemas.specs import Booster
from lossforge_workers.backends.cpu.chain import SEGMENT_ROUNDS, Chain
from lossforge_workers.backends.cpu.fold_pool import FoldPool
from lossforge_workers.backends.cpu.matrices import build_matrices
from lossforge_workers.backends.protocol import Boosted, History, Run
from lossforge_workers.matrix.rows import Rows
from lossforge_workers.progress import Progress

# Below this many cells a round is so short that a second thread costs more than it saves.
CELLS_FOR_THREADS = 10_000
POOL_BELOW_ROWS = 100_000
# Folds on threads of their own meet this often. Rounds past the stop are dropped, so the result is the same.
POOL_ROUNDS = SEGMENT_ROUNDS // 10
MOST_ROUNDS = 20_000


class CpuTrainer:
    visible_train = visible_held = slice(None)

    def __init__(
        self, train: Sequence[Rows], held: Sequence[Rows], max_bin: int, threads: int, gradients: Sequence[Singles] = ()
    ) -> None:
        side_by_side = len(train[0]) < POOL_BELOW_ROWS and not collective.is_distributed()
        self._pool_threads = min(threads, len(train)) if side_by_side else 1
        self._threads = threads // self._pool_threads if len(train[0]) * train[0].width >= CELLS_FOR_THREADS else 1
        self._folds = [build_matrices(*fold, max_bin, self._threads) for fold in zip_longest(train, held, gradients)]

    def boost(self, run: Run, progress: Progress) -> Boosted:
        problems, settings, watch, stage = run.problems, run.settings, run.watch, run.stage
        outputs = problems[0].shape[0]
        gradients = [
            matrices.arrange(problem).gradients(_mean_over_workers)
            for matrices, problem in zip(self._folds, problems, strict=True)
        ]
        followed = self._folds[0].places(watch.followed)
        history, saved = _resume(progress.load_checkpoint(stage), len(problems))
        chains = [Chain(matrices.data, outputs) for matrices in self._folds]
        for chain, segments in zip(chains, saved, strict=True):
            for segment in segments:
                chain.extend({"nthread": self._threads}, segment)

        total, stride = settings.rounds or 1, POOL_ROUNDS if self._pool_threads > 1 else 1

        def advance(fold: int, numbers: range) -> list[list[Singles]]:
            """For each round, the sums on the followed rows and on any held-out ones."""
            chain, steps = chains[fold], []
            for number in numbers:
                if number % SEGMENT_ROUNDS == 0:
                    chain.extend(self._params(settings, run.monotone[fold], run.seed * MOST_ROUNDS + number, outputs))
                slopes = gradients[fold].towards_centre if number < run.centre_rounds else gradients[fold].slopes
                chain.boost(number % SEGMENT_ROUNDS, *slopes(chain.sums[0]))
                trained, *held = chain.sums
                steps.append([sums.copy() for sums in (trained[slice(0) if fold else followed], *held)])
            return steps

        with closing(FoldPool(self._pool_threads)) as pool:
            while (first := len(history.rounds)) < total and not history.stalled(watch):
                if first and first % SEGMENT_ROUNDS == 0 and progress.checkpoint_due():
                    progress.save_checkpoint(stage, msgspec.msgpack.encode((history, [c.saved() for c in chains])))
                numbers = range(first, min(first + stride, total))
                for steps in zip(*pool.map(partial(advance, numbers=numbers), range(len(chains))), strict=True):
                    history.record(watch.measure(steps[0][0], [sums for step in steps for sums in step[1:]]), watch)
                    progress.round(stage, len(history.rounds), total, history.rounds[-1])
                    if history.stalled(watch):
                        break
        pairs = list(zip(self._folds, chains, strict=True))
        return Boosted(history, lambda: [matrices.undo(chain.forest(history.best_round)) for matrices, chain in pairs])

    def _params(self, settings: Booster, monotone: Sequence[int], seed: int, outputs: int) -> dict[str, Any]:
        params = settings.model_dump(exclude={"rounds", "base_margin", "monotone"}, exclude_none=True)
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


def _mean_over_workers(value: float) -> float:
    if not collective.is_distributed():
        return value
    return float(collective.allreduce(np.array([value]), collective.Op.SUM)[0] / collective.get_world_size())


def _resume(state: bytes | None, folds: int) -> tuple[History, list[list[bytearray]]]:
    if state is None:
        return History(), [[]] * folds
    return msgspec.msgpack.decode(state, type=tuple[History, list[list[bytearray]]])
