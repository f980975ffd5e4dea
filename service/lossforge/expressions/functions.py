"""Every function of a formula. An entry here is all that a new one needs.

`slopes` and `inverse` build expressions: their `f` has each of these functions as an attribute.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from lossforge.runtime.arrays import Floats

ROOT_OF_TWO_PI = math.sqrt(2 * math.pi)


@dataclass(frozen=True)
class Function:
    compute: Callable[..., Floats]  # on float64 arrays
    slopes: Callable[..., Any] | None = None  # in its argument, or a tuple for several. None where it is flat.
    inverse: Callable[[Any, Any], Any] | None = None
    arguments: int = 1
    above: float | None = None  # its first argument must be above this
    typed: bool = True  # whether a formula may call it by this name


def _where(condition: Floats, yes: Floats, no: Floats) -> Floats:
    return np.where(condition != 0, yes, no)


def _softplus(x: Floats) -> Floats:
    return np.asarray(np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))))


def _log_cosh(x: Floats) -> Floats:
    size = np.abs(x)
    near_zero = np.log1p(2 * np.sinh(np.minimum(size, 20) / 2) ** 2)
    return np.asarray(np.where(size < 20, near_zero, size - np.log(2)))


def _trigamma(x: Floats) -> Floats:
    """For x above 0. It is only ever a curvature, and this series is ten times as fast as scipy's `polygamma`."""
    far = 1 / (x + 6)
    series = far + far**2 / 2 + far**3 * (1 / 6 - far**2 * (1 / 30 - far**2 * (1 / 42 - far**2 / 30)))
    return np.asarray(series + sum(1 / (x + step) ** 2 for step in range(6)))


def _special(name: str) -> Callable[[Floats], Floats]:
    """Looked up when it is first called, since scoring seldom needs scipy.special and it is slow to load."""
    return lambda x: getattr(scipy.special, name)(x)


def _comparison(test: np.ufunc) -> Function:
    return Function(lambda a, b: np.asarray(test(a, b), np.float64), arguments=2, typed=False)


FUNCTIONS = {
    "where": Function(_where, arguments=3),
    "exp": Function(np.exp, lambda f, x: f.exp(x), lambda f, x: f.log(x)),
    "expm1": Function(np.expm1, lambda f, x: f.exp(x), lambda f, x: f.log1p(x)),
    "log": Function(np.log, lambda f, x: 1 / x, lambda f, x: f.exp(x), above=0),
    "log1p": Function(np.log1p, lambda f, x: 1 / (1 + x), lambda f, x: f.expm1(x), above=-1),
    "sqrt": Function(np.sqrt, lambda f, x: 1 / (2 * f.sqrt(x)), lambda f, x: x**2, above=0),
    "tanh": Function(
        np.tanh,
        lambda f, x: 4 * f.sigmoid(2 * x) * f.sigmoid(-2 * x),  # 1 - tanh² would cancel
        lambda f, x: (f.log1p(x) - f.log1p(-x)) / 2,
    ),
    "cosh": Function(np.cosh, lambda f, x: f.cosh(x) * f.tanh(x)),
    "sigmoid": Function(
        _special("expit"), lambda f, x: f.sigmoid(x) * f.sigmoid(-x), lambda f, x: f.log(x) - f.log1p(-x)
    ),
    "softplus": Function(_softplus, lambda f, x: f.sigmoid(x), lambda f, x: x + f.log(-f.expm1(-x))),
    "logaddexp": Function(np.logaddexp, lambda f, a, b: (f.sigmoid(a - b), f.sigmoid(b - a)), arguments=2),
    "lgamma": Function(_special("gammaln"), lambda f, x: f.digamma(x), above=0),
    "erf": Function(_special("erf"), lambda f, x: f.number(2 / math.sqrt(math.pi)) * f.exp(-(x**2))),
    "normal_cdf": Function(_special("ndtr"), lambda f, x: f.number(1 / ROOT_OF_TWO_PI) * f.exp(-(x**2) / 2)),
    "normal_logcdf": Function(_special("log_ndtr"), lambda f, x: f.normal_ratio(x)),
    # These are typed as operators or under other names, or only come up in derivatives.
    "absolute": Function(np.abs, lambda f, x: f.sign(x), typed=False),
    "power": Function(np.power, arguments=2, above=0, typed=False),
    "less": _comparison(np.less),
    "at_most": _comparison(np.less_equal),
    "equal": _comparison(np.equal),
    "sign": Function(np.sign, typed=False),
    "log_cosh": Function(_log_cosh, lambda f, x: f.tanh(x), typed=False),
    "digamma": Function(_special("digamma"), lambda f, x: f.trigamma(x), typed=False),
    "trigamma": Function(_trigamma, typed=False),
    # The normal density over its CDF.
    "normal_ratio": Function(
        lambda x: 2 / ROOT_OF_TWO_PI / scipy.special.erfcx(-x / math.sqrt(2)),
        lambda f, x: -f.normal_ratio(x) * (x + f.normal_ratio(x)),
        typed=False,
    ),
}
