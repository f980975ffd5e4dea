"""Actual against expected, for rows grouped by their prediction."""

from typing import Any

import numpy as np

from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.report import Band, Decile, Deciles, LiftBand, Reliability
from lossforge.tasks.outcomes import Outcomes, Ranking, sum_by, without_rounding_noise

BANDS = 10


def band_fields(outcomes: Outcomes, group: Indices, labels: list[str], **more: Floats) -> dict[int, dict[str, Any]]:
    """The fields of a `Band`, and those in `more`, for each group that has rows."""
    groups, total = len(labels), outcomes.weights * outcomes.actual
    count, size = np.bincount(group, minlength=groups), sum_by(group, outcomes.size, groups)
    actual = sum_by(group, total, groups) / size
    expected = sum_by(group, outcomes.weights * outcomes.expected, groups) / size
    scatter = sum_by(group, (total - actual[group] * outcomes.size) ** 2, groups)
    columns = {
        "count": count,
        "size": size,
        "actual": actual,
        "standard_error": np.where(scatter > 0, np.sqrt(scatter * count / (count - 1)) / size, np.nan),
        "expected": expected,
        "actual_to_expected": np.where(expected > 0, actual / expected, np.nan),
        **more,
    }
    return {
        index: {"label": labels[index]} | {name: values[index].item() for name, values in columns.items()}
        for index in np.flatnonzero(count).tolist()
    }


def _numbered() -> list[str]:
    return [str(number + 1) for number in range(BANDS)]


def deciles(outcomes: Outcomes) -> Deciles:
    """Tenths of the weighted exposure, from the highest prediction down."""
    ranking = outcomes.ranking
    band = ranking.bands(outcomes.size, BANDS)
    group = band[ranking.level]
    total, size = sum_by(group, outcomes.weights * outcomes.actual, BANDS), sum_by(group, outcomes.size, BANDS)
    share = total / (total.sum() if outcomes.has_shares else np.nan)
    fields = band_fields(
        outcomes,
        group,
        _numbered(),
        highest=ranking.scores.take(np.searchsorted(band, range(BANDS)), mode="clip"),
        lowest=ranking.scores[np.searchsorted(band, range(BANDS), "right") - 1],
        lift=share / (size / size.sum()),
        captured=share.cumsum(),
    )
    return Deciles(rows=outcomes.source, bands=[Decile(**band) for band in fields.values()])


def calibration(by_probability: Deciles) -> Reliability:
    bands = [Band(**band.model_dump(include=set(Band.model_fields))) for band in reversed(by_probability.bands)]
    size, actual, expected = np.array([(band.size, band.actual, band.expected) for band in bands], np.float64).T
    gap = np.nansum(size * np.abs(actual - expected)) / size.sum()
    return Reliability(rows=by_probability.rows, bands=bands, mean_gap=gap)


def double_lift(outcomes: Outcomes, plain: Outcomes) -> list[LiftBand]:
    """Tenths by the ratio of the two predictions, rising. The model nearer the actual at both ends is the better."""
    if not outcomes.has_shares:
        return []
    # The ratio has no meaning for a prediction below zero, so such a row goes to that model's low end.
    model, other = (np.maximum(each.expected, np.finfo(np.float64).tiny) for each in (outcomes, plain))
    ranking = Ranking.of(without_rounding_noise(np.log(other) - np.log(model)))
    group = ranking.bands(outcomes.size, BANDS)[ranking.level]
    expected = sum_by(group, plain.weights * plain.expected, BANDS) / sum_by(group, outcomes.size, BANDS)
    return [LiftBand(**band) for band in band_fields(outcomes, group, _numbered(), plain=expected).values()]
