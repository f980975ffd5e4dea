"""The part of the line on which a formula is defined, such as z above 0, and the scale that keeps a margin there."""

from itertools import product

import numpy as np

from lossforge.losses.definition import spread
from lossforge.planning.surface import Surface, with_one
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import Scale

# Logarithms, roots and divisions end at these, unless the formula shifts them.
USUAL_BOUNDS = (-1.0, 0.0, 1.0)
BEYOND_LABELS = 3  # times their range


def find_defined_point(linear: Surface) -> Floats | None:
    """Margins, the same on all rows, at which every row's loss is finite."""
    label = linear.data.label
    others = [0.5, 2.0, spread(label), float(np.log(spread(label))), float(label.mean()), -0.5]
    for centre, other in product((np.median, np.mean, None), others):
        point = np.array([other if centre is None or target is None else centre(target) for target in linear.targets])
        if np.isfinite(linear.values(point)).all() and all(_is_inside(linear, point, k) for k in range(linear.count)):
            return point
    return None


def find_scale(linear: Surface, point: Floats) -> Scale:
    """A margin that takes an offset stays linear, since the offset could carry it past any bound."""
    each = [
        Scale() if linear.added[:, margin].any() else _scale_of(linear, point, margin) for margin in range(linear.count)
    ]
    if all(scale.kind == "linear" for scale in each):
        return Scale()
    return each[0] if len(each) == 1 else Scale(kind="by_margin", margins=each)


def _is_inside(linear: Surface, point: Floats, margin: int) -> bool:
    """A root is finite at its very edge."""
    step = 1e-6 * linear.units[margin]
    return all(_is_defined(linear, point, margin, point[margin] + side * step) for side in (-1, 1))


def _is_defined(linear: Surface, point: Floats, margin: int, value: float) -> bool:
    """An infinite loss may be a mere overflow. It is a pole if it is at a usual bound, and finite right beside it."""

    def losses(at: float) -> Floats:
        return linear.loss.values(linear.data.label, linear.margins(with_one(point, margin, at)), linear.data.columns)

    found, beside = losses(value), losses(value + 1e-6 * np.sign(point[margin] - value))
    return not (np.isnan(found).any() or (value in USUAL_BOUNDS and (np.isinf(found) & np.isfinite(beside)).any()))


def _scale_of(linear: Surface, point: Floats, margin: int) -> Scale:
    inside, target = float(point[margin]), linear.targets[margin]
    reach = 20.0 if target is None else BEYOND_LABELS * float(np.ptp(target)) + 2
    low, high = (_bound(linear, point, margin, inside + side * reach) for side in (-1, 1))
    if low is not None and linear.count > 1 and low < 0 < inside and low not in USUAL_BOUNDS:
        low = 0.0  # such a bound moves with the other margins
    if high is None:
        return Scale() if low is None else Scale(kind="exp", unit=inside - low, origin=low)
    low = inside - 1000 * (reach + high - inside) if low is None else low
    return Scale(kind="sigmoid", unit=high - low, origin=low)


def _bound(linear: Surface, point: Floats, margin: int, far: float) -> float | None:
    """Where the formula first ends on the way to `far`."""
    inside = float(point[margin])
    on_the_way = [bound for bound in USUAL_BOUNDS if min(inside, far) < bound < max(inside, far)]
    for probe in sorted([*on_the_way, far], key=lambda value: abs(value - inside)):
        if not _is_defined(linear, point, margin, probe):
            break
        inside = probe
    else:
        return None
    for _ in range(60):
        middle = (inside + probe) / 2
        inside, probe = (middle, probe) if _is_defined(linear, point, margin, middle) else (inside, middle)
    return next((bound for bound in USUAL_BOUNDS if abs(bound - inside) < 1e-5), inside)
