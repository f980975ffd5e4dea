"""Booster settings that the spec leaves out: the shapes of tree that may race, and the rate at which to learn.

Regularisation is in rows, since the mean curvature is scaled to 1.
"""

from typing import Any

import numpy as np

from lossforge.planning import Plan
from lossforge.schemas.specs import Booster
from lossforge.tasks.cutoffs import FEW_COLUMNS, LARGE_ROWS, SMALL_ROWS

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
RANDOM = {"max_depth": 9, "reg_lambda": 5, "subsample": 0.6, "colsample_bynode": 0.2}

MAX_BIN = 256
MOST_ROUNDS, UNWATCHED_ROUNDS = 2000, 300
# Each node of a tree costs time for every bin of every column, however few entries a sparse table has.
SPARSE_BINS = 2**18
RACE_DISTANCE = 40
AIMED_ROUNDS = {"fast": 60, "balanced": 400, "best": 600}
UNMEASURED_DISTANCE = 12.0


def choose_settings(plan: Plan, width: int, shape: Shape | None = None, distance: float | None = None) -> Booster:
    """`distance` is about how far a fit has to go, as its rate times its rounds. None where no trial has said."""
    if plan.exact:
        return Booster.model_validate(NEUTRAL | TEXTBOOK | _given(plan, width))
    rounds, aimed, small = round_limit(plan), AIMED_ROUNDS[plan.spec.effort], len(plan.data) < SMALL_ROWS
    slowest = 0.1 if is_large(plan) else 0.05 if small else 0.025
    if plan.spec.validation or distance is None:
        aimed = min(aimed * 3 // 4 if small or is_large(plan) else aimed, rounds)
        rate = float(np.clip((distance or UNMEASURED_DISTANCE) / aimed, slowest, 0.3))
    else:  # every round will be run, so the rate alone must stop the fit in time
        rate = float(np.clip(distance / rounds, 0.001, 0.3))
    settings = _settings(plan, width, shape or MEDIUM | {"reg_lambda": 10})
    return Booster.model_validate({"learning_rate": round(rate, 3), "rounds": rounds} | settings)


def hasty_settings(plan: Plan, width: int, shape: Shape | None, centre: float) -> Booster:
    settings, rate = _settings(plan, width, shape or likeliest(plan)), haste(plan)
    # Shallow trees have further to go, and cost less on the way.
    distance = RACE_DISTANCE * max(1, MEDIUM["max_depth"] / settings["max_depth"]) + centre
    return Booster.model_validate(settings | {"learning_rate": rate, "rounds": round(distance / rate)})


def bins_for(plan: Plan, width: int) -> int:
    usual = min(MAX_BIN, max(8, SPARSE_BINS // width)) if plan.table.profile.sparse else MAX_BIN
    return plan.spec.booster.max_bin or usual


def round_limit(plan: Plan) -> int:
    return plan.spec.booster.rounds or (MOST_ROUNDS if plan.spec.validation else UNWATCHED_ROUNDS)


def is_large(plan: Plan) -> bool:
    """By the work that a round is."""
    return len(plan.data) * plan.margins >= LARGE_ROWS


def haste(plan: Plan) -> float:
    if is_large(plan) or plan.spec.effort == "fast":
        return 0.25
    return 0.1 if plan.spec.effort == "best" else 0.15


def likeliest(plan: Plan) -> Shape:
    return LARGE if len(plan.data) >= LARGE_ROWS else MEDIUM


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


def default_patience(settings: Booster, least: int = 30) -> int:
    return min(100, max(least, round(1.5 / (settings.learning_rate or 1))))
