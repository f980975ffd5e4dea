"""Gradients and curvatures for each round."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from lossforge.errors import InvalidInput
from lossforge.losses import BoundLoss
from lossforge.losses.kernel import Curvature, Kernel
from lossforge.losses.multiclass import spread_over_classes, true_class_odds
from lossforge.runtime.arrays import Array, Floats, Indices, Singles, evenly
from lossforge_workers.gradients.balance import TYPICAL_ERROR, BalancedLoss
from lossforge_workers.gradients.centre import tamed

RESIDUAL_SAMPLE = 2048
# Rows that tie at the prediction pull the median residual towards zero, and with it every step. So it is held above a
# share of the mean residual, and above a share of what it was at the start.
SHARE_OF_MEAN, LEAST_FLOOR = 0.3, 0.005
TINY_CURVATURE = np.float32(1e-12)


@dataclass(frozen=True)
class Problem:
    """Training rows as the kernel takes them. The loss sees z = stretch * (the trees' sum) + start."""

    loss: BoundLoss
    exact: bool
    label: Singles
    weight: Singles
    start: Singles  # [outputs, rows]
    columns: dict[str, Floats]
    stretch: float = 1.0
    balanced: BalancedLoss | None = None  # on a log scale, where `start` and the sums are on that scale
    centre: Singles | None = None  # tamed labels, in the terms of `start`, for a fit that heads for the centre first
    # Measured once, on all rows, at the intercept: one over the mean curvature, and the usual residual.
    scales: tuple[float, ...] = ()
    floors: tuple[float, ...] = ()

    def take(self, rows: Indices | slice) -> Self:
        columns = {name: values[rows] for name, values in self.columns.items()}
        start = np.ascontiguousarray(self.start[:, rows])
        centre = None if self.centre is None else self.centre[rows]
        return replace(
            self, label=self.label[rows], weight=self.weight[rows], start=start, columns=columns, centre=centre
        )

    @property
    def shape(self) -> tuple[int, int]:
        """Margins, and rows."""
        return len(self.start), len(self.label)

    def centred(self) -> Self:
        """Able to head for the centre."""
        label = self.balanced.onto_scale(self.label) if self.balanced else self.label
        offsets = self.start[0] - self.start[0].mean()
        return replace(self, centre=(tamed(label - offsets) + offsets).astype(np.float32))

    def moved(self, sums: Singles) -> Self:
        """Starting from these sums [rows, margins] of earlier trees."""
        return replace(self, start=np.ascontiguousarray(self.start + np.float32(self.stretch) * sums.T))

    def gradients(self, mean_over_shares: Callable[[float], float] = float) -> "Gradients":
        return Gradients(self, mean_over_shares)

    def usual_residual(self, output: int, sums: Singles | None = None) -> float:
        """About the median of those that are not zero, on evenly spaced rows."""
        some = evenly(len(self.label), RESIDUAL_SAMPLE)
        margin = self.start[output, some] + (0 if sums is None else self.stretch * sums[some])
        label = self.balanced.onto_scale(self.label[some]) if self.balanced else self.label[some]
        return usual_size(margin - label, self.stretch)


def usual_size(residuals: Array, unit: float) -> float:
    sizes = np.abs(residuals)
    sizes = np.sort(sizes[sizes > 1e-5 * unit])
    if not len(sizes):
        return unit
    mean = np.minimum(sizes, sizes[int(0.97 * len(sizes))]).mean()
    return float(max(sizes[len(sizes) // 2], SHARE_OF_MEAN * mean))


def not_finite() -> InvalidInput:
    return InvalidInput(
        "The loss's gradient stopped being finite during training. Check that the loss is defined at every "
        "margin and grows no faster than its data allows, or lower the learning rate.",
        "objective",
    )


class Gradients:
    def __init__(self, problem: Problem, mean_over_shares: Callable[[float], float] = float) -> None:
        """On a cluster, `problem` is one worker's share of the rows."""
        self.problem, self._mean_over_shares = problem, mean_over_shares
        loss, (outputs, rows) = problem.loss, problem.start.shape
        self._multiclass = loss.definition.link == "softmax"
        self._secant = loss.definition.link == "identity" and not problem.exact
        curvature: Curvature = "exact" if problem.exact or self._multiclass else "secant" if self._secant else "bounded"
        self._kernels = [
            Kernel(loss.formula, curvature, loss.arguments(problem.label, problem.columns, k), not problem.exact)  # type: ignore[arg-type]
            for k in range(1 if self._multiclass else outputs)
        ]
        self._gradient, self._curvature = np.empty((2, len(self._kernels), rows), np.float32)

    def slopes(self, sums: Singles) -> tuple[Singles, Singles]:
        """For the trees' sums [rows, outputs]: weighted and scaled, in that shape. The next call overwrites them."""
        if self._multiclass:
            return self._class_slopes(sums)
        if not all(self.fill(k, np.ascontiguousarray(column)) for k, column in enumerate(sums.T)):
            raise not_finite()
        return self._gradient.T, self._curvature.T

    def towards_centre(self, sums: Singles) -> tuple[Singles, Singles]:
        """As `slopes`, but of squared error."""
        problem = self.problem
        assert problem.centre is not None
        self._gradient[:] = (sums.T + (problem.start - problem.centre) / problem.stretch) * problem.weight
        self._curvature[:] = problem.weight
        return self._gradient.T, self._curvature.T

    def fill(self, output: int, sums: Singles) -> bool:
        problem = self.problem
        scale = problem.scales[output] if problem.scales else 1.0
        if problem.balanced:
            return self._fill_balanced(problem.balanced, output, sums, scale)
        return self._kernels[output](
            sums,
            problem.start[output],
            problem.label,
            problem.weight,
            self._gradient[output],
            self._curvature[output],
            problem.stretch,
            self._floor(output, sums) if self._secant else 0.0,
            scale / problem.stretch,
            scale,
        )

    def _fill_balanced(self, balanced: BalancedLoss, output: int, sums: Singles, scale: float) -> bool:
        """The curvature is the secant to the label, as under the identity link, but measured on the log scale."""
        problem = self.problem
        now = np.add(problem.start[output], sums, dtype=np.float64)
        gradient, hessian = balanced.slopes(problem.label, now, problem.columns, output)
        floor = self._floor(output, sums)
        secant = np.abs(gradient) / np.maximum(np.abs(now - self._label_sums), floor)
        hessian = np.fmin(hessian, 1 / min(floor, TYPICAL_ERROR))  # beside a sharp bend it would freeze whole leaves
        weight = problem.weight * scale
        self._gradient[output], self._curvature[output] = gradient * weight, np.fmax(secant, hessian) * weight
        return bool(np.isfinite(self._gradient[output].sum() + self._curvature[output].sum()))

    @cached_property
    def _label_sums(self) -> Floats:
        assert self.problem.balanced
        return self.problem.balanced.onto_scale(self.problem.label)

    def total_gradient(self, output: int, shift: float) -> float:
        """The sum over rows when the trees add `shift` to every one."""
        self.fill(output, np.full(len(self.problem.label), shift, np.float32))
        return float(self._gradient[output].sum(dtype=np.float64))

    def _floor(self, output: int, sums: Singles) -> float:
        floor = self._mean_over_shares(self.problem.usual_residual(output, sums))
        return max(floor, LEAST_FLOOR * self.problem.floors[output]) if self.problem.floors else floor

    def _class_slopes(self, sums: Singles) -> tuple[Singles, Singles]:
        problem = self.problem
        odds, shares = true_class_odds(problem.label, problem.start + sums.T)
        scale, slopes = problem.scales[0] if problem.scales else 1.0, (self._gradient[0], self._curvature[0])
        self._kernels[0](odds, np.zeros_like(odds), np.ones_like(odds), problem.weight, *slopes, 1, 0, scale, scale)
        gradient, curvature = spread_over_classes(problem.label, shares, *slopes)
        if not problem.exact:
            np.maximum(curvature, np.abs(gradient) / 2 + TINY_CURVATURE, out=curvature)
        return gradient.T, curvature.T
