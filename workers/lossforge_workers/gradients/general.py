"""Gradients for any loss that no kernel trains: several margins, a bounded one, steps and caps. In float64.

Each margin has a *reach*: how far its usual row is from where it should be. No row may ask for a step of more than a
few reaches, which makes flat and negative curvature safe. A rough loss is averaged over a share of the reach first.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lossforge.bundle.scales import stretch
from lossforge.planning.surface import Surface, with_one
from lossforge.runtime.arrays import Floats, Indices, Singles, evenly
from lossforge_workers.gradients.centre import tamed
from lossforge_workers.gradients.problem import LEAST_FLOOR, RESIDUAL_SAMPLE, not_finite, usual_size

LONGEST_STEP, FURTHEST = 3, 25  # reaches
MOST_DOUBLINGS = 30
BANDS, FEWEST_ROWS_IN_A_BAND, MOST_RELATIVE = 6, 30, 4


@dataclass(frozen=True)
class GeneralProblem:
    """A free margin's sum is base + reach * (the trees' sum), with the reach as it is at the start."""

    surface: Surface
    weight: Floats
    base: Floats  # [margins], or [rows, margins]
    free: slice  # the margins that the trees move
    targets: list[Floats | None]  # the surface's, without their wildest values
    blurs: tuple[float, ...]  # in reaches; 0 follows the true gradient
    rough: tuple[bool, ...]
    reaches: Floats  # 0 for a margin that is not free

    @classmethod
    def at(cls, surface: Surface, base: Floats, free: slice, rough: tuple[bool, ...], blur: float) -> Self:
        weight = np.ones(len(surface.data)) if surface.data.weight is None else surface.data.weight
        targets = [None if target is None else tamed(target) for target in surface.targets]
        some = np.arange(len(weight))[evenly(len(weight), RESIDUAL_SAMPLE)]
        few, reaches = replace(surface, data=surface.data.take(some)), np.zeros(surface.count)
        for margin in range(surface.count)[free]:
            if (target := targets[margin]) is None:
                reaches[margin] = _reach_of_gradient(few, base[some] if base.ndim > 1 else base, margin)
            else:
                reaches[margin] = usual_size(target[some] - base[margin], surface.units[margin])
        blurs = tuple(blur * each for each in rough)
        return cls(surface, weight / weight.mean(), base, free, targets, blurs, rough, reaches)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.reaches[self.free]), len(self.weight)

    def take(self, rows: Indices | slice) -> Self:
        surface = replace(self.surface, data=self.surface.data.take(np.arange(len(self.weight))[rows]))
        targets = [None if target is None else target[rows] for target in self.targets]
        base = self.base[rows] if self.base.ndim > 1 else self.base
        return replace(self, surface=surface, weight=self.weight[rows], base=base, targets=targets)

    def centred(self) -> Self:
        return self

    def moved(self, sums: Singles) -> Self:
        """Starting from these sums [rows, free margins] of earlier trees."""
        return replace(self, base=self.sums_after(sums))

    def sums_after(self, trees: Singles) -> Floats:
        sums = np.array(np.broadcast_to(self.base, (len(trees), len(self.reaches))), order="F")
        sums[:, self.free] += self.reaches[self.free] * trees
        return sums

    def gradients(self, mean_over_shares: Callable[[float], float] = float) -> "GeneralGradients":
        return GeneralGradients(self, mean_over_shares)


@dataclass(frozen=True)
class GeneralGradients:
    problem: GeneralProblem
    mean_over_shares: Callable[[float], float]

    def slopes(self, sums: Singles) -> tuple[Singles, Singles]:
        """For the trees' sums [rows, margins]: weighted, and with a mean curvature of 1."""
        return self._slopes(sums, to_centre=False)

    def towards_centre(self, sums: Singles) -> tuple[Singles, Singles]:
        """As `slopes`, but of squared error for each margin that is compared with the label."""
        return self._slopes(sums, to_centre=True)

    @np.errstate(all="ignore")
    def _slopes(self, trees: Singles, to_centre: bool) -> tuple[Singles, Singles]:
        problem, sums = self.problem, self.problem.sums_after(trees)
        gradients, curvatures = np.empty((2, *problem.shape), np.float32)
        for place, margin in enumerate(range(len(problem.reaches))[problem.free]):
            target, unit = problem.targets[margin], problem.reaches[margin]
            if to_centre and target is not None:
                gradient, curvature = sums[:, margin] - target, np.ones(len(sums))
            else:
                gradient, curvature = self._safe_slopes(sums, margin)
            if target is None:  # where every error is exactly 0, a spread would shrink until it overflowed
                gradient = np.where(-np.sign(gradient) * trees[:, place] * unit > FURTHEST * max(unit, 1), 0, gradient)
            mean = self.mean_over_shares(float(curvature @ problem.weight) / len(sums))
            if not np.isfinite(mean):
                raise not_finite()
            weight = problem.weight / (mean or 1.0)
            gradients[place], curvatures[place] = gradient * weight / unit, curvature * weight
        return gradients.T, curvatures.T

    def _safe_slopes(self, sums: Floats, margin: int) -> tuple[Floats, Floats]:
        problem = self.problem
        reach: float | Floats = self._reach(sums, margin)
        if problem.blurs[margin]:
            reach = reach * _relative_reaches(sums[:, margin], np.asarray(problem.targets[margin]))
            width = problem.blurs[margin] * reach
            # The slope of the loss's mean over a window needs only its values at the two ends.
            below, above = (
                problem.surface.values(with_one(sums, margin, sums[:, margin] + side)) for side in (-width, width)
            )
            gradient, hessian = (above - below) / (2 * width), np.zeros(())
        else:
            gradient, hessian = _true_slopes(problem.surface, sums, margin)
        if problem.rough[margin]:  # beside a cusp or a cliff, one row's slopes could be anything
            gradient, hessian = np.where(np.isfinite(gradient), gradient, 0), np.zeros(())
        elif (target := problem.targets[margin]) is not None:
            gradient = np.where(np.isnan(gradient) & (sums[:, margin] == target), 0, gradient)
        return gradient, np.maximum(
            np.where(np.isfinite(hessian), hessian, 0), np.abs(gradient) / (LONGEST_STEP * reach)
        )

    def _reach(self, sums: Floats, margin: int) -> float:
        target, first = self.problem.targets[margin], float(self.problem.reaches[margin])
        if target is None:
            return first
        some = evenly(len(target), RESIDUAL_SAMPLE)
        return max(self.mean_over_shares(usual_size(sums[some, margin] - target[some], first)), LEAST_FLOOR * first)


def _relative_reaches(sums: Floats, targets: Floats) -> Floats:
    """Errors mostly grow with the prediction. One width for all would blur the small rows away, and miss the large."""
    some = evenly(len(sums), RESIDUAL_SAMPLE)
    order = np.argsort(sums[some], kind="stable")
    if len(order) < BANDS * FEWEST_ROWS_IN_A_BAND:
        return np.ones(len(sums))
    bands = np.array_split(np.column_stack([sums[some], sums[some] - targets[some]])[order], BANDS)
    sizes = np.array([np.abs(band[:, 1]).mean() for band in bands])
    relative = np.clip(sizes / (sizes.mean() or 1), 1 / MOST_RELATIVE, MOST_RELATIVE)
    return np.asarray(np.interp(sums, [band[:, 0].mean() for band in bands], relative))


def _true_slopes(surface: Surface, sums: Floats, margin: int) -> tuple[Floats, Floats]:
    """In the sum. The Hessian is what it would be if the scale were straight there."""
    loss, data, margins = surface.loss, surface.data, surface.margins(sums)
    arguments = surface.with_margins(margins)
    gradient, hessian = loss.formulas[margin].slopes(data.label, margins[:, margin], arguments)
    if surface.scale.of(margin).kind == "linear":
        return gradient, hessian
    steepness = stretch(surface.scale.of(margin), margins[:, margin])
    return gradient * steepness, hessian * steepness**2


@np.errstate(all="ignore")
def _reach_of_gradient(surface: Surface, base: Floats, margin: int) -> float:
    """The distance over which the gradient changes by as much as its own size."""

    def gradient(shift: float) -> Floats:
        return _true_slopes(surface, with_one(base, margin, base[..., margin] + shift), margin)[0]

    def change(reach: float) -> float:
        return float(np.abs(gradient(reach) - gradient(-reach)).mean())

    size, reach = np.abs(gradient(0)).mean(), 1.0
    if not 0 < change(reach) < np.inf:  # it is straight, or overflows, and so tells nothing
        return reach
    factor = 0.5 if change(reach) >= size else 2.0
    for _ in range(MOST_DOUBLINGS):
        if (change(reach * factor) < size) == (factor < 1) or not np.isfinite(change(reach * factor)):
            return reach
        reach *= factor
    return 1.0
