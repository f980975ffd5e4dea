"""Two-class losses that price a decision, such as expected profit or 0/1 errors.

Their gradient is zero, or leads every margin off to infinity. But the best margin still rises with the log-odds, so
cross-entropy stands in for them, weighted by what is at stake on each row. Its margins are then stretched to suit.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from lossforge.losses import BoundLoss, bind
from lossforge.losses.checks import untrainable
from lossforge.planning.labelled import Labelled
from lossforge.runtime.arrays import Floats, at_random, row_numbers
from lossforge.schemas.losses import Objective
from lossforge.tasks.two_classes import derived_calibration

MARGINS = np.linspace(-32, 32, 4097)
SURE = 8.0  # a margin that leaves no doubt about the decision
CLASS_ROWS = 200
SLOPES, THRESHOLDS, LOG_ODDS = np.geomspace(0.25, 64, 17), np.linspace(-10, 10, 401), np.linspace(-10, 10, 400)


@dataclass(frozen=True)
class StandIn:
    """The true loss's margin is slope * this loss's + bias."""

    loss: BoundLoss
    slope: float
    bias: float
    tilt: float = 0.0  # what the mean stakes add to the log-odds

    def margins_for(self, probabilities: Floats) -> Floats:
        """The best use of a plain model's probabilities."""
        return np.asarray(self.slope * (scipy.special.logit(probabilities) + self.tilt) + self.bias)


@np.errstate(all="ignore")
def find_stand_in(loss: BoundLoss, data: Labelled) -> StandIn | None:
    """None unless the loss prices a decision."""
    if loss.definition.name != "formula" or loss.definition.task != "binary":
        return None
    curves = [_mean_curve(loss, data, label) for label in (0, 1)]
    if not _prices_a_decision(loss, data, curves):
        return None
    stakes = stakes_of(loss, data)
    alarm, miss = (np.average(stakes, weights=_weights(data) * (data.label == label)) for label in (0, 1))
    if not (0 < alarm < np.inf and 0 < miss < np.inf):
        raise untrainable(loss, "it has no minimum, since one decision is best for both classes")
    if not loss.column_names:
        return StandIn(bind(Objective(loss="logistic")), *_best_line(curves, data, 0.0))
    priced = bind(Objective(loss="cost_sensitive", params={"false_negative": "stake", "false_positive": "stake"}))
    tilt = float(np.log(miss / alarm))
    return StandIn(priced, *_best_line(curves, data, tilt), tilt)


def stakes_of(loss: BoundLoss, data: Labelled) -> Floats:
    """What the wrong decision costs on each row, beyond the right one."""
    towards = (2 * data.label[:, None] - 1) * SURE
    wrong, right = (loss.values(data.label, side * towards, data.columns) for side in (-1, 1))
    return np.maximum(wrong - right, 0)


def with_stakes(loss: BoundLoss, stand_in: StandIn, data: Labelled) -> Labelled:
    return replace(data, columns=dict.fromkeys(stand_in.loss.column_names, stakes_of(loss, data)))


def _weights(data: Labelled) -> Floats:
    return np.ones(len(data)) if data.weight is None else data.weight


def _mean_curve(loss: BoundLoss, data: Labelled, label: int) -> tuple[Floats, Floats]:
    """One class's mean loss and gradient at each of `MARGINS`."""
    some = data.take(at_random(row_numbers(len(data))[data.label == label], CLASS_ROWS if data.columns else 1))
    points = some.label, MARGINS[:, None], loss.arguments(some.label, some.columns)
    both = loss.formula.value(*points), loss.formula.slopes(*points)[0]
    value, gradient = (np.average(each, axis=1, weights=some.weight) for each in both)
    return value, gradient


def _prices_a_decision(loss: BoundLoss, data: Labelled, curves: list[tuple[Floats, Floats]]) -> bool:
    """It has a step; or it levels off at both ends, and no probability has a margin of its own."""
    step, near, level = MARGINS[1] - MARGINS[0], np.abs(MARGINS) <= SURE, True
    for value, gradient in curves:
        slack = 1e-3 * np.ptp(value[near])
        steepest = np.maximum(np.abs(gradient[1:]), np.abs(gradient[:-1]))
        if (np.abs(np.diff(value)) > 2 * step * steepest + slack)[near[1:]].any():
            return True
        level = level and bool(max(np.ptp(value[:1000]), np.ptp(value[-1000:])) <= slack)
    usual = {name: float(np.abs(values).mean()) for name, values in data.columns.items()}
    return level and derived_calibration(loss.with_params(usual)) is None


def _best_line(curves: list[tuple[Floats, Floats]], data: Labelled, tilt: float) -> tuple[float, float]:
    """For log-odds spread widely around the base rate's. `tilt` is what the stakes add to them."""
    usual = scipy.special.logit(np.average(data.label, weights=data.weight))
    chance, density = scipy.special.expit(LOG_ODDS), np.exp(-(((LOG_ODDS - usual) / 3) ** 2) / 2)
    expected = np.empty((len(SLOPES), len(THRESHOLDS)))
    for row, slope in enumerate(SLOPES):
        margins = slope * (LOG_ODDS - THRESHOLDS[:, None])
        negative, positive = (np.interp(margins, MARGINS, value) for value, _ in curves)
        expected[row] = (negative + chance * (positive - negative)) @ density
    least = np.nanmin(expected, axis=1)
    # Of lines that do equally well, the steepest: its labels, which turn at 0, then agree with the loss's own step.
    row = np.flatnonzero(least <= least.min() + 1e-4 * (np.nanmedian(expected[0]) - least.min()))[-1]
    return float(SLOPES[row]), float(-SLOPES[row] * (THRESHOLDS[np.nanargmin(expected[row])] + tilt))
