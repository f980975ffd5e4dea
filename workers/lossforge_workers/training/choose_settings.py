"""Booster settings that the spec leaves out, chosen from the data.

No rule on a table's size tells a noisy target, which wants shallow trees, from a clean one, which wants deep ones.
So a few shapes of tree race on the held-out rows at a high learning rate. The winner's number of rounds then says
how slowly the real fit can afford to learn. Regularisation is in rows, since the mean curvature is scaled to 1.
"""

from typing import Any

import numpy as np

from lossforge.planning import Plan
from lossforge.schemas.specs import Booster
from lossforge.tasks.cutoffs import FEW_COLUMNS, LARGE_ROWS, SMALL_ROWS
from lossforge_workers.backends import Boosted, History
from lossforge_workers.progress import Progress, RoundsOnly
from lossforge_workers.training.fits import Fits, bins_for, round_limit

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
SHALLOWER = {"max_depth": 2}
# Columns that matter only together must both be on offer. Large leaves keep trees from chipping noise off the ends.
STEADY = {"colsample_bynode": 1, "min_child_weight": 100}
DEEPER = {"max_depth": 10, "reg_lambda": 300}
LOOSE = {"reg_lambda": 3, "subsample": 0.85}

RACE_DISTANCE = 40
AIMED_ROUNDS = 600


def choose_settings(plan: Plan, width: int, fits: Fits | None = None, first: History | None = None) -> Booster:
    """`fits` is None where there are no held-out rows to learn from. `first` is their `trial`, if it has been run."""
    given, rows = plan.spec.booster, len(plan.data)
    if plan.exact:
        return Booster.model_validate(NEUTRAL | TEXTBOOK | _given(plan, width))
    # Learning rate times rounds: about how far a fit has to go.
    shape, distance = MEDIUM | {"reg_lambda": 10}, 12.0
    if fits and given.max_depth is None:
        shape, history = _race(fits, first or trial(fits).history)
        distance = history.best_round * haste(rows)
    elif fits and not plan.spec.validation:
        distance = trial(fits, shape).history.best_round * haste(rows)
    rounds = round_limit(plan)
    slowest = 0.1 if rows >= LARGE_ROWS else 0.05 if rows < SMALL_ROWS else 0.02
    aimed = AIMED_ROUNDS if SMALL_ROWS <= rows < LARGE_ROWS else AIMED_ROUNDS // 2
    if plan.spec.validation or not fits:
        rate = float(np.clip(distance / min(aimed, rounds), slowest, 0.3))
    else:  # every round will be run, so the rate alone must stop the fit in time
        rate = float(np.clip(distance / rounds, 0.001, 0.3))
    return Booster.model_validate({"learning_rate": round(rate, 3), "rounds": rounds} | _settings(plan, width, shape))


def trial(fits: Fits, shape: Shape | None = None, metric: str = "loss") -> Boosted:
    """A hasty run, stopped by the held-out loss, and by default of the likeliest shape."""
    plan, rate = fits.plan, haste(len(fits.plan.data))
    settings = _settings(plan, fits.work.source.width, shape or _likeliest(len(plan.data)))
    # Shallow trees have further to go, and cost less on the way.
    distance = RACE_DISTANCE * max(1, MEDIUM["max_depth"] / settings["max_depth"]) + (fits.recipe.centre or 0)
    hasty = Booster.model_validate(settings | {"learning_rate": rate, "rounds": round(distance / rate)})
    # Only a long race is worth following.
    progress = RoundsOnly(fits.work.progress) if len(plan.data) >= LARGE_ROWS else Progress()
    return fits.boost(hasty, progress, "choose", fits.stopping_metric(metric), default_patience(hasty, 6))


def haste(rows: int) -> float:
    return 0.12 if SMALL_ROWS <= rows < LARGE_ROWS else 0.25


def _likeliest(rows: int) -> Shape:
    return LARGE if rows >= LARGE_ROWS else MEDIUM


def _given(plan: Plan, width: int) -> Shape:
    return plan.spec.booster.model_dump(exclude_none=True) | {"max_bin": bins_for(plan, width)}


def _settings(plan: Plan, width: int, shape: Shape) -> Shape:
    rows = len(plan.data)
    fitted = {"reg_lambda": min(shape["reg_lambda"], round(1 + rows / 50))}
    fitted["min_child_weight"] = min(shape.get("min_child_weight", 1), round(1 + rows / 50))
    if width <= FEW_COLUMNS:
        fitted["colsample_bynode"] = 1
    if rows >= LARGE_ROWS:
        fitted["subsample"] = 1
    elif (share := shape.get("subsample", 1)) < 1 and plan.repeats > 1:
        # A row is left out of a tree only if all its copies are.
        fitted["subsample"] = round(1 - (1 - share) ** (1 / plan.repeats), 2)
    return NEUTRAL | shape | fitted | _given(plan, width)


def _race(fits: Fits, first: History) -> tuple[Shape, History]:
    """Start from the likeliest shape, and go on only in a direction that helps."""
    rows = len(fits.plan.data)
    best, history = _likeliest(rows), first

    def improved(change: Shape) -> bool:
        nonlocal best, history
        if better := (tried := trial(fits, best | change).history).best_score < history.best_score:
            best, history = best | change, tried
        return better

    if rows >= LARGE_ROWS:
        if not improved(DEEPER) and improved(MEDIUM):
            improved(SHALLOW)
        return best, history
    kept = STEADY if improved(STEADY) else {}
    if improved(SHALLOW | kept):
        improved(SHALLOWER)
    elif rows >= SMALL_ROWS:
        improved(LOOSE | {"min_child_weight": 1})
        improved(DEEP | {"colsample_bynode": 1} if kept else DEEP)
    return best, history


def default_patience(settings: Booster, least: int = 30) -> int:
    return min(100, max(least, round(1.5 / (settings.learning_rate or 1))))
