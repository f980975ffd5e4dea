"""The whole distribution of a number, from two margins and a table of shapes.

On the model's own scale, a row's quantile is m + exp(s) * u. The table gives u at each level for a few values of m and
of s, and a row takes a blend of its neighbours'. Without a table, u is the level's log-odds: the logistic law.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from lossforge.expressions.value_scale import ValueScale, bounded_exp
from lossforge.runtime.arrays import Floats

LOG_ODDS = np.linspace(-7, 7, 57)  # of the table's levels. Past them, it goes on straight.
ROWS_AT_ONCE = 2**13


class Distribution(ValueScale):
    centres: tuple[float, ...] = Field((0.0,), min_length=1, max_length=16)
    spreads: tuple[float, ...] = Field((0.0,), min_length=1, max_length=16)
    table: tuple[float, ...] = tuple(LOG_ODDS.tolist())  # [centres, spreads, levels]

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if len(self.table) != len(self.centres) * len(self.spreads) * len(LOG_ODDS):
            raise ValueError("the table of shapes has the wrong size")
        if any((np.diff(values) <= 0).any() for values in (self.centres, self.spreads, self.shapes)):
            raise ValueError("the table of shapes does not rise")
        return self

    @property
    def shapes(self) -> Floats:
        return np.reshape(self.table, (-1, len(LOG_ODDS)))

    def blend(self, margins: Floats) -> Floats:
        """[rows, shapes]: how much each row takes of each."""
        by_centre, by_spread = _hats(margins[:, 0], self.centres), _hats(margins[:, 1], self.spreads)
        return (by_centre[:, :, None] * by_spread[:, None, :]).reshape(len(margins), -1)


class Answers:
    """A distribution made ready for questions."""

    def __init__(self, distribution: Distribution) -> None:
        self._distribution, self._shapes = distribution, distribution.shapes

    @cached_property
    def _medians(self) -> Floats:
        return self._standard([0.5])

    def medians(self, margins: Floats) -> Floats:
        return self._values(margins, self._medians)

    def quantiles(self, margins: Floats, levels: Sequence[float]) -> Floats:
        """[rows, levels]."""
        return self._values(margins, self._standard(levels))

    @np.errstate(all="ignore")
    def above(self, margins: Floats, value: float | Floats) -> Floats:
        """Each row's chance of a value above this one, or above its own."""
        own = self._distribution
        edge = own.onto_scale(np.floor(value) + 0.5 if own.whole else np.asarray(value))
        standard = (edge - margins[:, 0]) / bounded_exp(margins[:, 1])
        log_odds = np.empty(len(margins))
        for start in range(0, len(margins), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            shapes = _mixed(own.blend(margins[rows]), self._shapes)
            knot = np.clip((shapes < standard[rows, None]).sum(axis=1) - 1, 0, len(LOG_ODDS) - 2)
            low, high = np.take_along_axis(shapes, knot[:, None] + [0, 1], axis=1).T
            log_odds[rows] = LOG_ODDS[knot] + (standard[rows] - low) / (high - low) * (LOG_ODDS[1] - LOG_ODDS[0])
        return np.where(value < own.floor, 1.0, np.where(value >= own.ceiling, 0.0, 1 / (1 + bounded_exp(log_odds))))

    def _standard(self, levels: Sequence[float]) -> Floats:
        """[shapes, levels]."""
        position = (np.log(levels) - np.log1p(-np.array(levels)) - LOG_ODDS[0]) / (LOG_ODDS[1] - LOG_ODDS[0])
        knot = np.clip(position.astype(np.intp), 0, len(LOG_ODDS) - 2)
        return np.asarray(self._shapes[:, knot] + (position - knot) * np.diff(self._shapes)[:, knot])

    def _values(self, margins: Floats, standard: Floats) -> Floats:
        own = self._distribution
        values = own.off_scale(margins[:, :1] + bounded_exp(margins[:, 1:]) * _mixed(own.blend(margins), standard))
        return np.asarray(np.clip(np.floor(values + 0.5) if own.whole else values, own.floor, own.ceiling))


def _mixed(blend: Floats, shapes: Floats) -> Floats:
    """A matrix product would round a row differently alone and in a batch."""
    return np.asarray(sum(shares[:, None] * shape for shares, shape in zip(blend.T, shapes, strict=True)))


def _hats(values: Floats, knots: tuple[float, ...]) -> Floats:
    """[rows, knots]: each value's weights on its two neighbouring knots."""
    numbers = np.arange(len(knots))
    return np.asarray(np.maximum(1 - np.abs(np.interp(values, knots, numbers)[:, None] - numbers), 0))
