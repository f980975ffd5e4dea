"""Plain XGBoost with the matching objective: its own categories, a rate of 0.1, and early stopping."""

import numpy as np
import polars as pl
import xgboost
from scipy import optimize

from tests.truth.losses import LOSSES

NO_FEATURES = ("y", "w", "years", "cost", "customer")


def plain_xgboost(problem, train, fresh, params, seed):
    """Predictions [rows, outputs] for `fresh`. `params` are the loss's, as the job resolved them."""
    loss, count = LOSSES[problem.loss], train.height
    both = pl.concat([train, fresh], how="vertical_relaxed")
    features = both.drop(NO_FEATURES, strict=False).with_columns(pl.col(pl.Date).to_physical()).to_pandas()
    features = features.astype({name: "category" for name in features if both[name].dtype == pl.String})
    label, settings = train["y"].to_numpy().astype(float), {"eta": 0.1, "nthread": 1} | loss.xgboost
    weight = train["w"].to_numpy() if "w" in train else np.ones(count)
    weight = weight * (np.take(loss.class_weights, label.astype(int)) if loss.class_weights else 1)
    weight = weight / (label if settings.pop("relative", False) else 1)
    weight = weight / weight.mean()
    offset = None
    if "years" in both:
        offset = np.log(both["years"].to_numpy() * label.sum() / train["years"].sum())

    def matrix(rows, labelled=True):
        known = {"label": label[rows], "weight": weight[rows]} if labelled else {}
        margin = None if offset is None else offset[rows]
        return xgboost.DMatrix(features.iloc[rows], base_margin=margin, enable_categorical=True, nthread=1, **known)

    own = {}
    if "objective" not in settings:
        start, own = _callbacks(lambda y, z: loss.value(y, z, params), label)
        settings |= {"base_score": start, "disable_default_eval_metric": True}
    if problem.scheme == "none":  # neither side may stop early
        booster = xgboost.train(settings, matrix(np.arange(count)), 300, obj=own.get("obj"))
    else:
        stop, fit = np.split(np.random.default_rng(seed).permutation(count), [round(0.15 * count)])
        watched = {"evals": [(matrix(stop), "stop")], "early_stopping_rounds": 30, "verbose_eval": False}
        booster = xgboost.train(settings, matrix(fit), 1000, **watched, **own)
        booster = booster[: booster.best_iteration + 1]
    found = booster.predict(matrix(np.arange(count, both.height), False)).astype(float).reshape(fresh.height, -1)
    if loss.value:
        return np.sort(found, axis=1)
    found = (np.c_[1 - found, found] if loss.kind == "binary" else found) / (loss.class_weights or 1)
    return (found / found.sum(axis=1, keepdims=True))[:, loss.kind == "binary" :]


def _callbacks(value, label):
    """What a careful user would write: the best constant to start from, and true derivatives with a floor."""
    step = np.median(abs(label - np.median(label))) / 100 or label.std() / 100
    start = optimize.minimize_scalar(lambda z: value(label, z).mean(), bounds=(label.min(), label.max())).x

    def slopes(y, z):
        below, at, above = (value(y, z + side * step) for side in (-1, 0, 1))
        return (above - below) / (2 * step), (above - 2 * at + below) / step**2

    usual = slopes(label, start)[1].mean()

    def objective(margin, data):
        gradient, hessian = slopes(data.get_label().astype(float), margin.astype(float))
        return gradient * data.get_weight() / usual, np.maximum(hessian / usual, 0.1) * data.get_weight()

    def metric(margin, data):
        return "loss", np.average(
            value(data.get_label().astype(float), margin.astype(float)), weights=data.get_weight()
        )

    return start, {"obj": objective, "custom_metric": metric}
