"""The metrics that can stop training or steer tuning."""

from typing import NamedTuple

from lossforge.schemas.base import Task


class MetricInfo(NamedTuple):
    maximise: bool
    tasks: tuple[Task, ...]


METRICS = {
    "loss": MetricInfo(False, ("regression", "binary", "multiclass")),
    "auc": MetricInfo(True, ("binary",)),
    "pr_auc": MetricInfo(True, ("binary",)),
    "log_loss": MetricInfo(False, ("binary", "multiclass")),
    "brier": MetricInfo(False, ("binary", "multiclass")),
    "error": MetricInfo(False, ("binary", "multiclass")),
    "mae": MetricInfo(False, ("regression",)),
    "rmse": MetricInfo(False, ("regression",)),
    "mape": MetricInfo(False, ("regression",)),
    "r2": MetricInfo(True, ("regression",)),
}
