"""How names and numbers read on the page."""

import math
from typing import Any

from lossforge.schemas.models import ModelCard
from lossforge.schemas.report import Report

UNDEFINED = "n/a"

METRICS = {
    "loss": ("Loss", "The mean of the loss that the model was trained on"),
    "auc": ("AUC", "The chance that a positive outranks a negative"),
    "pr_auc": ("PR AUC", "Average precision"),
    "gini": ("Gini", "Twice the area between the model's curve and the diagonal"),
    "ks": ("KS", "The widest gap between the two classes' score distributions"),
    "log_loss": ("Log loss", "Minus the log of the probability given to the true class"),
    "brier": ("Brier score", "Squared error of the probabilities"),
    "error": ("Error rate", "Rows whose served label is wrong"),
    "cost": ("Cost per row", "Misses and false alarms, at the given costs"),
    "precision": ("Precision", "Of the rows labelled positive, those that are"),
    "recall": ("Recall", "Of the positives, those labelled so"),
    "f1": ("F1", "Harmonic mean of precision and recall"),
    "approval_rate": ("Approval rate", "Rows labelled negative"),
    "balanced_accuracy": ("Balanced accuracy", "Recall, averaged over classes"),
    "macro_f1": ("Macro F1", "F1, averaged over classes"),
    "actual_to_expected": ("Actual / expected", "The actual total over the predicted total"),
    "mae": ("MAE", "Mean absolute error"),
    "rmse": ("RMSE", "Root mean squared error"),
    "mape": ("MAPE", "Mean absolute error relative to the actual, where that is not 0"),
    "r2": ("R²", "Variance explained"),
    "bias": ("Bias", "Mean of predicted minus actual"),
    "share_late": ("Share late", "Rows whose actual is above the prediction"),
    "mean_late": ("Mean lateness", "By how much, on those rows"),
    "deviance": ("Deviance", "Mean deviance of the loss's family"),
    "deviance_explained": ("Deviance explained", "Against one rate for all rows"),
    "pinball": ("Pinball loss", "Averaged over the levels"),
    "coverage": ("Coverage", "Rows within the outer quantiles, or at or below the only one"),
    "interval_width": ("Interval width", "Mean distance between the outer quantiles"),
}
SHARES = {"error", "precision", "recall", "approval_rate", "balanced_accuracy", "mape", "share_late", "coverage"}
SHARES |= {"deviance_explained"}


def number(value: float | None, signed: bool = False) -> str:
    """Four significant digits, but never fewer than the whole number has."""
    if value is None:
        return UNDEFINED
    sign, size = "+" if signed and value else "", abs(value)
    if size and not 1e-5 <= size < 1e12:
        text = f"{value:{sign}.3g}"
    else:
        decimals = min(max(3 - math.floor(math.log10(size)), 0), 6) if size % 1 else 0
        text = f"{value + 0.0:{sign},.{decimals}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def percent(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{value:,.{2 if 0 < abs(value) < 0.01 else 1}%}".replace("-", "\N{MINUS SIGN}")


def metric_name(name: str) -> str:
    return METRICS.get(name, (name,))[0]


def metric_value(value: float | None, name: str, difference: bool = False) -> str:
    if name not in SHARES:
        return number(value, difference)
    if difference and value is not None:
        return f"{100 * value:+.2f} pt".replace("-", "\N{MINUS SIGN}")
    return percent(value)


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."


def setting(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} = {setting(item)}" for name, item in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(setting, value))}]"
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def loss(card: ModelCard) -> str:
    objective = card.spec.get("objective")
    if not isinstance(objective, dict):
        return UNDEFINED
    name, params = objective.get("loss") or objective.get("formula"), objective.get("params")
    return f"{name} ({setting(params)})" if params else str(name)


def segment_metrics(report: Report) -> list[str]:
    """The few that fit beside a segment's actual and expected values."""
    if report.task == "binary":
        return ["auc", "log_loss", "approval_rate", "recall"]
    if report.task == "multiclass":
        return ["error", "macro_f1", "log_loss"]
    if report.quantiles:
        return ["coverage", "pinball", "mae"]
    return ["deviance", "gini"] if "deviance" in report.headline else ["mae", "mape", "share_late", "mean_late"]
