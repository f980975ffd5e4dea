"""The primitives on float64 arrays: for true values, metrics and checks."""

import numpy as np
from numpy import absolute, cosh, exp, log, log1p, power, sign, sqrt, tanh
from scipy.special import expit as sigmoid

from lossforge.runtime.arrays import Floats

__all__ = ["absolute", "cosh", "exp", "log", "log1p", "power", "sigmoid", "sign", "sqrt", "tanh"]

real = np.float64


def softplus(x: Floats) -> Floats:
    return np.asarray(np.maximum(x, 0) + log1p(exp(-absolute(x))))


def log_cosh(x: Floats) -> Floats:
    size = absolute(x)
    near_zero = log1p(2 * np.sinh(np.minimum(size, 20) / 2) ** 2)
    return np.asarray(np.where(size < 20, near_zero, size - log(2)))


def less(a: Floats, b: Floats) -> Floats:
    return np.asarray(a < b, real)


def at_most(a: Floats, b: Floats) -> Floats:
    return np.asarray(a <= b, real)


def equal(a: Floats, b: Floats) -> Floats:
    return np.asarray(a == b, real)


def where(condition: Floats, yes: Floats, no: Floats) -> Floats:
    return np.where(condition != 0, yes, no)
