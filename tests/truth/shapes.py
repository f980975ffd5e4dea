"""Shapes of data. Each draws features, and says how they set the target's level and spread.

`world` fixes what is the same for every sample of one problem, such as each depot's effect. `rng` draws the rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np


@dataclass
class Rows:
    columns: dict
    level: np.ndarray  # its standard deviation is about 1
    spread: np.ndarray | float = 1.0


@dataclass(frozen=True)
class Shape:
    draw: Callable
    law: str = "normal"  # of an amount, given its level and spread: see laws.py
    noise: float = 0.7
    strength: float = 1.0  # of the level, under a log or logit link
    kinds: tuple = ("amount", "rate", "binary", "classes")
    solvable: bool = False  # a good learner meets every mark here, even if plain XGBoost does not


def names(prefix, codes):
    return np.char.add(prefix, codes.astype(str))


def numbers(rng, count, *columns):
    return {name: rng.uniform(-1, 1, count).round(5) for name in columns}


def standard(world, size):
    effects = world.normal(size=size)
    return (effects - effects.mean()) / effects.std()


def smooth(world, rng, count):
    x, kind = numbers(rng, count, "a", "b", "c", "d", "e"), rng.integers(4, size=count)
    level = 1.2 * x["a"] + 0.7 * np.sin(3 * x["b"]) + 0.5 * standard(world, 4)[kind]
    return Rows(x | {"kind": names("k", kind)}, level)


def weak_category(world, rng, count):
    x, depot = numbers(rng, count, "km", "other"), rng.integers(40, size=count)
    return Rows(x | {"depot": names("d", depot)}, 1.7 * x["km"] + 0.06 * standard(world, 40)[depot])


def weak_beside_category(world, rng, count):
    x, (route, driver) = numbers(rng, count, "load"), rng.integers([[25], [30]], size=(2, count))
    level = standard(world, 25)[route] + 0.06 * standard(world, 30)[driver] + 0.06 * x["load"]
    return Rows(x | {"route": names("r", route), "driver": names("d", driver)}, level)


def number_pair(world, rng, count):
    x = numbers(rng, count, *"abcdefgh")
    return Rows(x, np.sign(x["a"] * x["b"]))


def category_by_number(world, rng, count):
    x, shop = numbers(rng, count, "price", "b", "c"), rng.integers(50, size=count)
    slopes = world.permutation(np.arange(50) % 2) * 2 - 1
    return Rows(x | {"shop": names("s", shop)}, 1.7 * x["price"] * slopes[shop])


def category_pair(world, rng, count):
    first, second = rng.integers([[24], [20]], size=(2, count))
    sides = [world.permutation(np.arange(size) % 2) * 2 - 1 for size in (24, 20)]
    columns = {"from": names("f", first), "to": names("t", second)} | numbers(rng, count, "a", "b")
    return Rows(columns, 1.0 * sides[0][first] * sides[1][second])


def ratio(world, rng, count):
    debt, income = np.exp(rng.normal(8, 0.8, (2, count))).round()
    return Rows({"debt": debt, "income": income} | numbers(rng, count, "a"), 1.1 * np.tanh(3 * np.log(debt / income)))


def noisy_depots(world, rng, count):
    x, depot = numbers(rng, count, "a", "b"), rng.integers(30, size=count)
    spread = np.where(world.permutation(30) < 10, 2.4, 0.4)[depot]
    return Rows(x | {"depot": names("d", depot)}, 1.7 * x["a"], spread)


def spread_by_number(world, rng, count):
    x = numbers(rng, count, "a", "b", "c")
    return Rows(x, 1.7 * x["a"], np.exp(x["b"]))


def levels(size, world, rng, count):
    """A few levels are common, and most are rare."""
    shares = 1 / (np.arange(size) + 5.0)
    x, code = numbers(rng, count, "a", "b"), rng.choice(size, count, p=shares / shares.sum())
    return Rows(x | {"code": names("c", code)}, 1.2 * x["a"] + 0.7 * standard(world, size)[code])


def idle_categories(world, rng, count):
    rows = smooth(world, rng, count)
    rows.columns |= {f"idle{size}": names("v", rng.integers(size, size=count)) for size in (12, 60, 900)}
    return rows


def with_gaps(values, gap):
    return [None if absent else value for value, absent in zip(values.tolist(), gap, strict=True)]


def telling_gaps(world, rng, count):
    x, (no_income, no_job) = numbers(rng, count, "a", "income"), rng.random((2, count)) < [[0.04], [0.1]]
    job = names("j", rng.integers(5, size=count))
    level = 1.2 * x["a"] + np.where(no_income, 2.0, 0.6 * x["income"]) - 1.2 * no_job
    return Rows(x | {"income": with_gaps(x["income"], no_income), "job": with_gaps(job, no_job)}, level)


def gaps_that_spread(world, rng, count):
    x, gap = numbers(rng, count, "a", "sensor"), rng.random(count) < 0.04
    return Rows(x | {"sensor": with_gaps(x["sensor"], gap)}, 1.7 * x["a"], np.where(gap, 3.0, 0.3))


def few_cells(world, rng, count):
    """Rows repeat by chance."""
    area, band, cover = rng.integers([[5], [3], [2]], size=(3, count))
    level = 0.8 * standard(world, 5)[area] + 0.6 * (band - 1) * (2 * cover - 1)
    return Rows({"area": names("a", area), "band": band, "cover": names("c", cover)}, level)


def groups(world, rng, count):
    group = rng.integers(6, size=count)
    return Rows({"group": names("g", group)} | numbers(rng, count, "a", "b"), (group - 2.5) / 1.7)


NOT_CLASSES = ("amount", "rate")
AMOUNTS = ("amount",)
SHAPES = {
    "smooth": Shape(smooth),
    "faint": Shape(smooth, noise=2.0, strength=0.5),
    "weak-category": Shape(weak_category, noise=0.03, kinds=AMOUNTS, solvable=True),
    "weak-beside-category": Shape(weak_beside_category, noise=0.03, kinds=AMOUNTS, solvable=True),
    "number-pair": Shape(number_pair),
    "category-by-number": Shape(category_by_number),
    "category-pair": Shape(category_pair),
    "noisy-depots": Shape(noisy_depots, kinds=AMOUNTS),
    "spread-by-number": Shape(spread_by_number, kinds=AMOUNTS),
    **{f"{size}-levels": Shape(partial(levels, size)) for size in (2, 17, 300, 10_000)},
    "idle-categories": Shape(idle_categories),
    "telling-gaps": Shape(telling_gaps),
    "gaps-that-spread": Shape(gaps_that_spread, kinds=AMOUNTS),
    "few-cells": Shape(few_cells),
    "powers-of-ten": Shape(smooth, "lognormal", 0.2, 2.5, NOT_CLASSES, solvable=True),
    "signed-powers": Shape(smooth, "signed", 0.2, 2.5, AMOUNTS, solvable=True),
    "far-groups": Shape(groups, "lognormal", 0.05, 1.75, NOT_CLASSES, solvable=True),
    "heavy-tail": Shape(smooth, "lognormal", 1.0, 1.2, NOT_CLASSES),
    "mostly-zero": Shape(smooth, "zeros", 0.5, kinds=NOT_CLASSES),
    "ratio": Shape(ratio),
    # These four change the sample, not the law: see problems.py.
    "wild-value": Shape(smooth, kinds=NOT_CLASSES, solvable=True),
    "copies": Shape(smooth),
    "ids": Shape(smooth),
    "shift": Shape(smooth),
}
