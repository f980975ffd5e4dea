"""Training in units of the data's own spread.

XGBoost's regularisation and least gain are fixed numbers, and trees amplify rounding. So labels, weights and
parameters are made unit-free before they are rounded to float32, and a change of unit then gives the same trees.
"""

from dataclasses import dataclass, replace

import numpy as np

from lossforge.losses import BoundLoss
from lossforge.losses.symmetry import common_factors, ignores_shift, ignores_unit
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Floats
from lossforge_workers.gradients.problem import Problem

FURTHEST_COUNTED = 100  # median distances


@dataclass(frozen=True)
class Units:
    """A margin is origin + unit * z, for z as the kernel sees it; z moves by `stretch` for each unit of a leaf."""

    origin: float = 0.0
    unit: float = 1.0
    stretch: float = 1.0

    @property
    def leaf(self) -> float:
        return self.unit * self.stretch


def pose(loss: BoundLoss, data: Labelled, outputs: int, exact: bool) -> tuple[Problem, Units]:
    """The problem before its intercept: `start` holds only exposures and offsets."""
    label, weight, units = data.label, np.ones(len(data)) if data.weight is None else data.weight, Units()
    if not exact:
        weight, loss = weight / weight.mean(), _without_common_factor(loss)
        if loss.definition.link == "log" and ignores_unit(loss) and (mean := float(label.mean())) > 0:
            label, units = label / mean, Units(origin=np.log(mean))
        elif loss.definition.link == "identity":
            rest = label - data.added
            unit = _usual_distance(rest) or abs(float(rest[0])) or 1.0
            origin = float(np.median(label)) if ignores_shift(loss) else 0.0
            units = Units(origin, unit=unit) if ignores_unit(loss) else Units(origin, stretch=unit)
            label = (label - origin) / units.unit
            loss = loss.with_params({name: _divided(loss, name, units.unit) for name in loss.named("width")})
    start = np.tile((data.added / units.unit).astype(np.float32), (outputs, 1))
    singles = label.astype(np.float32), weight.astype(np.float32)
    return replace(Problem(loss, exact, *singles, start, data.columns), stretch=units.stretch), units


def _usual_distance(label: Floats) -> float:
    """The mean distance from the median. A wild label must not make all other errors look like nothing."""
    distances = np.abs(label - np.median(label))
    if not distances.any():
        return 0.0
    return float(np.minimum(distances, FURTHEST_COUNTED * np.median(distances[distances > 0])).mean())


def _without_common_factor(loss: BoundLoss) -> BoundLoss:
    names = common_factors(loss)
    largest = max((float(np.abs(np.asarray(loss.params[name])).max()) for name in names), default=0) or 1.0
    return loss.with_params({name: _divided(loss, name, largest) for name in names})


def _divided(loss: BoundLoss, name: str, divisor: float) -> float | list[float]:
    quotient: float | list[float] = (np.asarray(loss.params[name]) / divisor).tolist()
    return quotient
