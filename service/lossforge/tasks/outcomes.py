"""Labelled rows beside what a model said of them: what every figure is computed from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from lossforge.bundle.links import decide
from lossforge.runtime.arrays import Array, Floats, Indices
from lossforge.schemas.specs import Threshold

if TYPE_CHECKING:
    from lossforge.tasks.task import Task


class Ranking(NamedTuple):
    """The distinct scores from the highest down, and each row's index among them."""

    scores: Floats
    level: Indices

    @classmethod
    def of(cls, score: Floats) -> Self:
        negated, level = np.unique(-score, return_inverse=True)
        return cls(-negated, level)

    def sums(self, values: Floats) -> Floats:
        return sum_by(self.level, values, len(self.scores))

    def bands(self, size: Floats, count: int) -> Indices:
        """Each level's place among `count` bands of about equal size. Tied rows are never parted."""
        sizes = self.sums(size)
        middles = (sizes.cumsum() - sizes / 2) / (sizes.sum() or 1)
        return np.asarray(np.minimum(middles * count, count - 1), np.intp)


def sum_by(group: Indices, values: Floats, groups: int) -> Floats:
    return np.asarray(np.bincount(group, values, groups), np.float64)


def without_rounding_noise(ratio: Floats) -> Floats:
    """Dividing out the exposure leaves noise in the last bits, which would order rows that are tied."""
    return ratio.astype(np.float32).astype(np.float64)


@dataclass(frozen=True)
class Outcomes:
    task: "Task"
    label: Floats  # for classes, the index in the card's `classes`
    margin: Floats  # [rows, outputs]
    prediction: Floats  # [rows, outputs]
    weight: Floats | None = None
    exposure: Floats | None = None
    loss: Floats | None = None  # each row's value of the model's own loss; None if a column that it needs is absent
    mistake_cost: Floats | None = None  # what a wrong label costs on each row, where the loss says so
    levels: Sequence[float] = ()  # of quantiles, or the horizons of a survival
    ends: Floats | None = None  # [rows, 2]: each label as an interval on a distribution's own scale, which may be open
    power: float = 1.0  # of the Tweedie deviance
    rule: Threshold | None = None
    threshold: float | None = None
    source: str = ""  # which rows these are and which model scored them, in words
    rows: Indices | None = None  # their positions in their table, rising

    def predicting(self, prediction: Floats) -> Self:
        return replace(self, prediction=prediction)

    def with_threshold(self, threshold: float) -> Self:
        changed = replace(self, threshold=threshold)
        changed.__dict__["ranking"] = self.ranking  # saves a second sort
        return changed

    def __len__(self) -> int:
        return len(self.label)

    @cached_property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.weight is None else self.weight

    @cached_property
    def size(self) -> Floats:
        return self.weights if self.exposure is None else self.weights * self.exposure

    @cached_property
    def _actual_and_expected(self) -> tuple[Floats, Floats]:
        return self.task.actual_and_expected(self)

    @property
    def actual(self) -> Floats:
        return self._actual_and_expected[0]

    @property
    def expected(self) -> Floats:
        return self._actual_and_expected[1]

    @cached_property
    def has_shares(self) -> bool:
        return self.task.has_shares(self)

    @cached_property
    def ranking(self) -> Ranking:
        rate = self.expected if self.exposure is None else without_rounding_noise(self.expected / self.exposure)
        return Ranking.of(rate)

    @cached_property
    def decision(self) -> Indices:
        """The label that the service gives each row."""
        return decide(self.margin, self.prediction, self.threshold).astype(np.intp)

    @cached_property
    def ended(self) -> Array:
        """Whether each row's time had ended."""
        assert self.ends is not None
        return np.isfinite(self.ends[:, 1])

    @property
    def classes(self) -> int:
        return max(self.prediction.shape[1], 2)

    @property
    def costs(self) -> tuple[float, float] | None:
        """Of a false alarm and of a miss."""
        costs = self.rule.costs if self.rule else None
        return (costs.false_positive, costs.false_negative) if costs else None
