"""Features that all but give the target away.

With the rows in order of one feature, half the mean squared difference between neighbours' targets estimates the
variance that the feature leaves unexplained, whatever the shape of the relation. Nothing is fitted, so a column
of ids explains nothing. Numeric targets are taken by rank, so that a few huge values decide nothing.
"""

import numpy as np
from scipy.stats import rankdata

from lossforge.bundle import Bundle
from lossforge.runtime.arrays import Floats
from lossforge.schemas.report import Leak
from lossforge.tasks import Outcomes
from lossforge.tasks.outcomes import sum_by
from lossforge_workers.evaluation.importance import gains

MOST_ROWS = 5000
MOST_FEATURES = 40
FEWEST_ROWS = 40
FEWEST_UNUSUAL_ROWS = 8
# Honest features explain much of a quantity (distance, 98% of a flight's time), but seldom this much of a class.
NEARLY_ALL_OF_A_NUMBER = 0.99
NEARLY_ALL = 0.9


def find_leaks(bundle: Bundle, sample: Outcomes, cells: Floats) -> list[Leak]:
    card = bundle.card
    # Shuffled, since in a file sorted by target even a constant would seem to explain it.
    picked = np.random.default_rng(0).permutation(cells.shape[1])[:MOST_ROWS]
    label = sample.label[picked]
    if len(label) < FEWEST_ROWS or len(label) - np.unique(label, return_counts=True)[1].max() < FEWEST_UNUSUAL_ROWS:
        return []
    weight = np.ones(len(label)) if sample.weight is None else sample.weight[picked]
    numeric = not card.classes
    target = rankdata(label) if numeric else label
    leaks = []
    for index in np.argsort(-gains(bundle), kind="stable")[:MOST_FEATURES]:
        field, values = card.features[index], cells[index, picked]
        explained = _explained(values, field.type == "categorical", target, numeric, weight)
        if explained < NEARLY_ALL:
            continue
        if numeric and explained < NEARLY_ALL_OF_A_NUMBER and not (field.type == "numeric" and _is_part(values, label)):
            continue
        message = (
            f"Column {field.name!r} all but gives the target away: alone it explains {explained:.1%} of the variation "
            f"in {card.target.name!r}. If it is not known when a prediction is needed, add it to `columns.ignore`."
        )
        leaks.append(
            Leak(rows=f"{len(label):,} training rows", feature=field.name, explained=explained, message=message)
        )
    return leaks


def _explained(values: Floats, categorical: bool, target: Floats, numeric: bool, weight: Floats) -> float:
    order = np.argsort(values, kind="stable")
    steps, ordered = np.diff(target[order]), np.nan_to_num(values[order], nan=-1)
    if numeric:
        total = float(np.average((target - np.average(target, weights=weight)) ** 2, weights=weight))
        left = steps**2 / 2
    else:
        total = 1 - float(((sum_by(target.astype(np.intp), weight, 0) / weight.sum()) ** 2).sum())
        left = (steps != 0).astype(np.float64)
    if categorical:
        # Levels have no order, so the first row of each has no neighbour to go by.
        left[np.diff(ordered) != 0] = total
    return 1 - float(np.average(left, weights=weight[order][1:])) / total if total > 0 else 0.0


def _is_part(values: Floats, label: Floats) -> bool:
    """Whether the feature is close to the target, in its units, and never crosses it: a part of a sum, or the sum."""
    rest = (label - values)[~np.isnan(values)]
    return bool(len(rest) and (rest.min() >= 0 or rest.max() <= 0) and np.mean(rest**2) < label.var() / 2)
