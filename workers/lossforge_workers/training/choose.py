"""Booster settings that the spec leaves out, chosen from the data.

No rule on a table's size tells a noisy target, which wants shallow trees, from a clean one, which wants deep ones.
So a few shapes of tree race on the held-out rows at a high learning rate. The winner's number of rounds then says
how slowly the real fit can afford to learn. Regularisation is in rows, since the mean curvature is scaled to 1.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lossforge.planning import Plan
from lossforge.schemas.models import Metrics
from lossforge.schemas.specs import Booster
from lossforge_workers.progress import Progress
from lossforge_workers.training.fits import Fits, bins_for

Shape = dict[str, Any]

TEXTBOOK = {"learning_rate": 0.3, "max_depth": 6, "reg_lambda": 1, "rounds": 100}
NEUTRAL = {
    "min_child_weight": 1,
    "reg_alpha": 0,
    "gamma": 0,
    "subsample": 1,
    "colsample_bytree": 1,
    "colsample_bynode": 1,
}
SHALLOW = {"max_depth": 3, "reg_lambda": 10, "subsample": 0.6, "colsample_bynode": 0.5}
MEDIUM = {"max_depth": 6, "reg_lambda": 30, "subsample": 0.7, "colsample_bynode": 0.4}
DEEP = {"max_depth": 8, "reg_lambda": 30, "subsample": 0.8, "colsample_bynode": 0.5}
LARGE = DEEP | {"reg_lambda": 100, "colsample_bynode": 0.7}
DEEPER = {"max_depth": 10, "reg_lambda": 300}
LOOSE = {"reg_lambda": 3, "subsample": 0.85}

SMALL_ROWS, LARGE_ROWS = 2000, 200_000
FEW_COLUMNS = 4
RACE_DISTANCE = 40
AIMED_ROUNDS, MOST_ROUNDS, UNWATCHED_ROUNDS = 600, 2000, 300


def choose_settings(plan: Plan, width: int, fits: Fits | None, progress: Progress) -> Booster:
    """`fits` is None where there are no held-out rows to learn from."""
    given, rows = plan.spec.booster.model_dump(exclude_none=True), len(plan.data)
    given["max_bin"] = bins_for(plan, width)
    if plan.exact:
        return Booster.model_validate(NEUTRAL | TEXTBOOK | given)

    def settings(shape: Shape) -> Shape:
        fitted = {"reg_lambda": min(shape["reg_lambda"], round(1 + rows / 50))}
        if width <= FEW_COLUMNS:
            fitted["colsample_bynode"] = 1
        if rows >= LARGE_ROWS:
            fitted["subsample"] = 1  # costs time, and there are rows enough
        return NEUTRAL | shape | fitted | given

    extreme = not SMALL_ROWS <= rows < LARGE_ROWS
    # Learning rate times rounds: about how far a fit has to go.
    shape, distance = MEDIUM | {"reg_lambda": 10}, 12.0
    if fits and "max_depth" not in given:
        haste, racing = 0.25 if extreme else 0.12, _Racing(progress, rows >= LARGE_ROWS)
        shape, distance = _race(lambda shape: _run(fits, settings(shape), racing, haste), rows)
    rounds = given.get("rounds", MOST_ROUNDS if fits else UNWATCHED_ROUNDS)
    slowest = 0.1 if rows >= LARGE_ROWS else 0.05 if rows < SMALL_ROWS else 0.02
    rate = float(np.clip(distance / min(AIMED_ROUNDS // (1 + extreme), rounds), slowest, 0.3))
    return Booster.model_validate({"learning_rate": round(rate, 3), "rounds": rounds} | settings(shape))


class _Racing(Progress):
    """Keeps no checkpoints, and reports rounds only where the race is long enough to be waited for."""

    def __init__(self, outer: Progress, long: bool) -> None:
        self._outer, self._long = outer, long

    def round(self, stage: str, number: int, total: int, metrics: dict[str, Metrics]) -> None:
        if self._long:
            self._outer.round(stage, number, total, metrics)


def _run(fits: Fits, settings: Shape, progress: Progress, rate: float) -> tuple[float, float]:
    """The held-out loss, and the distance at which it was least."""
    hasty = Booster.model_validate(settings | {"learning_rate": rate, "rounds": round(RACE_DISTANCE / rate)})
    history = fits.boost(hasty, progress, "choose", "loss", default_patience(hasty, 6), curves=False).history
    return np.inf if history.best_score is None else history.best_score, history.best_round * rate


def _race(run: Callable[[Shape], tuple[float, float]], rows: int) -> tuple[Shape, float]:
    """Start from the likeliest shape, and go on only in a direction that helps."""
    best = LARGE if rows >= LARGE_ROWS else MEDIUM
    result = run(best)

    def improved(change: Shape) -> bool:
        nonlocal best, result
        if better := (tried := run(best | change))[0] < result[0]:
            best, result = best | change, tried
        return better

    if rows >= LARGE_ROWS:
        if not improved(DEEPER) and improved(MEDIUM):
            improved(SHALLOW)
    elif not improved(SHALLOW) and rows >= SMALL_ROWS:
        improved(LOOSE)
        improved(DEEP)
    return best, result[1]


def default_patience(settings: Booster, least: int = 30) -> int:
    return min(100, max(least, round(1.5 / (settings.learning_rate or 1))))
