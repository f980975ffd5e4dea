"""Where labels are whole numbers, or heaped on their least value, a loss with steps is least at such values too.

Trees cannot land on them exactly. Padding past a whole number buys nothing, and a hair too little pays a whole fine.
"""

from dataclasses import replace

import numpy as np

from lossforge.bundle.links import Calibration, Rounding
from lossforge.planning.surface import Surface
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import Scale

HAIR = 1e-6
# Each is a lift and a nudge: to the nearest, down, up, down to just above, and up to just below.
WAYS = ((0.5, 0.0), (0.0, 0.0), (1 - HAIR, 0.0), (0.0, HAIR), (1 - HAIR, -HAIR))
NEARBY = np.arange(-12, 12, 0.25) + 0.125  # in steps
ROWS, HEAPED_SHARE, LARGEST_WHOLE = 200, 0.02, 1e9


def find_settling(surface: Surface, label: Floats, constant: Floats) -> Calibration:
    """For a margin on the target's scale. `surface` has a sample of the rows, and `constant` is its best sum."""
    return Calibration(rounding=_rounding(surface, label, constant), floor=_floor(surface, label))


def _losses(surface: Surface, margins: Floats) -> Floats:
    """For margins [tries, rows], or [tries, 1]."""
    values = surface.loss.formula.value(surface.data.label, margins, surface.arguments)
    return np.where(np.isnan(values), np.inf, values)


def _rounding(surface: Surface, label: Floats, constant: Floats) -> Rounding | None:
    """The way that can cost a row least, provided that the best constant is no worse for it."""
    if (label % 1).any() or not 0 < np.abs(label).max() < LARGEST_WHOLE:
        return None
    step, few = float(np.gcd.reduce(label.astype(np.int64))), surface.sample(ROWS)
    nearby = few.data.label + step * NEARBY[:, None]
    before = _losses(few, nearby)

    def worst_harm(way: Calibration) -> float:
        return float(np.max(_losses(few, way.settled(nearby)) - before, initial=-np.inf, where=np.isfinite(before)))

    ways = [Calibration(rounding=Rounding(step=step, lift=lift, nudge=nudge)) for lift, nudge in WAYS]
    best = min(ways, key=worst_harm)
    linear = replace(surface, scale=Scale(), settling=best)
    margin = surface.margins(constant)[0] - surface.added[0]
    rounded, exact = min(linear.mean(margin + step * move) for move in (-1, 0, 1)), surface.mean(constant)
    return best.rounding if np.isfinite(worst_harm(best)) and rounded <= exact + 1e-4 * abs(exact) else None


def _floor(surface: Surface, label: Floats) -> float | None:
    """The least label, if many rows have it and no row would gain from less."""
    least = float(label.min())
    if (label == least).mean() < HEAPED_SHARE or surface.added.any():
        return None
    below = least - surface.units[0] * np.geomspace(1e-6, 100, 17)[:, None]
    return least if (_losses(surface, np.array([[least]])) <= _losses(surface, below)).all() else None
