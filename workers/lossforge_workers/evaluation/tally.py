"""Every metric as a function of sums over groups of rows.

Sums are taken once, with the group as their first axis. The whole table is one group, a segment is another, and a
bootstrap resample is a weighted sum of groups. So one vectorised pass serves them all, where scikit-learn would
need a call and a sort for each.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import kl_div

from lossforge.runtime.arrays import Floats, Indices
from lossforge_workers.evaluation.metrics import ROW_VALUES, weighted_mean
from lossforge_workers.evaluation.outcomes import Outcomes, sum_by

Sums = dict[str, Floats]


def tally(outcomes: Outcomes, group: Indices, groups: int, most_levels: int) -> Sums:
    """Past `most_levels` distinct scores, neighbours count as tied."""
    weight = outcomes.weight
    # A name that starts with "_" is an ingredient; any other is a metric that is a plain mean.
    sums = {name: sum_by(group, weight * values, groups) for name, values in _row_values(outcomes)}
    sums["_weight"] = sum_by(group, weight, groups)

    def crossed(column: Indices, columns: int, values: Floats) -> Floats:
        return sum_by(group * columns + column, values, groups * columns).reshape(groups, columns)

    if outcomes.task != "regression":
        label = outcomes.scored.label.astype(np.intp)
        sums["_members"] = crossed(label, outcomes.classes, weight)
        sums["_called"] = crossed(outcomes.decision, outcomes.classes, weight)
        sums["_hits"] = crossed(label, outcomes.classes, weight * (label == outcomes.decision))
    if outcomes.has_shares:
        level, levels = outcomes.ranking.level, len(outcomes.ranking.scores)
        if levels > most_levels:
            level, levels = outcomes.ranking.bands(outcomes.size, most_levels)[level], most_levels
        sums["_x"], sums["_y"] = (crossed(level, levels, values) for values in outcomes.curve_axes)
    return sums


def metrics_of(sums: Sums, outcomes: Outcomes) -> dict[str, Floats]:
    """Each metric for each group; not finite where it is undefined."""
    weight = sums["_weight"]
    metrics = {name: total / weight for name, total in sums.items() if not name.startswith("_")}
    if outcomes.task == "multiclass":
        _, recall, f1 = class_scores(sums)
        return metrics | {"balanced_accuracy": _mean_where_defined(recall), "macro_f1": _mean_where_defined(f1)}
    if outcomes.has_shares:
        metrics |= _ranking_metrics(sums["_x"], sums["_y"], outcomes.task == "binary")
        metrics["actual_to_expected"] = sums["_y"].sum(axis=1) / sums["_expected"]
    if outcomes.task == "binary":
        precision, recall, f1 = (scores[:, 1] for scores in class_scores(sums))
        approval_rate = sums["_called"][:, 0] / weight
        return metrics | {"precision": precision, "recall": recall, "f1": f1, "approval_rate": approval_rate}
    spread = sums["_centred_squared"] - sums["_centred"] ** 2 / weight
    spread[spread <= 1e-12 * sums["_centred_squared"]] = np.nan
    return metrics | {
        "rmse": np.sqrt(sums["_squared"] / weight),
        "mape": sums["_relative"] / sums["_nonzero"],
        "r2": 1 - sums["_squared"] / spread,
        "mean_late": sums["_lateness"] / sums["share_late"],
    }


def class_scores(sums: Sums) -> tuple[Floats, Floats, Floats]:
    """Precision, recall and F1, each [groups, classes]."""
    hits, members, called = sums["_hits"], sums["_members"], sums["_called"]
    return hits / called, hits / members, 2 * hits / (members + called)


def _mean_where_defined(scores: Floats) -> Floats:
    return np.asarray(np.nansum(scores, axis=1) / np.isfinite(scores).sum(axis=1))


def _ranking_metrics(x: Floats, y: Floats, binary: bool) -> dict[str, Floats]:
    x_so_far, y_so_far = x.cumsum(axis=1), y.cumsum(axis=1)
    x_total, y_total = x_so_far[:, -1], y_so_far[:, -1]
    area = (x * (y_so_far - y / 2)).sum(axis=1) / x_total / y_total
    if not binary:
        return {"gini": 2 * area - 1}
    return {
        "auc": area,
        "gini": 2 * area - 1,
        "ks": np.abs(y_so_far / y_total[:, None] - x_so_far / x_total[:, None]).max(axis=1),
        "pr_auc": np.where(x_total > 0, np.nansum(y * y_so_far / (x_so_far + y_so_far), axis=1) / y_total, np.nan),
    }


def _row_values(outcomes: Outcomes) -> Iterator[tuple[str, Floats]]:
    scored = outcomes.scored
    if scored.loss is not None:
        yield "loss", scored.loss
    yield "_expected", outcomes.expected
    if outcomes.task == "regression":
        yield from _regression_values(outcomes)
        yield from _quantile_values(scored.label, scored.prediction, scored.quantiles or [])
        return
    for name in ("log_loss", "brier"):
        yield name, ROW_VALUES[name](scored.label, scored.margin, scored.prediction)
    wrong = (outcomes.decision != scored.label).astype(np.float64)
    yield "error", wrong
    if costs := outcomes.rule and outcomes.rule.costs:
        yield "cost", wrong * np.where(scored.label == 1, costs.false_negative, costs.false_positive)


def _regression_values(outcomes: Outcomes) -> Iterator[tuple[str, Floats]]:
    label, expected = outcomes.actual, outcomes.expected
    for name, metric in (("mae", "mae"), ("_squared", "rmse"), ("_relative", "mape")):
        values = ROW_VALUES[metric](label, outcomes.scored.margin, expected[:, None])
        yield name, np.where(np.isnan(values), 0, values)
    yield "_nonzero", label != 0
    # Centring on one of the labels leaves an exact zero where they are all alike.
    centred = label - label[np.abs(label - weighted_mean(label, outcomes.weight)).argmin()]
    yield "_centred", centred
    yield "_centred_squared", centred**2
    yield "bias", expected - label
    yield "share_late", (label > expected).astype(np.float64)
    yield "_lateness", np.maximum(label - expected, 0)
    if outcomes.power is not None:
        yield "deviance", deviance(label, expected, outcomes.power)


def _quantile_values(label: Floats, prediction: Floats, levels: list[float]) -> Iterator[tuple[str, Floats]]:
    if not levels:
        return
    excess = label[:, None] - prediction
    pinball = np.maximum(excess * levels, excess * (np.array(levels) - 1))
    covered = (excess <= 0).astype(np.float64)
    yield "pinball", pinball.mean(axis=1)
    if len(levels) == 1:
        yield "coverage", covered[:, 0]
    else:
        yield "coverage", covered[:, -1] * (excess[:, 0] >= 0)
        yield "interval_width", prediction[:, -1] - prediction[:, 0]
    for index, level in enumerate(levels):
        yield f"coverage_{level}", covered[:, index]
        yield f"pinball_{level}", pinball[:, index]


def deviance(label: Floats, mean: Floats, power: float) -> Floats:
    """Each row's Tweedie deviance; not finite unless the mean is positive."""
    if power == 1:
        return np.asarray(2 * kl_div(label, mean))
    if power == 2:
        return 2 * (np.log(mean / label) + label / mean - 1)
    one, two = 1 - power, 2 - power
    return 2 * (label**two / (one * two) - label * mean**one / one + mean**two / two)
