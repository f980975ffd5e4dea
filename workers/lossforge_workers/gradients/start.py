"""Where a fit starts: at the intercept, with its curvature scaled to a mean of 1."""

from dataclasses import dataclass, replace

import numpy as np

from lossforge.bundle.scales import to_sums
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled
from lossforge.planning.surface import SAMPLE_ROWS, Surface, with_one
from lossforge.planning.terrain import Terrain
from lossforge.runtime.arrays import Floats, Singles, at_random, row_numbers
from lossforge.schemas.models import Scale
from lossforge.schemas.specs import Recipe
from lossforge_workers.gradients.balance import BalancedLoss
from lossforge_workers.gradients.general import GeneralProblem
from lossforge_workers.gradients.intercept import best_intercept
from lossforge_workers.gradients.intervals import CENTRE, SCALE, interval_problem
from lossforge_workers.gradients.problem import Gradients, Problem
from lossforge_workers.gradients.units import Units, pose


@dataclass(frozen=True)
class Start:
    problem: Problem | GeneralProblem
    base: Floats  # the forest's, for each margin
    leaf_unit: float | Floats  # what a leaf of 1 adds to the forest's sum, for all margins or for each

    def slopes(self, sums: Singles | None = None) -> tuple[Singles, Singles]:
        """[margins, rows], after the trees' `sums` [rows, margins]."""
        sums = np.zeros(self.problem.shape[::-1], np.float32) if sums is None else sums
        gradients, curvatures = self.problem.gradients().slopes(sums)
        return gradients.T, curvatures.T


def start_general(surface: Surface, terrain: Terrain, recipe: Recipe, base: float | None = None) -> Start:
    """A rough margin starts in the middle of its targets: its best constant may be on a plateau, far from any row.

    With neither centre nor blur, it starts at that constant all the same.
    """
    if base is not None:
        sums = to_sums(surface.scale, np.array([base]))
    elif any(terrain.rough) and not (recipe.centre or recipe.blur) and surface.scale == terrain.scale:
        sums = surface.sample().best_constant(terrain.constant)
    else:
        sums = terrain.constant.copy()
        if surface.count > 1 and surface.scale != terrain.scale:
            sums[0] = to_sums(surface.scale.of(0), sums[0])
        if not all(terrain.rough):
            sums = surface.sample().best_constant(sums, search_widely=False)
        for margin in np.flatnonzero(terrain.rough):
            sums[margin] = np.median(np.asarray(surface.targets[margin]))
    if surface.loss.definition.takes_intervals:
        unit = float(np.exp(sums[1]))
        return Start(_normalised(interval_problem(CENTRE, surface, sums[0], unit)), sums, np.array([unit, 0]))
    problem = GeneralProblem.at(surface, sums, slice(1 if terrain.staged else None), terrain.rough, recipe.blur or 0)
    return Start(problem, sums, problem.reaches)


def start_spread(surface: Surface, terrain: Terrain, centres: Floats) -> Start:
    """For the margins after the first, whose sums stay at `centres`."""
    sums, some = with_one(terrain.constant, 0, centres), at_random(row_numbers(len(centres)), SAMPLE_ROWS)
    shift = replace(surface, data=surface.data.take(some)).best_shift(sums[some])
    sums[:, 1:] += shift[1:]
    if surface.loss.definition.takes_intervals:
        by_scale = interval_problem(SCALE, surface, centres, float(np.exp(sums[0, 1])))
        return Start(_normalised(by_scale), sums[0, 1:].copy(), np.ones(1))
    problem = GeneralProblem.at(surface, sums, slice(1, None), terrain.rough, 0)
    return Start(problem, sums[0, 1:].copy(), problem.reaches[1:])


def start_fit(
    loss: BoundLoss, data: Labelled, outputs: int, scale: Scale, exact: bool = False, base: float | None = None
) -> Start:
    """`base` stands in place of the fitted intercept."""
    problem, units = pose(loss, data, outputs, exact)
    intercept = best_intercept(problem) if base is None else np.full(outputs, (base - units.origin) / units.unit)
    if scale.kind != "linear":
        problem, intercept = _on_log_scale(problem, units, data.label, intercept, scale)
        units = Units()
    problem = replace(problem, start=(problem.start + intercept[:, None]).astype(np.float32))
    return Start(problem if exact else _normalised(problem), units.origin + units.unit * intercept, units.leaf)


def _on_log_scale(
    problem: Problem, units: Units, label: Floats, intercept: Floats, scale: Scale
) -> tuple[Problem, Floats]:
    """The unit may still be divided out, but the origin matters here."""
    own = Scale(kind=scale.kind, unit=float(np.float32(scale.unit / units.unit)))
    singles = (label / units.unit).astype(np.float32)
    balanced = BalancedLoss(problem.loss, own, singles, problem.columns)
    sums = balanced.onto_scale(intercept + units.origin / units.unit)
    return replace(problem, label=singles, stretch=1.0, balanced=balanced), sums


def _normalised(problem: Problem) -> Problem:
    outputs, rows = problem.start.shape
    problem = replace(problem, floors=tuple(problem.usual_residual(k) for k in range(outputs)))
    means = Gradients(problem).slopes(np.zeros((rows, outputs), np.float32))[1].sum(axis=0, dtype=np.float64)
    means /= problem.weight.sum(dtype=np.float64)
    if problem.loss.definition.link == "softmax":
        means[:] = means.mean()
    return replace(problem, scales=tuple(1 / mean if mean > 1e-30 else 1.0 for mean in means.tolist()))
