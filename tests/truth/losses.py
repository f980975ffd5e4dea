"""Every loss written out again in NumPy, with the law that suits it and plain XGBoost's matching objective."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tests.truth import laws


@dataclass(frozen=True)
class Loss:
    objective: dict
    kind: str
    law: Callable
    value: Callable | None  # of (label, prediction, resolved parameters); classes are judged by log loss
    xgboost: dict  # without `objective`, it gets a callback that is worked out from `value`
    needs: frozenset = field(default_factory=frozenset)  # "positive" labels, or a "light" tail
    class_weights: tuple = ()
    degree: float = 1  # it grows as this power of an error's size
    reported_as: str | None = "loss"  # the metric that is the mean of `value`


def amount(objective, value, xgboost, *needs, degree=1):
    return Loss(objective, "amount", laws.amount, value, xgboost, frozenset(needs), degree=degree)


def rate(objective, family, value, xgboost):
    return Loss(objective, "rate", partial(laws.rate, family), value, xgboost, degree=2)


def binary(objective, *class_weights):
    return Loss(objective, "binary", laws.binary, None, {"objective": "binary:logistic"}, class_weights=class_weights)


def classes(objective, *class_weights):
    xgboost = {"objective": "multi:softprob", "num_class": 4}
    return Loss(objective, "classes", laws.classes, None, xgboost, class_weights=class_weights)


def named(loss, **params):
    return {"loss": loss, "params": params}


def typed(formula, task="regression"):
    return {"formula": formula, "task": task}


def sides(y, z, under=10):
    return np.where(z <= y, under, 1)


def huber(y, z, p):
    return np.where(abs(z - y) <= p["delta"], (z - y) ** 2 / 2, p["delta"] * (abs(z - y) - p["delta"] / 2))


def log_cosh(y, z, p):
    return p["scale"] ** 2 * (np.logaddexp((z - y) / p["scale"], (y - z) / p["scale"]) - np.log(2))


def linex(y, z, p):
    return p["scale"] ** 2 * (np.expm1(np.minimum((y - z) / p["scale"], 200)) - (y - z) / p["scale"])


def pinball(y, z, p):
    return np.where(z <= y, p["level"], p["level"] - 1) * (y - z)


def poisson(y, mean, p):
    return 2 * (y * np.log(np.maximum(y, 1e-300) / mean) - y + mean)


def tweedie(y, mean, p):
    return 4 * (np.sqrt(y) - np.sqrt(mean)) ** 2 / np.sqrt(mean)


def quantile(level):
    return {"objective": "reg:quantileerror", "quantile_alpha": level}


MEDIAN = {"objective": "reg:absoluteerror"}
RELATIVE_MEDIAN = MEDIAN | {"relative": True}
KERNEL_LOSSES = {
    "squared": amount(named("squared"), lambda y, z, p: (z - y) ** 2, {"objective": "reg:squarederror"}, degree=2),
    "asymmetric_squared": amount(named("asymmetric_squared"), lambda y, z, p: sides(y, z) * (z - y) ** 2, {}, degree=2),
    "asymmetric_squared-relative": amount(
        named("asymmetric_squared", relative=True),
        lambda y, z, p: sides(y, z) * (z - y) ** 2 / (y + 1),
        {},
        "positive",
        degree=2,
    ),
    "absolute": amount(named("absolute"), lambda y, z, p: abs(z - y), MEDIAN),
    "fair": amount(
        named("fair"), lambda y, z, p: p["c"] * abs(z - y) - p["c"] ** 2 * np.log1p(abs(z - y) / p["c"]), MEDIAN
    ),
    "pseudo_huber": amount(
        named("pseudo_huber"), lambda y, z, p: p["delta"] * (np.hypot(p["delta"], z - y) - p["delta"]), MEDIAN
    ),
    "log_cosh": amount(named("log_cosh"), log_cosh, MEDIAN),
    "log_cosh-relative": amount(
        named("log_cosh", relative=True), lambda y, z, p: log_cosh(y, z, p) / y, RELATIVE_MEDIAN, "positive"
    ),
    "huber": amount(named("huber"), huber, MEDIAN),
    "asymmetric_huber": amount(
        named("asymmetric_huber"), lambda y, z, p: sides(y, z) * huber(y, z, p), quantile(10 / 11)
    ),
    "linex": amount(named("linex"), linex, {}, "light", degree=2),
    "linex-20": amount(named("linex", scale=20), linex, {}, "light", degree=2),
    "quantile": amount(named("quantile", level=0.9), pinball, quantile(0.9)),
    "quantile-interval": amount(named("quantile", level=[0.05, 0.5, 0.95]), pinball, quantile([0.05, 0.5, 0.95])),
    "typed-power": amount(
        typed("where(y > z, 4, 1) * abs(y - z)**1.5"),
        lambda y, z, p: sides(y, z, 4) * abs(y - z) ** 1.5,
        {},
        degree=1.5,
    ),
    "typed-mape": amount(typed("abs(y - z) / y"), lambda y, z, p: abs(y - z) / y, RELATIVE_MEDIAN, "positive"),
    "typed-newsvendor": amount(
        typed("3 * max(y - z, 0) + max(z - y, 0)"), lambda y, z, p: sides(y, z, 3) * abs(y - z), quantile(0.75)
    ),
    "poisson": rate(named("poisson"), "count", poisson, {"objective": "count:poisson"}),
    "gamma": rate(named("gamma"), "size", lambda y, m, p: 2 * (np.log(m / y) + y / m - 1), {"objective": "reg:gamma"}),
    "tweedie": rate(named("tweedie"), "total", tweedie, {"objective": "reg:tweedie"}),
    "typed-tweedie": rate(
        typed("4 * (y * exp(-z / 2) + exp(z / 2) - 2 * sqrt(y))"), "total", tweedie, {"objective": "reg:tweedie"}
    ),
    "logistic": binary(named("logistic")),
    "weighted_cross_entropy": binary(named("weighted_cross_entropy"), 1, 10),
    "focal": binary(named("focal")),
    "cost_sensitive": binary(named("cost_sensitive"), 1, 5),
    "cost_sensitive-column": binary(named("cost_sensitive", false_negative="cost"), 1, 5),
    "typed-exponential": binary(typed("exp(-(2 * y - 1) * z)", "binary")),
    "softmax": classes(named("softmax")),
    "softmax-weighted": classes(named("softmax", class_weights=[1, 1, 1, 4]), 1, 1, 1, 4),
    "multiclass_focal": classes(named("multiclass_focal")),
}
# These take the other way through training. costs.py has many more, on one shape of data.
GENERAL_LOSSES = {
    "typed-smape": amount(
        typed("abs(y - z) / (abs(y) + abs(z))"), lambda y, z, p: abs(y - z) / (y + abs(z)), MEDIAN, "positive"
    ),
    "typed-cauchy": amount(
        typed("log1p(((y - z) / 10)**2)"), lambda y, z, p: np.log1p(((y - z) / 10) ** 2), MEDIAN, "light"
    ),
    "rmsle": amount(
        named("rmsle"),
        lambda y, z, p: np.log((1 + z.clip(0)) / (1 + y)) ** 2,
        {"objective": "reg:squaredlogerror"},
        "positive",
        degree=2,
    ),
    "typed-poisson-on-mean": rate(
        typed("2 * (where(y > 0, y * log(y), 0) - y * log(z) - y + z)"),
        "count",
        poisson,
        {"objective": "count:poisson"},
    ),
    # Of several outputs, these judge the first.
    "normal": replace(KERNEL_LOSSES["squared"], objective=named("normal"), reported_as=None),
    "distribution": replace(KERNEL_LOSSES["absolute"], objective=named("distribution"), reported_as="mae"),
    "negative_binomial": replace(KERNEL_LOSSES["poisson"], objective=named("negative_binomial"), reported_as=None),
}
LOSSES = KERNEL_LOSSES | GENERAL_LOSSES
