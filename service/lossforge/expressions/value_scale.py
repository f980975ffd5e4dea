"""The scale on which a whole distribution is learnt. The loss goes onto it, and the bundle comes back."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from lossforge.runtime.arrays import Floats

EXP_LIMIT = 300.0


class ValueScale(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    floor: float
    ceiling: float
    whole: bool
    logs: bool  # whether its own scale is ln(value + shift), or where that is undefined, asinh(value / shift)
    shift: float
    # A rising broken line that then bends that scale: points on it, and where they go. It goes on with a slope of 1.
    bends: tuple[float, ...] = Field((), max_length=200)
    bent: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _bends_rise(self) -> Self:
        if len(self.bends) != len(self.bent) or any((np.diff(each) <= 0).any() for each in (self.bends, self.bent)):
            raise ValueError("the bends do not rise")
        return self

    @property
    def signed(self) -> bool:
        return self.floor + self.shift < 0 < self.shift

    def onto_scale(self, values: Floats) -> Floats:
        if self.logs:
            values = np.arcsinh(values / self.shift) if self.signed else np.log(np.maximum(values + self.shift, 1e-30))
        return _through(values, self.bends, self.bent)

    def off_scale(self, values: Floats) -> Floats:
        plain = _through(values, self.bent, self.bends)
        if self.logs and self.signed:
            return self.shift * np.sinh(np.clip(plain, -EXP_LIMIT, EXP_LIMIT))
        return bounded_exp(plain) - self.shift if self.logs else plain


def bounded_exp(values: Floats) -> Floats:
    return np.exp(np.clip(values, -EXP_LIMIT, EXP_LIMIT))


def _through(values: Floats, points: tuple[float, ...], images: tuple[float, ...]) -> Floats:
    return values + np.interp(values, points, np.subtract(images, points)) if points else values
