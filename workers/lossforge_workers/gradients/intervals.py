"""Labels that are intervals, as problems for a kernel: first their centre, and then their scale."""

import numpy as np

from lossforge.losses import BoundLoss
from lossforge.losses.definition import Loss
from lossforge.losses.intervals import BY_CENTRE, BY_SCALE
from lossforge.planning.surface import Surface
from lossforge.runtime.arrays import Floats
from lossforge_workers.gradients.problem import Problem

# Both take the curvature of a margin that is a logarithm.
CENTRE, SCALE = (BoundLoss(Loss("interval", text, "regression", "log", "", ""), {}) for text in (BY_CENTRE, BY_SCALE))
# In scales. The slope in the centre is constant long before the first, and an interval below the second is a point.
FURTHEST, NARROWEST = 1e4, 1e-6


def interval_problem(loss: BoundLoss, surface: Surface, centres: float | Floats, scale: float) -> Problem:
    """Distances are from `centres` and in units of `scale`, where float32 loses nothing."""
    given, weight = surface.arguments, surface.data.weight
    low, high = (np.clip((given[end] - centres) / scale, -FURTHEST, FURTHEST) for end in ("low", "high"))
    columns = {name: np.asarray(given[name]) for name in ("has_low", "has_high")}
    columns |= {"low": low, "high": high, "width": np.where(high - low > NARROWEST, high - low, 0)}
    middles = ((low + high) / 2).astype(np.float32)
    weights = np.ones_like(middles) if weight is None else (weight / weight.mean()).astype(np.float32)
    return Problem(loss, False, middles, weights, np.zeros((1, len(middles)), np.float32), columns)


def warm() -> None:
    """Load or compile the kernels."""
    ones = np.ones(2, np.float32)
    for loss in CENTRE, SCALE:
        Problem(loss, False, ones, ones, ones[None], dict.fromkeys(loss.formula.arguments, np.ones(2))).gradients()
