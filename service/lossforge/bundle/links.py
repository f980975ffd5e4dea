"""Margins to predictions. A link is data, so a trained model does not depend on the loss that made it."""

import math
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from lossforge.runtime.arrays import Floats
from lossforge.runtime.jit import compiled

# Past these, a probability would round to 1 and an exponential would overflow.
LOGIT_LIMIT = 36.0
EXP_LIMIT = 700.0


class Link(BaseModel):
    """
    - `identity`, `exp`: as named.
    - `sorted`: each row's margins in rising order, so that quantiles never cross.
    - `sigmoid`: of the broken line through (start + i * step, logits[i]), continued straight at both ends.
    - `softmax`: of scale * margin + bias.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    kind: Literal["identity", "exp", "sorted", "sigmoid", "softmax"]
    start: float = 0.0
    step: float = Field(1.0, ge=1e-9)
    logits: tuple[float, ...] = Field((0.0, 1.0), min_length=2)
    scale: float = Field(1.0, gt=0, le=1e6)
    bias: tuple[float, ...] = ()

    @cached_property
    def _logits(self) -> Floats:
        return np.array(self.logits)

    def apply(self, margins: Floats) -> Floats:
        """`margins` is [rows, outputs], and so is the result."""
        match self.kind:
            case "identity":
                return margins
            case "exp":
                return np.exp(np.minimum(margins, EXP_LIMIT))
            case "sorted":
                return np.sort(margins, axis=1)
            case "sigmoid":
                return _sigmoid_of_line(margins.ravel(), self.start, self.step, self._logits)
            case "softmax":
                shifted = self.scale * margins + (self.bias or 0.0)
                odds: Floats = np.exp(np.maximum(shifted - shifted.max(axis=1, keepdims=True), -EXP_LIMIT))
                odds /= odds.sum(axis=1, keepdims=True)
                return odds


@compiled
def _sigmoid_of_line(margins: Floats, start: float, step: float, logits: Floats) -> Floats:
    probabilities = np.empty((len(margins), 1))
    for row in range(len(margins)):
        position = (margins[row] - start) / step
        knot = int(min(position, len(logits) - 2.0)) if position > 0 else 0
        logit = logits[knot] + (position - knot) * (logits[knot + 1] - logits[knot])
        probabilities[row, 0] = 1 / (1 + math.exp(-min(max(logit, -LOGIT_LIMIT), LOGIT_LIMIT)))
    return probabilities
