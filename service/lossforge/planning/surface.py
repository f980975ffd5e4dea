"""A loss on some rows, as a function of the trees' sums."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import optimize

from lossforge.bundle.links import Calibration
from lossforge.bundle.scales import offset_shares, to_margins, to_sums
from lossforge.losses import BoundLoss
from lossforge.losses.definition import spread
from lossforge.losses.derivatives import Arguments
from lossforge.losses.equations import matching_margins
from lossforge.planning.labelled import Labelled
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import Scale

SAMPLE_ROWS = 2000
TRIED_LEVELS = np.linspace(0.01, 0.99, 25)
FURTHEST_SHIFT, FAR = 12.0, 30.0  # units


@dataclass(frozen=True)
class Surface:
    """Sums are [rows, margins], or one row for all. They leave out exposure and offset."""

    loss: BoundLoss
    scale: Scale
    data: Labelled
    settling: Calibration = field(default_factory=Calibration)  # rounds the margins, or gives them a floor

    def sample(self, rows: int = SAMPLE_ROWS) -> Self:
        """Spread evenly over the labels, so that it stands for the tails too."""
        if len(self.data) <= rows:
            return self
        ranks = ((np.arange(rows) + 0.5) * len(self.data) / rows).astype(np.intp)
        chosen = np.argsort(self.data.label, kind="stable")[ranks]
        return replace(self, data=self.data.take(np.sort(chosen)))

    @property
    def count(self) -> int:
        return len(self.loss.definition.margins)

    @cached_property
    def added(self) -> Floats:
        return self.data.added[:, None] * offset_shares(self.count)

    @cached_property
    def arguments(self) -> Arguments:
        return self.loss.arguments(self.data.label, self.data.columns)

    def with_margins(self, margins: Floats) -> Arguments:
        """The arguments of any of the loss's `formulas`."""
        return {**self.arguments, **dict(zip(self.loss.definition.margins, margins.T, strict=True))}

    @cached_property
    def targets(self) -> list[Floats | None]:
        """For each margin, the sums at which it meets each row's label. None where the two are never compared."""
        return [self._target(margin) for margin in range(self.count)]

    @np.errstate(all="ignore")
    def _target(self, margin: int) -> Floats | None:
        matching = matching_margins(self.loss, margin, self.data.label, self.data.columns)
        if matching is None:
            return None
        sums = to_sums(self.scale.of(margin), matching - self.added[:, margin])
        reached = sums[np.isfinite(sums)]
        if not len(reached):
            return None
        # A label on the edge of the scale, as 0 is under a logarithm, counts as a step beyond the furthest other.
        return np.nan_to_num(sums, nan=reached.min() - 1, neginf=reached.min() - 1, posinf=reached.max() + 1)

    @cached_property
    def units(self) -> Floats:
        return np.array([1.0 if target is None else spread(target) for target in self.targets])

    def margins(self, sums: Floats) -> Floats:
        return self.settling.settled(to_margins(self.scale, sums) + self.added)

    def values(self, sums: Floats) -> Floats:
        """Each row's loss; infinite where it is undefined."""
        margins = self.margins(sums)
        values = self.loss.formula.value(self.data.label, margins[:, 0], self.with_margins(margins))
        return np.where(np.isnan(values), np.inf, values)

    @np.errstate(all="ignore")
    def mean(self, sums: Floats) -> float:
        return float(np.nan_to_num(np.average(self.values(sums), weights=self.data.weight), nan=1e300, posinf=1e300))

    def best_constant(self, start: Floats, search_widely: bool = True) -> Floats:
        """It needs no gradient, and tries values from the whole range first, since a loss may have several dips."""
        best = start
        for margin in [*range(self.count)] * (2 if self.count > 1 else 1) * search_widely:
            best = min(self._tried(best, margin), key=self.mean)
        return self._held_back(best + self.best_shift(best))

    @np.errstate(all="ignore")
    def best_shift(self, sums: Floats) -> Floats:
        """What to add to every row's sums. A search along each margin in turn, which steps and kinks do not mislead."""
        zeros, options = np.zeros(self.count), {"xtol": 1e-3, "ftol": 1e-5, "maxfev": 300 * self.count}
        found = optimize.minimize(lambda x: self.mean(sums + x * self.units), zeros, method="Powell", options=options)
        # A spread of errors that are all exactly 0 would run off to minus infinity.
        furthest = np.array([FURTHEST_SHIFT if target is None else np.inf for target in self.targets])
        return np.asarray(np.clip(found.x, -furthest, furthest) * self.units) if found.fun < self.mean(sums) else zeros

    def _tried(self, sums: Floats, margin: int) -> list[Floats]:
        target, label = self.targets[margin], self.data.label
        if target is None:
            sizes = np.log([np.abs(label).mean() or 1, spread(label), spread(label) ** 2])
            values = [*sizes, *-sizes, -2, 0, 2]
        else:
            values = [*np.quantile(target, TRIED_LEVELS)]
        return [sums, *(with_one(sums, margin, value) for value in values)]

    def _held_back(self, sums: Floats) -> Floats:
        """A margin whose best value is infinitely far off, such as the odds of a zero that never occurs, would lose
        its gradient there. It comes back for as long as that costs less than one row's worth."""
        for margin in (margin for margin, target in enumerate(self.targets) if target is None):
            with np.errstate(all="ignore"):
                allowed = self.mean(sums) + np.std(self.values(sums)) / len(self.data)
            if self.mean(with_one(sums, margin, sums[margin] + np.sign(sums[margin]) * FAR)) <= allowed:
                nearer = [with_one(sums, margin, np.sign(sums[margin]) * size) for size in np.arange(0, FAR, 0.5)]
                sums = next((each for each in nearer if self.mean(each) <= allowed), sums)
        return sums


def with_one(sums: Floats, margin: int, value: float | Floats) -> Floats:
    """A copy with one margin changed. With a value for each row, it has a row for each."""
    changed = np.array(np.broadcast_to(sums, np.broadcast_shapes(sums.shape, (*np.shape(value), 1))))
    changed[..., margin] = value
    return changed
