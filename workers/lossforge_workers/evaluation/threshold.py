"""The probability from which a row is labelled positive."""

from functools import cached_property

import numpy as np

from lossforge.errors import InvalidInput
from lossforge.runtime.arrays import Floats
from lossforge.schemas.report import ChosenThreshold
from lossforge.schemas.specs import Threshold
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.tally import Tally
from lossforge_workers.evaluation.curves import running_totals

APPROVAL_TOLERANCE = 0.02
ROUNDING = 1e-9


def _badness(negatives: Floats, positives: Floats, rule: Threshold) -> Floats:
    """What the rule minimises, for each cut. Cut k labels the k highest scores positive, which gives these totals."""
    all_negatives, all_positives = negatives[..., -1:], positives[..., -1:]
    if rule.costs:
        return rule.costs.false_negative * (all_positives - positives) + rule.costs.false_positive * negatives
    if rule.recall:
        return np.where(positives >= rule.recall * all_positives * (1 - ROUNDING), negatives + positives, np.inf)
    assert rule.approval_rate
    return np.abs(1 - (negatives + positives) / (all_negatives + all_positives) - rule.approval_rate)


def choose_threshold(outcomes: Outcomes, rule: Threshold) -> tuple[ChosenThreshold, list[str]]:
    """Also returns warnings."""
    negatives, positives = running_totals(outcomes)
    badness = _badness(negatives, positives, rule)
    bounds = np.concatenate([[1.0], outcomes.ranking.scores, [0.0]])
    above, below = bounds[:-1], bounds[1:]
    # Halfway leaves the most room on both sides, unless the scores are so close that it rounds onto the lower.
    values = np.maximum((above + below) / 2, np.nextafter(below, 1))
    cut, warnings, break_even = badness.argmin(), [], None
    value = values[cut]

    if rule.costs:
        miss, alarm = rule.costs.false_negative, rule.costs.false_positive
        words = f"Least cost, with {miss:g} for a missed positive and {alarm:g} for a false alarm"
        break_even = alarm / (miss + alarm)
        values[(below < break_even) & (break_even <= above)] = break_even
        cheapest = values[badness <= badness[cut] * (1 + ROUNDING)]
        value = cheapest[np.abs(cheapest - break_even).argmin()]
        if not (positives[-1] > 0 and negatives[-1] > 0):
            value = break_even
            warnings.append(f"The held-out rows have one class, so the threshold is the break-even point {value:.4g}.")
    elif rule.approval_rate:
        words = f"Label {100 * rule.approval_rate:g}% of the rows negative"
        if badness[cut] > APPROVAL_TOLERANCE:
            approved = 1 - (negatives[cut] + positives[cut]) / (negatives[-1] + positives[-1])
            warnings.append(
                f"No threshold approves {rule.approval_rate:.0%} of the held-out rows, because they have too few "
                f"distinct scores. The nearest approves {approved:.0%}."
            )
    elif rule.recall and positives[-1] > 0:
        words = f"Catch at least {100 * rule.recall:g}% of the positives"
    else:
        raise InvalidInput(
            "The held-out rows have no positives, so no threshold can be chosen for a recall. "
            "Hold out rows of both classes, for instance with `validation.folds`.",
            "threshold.recall",
        )
    return ChosenThreshold(rows=outcomes.source, value=value, rule=words, break_even=break_even), warnings


class OwnThresholds(Tally):
    """The sums as they would be if each group or resample chose its own threshold by the rows' rule."""

    @cached_property
    def _confusion(self) -> tuple[Floats, Floats, Floats, Floats]:
        assert self.rows.rule
        negatives, positives = (np.pad(totals, ((0, 0), (1, 0))) for totals in self.curve)
        cut = np.arange(len(negatives)), _badness(negatives, positives, self.rows.rule).argmin(axis=1)
        alarms, caught = negatives[cut], positives[cut]
        return negatives[:, -1] - alarms, alarms, positives[:, -1] - caught, caught

    @cached_property
    def missed(self) -> Floats:
        _, alarms, misses, _ = self._confusion
        return np.column_stack([alarms, misses])

    @cached_property
    def called(self) -> Floats:
        cleared, alarms, misses, caught = self._confusion
        return np.column_stack([cleared + misses, alarms + caught])
