"""What kind of ground a loss is on this data, and so how it has to be trained.

A convex loss of one margin that is defined on the whole line needs none of this: a kernel follows its gradient.
"""

from dataclasses import dataclass

import numpy as np

from lossforge.bundle.links import Calibration
from lossforge.bundle.scales import sum_limit, to_sums
from lossforge.losses import BoundLoss
from lossforge.losses.checks import untrainable
from lossforge.losses.kernel import has_kernel
from lossforge.planning.domains import find_defined_point, find_scale
from lossforge.planning.labelled import Labelled
from lossforge.planning.settling import find_settling
from lossforge.planning.surface import Surface, with_one
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import Scale

SHAPE_ROWS = 48
# From the label, in units: very close beside it, where steps usually are, and then ever further.
DISTANCES = np.sinh(np.linspace(-12, 12, 361)) / 4000


@dataclass(frozen=True)
class Terrain:
    scale: Scale  # keeps each margin where the loss is defined
    constant: Floats  # the best sums for all rows alike
    rough: tuple[bool, ...]  # for each margin: whether steps, caps or several dips would mislead its gradient
    # The first margin is a centre, and the others describe the errors around it. They are then learnt after it.
    staged: bool
    settling: Calibration  # what makes a margin the prediction, under the identity link


@np.errstate(all="ignore")
def survey(loss: BoundLoss, data: Labelled) -> Terrain | None:
    """None if a kernel can train this loss. Raises InvalidInput if nothing can."""
    definition = loss.definition
    typed, needs_terrain = definition.name == "formula", definition.names_its_margins or not has_kernel(loss.formula)
    if not (typed or needs_terrain or definition.has_steps):
        return None
    linear = Surface(loss, Scale(), data).sample()
    if (point := find_defined_point(linear)) is None:
        if needs_terrain:
            raise untrainable(loss, "no margins were found at which its value is finite on every row")
        return None
    scale = find_scale(linear, point) if typed and definition.task == "regression" else Scale()
    surface = Surface(loss, scale, linear.data)
    # Alone, a margin's shape does not depend on the constant, which most typed losses then never need.
    constant = surface.best_constant(to_sums(scale, point)) if surface.count > 1 else to_sums(scale, point)
    doubtful = typed or definition.has_steps
    rough = tuple(doubtful and _is_rough(surface, constant, margin) for margin in range(surface.count))
    if not (needs_terrain or any(rough) or scale.kind != "linear"):
        return None
    if typed:
        _check_has_minimum(surface, constant)
    constant = constant if surface.count > 1 else surface.best_constant(constant)
    if (undefined := ~np.isfinite(Surface(loss, scale, data).values(constant))).any():
        raise untrainable(loss, f"its value is not finite, or overflows, at y = {data.label[undefined.argmax()]:g}")
    compared = [target is not None for target in surface.targets]
    staged = surface.count > 1 and compared[0] and not any(compared[1:])
    settles = definition.link == "identity" and rough[0]
    return Terrain(
        scale, constant, rough, staged, find_settling(surface, data.label, constant) if settles else Calibration()
    )


def _is_rough(surface: Surface, constant: Floats, margin: int) -> bool:
    """Whether some row's loss is not convex. A step, up or down, also bends the slope the wrong way."""
    few = surface.sample(SHAPE_ROWS)
    if (target := few.targets[margin]) is None:
        return False
    steps = DISTANCES * surface.units[margin]
    sums = target + steps[:, None]
    values = np.array([few.values(with_one(constant, margin, each)) for each in sums])
    if few.scale.of(margin).kind != "linear":
        values[np.abs(sums) > min(sum_limit(few.scale.of(margin)), 15)] = np.nan
    widths = np.diff(sums, axis=0)
    slopes = np.diff(values, axis=0) / widths
    sizes = np.abs(values[1:-1]) + np.nanmedian(np.abs(values), axis=0)
    rounding = 1e-6 * np.abs(slopes[1:]) + 1e-11 * sizes / widths[1:]
    return bool((np.diff(slopes, axis=0) < -rounding).any())


def _check_has_minimum(surface: Surface, constant: Floats) -> None:
    """Being flat far out is no fault. Falling without end is, and so is a far end that no row can improve on."""
    for margin, name in enumerate(surface.loss.definition.margins):
        target, unit = surface.targets[margin], surface.units[margin]
        wide = target is not None and surface.scale.of(margin).kind == "linear"
        reach = unit * 2.0 ** np.arange(-2, 31) if wide else np.geomspace(0.25, 16, 7)
        points = [*(constant[margin] - reach[::-1]), constant[margin], *(constant[margin] + reach)]
        values = np.array([surface.values(with_one(constant, margin, point)) for point in points])
        near = (
            []
            if target is None
            else [surface.values(with_one(constant, margin, target + unit * step)) for step in (-1e-6, 1e-6)]
        )
        least = np.vstack([values, *near]).min(axis=0)
        for side, outward in ("falls", values[2::-1]), ("rises", values[-3:]):
            inner, middle, outer = np.average(outward, axis=1, weights=surface.data.weight)
            endless = outer == -np.inf or middle - outer > 0.9 * (inner - middle) > 1e-9 * abs(inner)
            if endless or (outward[-1] <= least + 1e-9 * np.abs(least)).all():
                reason = f"it has no minimum, since it keeps falling or stays flat as {name} {side}"
                raise untrainable(surface.loss, reason)
