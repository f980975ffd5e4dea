"""ROC, precision-recall and Lorenz curves, thinned to a size fit for a report."""

from typing import Any

import numpy as np

from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.report import Curve, Line, Lorenz
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.tally import Tally

POINTS = 150


def running_totals(outcomes: Outcomes) -> tuple[Floats, Floats]:
    """The curve's x and y from (0, 0), taking in one distinct score at a time from the highest down."""
    x, y = (np.append(0.0, totals[0]) for totals in Tally(outcomes).curve)
    return x, y


def roc_and_precision_recall(outcomes: Outcomes) -> tuple[Curve | None, Curve | None]:
    negatives, positives = running_totals(outcomes)
    if not (negatives[-1] > 0 and positives[-1] > 0):
        return None, None
    false_rate, recall = negatives / negatives[-1], positives / positives[-1]
    kept = _evenly_along(false_rate, recall)
    precision = positives[kept] / (positives[kept] + negatives[kept])
    return (
        Curve(rows=outcomes.source, **_points(false_rate[kept], recall[kept])),
        Curve(rows=outcomes.source, **_points(recall[kept][1:], precision[1:])),
    )


def lorenz(outcomes: Outcomes, plain: Outcomes | None) -> Lorenz | None:
    if not (points := _lorenz_points(outcomes)):
        return None
    other = None if plain is None else _lorenz_points(plain)
    return Lorenz(rows=outcomes.source, **points, plain=Line(**other) if other else None)


def _lorenz_points(outcomes: Outcomes) -> dict[str, Any] | None:
    if not outcomes.has_shares:
        return None
    size, total = running_totals(outcomes)
    if not total[-1] > 0:
        return None
    x, y = 1 - size[::-1] / size[-1], 1 - total[::-1] / total[-1]
    kept = _evenly_along(x, y)
    return _points(x[kept], y[kept])


def _evenly_along(x: Floats, y: Floats) -> Indices:
    """The points on both sides of each mark, so that a long step of tied rows keeps its corners."""
    after = np.searchsorted(x + y, np.linspace(0, 2, POINTS // 2))
    return np.unique(np.clip(np.concatenate([after - 1, after, [len(x) - 1]]), 0, len(x) - 1))


def _points(x: Floats, y: Floats) -> dict[str, Any]:
    return {"x": x.round(6).tolist(), "y": y.round(6).tolist()}
