"""Losses with steps, bounds, another scale or several margins, each written out again in NumPy.

Rows fall in 12 cells that fix the target's law. So each cell's best margins can be found by search, on fresh rows.
"""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import optimize, stats
from scipy.special import expit, logit

from lossforge.errors import LossforgeError
from tests.support.training import fit, predict
from tests.truth.judge import MOST_REGRET, Verdict
from tests.truth.problems import SCHEMES

FRESH_ROWS = 24_000
GRID = np.concatenate(
    [np.linspace(-8, 8, 161), np.linspace(0.01, 0.99, 50), np.geomspace(0.3, 900, 400), np.arange(40)]
)


def count(rng, a, b):
    size = 6 / 3**b
    return rng.poisson(np.exp(-0.5 + 0.9 * a) * rng.gamma(size, 1 / size))


def share(rng, a, b):
    mean, precision, edge = expit(0.7 * a - 1), 3 * 2.5**b, rng.random(len(a))
    between = rng.beta(mean * precision, (1 - mean) * precision).clip(1e-6, 1 - 1e-6)
    return np.where(edge < 0.3 - 0.08 * a, 0, np.where(edge > 0.97 - 0.08 * b, 1, between))


LAWS = {
    "amount": lambda rng, a, b: np.exp(3 + 0.45 * a + (0.15 + 0.2 * b) * rng.normal(size=len(a))).round(2),
    "bell": lambda rng, a, b: 100 + 15 * a + 3 * 2.0**b * rng.normal(size=len(a)),
    "count": count,
    "zeros": lambda rng, a, b: rng.poisson(np.exp(0.6 * a)) * (rng.random(len(a)) > 0.1 + 0.3 * b),
    "share": share,
    "binary": lambda rng, a, b: 1 * (rng.random(len(a)) < expit(-3 + 1.2 * a + 0.6 * b * (a % 2))),
}


def table(law, rows, rng):
    a, b = rng.integers(4, size=rows), rng.integers(3, size=rows)
    noise = {f"n{number}": rng.normal(size=rows).round(3) for number in range(3)}
    columns = {"a": a, "b": np.array(["low", "middle", "high"])[b], **noise, "cost": rng.choice([2.0, 6.0], rows)}
    return pl.DataFrame(columns | {"y": LAWS[law](rng, a, b)}), 3 * a + b


@dataclass(frozen=True)
class Cost:
    law: str
    objective: dict
    value: Callable  # of the label, the cost column, and each margin
    served: Callable | None = None  # of the margins; None for the one margin itself
    start: tuple | str = ()  # for a search over several margins
    known: bool = False


def typed(law, formula, value, served=None, start=(), known=False, **more):
    objective = {"formula": formula, "task": "binary" if law == "binary" else "regression"} | more
    return Cost(law, objective, value, served, start, known)


def fine(y, c, z):
    return 50 * (y > z) + 0.5 * np.maximum(z - y, 0)


def rmsle(y, c, z):
    return (np.log1p(z) - np.log1p(y)) ** 2


def newsvendor(y, c, z):
    return c * np.maximum(y - z, 0) + np.maximum(z - y, 0)


def negative_binomial(y, mean, size):
    return -stats.nbinom.logpmf(y, size, size / (size + mean))


def inflated_poisson(y, c, z, q):
    return -np.log(expit(q) * (y == 0) + expit(-q) * stats.poisson.pmf(y, np.exp(z)))


def inflated_beta(y, c, m, k, zero, one):
    between = stats.beta.pdf(y.clip(1e-9, 1 - 1e-9), expit(m) * np.exp(k), expit(-m) * np.exp(k))
    return -np.log(np.where(y == 0, expit(zero), expit(-zero) * np.where(y == 1, expit(one), expit(-one) * between)))


def beta_outputs(m, k, zero, one):
    ones = expit(-zero) * expit(one)
    return [ones + (1 - expit(zero) - ones) * expit(m), expit(zero), ones, expit(m), np.exp(k)]


COSTS = {
    "smape": typed("amount", "2 * abs(y - z) / (abs(y) + abs(z))", lambda y, c, z: 2 * abs(y - z) / (y + abs(z))),
    "clipped-rmsle": typed("amount", "(log1p(max(z, 0)) - log1p(y))**2", lambda y, c, z: rmsle(y, c, np.maximum(z, 0))),
    "textbook-rmsle": typed("count", "(log1p(z) - log1p(y))**2", rmsle),
    "newsvendor": typed("amount", "cost * max(y - z, 0) + max(z - y, 0)", newsvendor),
    "known-newsvendor": typed("amount", "cost * max(y - z, 0) + max(z - y, 0)", newsvendor, known=True),
    "dead-zone": typed("amount", "max(abs(y - z) - 15, 0)", lambda y, c, z: np.maximum(abs(y - z) - 15, 0)),
    "fine": typed("amount", "50 * (y > z) + 0.5 * max(z - y, 0)", fine),
    "fine-on-logs": typed(
        "amount", "50 * (y > exp(z)) + 0.5 * max(exp(z) - y, 0)", lambda y, c, z: fine(y, c, np.exp(z)), np.exp
    ),
    "fine-on-counts": typed(
        "count", "15 * (y > z) + 2 * max(z - y, 0)", lambda y, c, z: 15 * (y > z) + 2 * np.maximum(z - y, 0)
    ),
    "price-on-counts": typed("count", "-z * (z <= y)", lambda y, c, z: -z * (z <= y)),
    "capped": typed("amount", "min(abs(y - z), 10)", lambda y, c, z: np.minimum(abs(y - z), 10)),
    "band": typed("amount", "abs(y - z) > 5", lambda y, c, z: 1.0 * (abs(y - z) > 5)),
    "relative-band": typed("amount", "abs(z / y - 1) > 0.1", lambda y, c, z: 1.0 * (abs(z / y - 1) > 0.1)),
    "welsch": typed("amount", "1 - exp(-((y - z) / 8)**2)", lambda y, c, z: 1 - np.exp(-(((y - z) / 8) ** 2))),
    "root": typed("amount", "sqrt(abs(y - z))", lambda y, c, z: np.sqrt(abs(y - z))),
    "quartic": typed("bell", "(y - z)**4", lambda y, c, z: (y - z) ** 4),
    "bid": typed("amount", "-(150 - z) * (z > y)", lambda y, c, z: -(150 - z) * (z > y)),
    "price": typed("amount", "-z * (z <= y)", lambda y, c, z: -z * (z <= y)),
    "poisson-on-mean": typed("count", "z - y * log(z)", lambda y, c, z: z - y * np.log(z)),
    "shares-as-they-are": typed(
        "share", "-y * log(z) - (1 - y) * log(1 - z)", lambda y, c, z: -y * np.log(z) - (1 - y) * np.log(1 - z)
    ),
    "fractional-logit": typed("share", "softplus(z) - y * z", lambda y, c, z: np.logaddexp(0, z) - y * z, expit),
    "squared-logs": typed("amount", "(z - log1p(y))**2", lambda y, c, z: (z - np.log1p(y)) ** 2, np.expm1),
    "median-of-roots": typed("amount", "abs(z - sqrt(y))", lambda y, c, z: abs(z - np.sqrt(y)), np.square),
    "hazard": typed("amount", "y * exp(z) - z", lambda y, c, z: y * np.exp(z) - z, lambda z: np.exp(-z)),
    "fixed-dispersion": typed(
        "count", "(y + 2) * log(2 + exp(z)) - y * z", lambda y, c, z: negative_binomial(y, np.exp(z), 2), np.exp
    ),
    "hinge": typed("binary", "max(0, 1 - (2 * y - 1) * z)", lambda y, c, z: np.maximum(0, 1 - (2 * y - 1) * z)),
    "probit": typed("binary", "-normal_logcdf((2 * y - 1) * z)", lambda y, c, z: -stats.norm.logcdf((2 * y - 1) * z)),
    "expected-cost": typed(
        "binary", "y * (1 - p) * cost + (1 - y) * p", lambda y, c, z: y * expit(-z) * c + (1 - y) * expit(z)
    ),
    "known-expected-cost": typed(
        "binary", "y * (1 - p) * cost + (1 - y) * p", lambda y, c, z: y * expit(-z) * c + (1 - y) * expit(z), known=True
    ),
    "errors": typed(
        "binary", "where(y > 0, 3 * (p <= 0.5), p > 0.5)", lambda y, c, z: np.where(y, 3 * (z <= 0), z > 0)
    ),
    "refer": typed(
        "binary",
        "where(p > 0.8, 5 * (1 - y), where(p < 0.2, 10 * y, 1.5))",
        lambda y, c, z: np.where(z > logit(0.8), 5 * (1 - y), np.where(z < logit(0.2), 10 * y, 1.5)),
    ),
    "plain-spread": typed(
        "bell",
        "log(s) + (y - m)**2 / (2 * s**2)",
        lambda y, c, m, s: -stats.norm.logpdf(y, m, s),
        lambda m, s: [s, m],
        (120, 9),
        margins=["m", "s"],
        predict={"sd": "s", "mean": "m"},
    ),
    "laplace": typed(
        "amount",
        "s + abs(y - m) / exp(s)",
        lambda y, c, m, s: -stats.laplace.logpdf(y, m, np.exp(s)),
        lambda m, s: m,
        (40, 2),
        margins=["m", "s"],
    ),
    "window": typed(
        "bell",
        "abs(last - first) + 100 * (y < first or y > last)",
        lambda y, c, first, last: abs(last - first) + 100 * ((y < first) | (y > last)),
        lambda first, last: [first, last],
        "window",
        margins=["first", "last"],
        predict={"first": "first", "last": "last"},
    ),
    "mape": Cost("amount", {"loss": "mape"}, lambda y, c, z: abs(y - z) / y),
    "rmsle": Cost("count", {"loss": "rmsle"}, lambda y, c, z: (z - np.log1p(y)) ** 2, lambda z: np.expm1(z).clip(0)),
    "late_fine": Cost("amount", {"loss": "late_fine", "params": {"early": 0.5}}, fine),
    "known-late_fine": Cost(
        "bell",
        {"loss": "late_fine", "params": {"early": "cost", "fine": 200}},
        lambda y, c, z: 200 * (y > z) + c * np.maximum(z - y, 0),
        known=True,
    ),
    "normal": Cost(
        "bell",
        {"loss": "normal"},
        lambda y, c, m, s: -stats.norm.logpdf(y, m, np.exp(s)),
        lambda m, s: [m, np.exp(s)],
        (120, 2),
    ),
    "log_normal": Cost(
        "amount",
        {"loss": "log_normal"},
        lambda y, c, m, s: -stats.lognorm.logpdf(y, np.exp(s), scale=np.exp(m)),
        lambda m, s: [stats.lognorm.mean(np.exp(s), scale=np.exp(m)), np.exp(m), np.exp(s)],
        (3, -1),
    ),
    "negative_binomial": Cost(
        "count",
        {"loss": "negative_binomial"},
        lambda y, c, z, d: negative_binomial(y, np.exp(z), np.exp(-d)),
        lambda z, d: [np.exp(z), np.exp(d) + 1e-6],
        (1, -1),
    ),
    "zero_inflated_poisson": Cost(
        "zeros",
        {"loss": "zero_inflated_poisson"},
        inflated_poisson,
        lambda z, q: [np.exp(z) * expit(-q), np.exp(z), expit(q)],
        (1, -1),
    ),
    "beta": Cost("share", {"loss": "beta"}, inflated_beta, beta_outputs, (0, 1, -1, -2)),
}


@dataclass(frozen=True)
class CostProblem:
    cost: str
    scheme: str
    rows: int
    seed: int

    def __str__(self):
        return f"{self.cost}/{self.scheme}/{self.rows}/{self.seed}"

    @classmethod
    def parse(cls, text):
        cost, scheme, rows, seed = text.split("/")
        return cls(cost, scheme, int(rows), int(seed))


def cost_problems(seed):
    rng = np.random.default_rng(seed)
    schemes = ["default", "default", "default", "fraction", "folds", "no-refit", "dataset", "none"]
    return [CostProblem(name, str(rng.choice(schemes)), int(rng.choice([6000, 10_000])), seed) for name in COSTS]


@np.errstate(all="ignore")
def mean_loss(cost, y, column, margins):
    return np.nan_to_num(cost.value(y, column, *margins), nan=1e30, posinf=1e30).mean(axis=-1)


def least_loss(cost, y, column):
    if not cost.start:
        return min(mean_loss(cost, y, column, [part[:, None]]).min() for part in np.array_split(GRID, 20))
    start = np.quantile(y, [0.05, 0.95]) if cost.start == "window" else cost.start
    return optimize.minimize(lambda margins: mean_loss(cost, y, column, margins), start, method="Nelder-Mead").fun


def judge_cost(problem):
    cost, verdict = COSTS[problem.cost], Verdict(str(problem))
    rng = np.random.default_rng([problem.seed, zlib.crc32(problem.cost.encode())])
    (frame, _), (held, _), (fresh, cells) = (table(cost.law, rows, rng) for rows in (problem.rows, 2000, FRESH_ROWS))
    spec = {"validation": SCHEMES[problem.scheme], "seed": problem.seed, "columns": {"known": ["cost"] * cost.known}}
    start = time.perf_counter()
    try:
        bundle = fit(frame, cost.objective, held=held if problem.scheme == "dataset" else None, **spec)
    except LossforgeError as error:
        verdict.faults.append(f"the job failed: {error.message}")
        return verdict
    verdict.seconds = time.perf_counter() - start
    y, column = fresh["y"].to_numpy(), fresh["cost"].to_numpy()
    margins = predict(bundle, fresh, "margin").reshape(FRESH_ROWS, -1).T
    if rounded := bundle.calibration.moves_amounts:
        margins = predict(bundle, fresh)[None]
    cells = cells + 100 * column * cost.known
    best = sum(
        least_loss(cost, y[cells == cell], column[cells == cell]) * (cells == cell).mean() for cell in set(cells)
    )
    verdict.regret = (mean_loss(cost, y, column, margins) - best) / (least_loss(cost, y, column) - best)
    if not -0.02 <= verdict.regret <= MOST_REGRET:  # much below 0, the search has missed the best
        verdict.faults.append("regret out of range")
    served = np.transpose(cost.served(*margins) if cost.served else margins[0])
    if cost.law == "binary":
        errors = predict(bundle, fresh) - y
        if max(abs(errors[column == each].mean()) for each in set(column)) > 0.03:
            verdict.faults.append("the probabilities are off")
    elif not rounded and not np.allclose(predict(bundle, fresh), served, 1e-6, 1e-9):
        verdict.faults.append("the predictions are not on the target's scale")
    return verdict
