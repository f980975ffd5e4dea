"""Every metric: its name, its words, its direction and its formula. Tasks say which of them apply."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy

from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import Metrics
from lossforge.tasks.censoring import brier_scores, concordance_of
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.tally import Tally

SMALLEST_PROBABILITY = np.finfo(np.float64).eps

Formula = Callable[[Tally], Floats]
Better = Literal["lower", "higher"]


@dataclass(frozen=True)
class Metric:
    title: str
    meaning: str
    better: Better | None
    percent: bool
    formula: Formula  # a value for each group; not finite where it is undefined


METRICS: dict[str, Metric] = {}


def _metric(title: str, meaning: str, better: Better | None, percent: bool = False) -> Callable[[Formula], Formula]:
    def declare(formula: Formula) -> Formula:
        METRICS[formula.__name__] = Metric(title, meaning, better, percent, formula)
        return formula

    return declare


def find_metric(name: str) -> Metric:
    """A name such as `coverage_0.9` is that metric of one quantile alone."""
    if name in METRICS:
        return METRICS[name]
    stem, _, level = name.rpartition("_")

    def formula(tally: Tally) -> Floats:
        rows = tally.rows
        alone = rows.prediction[:, [rows.levels.index(float(level))]]
        return METRICS[stem].formula(replace(tally, rows=replace(rows, prediction=alone, levels=[float(level)])))

    return replace(METRICS[stem], formula=formula, better=None)


@np.errstate(all="ignore")
def by_group(tally: Tally, names: Iterable[str]) -> dict[str, Floats]:
    return {name: find_metric(name).formula(tally) for name in names}


def measure(rows: Outcomes, names: Iterable[str] | None = None) -> Metrics:
    """Of all the rows together, and by default every metric that suits them. None where one is undefined."""
    values = by_group(Tally(rows), rows.task.metrics(rows) if names is None else names)
    return {name: float(value) if math.isfinite(value) else None for name, (value,) in values.items()}


@_metric("Loss", "The mean of the loss that the model was trained on", "lower")
def loss(tally: Tally) -> Floats:
    return tally.weight * np.nan if tally.rows.loss is None else tally.mean(tally.rows.loss)


@_metric("AUC", "The chance that a positive outranks a negative", "higher")
def auc(tally: Tally) -> Floats:
    (x_step, y_step), (x, y) = tally.steps, tally.curve
    return np.asarray((x_step * (y - y_step / 2)).sum(axis=1) / x[:, -1] / y[:, -1])


@_metric("PR AUC", "Average precision", "higher")
def pr_auc(tally: Tally) -> Floats:
    x, y = tally.curve
    return np.where(x[:, -1] > 0, np.nansum(tally.steps[1] * y / (x + y), axis=1) / y[:, -1], np.nan)


@_metric("Gini", "Twice the area between the model's curve and the diagonal", "higher")
def gini(tally: Tally) -> Floats:
    return 2 * auc(tally) - 1


@_metric("KS", "The widest gap between the two classes' score distributions", "higher")
def ks(tally: Tally) -> Floats:
    x, y = tally.curve
    return np.asarray(np.abs(y / y[:, -1:] - x / x[:, -1:]).max(axis=1))


def _true_class_probability(rows: Outcomes) -> Floats:
    if rows.prediction.shape[1] == 1:
        return np.where(rows.label == 1, rows.prediction[:, 0], 1 - rows.prediction[:, 0])
    return rows.prediction[np.arange(len(rows)), rows.label.astype(np.intp)]


def log_losses(rows: Outcomes) -> Floats:
    return np.asarray(-np.log(np.maximum(_true_class_probability(rows), SMALLEST_PROBABILITY)))


@_metric("Log loss", "Minus the log of the probability given to the true class", "lower")
def log_loss(tally: Tally) -> Floats:
    return tally.mean(log_losses(tally.rows))


@_metric("Brier score", "Squared error of the probabilities", "lower")
def brier(tally: Tally) -> Floats:
    rows = tally.rows
    if rows.prediction.shape[1] == 1:
        return tally.mean((rows.expected - rows.label) ** 2)
    return tally.mean((rows.prediction**2).sum(axis=1) - 2 * _true_class_probability(rows) + 1)


@_metric("Error rate", "Rows whose served label is wrong", "lower", percent=True)
def error(tally: Tally) -> Floats:
    return np.asarray(tally.missed.sum(axis=1) / tally.weight)


@_metric("Classes off", "How many classes lie between the served label and the true one", "lower")
def classes_off(tally: Tally) -> Floats:
    return tally.mean(np.abs(tally.rows.decision - tally.rows.label))


@_metric("Ranked probability score", "Squared error of the chance of each class or a lower one", "lower")
def ranked_probability(tally: Tally) -> Floats:
    rows = tally.rows
    at_or_below = rows.label[:, None] <= np.arange(rows.classes - 1)
    return tally.mean(((rows.prediction[:, :-1].cumsum(axis=1) - at_or_below) ** 2).mean(axis=1))


@_metric("Cost per row", "Misses and false alarms, at the given costs", "lower")
def cost(tally: Tally) -> Floats:
    rows = tally.rows
    if rows.costs is None:
        return tally.mean(np.where(rows.decision == rows.label, 0, np.asarray(rows.mistake_cost)))
    return np.asarray(tally.missed @ np.array(rows.costs) / tally.weight)


def class_scores(tally: Tally) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and F1, each [groups, classes]."""
    hits = tally.members - tally.missed
    return hits / tally.called, hits / tally.members, 2 * hits / (tally.members + tally.called)


@_metric("Precision", "Of the rows labelled positive, those that are", "higher", percent=True)
def precision(tally: Tally) -> Floats:
    return np.where(tally.called[:, 1] > 0, class_scores(tally)[0][:, 1], np.nan)


@_metric("Recall", "Of the positives, those labelled so", "higher", percent=True)
def recall(tally: Tally) -> Floats:
    return class_scores(tally)[1][:, 1]


@_metric("F1", "Harmonic mean of precision and recall", "higher")
def f1(tally: Tally) -> Floats:
    return class_scores(tally)[2][:, 1]


@_metric("Approval rate", "Rows labelled negative", None, percent=True)
def approval_rate(tally: Tally) -> Floats:
    return tally.called[:, 0] / tally.weight


def _mean_where_defined(scores: Floats) -> Floats:
    return np.asarray(np.nansum(scores, axis=1) / np.isfinite(scores).sum(axis=1))


@_metric("Balanced accuracy", "Recall, averaged over classes", "higher", percent=True)
def balanced_accuracy(tally: Tally) -> Floats:
    return _mean_where_defined(class_scores(tally)[1])


@_metric("Macro F1", "F1, averaged over classes", "higher")
def macro_f1(tally: Tally) -> Floats:
    return _mean_where_defined(class_scores(tally)[2])


@_metric("Actual / expected", "The actual total over the predicted total", None)
def actual_to_expected(tally: Tally) -> Floats:
    return tally.total(tally.rows.actual) / tally.total(tally.rows.expected)


def _excess(tally: Tally) -> Floats:
    return tally.rows.actual - tally.rows.expected


@_metric("MAE", "Mean absolute error", "lower")
def mae(tally: Tally) -> Floats:
    return tally.mean(np.abs(_excess(tally)))


@_metric("RMSE", "Root mean squared error", "lower")
def rmse(tally: Tally) -> Floats:
    return np.sqrt(tally.mean(_excess(tally) ** 2))


@_metric("MAPE", "Mean absolute error relative to the actual, where that is not 0", "lower", percent=True)
def mape(tally: Tally) -> Floats:
    label = tally.rows.label
    return tally.total(np.where(label == 0, 0, np.abs(_excess(tally) / label))) / tally.total(label != 0)


@_metric("R²", "Variance explained", "higher")
def r2(tally: Tally) -> Floats:
    label = tally.rows.label
    # Centring on one of the labels leaves an exact zero where they are all alike.
    centred = label - label[np.abs(label - np.average(label, weights=tally.rows.weight)).argmin()]
    squares = tally.total(centred**2)
    spread = squares - tally.total(centred) ** 2 / tally.weight
    return np.where(spread > 1e-12 * squares, 1 - tally.total(_excess(tally) ** 2) / spread, np.nan)


@_metric("Bias", "Mean of predicted minus actual", None)
def bias(tally: Tally) -> Floats:
    return 0.0 - tally.mean(_excess(tally))


@_metric("Share late", "Rows whose actual is above the prediction", None, percent=True)
def share_late(tally: Tally) -> Floats:
    return tally.mean(_excess(tally) > 0)


@_metric("Mean lateness", "By how much, on those rows", None)
def mean_late(tally: Tally) -> Floats:
    return tally.total(np.maximum(_excess(tally), 0)) / tally.total(_excess(tally) > 0)


def _deviances(label: Floats, mean: Floats, power: float) -> Floats:
    """Each row's Tweedie deviance; not finite unless the mean is positive."""
    if power == 1:
        return np.asarray(2 * scipy.special.kl_div(label, mean))
    if power == 2:
        return 2 * (np.log(mean / label) + label / mean - 1)
    one, two = 1 - power, 2 - power
    return 2 * (label**two / (one * two) - label * mean**one / one + mean**two / two)


@_metric("Deviance", "Mean deviance of the loss's family", "lower")
def deviance(tally: Tally) -> Floats:
    return tally.mean(_deviances(tally.rows.label, tally.rows.expected, tally.rows.power))


@_metric("Deviance explained", "Against one rate for all rows", "higher", percent=True)
def deviance_explained(tally: Tally) -> Floats:
    rows = tally.rows
    exposure = np.ones(len(rows)) if rows.exposure is None else rows.exposure
    rate = np.average(rows.label / exposure, weights=rows.weights * exposure ** (2 - rows.power))
    return 1 - deviance(tally) / tally.mean(_deviances(rows.label, rate * exposure, rows.power))


@_metric("Pinball loss", "Averaged over the levels", "lower")
def pinball(tally: Tally) -> Floats:
    excess, levels = tally.rows.label[:, None] - tally.rows.prediction, np.array(tally.rows.levels)
    return tally.mean(np.maximum(excess * levels, excess * (levels - 1)).mean(axis=1))


@_metric("Coverage", "Rows within the outer quantiles, or at or below the only one", None, percent=True)
def coverage(tally: Tally) -> Floats:
    label, prediction = tally.rows.label, tally.rows.prediction
    above_lowest = prediction.shape[1] == 1 or label >= prediction[:, 0]
    return tally.mean((label <= prediction[:, -1]) & above_lowest)


@_metric("Interval width", "Mean distance between the outer quantiles", None)
def interval_width(tally: Tally) -> Floats:
    return tally.mean(tally.rows.prediction[:, -1] - tally.rows.prediction[:, 0])


@_metric("Concordance", "Pairs in which the row that ended first was given the shorter time", "higher")
def concordance(tally: Tally) -> Floats:
    rows = tally.rows
    groups = [slice(None)] if tally.group is None else [tally.group == number for number in range(tally.groups)]
    lasting = rows.prediction[:, 2:].mean(axis=1)
    return np.array(
        [concordance_of(rows.label[own], rows.ended[own], rows.weights[own], lasting[own]) for own in groups]
    )


@_metric("Brier score", "Squared error of the chance of lasting, at three horizons, allowing for censoring", "lower")
def censored_brier(tally: Tally) -> Floats:
    rows = tally.rows
    scores = brier_scores(rows.label, rows.ended, rows.weights, rows.prediction[:, 2:], np.array(rows.levels))
    return tally.mean(scores.mean(axis=1))


@_metric("Ended", "Rows whose end was seen", None, percent=True)
def share_ended(tally: Tally) -> Floats:
    return tally.mean(tally.rows.ended)
