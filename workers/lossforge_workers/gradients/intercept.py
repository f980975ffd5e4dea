"""The constant margin that minimises the loss."""

from dataclasses import replace

import numpy as np
from scipy import optimize

from lossforge.runtime.arrays import Floats
from lossforge_workers.gradients.problem import Gradients, Problem

# Under a log or logit link, no data can support a margin further than this from the first guess.
FURTHEST_LOG = 16.0
FURTHEST = 2.0**30


def best_intercept(problem: Problem) -> Floats:
    """One for each output, to add to the problem's `start`."""
    if problem.loss.definition.link == "softmax":
        return _class_intercepts(problem)
    guess = _guess(problem)
    gradients = Gradients(replace(problem, start=problem.start + np.float32(guess)))
    return np.array([guess + problem.stretch * _best_shift(gradients, k) for k in range(len(problem.start))])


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
    furthest = FURTHEST_LOG if gradients.problem.loss.definition.link in ("log", "logit") else FURTHEST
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
