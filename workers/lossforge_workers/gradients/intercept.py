"""Where boosting starts: the constant margin that minimises the loss, and the curvature's scale there."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from lossforge.runtime.arrays import Floats
from lossforge_workers.gradients.problem import Gradients, Problem

# Under a log or logit link, no data can support a margin further than this from the first guess.
FURTHEST_LOG = 16.0
FURTHEST = 2.0**30


def start_at_intercept(problem: Problem, given: float | None) -> tuple[Problem, Floats]:
    """The problem with the intercept added to `start` and its scales measured; and that intercept."""
    outputs, rows = problem.start.shape
    if given is not None:
        intercept = np.full(outputs, given)
    elif problem.loss.definition.link == "softmax":
        intercept = _class_intercepts(problem)
    else:
        guess = _guess(problem)
        gradients = Gradients(replace(problem, start=problem.start + np.float32(guess)))
        intercept = np.array([guess + problem.stretch * _best_shift(gradients, k) for k in range(outputs)])
    problem = replace(problem, start=(problem.start + intercept[:, None]).astype(np.float32))
    if problem.exact:
        return problem, intercept
    problem = replace(problem, floors=tuple(problem.median_residual(k) for k in range(outputs)))
    means = Gradients(problem).slopes(np.zeros((rows, outputs), np.float32))[1].sum(axis=0, dtype=np.float64)
    means /= problem.weight.sum(dtype=np.float64)
    if problem.loss.definition.link == "softmax":
        means[:] = means.mean()
    return replace(problem, scales=tuple(1 / mean if mean > 1e-30 else 1.0 for mean in means.tolist())), intercept


def _guess(problem: Problem) -> float:
    label, added = problem.label, problem.start[0].astype(np.float64)
    if problem.loss.definition.link == "identity":
        return float(np.median(label - added))
    level = np.log(max(label.mean(dtype=np.float64), 1e-12)) if problem.loss.definition.link == "log" else 0.0
    return float(np.float32(level - added.mean()))


def _best_shift(gradients: Gradients, output: int) -> float:
    """Walk downhill in doubling steps until the slope turns, then find where it does."""

    def slope(shift: float) -> float:
        return gradients.total_gradient(output, shift)

    downhill = -np.sign(slope(0.0))
    furthest = FURTHEST if gradients.problem.loss.definition.link == "identity" else FURTHEST_LOG
    near, far = 0.0, downhill / 4
    while downhill and abs(far) <= furthest and np.isfinite(turned := slope(far) * downhill):
        if turned >= 0:
            return float(optimize.brentq(slope, near, far, xtol=1e-7, disp=False))
        near, far = far, 2 * far
    return float(near)


def _class_intercepts(problem: Problem) -> Floats:
    """With no offsets, the loss at a constant depends only on each class's total weight."""
    classes, loss = len(problem.start), problem.loss
    totals = np.bincount(problem.label.astype(np.intp), problem.weight, classes)
    shares = np.maximum(totals, totals[totals > 0].min() / 2) / totals.sum()
    label = np.arange(classes, dtype=np.float64)
    weighted = shares * loss.class_weights
    shares /= weighted.sum()

    def value_and_slope(intercepts: Floats) -> tuple[float, Floats]:
        margins = np.tile(intercepts, (classes, 1))
        return float(shares @ loss.values(label, margins, {})), shares @ loss.slopes(label, margins, {})[0]

    best: Floats = optimize.minimize(value_and_slope, np.log(weighted), jac=True, options={"gtol": 1e-9}).x
    return np.asarray(best - best.mean())
