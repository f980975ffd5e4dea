"""The metrics that training can watch.

They run after every round, so the ones that are plain means are written out: scikit-learn's input checks cost
more than a round on a small table, and a cluster needs sums rather than means.
"""

import math
from collections.abc import Callable

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from lossforge.runtime.arrays import Floats
from lossforge.schemas.base import Task
from lossforge.schemas.metrics import METRICS
from lossforge.schemas.models import Metrics
from lossforge.scoring.predictor import decide
from lossforge_workers.evaluation.scored import Scored

RANKING = {"auc": roc_auc_score, "pr_auc": average_precision_score}
SMALLEST_PROBABILITY = np.finfo(np.float64).eps


def central(prediction: Floats, quantiles: list[float] | None) -> Floats:
    """One output a row: of several quantiles, the one nearest the median."""
    return prediction[:, [int(np.abs(np.array(quantiles) - 0.5).argmin())]] if quantiles else prediction


def _true_class_probability(label: Floats, prediction: Floats) -> Floats:
    if prediction.shape[1] == 1:
        return np.where(label == 1, prediction[:, 0], 1 - prediction[:, 0])
    return prediction[np.arange(len(label)), label.astype(np.intp)]


def _brier(label: Floats, prediction: Floats) -> Floats:
    if prediction.shape[1] == 1:
        return (prediction[:, 0] - label) ** 2
    return np.asarray((prediction**2).sum(axis=1) - 2 * _true_class_probability(label, prediction) + 1)


ROW_VALUES: dict[str, Callable[[Floats, Floats, Floats], Floats]] = {
    "log_loss": lambda y, _, p: -np.log(np.maximum(_true_class_probability(y, p), SMALLEST_PROBABILITY)),
    "brier": lambda y, _, p: _brier(y, p),
    "error": lambda y, z, _: (decide(z) != y).astype(np.float64),
    "mae": lambda y, _, p: np.abs(p[:, 0] - y),
    "rmse": lambda y, _, p: (p[:, 0] - y) ** 2,
    # A zero label has no percentage error, so its row is left out.
    "mape": lambda y, _, p: np.abs(p[:, 0] - y) / np.where(y == 0, np.nan, np.abs(y)),
}


def weighted_mean(values: Floats, weight: Floats | None) -> float:
    return float(values.mean() if weight is None else (values * weight).sum() / weight.sum())


def measure(name: str, label: Floats, margin: Floats, prediction: Floats, weight: Floats | None) -> float | None:
    """Any metric but `loss`; None where these rows leave it undefined."""
    if name in RANKING:
        one_class = label.min() == label.max()
        return None if one_class else float(RANKING[name](label, prediction[:, 0], sample_weight=weight))
    with np.errstate(all="ignore"):
        values = ROW_VALUES["rmse" if name == "r2" else name](label, margin, prediction)
        if name == "mape":
            values, weight = np.nan_to_num(values), (label != 0) * (1.0 if weight is None else weight)
        mean = np.float64(weighted_mean(values, weight))
        if name == "r2":
            mean = 1 - mean / weighted_mean((label - weighted_mean(label, weight)) ** 2, weight)
    return finite(math.sqrt(mean) if name == "rmse" else mean)


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def summarise(scored: Scored, task: Task) -> Metrics:
    """Every metric that suits the task."""
    prediction = central(scored.prediction, scored.quantiles)
    own = None if scored.loss is None else finite(weighted_mean(scored.loss, scored.weight))
    return {
        name: own if name == "loss" else measure(name, scored.label, scored.margin, prediction, scored.weight)
        for name, info in METRICS.items()
        if task in info.tasks
    }
