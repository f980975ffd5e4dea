"""Where a fit starts: at the intercept, with its curvature scaled to a mean of 1."""

from dataclasses import dataclass, replace

import numpy as np

from lossforge.losses import BoundLoss
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Floats, Singles
from lossforge.schemas.models import Scale
from lossforge_workers.gradients.balance import BalancedLoss
from lossforge_workers.gradients.centre import tamed
from lossforge_workers.gradients.intercept import best_intercept
from lossforge_workers.gradients.problem import Gradients, Problem
from lossforge_workers.gradients.units import Units, pose


@dataclass(frozen=True)
class Start:
    problem: Problem
    base: Floats  # the forest's, for each output
    leaf_unit: float  # what a leaf of 1 adds to the forest's sum

    def centred(self) -> "Start":
        """Able to head for the centre."""
        problem = self.problem
        label = problem.balanced.onto_scale(problem.label) if problem.balanced else problem.label
        offsets = problem.start[0] - problem.start[0].mean()
        return replace(self, problem=replace(problem, centre=(tamed(label - offsets) + offsets).astype(np.float32)))

    def slopes(self, sums: Singles | None = None) -> tuple[Singles, Singles]:
        """[outputs, rows], after the trees' `sums` [rows, outputs]."""
        sums = np.zeros(self.problem.start.T.shape, np.float32) if sums is None else sums
        gradients, curvatures = Gradients(self.problem).slopes(sums)
        return gradients.T, curvatures.T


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
