"""The target's distribution on each row: a sample from it, and points with their chances for expected losses."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

GRID = np.linspace(-4, 4, 81)
CHANCES = np.exp(-(GRID**2) / 2) / np.exp(-(GRID**2) / 2).sum()


@dataclass
class Law:
    sample: np.ndarray
    points: np.ndarray  # [rows, points]
    chances: np.ndarray  # the same shape, or one row for all


def amount(shape, rows, rng, exposure):
    level, spread = rows.level[:, None], shape.noise * np.broadcast_to(rows.spread, len(rows.level))[:, None]

    def value(normal):
        if shape.law == "normal":
            return 150 + 10 * (level + spread * normal)
        if shape.law == "signed":
            return np.sinh(2 * shape.strength * level / 1.5) * np.exp(spread * normal) + normal / 4
        return np.exp(3.3 + shape.strength * level + spread * normal)

    sample, points = value(rng.normal(size=level.shape).clip(-4, 4))[:, 0], value(GRID)
    if shape.law != "zeros":
        return Law(sample, points, CHANCES)
    some = expit(2 * level - 1.5)
    chances = np.hstack([1 - some, some * CHANCES])
    return Law(sample * (rng.random(len(some)) < some[:, 0]), np.hstack([0 * some, points]), chances)


def rate(family, shape, rows, rng, exposure):
    """These losses are linear in the label, but for a constant. So the mean is the only point that they need."""
    centre = {"zeros": -2.0, "lognormal": 2.0}.get(shape.law, 0.3)
    mean = exposure * np.exp(centre + 0.7 * shape.strength * rows.level)
    extra = 1.0 if shape.noise >= 1 else 0.0
    if family == "count":
        sample = rng.poisson(mean * (rng.gamma(1, 1, len(mean)) if extra else 1))
    elif family == "size":
        sample = 900 * rng.gamma(3 - 2 * extra, mean / (3 - 2 * extra))
    else:
        claims = rng.poisson(np.sqrt(mean))
        sample = 900 * rng.gamma(2 * claims, np.sqrt(mean) / 2)
    return Law(1.0 * sample, (1 if family == "count" else 900) * mean[:, None], np.ones(1))


def binary(shape, rows, rng, exposure):
    chance = expit(1.5 * shape.strength * rows.level - 1.3)
    return Law(1 * (rng.random(len(chance)) < chance), np.array([[0, 1]]), np.c_[1 - chance, chance])


def classes(shape, rows, rng, exposure):
    chances = softmax(shape.strength * rows.level[:, None] * [-1.6, 0, 0.7, 1.8] + [0, 0.7, 0.3, -0.8], axis=1)
    sample = (rng.random((len(chances), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    return Law(sample, np.arange(4)[None], chances)
