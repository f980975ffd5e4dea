"""Scored rows in the terms that every figure is computed from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from lossforge.bundle import Bundle
from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.base import Task
from lossforge.schemas.specs import Threshold
from lossforge.scoring.predictor import decide
from lossforge_workers.evaluation.metrics import central
from lossforge_workers.evaluation.scored import Scored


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
    scored: Scored
    task: Task
    power: float | None = None  # of the Tweedie deviance, for a model with a log link
    rule: Threshold | None = None
    threshold: float | None = None

    @classmethod
    def of(cls, bundle: Bundle, scored: Scored) -> Self:
        card = bundle.card
        power = _deviance_power(card.spec.get("objective", {})) if bundle.link.kind == "exp" else None
        rule = Threshold.model_validate(card.spec["threshold"]) if card.spec.get("threshold") else None
        return cls(scored, card.task, power, rule, card.threshold)

    def for_rival(self, scored: Scored) -> Self:
        """Another model on the same rows, judged alike: its one prediction stands for every quantile."""
        if levels := self.scored.quantiles:
            scored = replace(scored, prediction=scored.prediction.repeat(len(levels), axis=1), quantiles=levels)
        return replace(self, scored=scored, threshold=None)

    def with_threshold(self, threshold: float) -> Self:
        changed = replace(self, threshold=threshold)
        changed.__dict__["ranking"] = self.ranking  # saves a second sort
        return changed

    def __len__(self) -> int:
        return len(self.scored.label)

    @cached_property
    def weight(self) -> Floats:
        return np.ones(len(self)) if self.scored.weight is None else self.scored.weight

    @cached_property
    def size(self) -> Floats:
        return self.weight if self.scored.exposure is None else self.weight * self.scored.exposure

    @cached_property
    def actual(self) -> Floats:
        """The label; with several classes, whether the likeliest class is the true one."""
        if self.task == "multiclass":
            return np.asarray(self.scored.prediction.argmax(axis=1) == self.scored.label, np.float64)
        return self.scored.label

    @cached_property
    def expected(self) -> Floats:
        """What the model expects of `actual`."""
        if self.task == "multiclass":
            return np.asarray(self.scored.prediction.max(axis=1))
        return central(self.scored.prediction, self.scored.quantiles)[:, 0]

    @cached_property
    def ranking(self) -> Ranking:
        exposure = self.scored.exposure
        return Ranking.of(self.expected if exposure is None else without_rounding_noise(self.expected / exposure))

    @cached_property
    def decision(self) -> Indices:
        """The label that the service gives each row."""
        served = decide(self.scored.margin) if self.threshold is None else self.expected >= self.threshold
        return served.astype(np.intp)

    @property
    def classes(self) -> int:
        return max(self.scored.prediction.shape[1], 2)

    @cached_property
    def has_shares(self) -> bool:
        """Whether "a share of the actual total" means anything, as lift and the Gini index need."""
        return self.task != "multiclass" and bool(self.scored.label.min() >= 0)

    @cached_property
    def curve_axes(self) -> tuple[Floats, Floats]:
        """What each row adds to x and to y: of the ROC curve for two classes, else of the Lorenz curve."""
        total = self.weight * self.actual
        return (self.weight - total if self.task == "binary" else self.size), total


def _deviance_power(objective: dict[str, Any]) -> float:
    if objective.get("loss") == "tweedie":
        return float(objective.get("params", {}).get("power", 1.5))
    return 2.0 if objective.get("loss") == "gamma" else 1.0
