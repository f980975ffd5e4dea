"""Which charts a report's sections make."""

from collections.abc import Sequence

from lossforge.reporting.chart import Chart, Scale, Series, Values
from lossforge.reporting.words import metric_name
from lossforge.schemas.models import Curves
from lossforge.schemas.report import (
    Band,
    Comparison,
    Curve,
    Horizon,
    Lorenz,
    Quantiles,
    Reliability,
    Report,
    Residuals,
    Tuning,
)

NORMAL_95 = 1.96
TENTHS = [str(number + 1) for number in range(10)]
MOST_ROUNDS_DRAWN = 300


def _diagonal(name: str, low: float = 0, high: float = 1) -> Series:
    return Series(name, [low, high], [low, high], "guide")


def _margins(bands: Sequence[Band]) -> Values:
    return [NORMAL_95 * (band.standard_error or 0) for band in bands]


def roc(curve: Curve) -> Chart:
    series = [_diagonal("Chance"), Series("Model", curve.x, curve.y)]
    return Chart("ROC curve", "Negatives flagged", "Positives caught", series, "xy")


def precision_recall(curve: Curve) -> Chart:
    series = [Series("Chance", [0, 1], curve.y[-1:] * 2, "guide"), Series("Model", curve.x, curve.y)]
    return Chart("Precision and recall", "Recall", "Precision", series, "xy")


def calibration(section: Reliability, several_classes: bool) -> Chart:
    expected, actual = [band.expected for band in section.bands], [band.actual for band in section.bands]
    known = [value for value in (*expected, *actual) if value is not None] or [0, 1]
    series = [
        _diagonal("Perfect", min(known), max(known)),
        Series("Tenths of the rows, with 95% intervals", expected, actual, "model", "joined", _margins(section.bands)),
    ]
    if several_classes:
        return Chart("Calibration", "Probability of the likeliest class", "How often it is right", series, "xy")
    return Chart("Calibration", "Predicted probability", "Actual rate", series, "xy")


def lorenz(curve: Lorenz, with_exposure: bool) -> Chart:
    series = [_diagonal("Chance"), Series("Model", curve.x, curve.y)]
    if curve.plain:
        series.insert(1, Series("Plain loss", curve.plain.x, curve.plain.y, "other"))
    x_title = f"Share of {'exposure' if with_exposure else 'rows'}, lowest prediction first"
    return Chart("Lorenz curve", x_title, "Share of the actual total", series, "xy")


def by_band(title: str, x_title: str, bands: Sequence[Band], report: Report, plain: Values = ()) -> Chart:
    x = [int(band.label) if band.label in TENTHS else None for band in bands]
    series = [
        Series("Model", x, [band.expected for band in bands], "model", "joined"),
        Series("Actual, with 95% intervals", x, [band.actual for band in bands], "actual", "dots", _margins(bands)),
    ]
    if plain:
        series.insert(1, Series("Plain loss", x, plain, "other", "joined"))
    binary = report.confusion is not None
    return Chart(title, x_title, "Rate" if binary else "Mean", series, "y" if binary else "", whole_x=True)


def double_lift(comparison: Comparison, report: Report) -> Chart:
    bands, x_title = comparison.double_lift, "Tenths by model / plain, lowest ratio first"
    return by_band("Double lift", x_title, bands, report, [band.plain for band in bands])


def residuals(section: Residuals) -> Chart:
    edges = [edge for edge in section.edges if edge is not None]
    bars = list(zip(edges, edges[1:], section.shares, strict=False))
    series = [
        Series(name, [(low + high) / 2 for low, high, _ in side], [share for *_, share in side], colour, "bars")
        for name, colour, side in (
            ("Below the prediction", "model", [bar for bar in bars if bar[0] + bar[1] <= 0]),
            ("Above it (late)", "other", [bar for bar in bars if bar[0] + bar[1] > 0]),
        )
    ]
    series.append(Series("", edges[:1] + edges[-1:], [0, 0], "guide"))
    return Chart("Errors", "Actual minus predicted, 1st to 99th percentile", "Share of rows", series, "y")


def coverage(section: Quantiles) -> Chart:
    levels, covered = [each.level for each in section.levels], [each.coverage for each in section.levels]
    series = [_diagonal("Promised"), Series("Model", levels, covered, "model", "joined")]
    return Chart("Coverage", "Quantile level", "Rows at or below the prediction", series, "xy")


def lasting(horizon: Horizon) -> Chart:
    expected, actual = [band.expected for band in horizon.bands], [band.actual for band in horizon.bands]
    known = [value for value in (*expected, *actual) if value is not None] or [0, 1]
    series = [_diagonal("Perfect", min(known), max(known)), Series("Model", expected, actual, "model", "joined")]
    return Chart(f"Lasting past {horizon.time:g}", "Predicted chance", "Kaplan-Meier's estimate", series, "xy")


def learning(curves: Curves) -> list[Chart]:
    charts = []
    for name in list(dict.fromkeys([curves.metric, *curves.validation, *curves.train]))[:2]:
        sides = (("Training", curves.train.get(name), "other"), ("Validation", curves.validation.get(name), "model"))
        series = [_by_round(side, values, colour) for side, values, colour in sides if values]
        known = [value for each in series for value in each.y if value is not None]
        if known and curves.validation:
            series.append(Series("Best round", [curves.best_round] * 2, [min(known), max(known)], "guide"))
        if known:
            charts.append(Chart(f"{metric_name(name)} by round", "Round", metric_name(name), series, whole_x=True))
    return charts


def _by_round(name: str, values: Values, colour: str) -> Series:
    stride = len(values) // MOST_ROUNDS_DRAWN + 1
    return Series(name, range(1, len(values) + 1, stride), values[::stride], colour)


def trials(tuning: Tuning) -> Chart:
    finished = [trial for trial in tuning.trials if trial.state == "complete"]
    best = [trial for trial in finished if trial.value == tuning.best.value][:1]
    series = [
        Series(name, [trial.number + 1 for trial in some], [trial.value for trial in some], colour, "dots")
        for name, some, colour in (("Trials that were not pruned", finished, "unclear"), ("Best", best, "model"))
    ]
    return Chart("Trials", "Trial", metric_name(tuning.metric), series, whole_x=True)


def gap(band: Band) -> tuple[float | None, float, float]:
    """Actual minus expected, and the ends of its interval."""
    if band.actual is None or band.expected is None:
        return None, 0, 0
    difference, margin = band.actual - band.expected, NORMAL_95 * (band.standard_error or 0)
    return difference, difference - margin, difference + margin


def segment_scale(bands: Sequence[Band]) -> Scale:
    """Wide enough for every gap and a typical interval. A tiny segment's interval runs off the edge."""
    gaps = [gap(band) for band in bands]
    margins = sorted((high - low) / 2 for _, low, high in gaps) or [0]
    reach = max([margins[len(margins) // 2], *(abs(difference or 0) for difference, _, _ in gaps)])
    return Scale([-reach, reach], 4, 116)
