"""A ridge fit of all curves together, on any loss. It needs only the gradients that boosting does.

Each curve's penalty comes from the data, by MacKay's rule, so a column that shows no bend gets none.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from lossforge.bundle import Forest
from lossforge.errors import InvalidInput
from lossforge.runtime.arrays import Array, Floats, Indices, Singles
from lossforge_workers.additive.curves import Curve, Term
from lossforge_workers.additive.sample import Sample, Slopes
from lossforge_workers.additive.trees import as_forest

MOST_WAVES, MOST_TERMS = 6, 400
PASSES, PENALTY_UPDATES, STEPS, PROBES = 3, 3, 5, 6
LONGEST_STEP = 8  # for any row, in the units of a leaf
FIRST_VARIANCE = 0.1
MOST_CANCELLING = 2.0  # the curves' variances, over that of their sum
# A further penalty, as a share of a term's own curvature. It makes near copies of a column share one effect evenly,
# and leaves to a pair only what its own columns cannot tell.
RESTRAINT, PAIR_RESTRAINT = 0.003, 0.05
MOST_RESTRAINTS = 6  # times that it is tripled
NEGLIGIBLE = 1e-4  # of the noise's variance: what a curve may lose by being stored in steps


class Additive(NamedTuple):
    forest: Forest
    sums: Singles  # of the rows that it was fitted on


def fit_additive(sample: Sample) -> Additive:
    sums = np.zeros((len(sample.matrix), sample.outputs), np.float32)
    first = sample.stages[0]
    if not (curves := _curves(sample, *first(sums))):
        return Additive(Forest.of_constant(np.zeros(sample.outputs)), sums)
    ridge = _Ridge(curves, first, sums)
    for slopes in sample.stages:
        ridge.slopes = slopes
        for _ in range(PASSES):
            ridge.descend(ridge.update_penalties())
    intercept, *parts = np.split(ridge.coefficients, np.cumsum([1, *(len(curve.terms) for curve in curves[:-1])]))
    fitted = [(curve, curve.basis @ part) for curve, part in zip(curves, parts, strict=True)]
    return Additive(as_forest(intercept[0], fitted, NEGLIGIBLE * ridge.noise), ridge.sums)


def _curves(sample: Sample, gradient: Singles, curvature: Singles) -> list[Curve]:
    """In a very wide table, only for the most promising columns. The trees still get all."""
    design, weight = sample.design, curvature.mean(axis=1)
    waves = min(MOST_WAVES, max(MOST_TERMS // max(len(design.unconstrained), 1) - 1, 0))
    found = (Curve.of(at, sample.matrix[:, at], weight, design, waves) for at in design.unconstrained)
    curves = [curve for curve in found if curve]
    if sum(len(curve.terms) for curve in curves) <= 2 * MOST_TERMS:
        return curves
    curves.sort(key=lambda curve: -float(np.square(curve.basis[curve.bins].T @ gradient).max()))
    return curves[: np.searchsorted(np.cumsum([len(curve.terms) for curve in curves]), 2 * MOST_TERMS)]


class _Ridge:
    """The first coefficient is the intercept, which has no penalty."""

    def __init__(self, curves: list[Curve], slopes: Slopes, sums: Singles) -> None:
        self.slopes, self.sums = slopes, sums
        self._basis = np.hstack([np.ones((len(sums), 1), np.float32), *(curve.basis[curve.bins] for curve in curves)])
        self._kinds = np.concatenate([curve.terms for curve in curves])
        owners = np.repeat(np.arange(len(curves)), [len(curve.terms) for curve in curves])
        # One large jump says nothing of the others, so each is a group by itself.
        groups = np.where(self._kinds == Term.JUMP, -1 - np.arange(len(owners)), owners * len(Term) + self._kinds)
        self._groups: Indices = np.unique(groups, return_inverse=True)[1]
        self._owners = owners
        self._restraints = np.array([PAIR_RESTRAINT if curve.is_pair else RESTRAINT for curve in curves])[owners]
        self._variances = np.full(len(owners), FIRST_VARIANCE)
        self._penalties, self._used, self.noise = np.zeros((len(owners) + 1, 1)), 1.0, 1.0
        self.coefficients = np.zeros((len(owners) + 1, sums.shape[1]))

    def update_penalties(self) -> Floats:
        """On the loss's parabola at the present sums. Gives the inverse of its penalised curvature."""
        gradient, curvature = self.slopes(self.sums)
        rows, outputs = gradient.shape
        # Errors on the fitted rows are too small, by the share of them that the coefficients have used up.
        noise = np.square(gradient, dtype=np.float64).sum() / (curvature.sum(dtype=np.float64) or 1)
        self.noise = max(noise * rows / max(rows - self._used, 1), 1e-6)
        scaled = self._basis * np.sqrt(curvature.mean(axis=1, keepdims=True))
        gram = (scaled.T @ scaled).astype(np.float64)
        target = gram @ self.coefficients - self._basis.T @ gradient
        for update in range(PENALTY_UPDATES + MOST_RESTRAINTS):
            self._penalties[1:, 0] = self.noise / self._variances + self._restraints * gram.diagonal()[1:]
            # The small ridge covers float32's error in the sums over rows.
            inverse: Floats = linalg.inv(gram + np.diag(self._penalties[:, 0] + 1e-5 * gram.diagonal() + 1e-9))
            settled = np.clip(1 - self._penalties[1:, 0] * inverse.diagonal()[1:], 1e-9, 1)
            self._used = 1 + settled.sum()
            best = (inverse @ target)[1:]
            cancelling = self._cancelling(best, gram)
            self._restraints[cancelling] *= 3
            if update < PENALTY_UPDATES:
                self._variances = self._likely_variances(np.square(best).sum(axis=1), outputs * settled)
            elif not cancelling.any():
                break
        return inverse

    def _cancelling(self, coefficients: Floats, gram: Floats) -> Array:
        """Which terms belong to large curves that mostly undo each other.

        On close columns, such curves fit well. But one empty or odd cell leaves the other to run wild.
        """
        centred = gram[1:, 1:] - np.outer(gram[0, 1:], gram[0, 1:]) / (gram[0, 0] or 1)
        products = centred * (coefficients @ coefficients.T)
        own = np.bincount(self._owners, (products * (self._owners[:, None] == self._owners)).sum(axis=1))
        return np.asarray((own.sum() > MOST_CANCELLING * products.sum()) & (own > own.max() / 4)[self._owners])

    def _likely_variances(self, squares: Floats, settled: Floats) -> Floats:
        """Each group's own, drawn towards that of its kind as if by one more coefficient."""

        def totals(values: Floats, groups: Array) -> Floats:
            return np.asarray(np.bincount(groups, values)[groups])

        usual = totals(squares, self._kinds) / totals(settled, self._kinds)
        return np.maximum((totals(squares, self._groups) + usual) / (totals(settled, self._groups) + 1), 1e-12)

    def descend(self, inverse: Floats) -> None:
        """Conjugate gradients."""
        direction, last = np.zeros_like(self.coefficients), None
        for _ in range(STEPS):
            slope = self._basis.T @ self.slopes(self.sums)[0] + self._penalties * self.coefficients
            step = inverse @ slope
            size = float(np.vdot(slope, step))
            if size < 1e-4 * self.sums.shape[1]:
                return
            kept = max(0, (size - np.vdot(slope, last[0])) / last[1]) if last else 0
            direction, last = kept * direction - step, (step, size)
            if np.vdot(direction, slope) >= 0:
                direction = -step
            self._go_along(direction, float(np.vdot(direction, slope)))

    def _go_along(self, direction: Floats, first_slope: float) -> None:
        """To about where the loss stops falling."""
        move = self._basis @ direction.astype(np.float32)
        furthest = LONGEST_STEP / max(float(np.abs(move).max()), 1e-30)

        def slope_at(length: float) -> float:
            try:
                gradient = self.slopes(self.sums + np.float32(length) * move)[0]
            except InvalidInput:  # it overflows there
                return np.inf
            of_penalty = np.vdot(direction, self._penalties * (self.coefficients + length * direction))
            return float((gradient * move).sum(dtype=np.float64) + of_penalty)

        short, short_slope, long, long_slope, length = 0.0, first_slope, np.inf, np.inf, min(1.0, furthest)
        for _ in range(PROBES):
            slope = slope_at(length)
            if abs(slope) < -0.2 * first_slope or (slope < 0 and length == furthest):
                short = length
                break
            if slope < 0:
                short, short_slope = length, slope
            else:
                long, long_slope = length, slope
            share = min(max(short_slope / (short_slope - long_slope), 0.1), 0.9)
            length = min(2.5 * short, furthest) if long == np.inf else short + share * (long - short)
        self.coefficients += short * direction
        self.sums = self.sums + np.float32(short) * move
