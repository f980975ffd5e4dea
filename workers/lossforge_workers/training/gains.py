"""Whether one fit really beats another on the same held-out rows."""

from typing import NamedTuple, Self

import numpy as np

from lossforge.runtime.arrays import Floats
from lossforge.tasks import Outcomes
from lossforge.tasks.metrics import METRICS, by_group
from lossforge.tasks.tally import Tally

LOTS, MOST_SCORES = 100, 1000


class Gain(NamedTuple):
    """By how much the mean loss falls, from `before`."""

    before: float
    size: float
    standard_error: float

    @classmethod
    @np.errstate(all="ignore")
    def between(cls, before: Floats, after: Floats, weight: Floats | None) -> Self:
        """From each row's two losses. One that is not finite loses to any other."""
        shares = np.full(len(before), 1 / len(before)) if weight is None else weight / weight.sum()
        first, second = (float(np.nan_to_num(shares @ losses, nan=1e300)) for losses in (before, after))
        scatter = np.sqrt(np.square(shares * (before - after - (first - second))).sum())
        return cls(first, first - second, float(scatter) if np.isfinite(scatter) else 0.0)

    def beyond(self, standard_errors: float, least: float = 0.0) -> bool:
        return self.size > max(standard_errors * self.standard_error, least)


def metric_gain(name: str, before: Outcomes, after: Outcomes) -> Gain:
    """For any metric. Its standard error is the jackknife's, leaving out one lot of rows at a time."""
    lots = min(LOTS, len(before))
    lot, draws = np.arange(len(before)) % lots, np.vstack([np.ones(lots), 1 - np.eye(lots)])
    first, second = (by_group(Tally(rows, lot, lots, MOST_SCORES, draws), [name])[name] for rows in (before, after))
    gains = second - first if METRICS[name].better == "higher" else first - second
    return Gain(first[0], gains[0], float(np.sqrt((lots - 1) * np.nanvar(gains[1:]))))
