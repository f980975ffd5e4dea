"""The metrics of a whole set of rows, and the tables that go with them."""

import numpy as np

from lossforge.schemas.models import Metrics
from lossforge.schemas.report import ClassFigures, Confusion, QuantileFigures, Quantiles, Residuals
from lossforge_workers.evaluation.metrics import finite, summarise, weighted_mean
from lossforge_workers.evaluation.outcomes import Outcomes, sum_by
from lossforge_workers.evaluation.tally import class_scores, deviance, metrics_of, tally

PERCENTILES = (1, 5, 25, 50, 75, 90, 95, 99)
RESIDUAL_BINS = 40


def overall(outcomes: Outcomes) -> Metrics:
    sums = tally(outcomes, np.zeros(len(outcomes), np.intp), 1, len(outcomes))
    own = {name: finite(values[0]) for name, values in metrics_of(sums, outcomes).items()}
    standard = summarise(outcomes.scored, outcomes.task)
    metrics = standard | {name: value for name, value in own.items() if name not in standard or name == "error"}
    if outcomes.power is not None:
        metrics["deviance_explained"] = _deviance_explained(outcomes, outcomes.power, metrics["deviance"])
    return metrics


def _deviance_explained(outcomes: Outcomes, power: float, achieved: float | None) -> float | None:
    """Against the best single rate for these rows."""
    exposure = np.ones(len(outcomes)) if outcomes.scored.exposure is None else outcomes.scored.exposure
    rate = weighted_mean(outcomes.actual / exposure, outcomes.weight * exposure ** (2 - power))
    baseline = weighted_mean(deviance(outcomes.actual, rate * exposure, power), outcomes.weight)
    return finite(1 - achieved / baseline) if achieved is not None and baseline > 0 else None


def headline(outcomes: Outcomes) -> list[str]:
    if outcomes.task == "multiclass":
        return ["error", "balanced_accuracy", "macro_f1", "log_loss", "brier"]
    if outcomes.task == "binary":
        decided = [] if outcomes.rule is None else ["cost" if outcomes.rule.costs else "recall", "approval_rate"]
        return ["auc", "gini", "ks", *(decided or ["pr_auc", "brier"]), "log_loss"]
    if levels := outcomes.scored.quantiles:
        return ["pinball", "coverage", "interval_width" if len(levels) > 1 else "mean_late", "mae", "bias"]
    if outcomes.power is not None and outcomes.has_shares:
        return ["deviance", "deviance_explained", "gini", "actual_to_expected"]
    return ["loss", "mae", "mape", "bias", "share_late", "r2"]


def confusion(outcomes: Outcomes, classes: list[str]) -> Confusion:
    label, count, weight = outcomes.scored.label.astype(np.intp), len(classes), outcomes.weight
    matrix = sum_by(label * count + outcomes.decision, weight, count**2).reshape(count, count)
    members = matrix.sum(axis=1)
    precision, recall, f1 = class_scores({"_hits": matrix.diagonal(), "_members": members, "_called": matrix.sum(0)})
    probability = weight @ outcomes.scored.prediction / weight.sum()
    if outcomes.task == "binary":
        probability = np.append(1 - probability, probability)
    counts = np.bincount(label, minlength=count)
    figures = [
        ClassFigures(
            label=name,
            count=int(counts[index]),
            share=members[index] / members.sum(),
            mean_probability=probability[index],
            precision=precision[index],
            recall=recall[index],
            f1=f1[index],
        )
        for index, name in enumerate(classes)
    ]
    return Confusion(rows=outcomes.scored.source, matrix=matrix.tolist(), classes=figures)


def residuals(outcomes: Outcomes) -> Residuals:
    excess, weight = outcomes.actual - outcomes.expected, outcomes.weight
    points = np.percentile(excess, PERCENTILES, weights=outcomes.scored.weight, method="inverted_cdf")
    edges = shares = np.empty(0)
    if (width := (points[-1] - points[0]) / RESIDUAL_BINS) > 0:
        # Bins are (low, high] and meet at zero, so that none mixes early rows with late ones.
        edges = (np.ceil(points[0] / width) - 1 + np.arange(RESIDUAL_BINS + 2)) * width
        shares = sum_by(np.searchsorted(edges, excess), weight, len(edges) + 1)[1:-1] / weight.sum()
    return Residuals(
        rows=outcomes.scored.source,
        percentiles=dict(zip(map(str, PERCENTILES), points.tolist(), strict=True)),
        edges=edges.tolist(),
        shares=shares.tolist(),
    )


def quantiles(outcomes: Outcomes, metrics: Metrics) -> Quantiles | None:
    levels = [
        QuantileFigures(level=level, coverage=metrics[f"coverage_{level}"], pinball=metrics[f"pinball_{level}"])
        for level in outcomes.scored.quantiles or []
    ]
    return Quantiles(rows=outcomes.scored.source, levels=levels) if levels else None
