"""A problem crosses a loss, a shape of data, a validation scheme and a size. A seed gives a list of them."""

import zlib
from dataclasses import dataclass, replace
from itertools import cycle

import numpy as np
import polars as pl

from tests.truth.laws import Law
from tests.truth.losses import GENERAL_LOSSES, KERNEL_LOSSES, LOSSES
from tests.truth.shapes import SHAPES, names

FRESH_ROWS = 6000
FIRST_DAY, DAYS = np.datetime64("2023-01-01"), 600
SCHEMES = {
    "default": {},
    "fraction": {"fraction": 0.2},
    "folds": {"folds": 4},
    "no-refit": {"fraction": 0.15, "refit": False},
    "time": {"time": "day"},
    "time-folds": {"time": "day", "folds": 3},
    "group": {"group": "customer"},
    "dataset": {"dataset": "held-out"},
    "none": None,
}
SIZES = (300, 1000, 3000, 5000, 5000, 7000, 10_000, 20_000)
# The recipe changes at these numbers of rows. Each is tried with one row fewer too.
SMALL_CUTOFFS, LARGE_CUTOFFS = (2000, 8000), (62_500, 200_000, 250_000, 400_000)


@dataclass
class Sample:
    frame: pl.DataFrame
    law: Law
    weight: np.ndarray
    exposure: np.ndarray


@dataclass(frozen=True)
class Problem:
    loss: str
    shape: str
    scheme: str
    rows: int
    seed: int
    extra: str = "plain"  # or "weights", "exposure", "approval", or an effort
    also_one_fewer: bool = False

    def __str__(self):
        return "/".join(map(str, (self.loss, self.shape, self.scheme, self.rows, self.seed, self.extra)))

    @classmethod
    def parse(cls, text):
        loss, shape, scheme, rows, seed, extra = text.split("/")
        return cls(loss, shape, scheme, int(rows), int(seed), extra, int(rows) in (*SMALL_CUTOFFS, *LARGE_CUTOFFS))

    def spec(self):
        spec = {"validation": SCHEMES[self.scheme], "seed": self.seed}
        return spec | {
            "plain": {},
            "weights": {"columns": {"weight": "w"}},
            "exposure": {"columns": {"exposure": "years"}},
            "approval": {"threshold": {"approval_rate": 0.8}},
            "fast": {"effort": "fast"},
            "best": {"effort": "best"},
        }[self.extra]  # fmt: skip

    def sample(self, part):
        """`part` is "train", "held" or "fresh". Only training rows have the faults of real tables."""
        loss, shape, training = LOSSES[self.loss], SHAPES[self.shape], part == "train"
        key = [self.seed, zlib.crc32(f"{self.loss} {self.shape}".encode())]
        world, rng = np.random.default_rng(key), np.random.default_rng([*key, zlib.crc32(part.encode())])
        count = {"train": self.rows, "held": max(200, self.rows // 4), "fresh": FRESH_ROWS}[part]
        copies = 3 if training and self.shape == "copies" else 1
        count //= copies
        rows = shape.draw(world, rng, count)
        columns, age = rows.columns, np.sort(rng.random(count)) if training else 1 + rng.random(count) / 6
        if self.scheme.startswith("time") or self.shape == "shift":
            columns["day"] = FIRST_DAY + (age * DAYS).astype(int)
        if self.shape == "shift":
            rows.level = rows.level + 0.8 * (age > world.uniform(0.7, 0.85)) - 0.5
        if self.shape == "ids":
            # Older policies were riskier. New ones get new numbers, and are like all the others together.
            if training:
                rows.level = rows.level + np.where(age < 0.7, 0.15, -0.35)
            else:
                rows.spread = np.hypot(1, 0.23 / shape.noise)
            name = world.choice(["IDpol", "PolicyNumber", "contract", "kunden_nr"])
            columns[name] = (0 if training else 10**7) + rng.integers(1, 9, count).cumsum()
        if self.scheme == "group":
            columns["customer"] = names(part, rng.integers(max(count // 4, 1), size=count))
        if "cost" in str(loss.objective.get("params")):
            columns["cost"] = rng.uniform(1, 9, count).round(2)
        weight, exposure = np.ones((2, count))
        if self.extra == "weights":
            weight = columns["w"] = rng.gamma(3, 40, count).round(2)
        if self.extra == "exposure":
            exposure = columns["years"] = rng.uniform(0.05, 2, count).round(3)
        law = loss.law(shape, rows, rng, exposure)
        label = law.sample.copy()
        if training and self.shape == "wild-value":
            label[rng.integers(count)] = world.choice([999_999, 999_999_999, 1e12]) * (1 + 899 * (loss.kind == "rate"))
        frame = pl.DataFrame(columns | {"y": label})
        if copies > 1:
            frame = frame[rng.permutation(count * copies) % count]
        return Sample(frame, law, weight, exposure)


def suits(loss, shape):
    loss, shape = LOSSES[loss], SHAPES[shape]
    has = {"normal": {"positive", "light"}, "lognormal": {"positive"}}.get(shape.law, set())
    return loss.kind in shape.kinds and loss.needs <= has | ({"light"} if shape.noise < 0.1 else set())


def problems(seed, losses_a_shape=9, large=True, losses=KERNEL_LOSSES):
    """Every shape meets several losses, which take turns, so each loss meets several shapes."""
    rng = np.random.default_rng(seed)
    waiting = [str(loss) for loss in rng.permutation(list(losses))]
    schemes, sizes = cycle(rng.permutation([*SCHEMES, *["default"] * 4])), cycle(rng.permutation(SIZES))

    def make(shape, rows, scheme):
        loss = next(loss for loss in waiting if suits(loss, shape))
        waiting.append(waiting.pop(waiting.index(loss)))
        if shape == "shift" and not scheme.startswith("time"):
            scheme = "time"
        if shape == "ids" and scheme.startswith("time"):  # a date would rightly carry what the ids must not
            scheme = "default"
        extras = {"rate": ["exposure"] * 2, "binary": ["approval"] * 2 * (scheme != "none" and shape != "few-cells")}
        extra = rng.choice(["plain", "plain", "plain", "weights", *extras.get(LOSSES[loss].kind, [])])
        extra = "plain" if (loss, extra) == ("typed-poisson-on-mean", "exposure") else extra  # z is no logarithm
        return Problem(loss, str(shape), str(scheme), int(rows), seed, str(extra))

    found = [make(shape, next(sizes), next(schemes)) for shape in SHAPES for _ in range(losses_a_shape)]
    steady = [shape for shape in SHAPES if shape not in ("wild-value", "copies")]
    for rows in (*SMALL_CUTOFFS * max(1, losses_a_shape // 3), *LARGE_CUTOFFS * large):
        found.append(replace(make(rng.choice(steady), rows, "default"), also_one_fewer=True))
    for effort, shape in zip(cycle(["fast", "fast", "best"]), rng.permutation(list(SHAPES))[: 2 * losses_a_shape]):
        found.append(replace(make(shape, next(sizes), next(schemes)), extra=effort))
    return found + [make(rng.choice(list(SHAPES)), 300_000, next(schemes))] * large


def general_problems(seed, losses_a_shape=2):
    return problems(seed, losses_a_shape, large=False, losses=GENERAL_LOSSES)
