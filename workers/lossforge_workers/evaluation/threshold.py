"""The probability from which a row is labelled positive."""

import numpy as np

from lossforge.errors import InvalidInput
from lossforge.schemas.report import ChosenThreshold
from lossforge.schemas.specs import Threshold
from lossforge_workers.evaluation.curves import running_totals
from lossforge_workers.evaluation.outcomes import Outcomes

APPROVAL_TOLERANCE = 0.02
ROUNDING = 1e-9


def choose_threshold(outcomes: Outcomes, rule: Threshold) -> tuple[ChosenThreshold, list[str]]:
    """Also returns warnings. Cut k labels the k highest distinct scores positive."""
    negatives, positives = running_totals(outcomes)
    bounds = np.concatenate([[1.0], outcomes.ranking.scores, [0.0]])
    above, below = bounds[:-1], bounds[1:]
    # Halfway leaves the most room on both sides, unless the scores are so close that it rounds onto the lower.
    values = np.maximum((above + below) / 2, np.nextafter(below, 1))
    warnings, break_even = [], None

    if rule.costs:
        miss, alarm = rule.costs.false_negative, rule.costs.false_positive
        break_even = alarm / (miss + alarm)
        words = f"Least cost, with {miss:g} for a missed positive and {alarm:g} for a false alarm"
        cost = miss * (positives[-1] - positives) + alarm * negatives
        cheapest = np.where((below < break_even) & (break_even <= above), break_even, values)
        cheapest = cheapest[cost <= cost.min() * (1 + ROUNDING)]
        value = cheapest[np.abs(cheapest - break_even).argmin()]
        if not (positives[-1] > 0 and negatives[-1] > 0):
            value = break_even
            warnings.append(f"The held-out rows have one class, so the threshold is the break-even point {value:.4g}.")
    elif rule.recall:
        if not positives[-1] > 0:
            raise InvalidInput(
                "The held-out rows have no positives, so no threshold can be chosen for a recall. "
                "Hold out rows of both classes, for instance with `validation.folds`.",
                "threshold.recall",
            )
        words = f"Catch at least {100 * rule.recall:g}% of the positives"
        value = values[np.searchsorted(positives, rule.recall * positives[-1] * (1 - ROUNDING))]
    else:
        assert rule.approval_rate
        words = f"Label {100 * rule.approval_rate:g}% of the rows negative"
        approved = 1 - (negatives + positives) / (negatives[-1] + positives[-1])
        cut = np.abs(approved - rule.approval_rate).argmin()
        value = values[cut]
        if abs(approved[cut] - rule.approval_rate) > APPROVAL_TOLERANCE:
            warnings.append(
                f"No threshold approves {rule.approval_rate:.0%} of the held-out rows, because they have too few "
                f"distinct scores. The nearest approves {approved[cut]:.0%}."
            )
    return ChosenThreshold(rows=outcomes.scored.source, value=value, rule=words, break_even=break_even), warnings
