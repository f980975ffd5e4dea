"""Margins to predictions and labels. A link is data, so a trained model does not depend on the loss that made it."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from lossforge.bundle.distribution import Answers, Distribution
from lossforge.expressions import Program
from lossforge.runtime.arrays import Floats, Indices
from lossforge.runtime.jit import compiled
from lossforge.schemas.models import LinkKind

# Past these, a probability would round to 1 and an exponential would overflow.
LOGIT_LIMIT = 36.0
EXP_LIMIT = 700.0


class Rounding(BaseModel):
    """A value v becomes step * floor(v / step + lift) + nudge."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    step: float = Field(ge=1)
    lift: float
    nudge: float = 0.0


class Calibration(BaseModel):
    """The numbers that shape a link. The defaults change nothing."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    start: float = 0.0
    step: float = Field(1.0, ge=1e-9)
    logits: tuple[float, ...] = Field((0.0, 1.0), min_length=2)
    scale: float = Field(1.0, gt=0, le=1e6)
    bias: tuple[float, ...] = ()
    rounding: Rounding | None = None  # under `identity`
    floor: float | None = None  # under `identity` and `sorted`
    distribution: Distribution | None = None
    cuts: tuple[float, ...] = ()  # under `ordered`

    @property
    def moves_amounts(self) -> bool:
        return self.rounding is not None or self.floor is not None

    def settled(self, values: Floats) -> Floats:
        """Rounded, and no lower than the floor."""
        if to := self.rounding:
            values = to.step * np.floor(values / to.step + to.lift) + to.nudge
        return values if self.floor is None else np.maximum(values, self.floor)


@dataclass(frozen=True)
class Link:
    """Each output's kind of link.

    - `identity`, `exp`: as named. Only these two may differ between a model's outputs.
    - `sorted`: each row's margins in rising order, so that quantiles never cross.
    - `sigmoid`: of the broken line through (start + i * step, logits[i]), continued straight at both ends.
    - `softmax`: of scale * margin + bias.
    - `formula`: the results of `program`, whose inputs are the margins.
    - `distribution`: its median.
    - `ordered`: the chance of falling between each two cuts, under a logistic law. The margins are m and s, and the
      log-odds of falling below a cut are scale * (cut - m) / exp(s).
    """

    kinds: tuple[LinkKind, ...]
    calibration: Calibration = field(default_factory=Calibration)
    program: Program | None = None

    @cached_property
    def kind(self) -> LinkKind | None:
        """The one that all outputs share, if they do."""
        return self.kinds[0] if len(set(self.kinds)) == 1 else None

    @cached_property
    def _logits(self) -> Floats:
        return np.array(self.calibration.logits)

    @cached_property
    def answers(self) -> Answers:
        assert self.calibration.distribution
        return Answers(self.calibration.distribution)

    def check(self) -> None:
        outputs = len(self.kinds)
        if self.kind is None and not set(self.kinds) <= {"identity", "exp"}:
            raise ValueError("the outputs' links cannot go together")
        if (self.kind == "sigmoid" and outputs > 1) or len(self.calibration.bias) not in (0, outputs):
            raise ValueError("the calibration does not fit the outputs")
        if (len(self.program.results) if self.program else 0) != self.kinds.count("formula"):
            raise ValueError("the program does not fit the outputs")
        if bool(self.calibration.distribution) != self.kinds.count("distribution"):
            raise ValueError("the distribution does not fit the outputs")
        cuts = self.calibration.cuts
        if len(cuts) != (outputs - 1 if self.kind == "ordered" else 0) or (np.diff(cuts) <= 0).any():
            raise ValueError("the cuts do not fit the outputs")

    def apply(self, margins: Floats) -> Floats:
        """From [rows, margins] to [rows, outputs]."""
        calibration = self.calibration
        match self.kind:
            case "identity" | "sorted":
                return calibration.settled(margins if self.kind == "identity" else np.sort(margins, axis=1))
            case "distribution":
                return self.answers.medians(margins)
            case "ordered":
                return _between_cuts(margins, calibration)
            case "formula":
                assert self.program
                return np.stack(self.program.run(list(margins.T)), axis=1)
            case "sigmoid":
                return _sigmoid_of_line(margins.ravel(), calibration.start, calibration.step, self._logits)
            case "softmax":
                shifted = calibration.scale * margins + (calibration.bias or 0.0)
                odds: Floats = np.exp(np.maximum(shifted - shifted.max(axis=1, keepdims=True), -EXP_LIMIT))
                odds /= odds.sum(axis=1, keepdims=True)
                return odds
        raised = np.exp(np.minimum(margins, EXP_LIMIT))
        return raised if self.kind else np.where(np.array(self.kinds) == "exp", raised, margins)


def decide(margins: Floats, predictions: Floats, threshold: float | None) -> Indices:
    """Each row's class. Without a threshold it is the loss's own decision, through which weights and costs act."""
    if threshold is not None:
        return (predictions[:, 0] >= threshold).view(np.int8)
    if margins.shape[1] == 1:
        return (margins[:, 0] > 0).view(np.int8)
    # Ordered classes share two margins, and so go by their probabilities.
    decisions: Indices = (margins if margins.shape == predictions.shape else predictions).argmax(axis=1)
    return decisions


def _between_cuts(margins: Floats, calibration: Calibration) -> Floats:
    """As a product, since a difference of two chances near 1 would round to 0."""
    steepness = calibration.scale * np.exp(-np.clip(margins[:, 1:], -LOGIT_LIMIT, LOGIT_LIMIT))
    log_odds = (np.array([-np.inf, *calibration.cuts, np.inf]) - margins[:, :1]) * steepness
    low, high = log_odds[:, :-1], log_odds[:, 1:]
    return np.asarray(np.exp(-np.logaddexp(0, low) - np.logaddexp(0, -high)) * -np.expm1(low - high))


@compiled
def _sigmoid_of_line(margins: Floats, start: float, step: float, logits: Floats) -> Floats:
    probabilities = np.empty((len(margins), 1))
    for row in range(len(margins)):
        position = (margins[row] - start) / step
        knot = int(min(position, len(logits) - 2.0)) if position > 0 else 0
        logit = logits[knot] + (position - knot) * (logits[knot + 1] - logits[knot])
        probabilities[row, 0] = 1 / (1 + math.exp(-min(max(logit, -LOGIT_LIMIT), LOGIT_LIMIT)))
    return probabilities
