"""Booster settings that the spec leaves out, chosen from the data."""

from typing import Any

from lossforge.operations.planning import Plan
from lossforge.schemas.specs import Booster
from lossforge_workers.monitor import Monitor
from lossforge_workers.training.fits import MAX_BIN, Fits

TEXTBOOK = {"learning_rate": 0.3, "max_depth": 6, "min_child_weight": 1, "reg_lambda": 1, "rounds": 100}
NEUTRAL = {"reg_alpha": 0, "gamma": 0, "subsample": 1, "colsample_bytree": 1, "colsample_bynode": 1, "max_bin": MAX_BIN}


def choose_settings(plan: Plan, width: int, fits: Fits | None, monitor: Monitor, metric: str) -> Booster:
    given = plan.spec.booster.model_dump(exclude_none=True)
    if plan.spec.objective.curvature == "exact":
        return Booster.model_validate(NEUTRAL | TEXTBOOK | given)
    base: dict[str, Any] = {
        "learning_rate": 0.05,
        "max_depth": 6,
        "min_child_weight": 1,
        "reg_lambda": 3,
        "rounds": 2000 if fits else 300,
    }
    if width > 4:
        base |= {"subsample": 0.8, "colsample_bynode": 0.5}
    return Booster.model_validate(NEUTRAL | base | given)


def default_patience(settings: Booster) -> int:
    return min(100, max(10, round(2.5 / (settings.learning_rate or 1))))
