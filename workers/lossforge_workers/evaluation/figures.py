"""The tables that go with the metrics."""

import numpy as np

from lossforge.schemas.models import Metrics
from lossforge.schemas.report import ClassFigures, Confusion, QuantileFigures, Quantiles, Residuals
from lossforge.tasks.metrics import class_scores
from lossforge.tasks.outcomes import Outcomes, sum_by
from lossforge.tasks.tally import Tally

PERCENTILES = (1, 5, 25, 50, 75, 90, 95, 99)
RESIDUAL_BINS = 40


def confusion(outcomes: Outcomes, classes: list[str]) -> Confusion:
    label, count, weight = outcomes.label.astype(np.intp), len(classes), outcomes.weights
    matrix = sum_by(label * count + outcomes.decision, weight, count**2).reshape(count, count)
    members = matrix.sum(axis=1)
    precision, recall, f1 = (scores[0] for scores in class_scores(Tally(outcomes)))
    probability = weight @ outcomes.prediction / weight.sum()
    if len(probability) == 1:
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
    return Confusion(rows=outcomes.source, matrix=matrix.tolist(), classes=figures)


def residuals(outcomes: Outcomes) -> Residuals:
    excess, weight = outcomes.actual - outcomes.expected, outcomes.weights
    points = np.percentile(excess, PERCENTILES, weights=outcomes.weight, method="inverted_cdf")
    edges = shares = np.empty(0)
    if (width := (points[-1] - points[0]) / RESIDUAL_BINS) > 0:
        # Bins are (low, high] and meet at zero, so that none mixes early rows with late ones.
        edges = (np.ceil(points[0] / width) - 1 + np.arange(RESIDUAL_BINS + 2)) * width
        shares = sum_by(np.searchsorted(edges, excess), weight, len(edges) + 1)[1:-1] / weight.sum()
    return Residuals(
        rows=outcomes.source,
        percentiles=dict(zip(map(str, PERCENTILES), points.tolist(), strict=True)),
        edges=edges.tolist(),
        shares=shares.tolist(),
    )


def quantiles(outcomes: Outcomes, metrics: Metrics) -> Quantiles:
    levels = [
        QuantileFigures(level=level, coverage=metrics[f"coverage_{level}"], pinball=metrics[f"pinball_{level}"])
        for level in outcomes.levels
    ]
    return Quantiles(rows=outcomes.source, levels=levels)
