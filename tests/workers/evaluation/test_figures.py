import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import metrics as sk

from lossforge.schemas.specs import Threshold
from lossforge.tasks.metrics import by_group, measure
from lossforge.tasks.tally import Tally
from lossforge_workers.evaluation import bands, curves, figures
from tests.support.scored import counts, outcomes, several_classes, two_classes


def grouped(rows, group, groups, most_scores):
    return by_group(Tally(rows, group, groups, most_scores), set(rows.task.metrics(rows)) - {"loss"})


def parts(rows):
    return rows.label, rows.prediction.squeeze(), {"sample_weight": rows.weight}


def test_two_class_metrics_match_scikit_learn_in_every_group():
    rule = Threshold(costs={"false_negative": 5, "false_positive": 2})
    rows = two_classes(rule=rule, threshold=0.3)
    group = np.arange(len(rows)) % 3
    found = grouped(rows, group, 3, 1000)
    for index in range(3):
        y, p, w = (each[group == index] for each in (rows.actual, rows.expected, rows.weight))
        false_rate, true_rate, _ = sk.roc_curve(y, p, sample_weight=w)
        _, alarms, misses, _ = sk.confusion_matrix(y, p >= 0.3, sample_weight=w).ravel()
        assert {name: values[index] for name, values in found.items()} == approx(
            {
                "auc": sk.roc_auc_score(y, p, sample_weight=w),
                "gini": 2 * sk.roc_auc_score(y, p, sample_weight=w) - 1,
                "ks": np.abs(true_rate - false_rate).max(),
                "pr_auc": sk.average_precision_score(y, p, sample_weight=w),
                "log_loss": sk.log_loss(y, p, sample_weight=w),
                "brier": sk.brier_score_loss(y, p, sample_weight=w),
                "error": 1 - sk.accuracy_score(y, p >= 0.3, sample_weight=w),
                "precision": sk.precision_score(y, p >= 0.3, sample_weight=w),
                "recall": sk.recall_score(y, p >= 0.3, sample_weight=w),
                "f1": sk.f1_score(y, p >= 0.3, sample_weight=w),
                "approval_rate": w[p < 0.3].sum() / w.sum(),
                "cost": (5 * misses + 2 * alarms) / w.sum(),
                "actual_to_expected": (w @ y) / (w @ p),
            }
        )


def test_ks_is_scipys_statistic():
    rows = two_classes(weighted=False)
    y, p, _ = parts(rows)
    assert measure(rows)["ks"] == approx(stats.ks_2samp(p[y == 1], p[y == 0]).statistic)


def test_merging_levels_barely_moves_the_auc():
    rows = counts(20_000)
    rows = outcomes("binary", rows.actual > 0, 1 - np.exp(-rows.expected))
    merged = grouped(rows, np.zeros(len(rows), int), 1, 1000)
    assert merged["auc"][0] == approx(sk.roc_auc_score(rows.actual, rows.expected), abs=1e-4)


def test_error_and_confusion_follow_the_threshold():
    rows = two_classes(threshold=0.2)
    y, p, weight = parts(rows)
    assert measure(rows)["error"] == approx(1 - sk.accuracy_score(y, p >= 0.2, **weight))
    assert figures.confusion(rows, ["good", "bad"]).matrix == approx(sk.confusion_matrix(y, p >= 0.2, **weight))


def test_several_classes():
    rows = several_classes()
    y, p, weight = parts(rows)
    found, confusion = measure(rows), figures.confusion(rows, list("abcd"))
    assert found["balanced_accuracy"] == approx(sk.balanced_accuracy_score(y, p.argmax(1), **weight))
    assert found["log_loss"] == approx(sk.log_loss(y, p, **weight))
    assert found["brier"] == approx(sk.brier_score_loss(y, p, **weight))
    assert found["macro_f1"] == approx(sk.f1_score(y, p.argmax(1), average="macro", **weight))
    assert confusion.matrix == approx(sk.confusion_matrix(y, p.argmax(1), **weight))
    precision, recall, f1, _ = sk.precision_recall_fscore_support(y, p.argmax(1), **weight)
    assert [(each.precision, each.recall, each.f1) for each in confusion.classes] == approx(
        np.c_[precision, recall, f1]
    )


def test_delivery_metrics_by_hand():
    rows = outcomes("regression", [10, 20, 30, 0], [12, 15, 30, 1], weight=np.array([1.0, 3, 1, 5]))
    expected = {"mae": 2.2, "bias": -0.8, "share_late": 0.3, "mean_late": 5, "mape": (0.2 + 3 * 0.25) / 5}
    y, p, weight = parts(rows)
    expected |= {"r2": sk.r2_score(y, p, **weight), "rmse": sk.root_mean_squared_error(y, p, **weight)}
    as_group = {name: values[0] for name, values in grouped(rows, np.zeros(4, int), 1, 4).items()}
    for found in (measure(rows), as_group):
        assert {name: found[name] for name in expected} == approx(expected)
    assert figures.residuals(rows).percentiles["50"] == -1
    errors = figures.residuals(rows)
    assert sum(share for low, share in zip(errors.edges, errors.shares, strict=False) if low >= 0) == approx(0.3)


@pytest.mark.parametrize("power", [1.0, 1.4, 2.0])
def test_deviance(power):
    rows = counts(power=power)
    y, p, weight = parts(rows)
    found = measure(rows)
    assert found["deviance"] == approx(sk.mean_tweedie_deviance(y, p, power=power, **weight))
    flat = min(
        sk.mean_tweedie_deviance(y, rate * rows.exposure, power=power, **weight) for rate in np.geomspace(0.5, 6, 300)
    )
    assert found["deviance_explained"] == approx(1 - found["deviance"] / flat, abs=1e-3)


def test_exposure_weighted_gini_and_lorenz_curve():
    rows = counts()
    y, p, _ = parts(rows)
    order = np.argsort(p / rows.exposure)
    x, total = (np.append(0, each[order].cumsum()) / each.sum() for each in (rows.size, rows.weight * y))
    assert measure(rows)["gini"] == approx(1 - 2 * sk.auc(x, total))
    curve = curves.lorenz(rows, None)
    assert curve.y == approx(np.interp(curve.x, x, total), abs=1e-3)
    assert (curve.x[0], curve.y[0], curve.x[-1], curve.y[-1]) == (0, 0, 1, 1)


def test_one_rate_for_all_has_no_gini_and_one_decile():
    rows = counts()
    exposure = rows.exposure
    flat = outcomes("regression", rows.actual, np.exp(-0.3 + np.log(exposure)), exposure=exposure)
    assert measure(flat)["gini"] == approx(0)
    assert [band.count for band in bands.deciles(flat).bands] == [len(rows)]


def test_quantiles():
    random = np.random.default_rng(0)
    y, weight, levels = random.normal(size=300), random.random(300), [0.1, 0.5, 0.9]
    p = np.sort(random.normal([-1.3, 0, 1.3], 0.2, (300, 3)))
    found = measure(outcomes("regression", y, p, weight, quantiles=levels))
    losses = [sk.mean_pinball_loss(y, p[:, i], alpha=level, sample_weight=weight) for i, level in enumerate(levels)]
    assert [found[f"pinball_{level}"] for level in levels] == approx(losses)
    assert found["pinball"] == approx(np.mean(losses))
    assert found["coverage_0.9"] == approx(np.average(y <= p[:, 2], weights=weight))
    assert found["coverage"] == approx(np.average((p[:, 0] <= y) & (y <= p[:, 2]), weights=weight))
    assert found["mae"] == approx(sk.mean_absolute_error(y, p[:, 1], sample_weight=weight))


def test_deciles_against_a_plain_sort():
    random = np.random.default_rng(1)
    p = random.random(500)
    y = (random.random(500) < p).astype(float)
    found = bands.deciles(outcomes("binary", y, p))
    tenths = np.argsort(-p).reshape(10, 50)
    assert [band.actual for band in found.bands] == approx(y[tenths].mean(1))
    assert [band.standard_error for band in found.bands] == approx(stats.sem(y[tenths], axis=1))
    assert [band.lift for band in found.bands] == approx(y[tenths].mean(1) / y.mean())
    assert [band.captured for band in found.bands] == approx(y[tenths].sum(1).cumsum() / y.sum())
    assert [(band.highest, band.lowest) for band in found.bands] == approx(p[tenths][:, [0, -1]])
    assert bands.calibration(found).mean_gap == approx(np.abs((y - p)[tenths].mean(1)).mean())


def test_deciles_share_out_the_exposure():
    rows = counts(5000)
    found = bands.deciles(rows).bands
    assert [band.size for band in found] == approx([rows.size.sum() / 10] * 10, rel=0.02)
    assert sum(band.size * band.actual for band in found) == approx(rows.weight @ rows.actual)
    assert all(band.lowest <= band.expected <= band.highest for band in found)


def test_double_lift_sorts_by_the_ratio_of_the_models():
    random = np.random.default_rng(2)
    y, model, plain = random.gamma(2, 1, (3, 200))
    found = bands.double_lift(outcomes("regression", y, model), outcomes("regression", y, plain))
    tenths = np.argsort(model / plain).reshape(10, 20)
    expected = np.c_[y[tenths].mean(1), model[tenths].mean(1), plain[tenths].mean(1)]
    assert [(band.actual, band.expected, band.plain) for band in found] == approx(expected)


def test_a_thinned_roc_curve_keeps_its_area():
    rows = two_classes(20_000)
    roc, _ = curves.roc_and_precision_recall(rows)
    assert sk.auc(roc.x, roc.y) == approx(measure(rows)["auc"], abs=1e-3)


def test_whole_weights_act_as_repeated_rows():
    rows = two_classes(200)
    repeats = np.arange(200) % 4
    weighted = outcomes("binary", rows.actual, rows.expected, repeats.astype(float))
    repeated = outcomes("binary", rows.actual.repeat(repeats), rows.expected.repeat(repeats))
    assert measure(weighted) == approx(measure(repeated))


@pytest.mark.parametrize("label", [0, 1])
def test_one_class_leaves_ranking_undefined(label):
    rows = outcomes("binary", [label] * 3, [0.1, 0.2, 0.7])
    assert [measure(rows)[name] for name in ("auc", "gini", "ks", "pr_auc")] == [None] * 4
    assert curves.roc_and_precision_recall(rows) == (None, None)
