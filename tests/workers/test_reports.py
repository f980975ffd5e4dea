"""Whole jobs in this process: from a stored table to a bundle with its report."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy.special import expit
from sklearn import metrics as sk

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.reporting import render_html
from lossforge.schemas.specs import EvaluateSpec
from lossforge.scoring import Predictor
from lossforge.scoring.explain import Explainer
from lossforge.tables import Notes
from lossforge_workers.evaluation.versions import evaluate_model, measure_drift
from tests.support.data import shared_file
from tests.support.trained import build
from tests.support.training import fit_again, store

QUICK = {"rounds": 30, "learning_rate": 0.3, "max_depth": 3}


def loans(rows=1500, seed=0):
    random = np.random.default_rng(seed)
    debt, region = random.normal(size=rows), random.choice(["north", "south", "west"], rows)
    bad = random.random(rows) < expit(1.5 * debt + (region == "west") - 1.5)
    return pl.DataFrame({"debt": debt, "region": region, "noise": random.random(rows), "bad": bad.astype(int)})


def served(bundle, table):
    predictor = Predictor(bundle)
    cells = predictor.cells(table.read(predictor.fields), Notes())
    margins = predictor.margins(cells)
    predictions = predictor.predictions(margins, cells)
    return predictions.squeeze(), predictor.decisions(margins, predictions)


def evaluated(bundle, table, **more):
    return evaluate_model(bundle, table, EvaluateSpec(kind="evaluate", model="m", dataset="d", **more))


def test_figures_and_threshold_are_those_of_the_served_model():
    later = loans(800, seed=1)
    held_out = store(later)
    spec = {"threshold": {"recall": 0.9}, "segments": ["region", "debt"], "booster": QUICK}
    bundle = build(store(loans()), "bad", "focal", held_out=held_out, **spec)
    bundle = Bundle.from_bytes(bundle.to_bytes())
    report, y = bundle.report, later["bad"].to_numpy()
    probability, labels = served(bundle, held_out)

    assert bundle.card.threshold == report["threshold"]["value"]
    assert bundle.card.metrics == report["metrics"]
    assert 0.9 <= sk.recall_score(y, labels) < 0.93
    assert report["metrics"]["error"] == approx((labels != y).mean())
    assert report["metrics"]["auc"] == approx(sk.roc_auc_score(y, probability))
    assert report["confusion"]["matrix"] == sk.confusion_matrix(y, labels).tolist()
    by_region, by_debt = report["segments"]
    assert [band["label"] for band in by_region["bands"]] == ["north", "south", "west"]
    for band in by_region["bands"]:
        rows = (later["region"] == band["label"]).to_numpy()
        assert (band["actual"], band["expected"]) == approx((y[rows].mean(), probability[rows].mean()))
        assert band["metrics"]["auc"] == approx(sk.roc_auc_score(y[rows], probability[rows]))
    tenths = np.argsort(later["debt"].to_numpy()).reshape(10, -1)
    assert [band["actual"] for band in by_debt["bands"]] == approx(y[tenths].mean(axis=1))
    assert evaluated(bundle, held_out)["metrics"] == approx(report["metrics"])


def test_segments_take_in_missing_values_dates_and_many_categories():
    index = np.arange(1500)
    table = loans().with_columns(
        shop=pl.Series([f"shop {i % 70}" if i % 11 else None for i in index]),
        term=pl.Series([[12, 36, None][i % 3] for i in index]),
        day=pl.Series(np.datetime64("2024-01-01") + index % 100),
    )
    names = ["shop", "term", "day"]
    spec = {"segments": names, "columns": {"ignore": names}, "validation": None, "booster": QUICK}
    shop, term, day = (each["bands"] for each in build(store(table), "bad", "logistic", **spec).report["segments"])
    assert [band["label"] for band in shop[50:]] == ["(other)", "(missing)"]
    assert shop[-1]["count"] == table["shop"].null_count() and sum(band["count"] for band in shop) == 1500
    assert [(band["label"], band["count"]) for band in term] == [("12", 500), ("36", 500), ("(missing)", 500)]
    assert (day[0]["label"], day[0]["count"]) == ("≤ 2024-01-10", 150)


def test_compare_tells_a_loss_that_helps_from_one_that_does_not():
    random = np.random.default_rng(0)
    x = random.uniform(1, 5, 2000)
    table = store({"x": x, "y": 10 * x + random.normal(0, 5, 2000)})
    late = build(table, "y", "asymmetric_squared", compare=True, booster=QUICK).report["comparison"]
    assert late["helped"] and late["differences"]["mae"]["outcome"] == "worse" and "worse on mae" in late["verdict"]
    assert late["differences"]["share_late"]["high"] < 0
    same = build(table, "y", "squared", compare=True, booster=QUICK).report["comparison"]
    assert not same["helped"] and "did not help" in same["verdict"]


def test_importance_is_the_mean_size_of_the_explanations():
    frame = loans().with_columns(weight=pl.Series(1.0 + np.arange(1500) % 3))
    table = store(frame)
    bundle = build(table, "bad", "logistic", validation=None, booster=QUICK, columns={"weight": "weight"})
    predictor = Predictor(bundle)
    contributions = Explainer(predictor).contributions(predictor.cells(table.read(predictor.fields), Notes()))
    sizes = np.average(np.abs(contributions[:, :, 0]), axis=0, weights=frame["weight"].to_numpy())
    found = bundle.report["importance"]["features"]
    assert [each["feature"] for each in found] == ["debt", "region", "noise"]
    assert [each["mean_contribution"] for each in found] == approx(sizes)


def leaks(table, target, loss, **spec):
    bundle = build(table, target, loss, validation=None, booster={"rounds": 5}, **spec)
    assert all(leak["message"] in bundle.card.warnings for leak in bundle.report["leaks"])
    return {leak["feature"] for leak in bundle.report["leaks"]}


def test_a_copy_of_the_target_is_found_but_not_an_id_or_a_constant_in_a_sorted_file():
    frame = (
        loans()
        .sort("bad")
        .with_columns(
            status=pl.when(pl.col("bad") == 1).then(pl.lit("written off")),
            customer=pl.Series([f"c{i // 2}" for i in np.random.default_rng(0).permutation(1500)]),
            branch=pl.Series(np.arange(1500) == 7).cast(int),
        )
    )
    assert leaks(store(frame), "bad", "logistic") == {"status"}


@pytest.mark.parametrize(
    ("file", "target", "loss", "ignore", "expected"),
    [
        ("bike_hour.csv.gz", "cnt", "poisson", [], {"registered"}),
        ("dataCar.csv.gz", "numclaims", "poisson", [], {"clm", "claimcst0"}),
        ("nycflights13_flights.csv.gz", "air_time", "squared", ["tailnum"], set()),
        ("hmeq.csv", "BAD", "logistic", [], set()),
        ("california_housing.csv.gz", "median_house_value", "squared", [], set()),
    ],
)
def test_leaks_in_real_tables(file, target, loss, ignore, expected):
    assert leaks(store(shared_file(f"data/{file}")), target, loss, columns={"ignore": ignore}) == expected


def psi(before, now):
    before, now = (np.maximum(counts / counts.sum(), 1e-4) for counts in (before, now))
    return ((now - before) * np.log(now / before)).sum()


def test_drift_needs_neither_labels_nor_the_training_data():
    before = loans()
    table = store(before)
    bundle = build(table, "bad", "logistic", booster=QUICK)
    scores_before, _ = served(bundle, table)
    shutil.rmtree(table.directory)
    bundle = Bundle.from_bytes(bundle.to_bytes())

    same = measure_drift(bundle, store(before))
    assert [shift["psi"] for shift in (same["score"], *same["features"])] == approx([0] * 4)
    now = loans(seed=1).drop("bad").with_columns(pl.col("debt") + 1, pl.col("region").replace("west", "east"))
    found = measure_drift(bundle, current := store(now))
    features = {shift["name"]: shift for shift in found["features"]}
    assert {name: shift["level"] for name, shift in features.items()} == {
        "debt": "large",
        "region": "large",
        "noise": "stable",
    }

    def counts(values, edges):
        return np.histogram(values, [-np.inf, *np.nextafter(edges, np.inf), np.inf])[0]

    tenths = np.quantile(before["debt"], np.arange(1, 10) / 10, method="inverted_cdf")
    assert features["debt"]["psi"] == approx(psi(counts(before["debt"], tenths), counts(now["debt"], tenths)), rel=0.01)
    edges = bundle.report["drift_reference"]["scores"][0]["edges"]
    assert found["score"]["psi"] == approx(psi(counts(scores_before, edges), counts(served(bundle, current)[0], edges)))
    assert "east" in found["warnings"][0] and "'debt'" in found["warnings"][-1]
    with pytest.raises(InvalidInput, match="debt"):
        measure_drift(bundle, store(now.drop("debt")))


def test_drift_sees_a_change_beside_a_dominant_value():
    index = np.arange(1500)
    bundle = build(store(loans().with_columns(paid=pl.Series(np.where(index % 20, 1, 0.5)))), "bad", "logistic")
    found = measure_drift(bundle, store(loans().with_columns(paid=pl.Series(np.where(index % 2, 1, 0.5)))))
    assert (found["features"][0]["name"], found["features"][0]["level"]) == ("paid", "large")


def test_drift_on_a_libsvm_file_that_never_mentions_a_feature(tmp_path):
    (tmp_path / "before.libsvm").write_text("".join(f"{i % 2} 1:{i} 3:{i % 2}\n" for i in range(100)))
    (tmp_path / "now.libsvm").write_text("".join(f"0 1:{i}\n" for i in range(100)))
    bundle = build(store(tmp_path / "before.libsvm"), "label", "logistic", booster=QUICK)
    moved = measure_drift(bundle, store(tmp_path / "now.libsvm"))["features"][0]
    assert (moved["name"], moved["level"]) == ("f3", "large")


def test_held_out_rows_of_one_class():
    held_out = store(loans(seed=1).filter(pl.col("bad") == 0))
    spec = {"threshold": {"costs": {"false_negative": 4, "false_positive": 1}}, "compare": True, "segments": ["region"]}
    bundle = build(store(loans()), "bad", "focal", held_out=held_out, booster=QUICK, **spec)
    assert (bundle.card.threshold, bundle.card.metrics["auc"], bundle.report["roc"]) == (0.2, None, None)
    assert "n/a" in render_html("m", 1, bundle)


def test_an_overfitted_model_does_not_cry_drift():
    random = np.random.default_rng(0)
    frame = pl.DataFrame(random.normal(size=(3000, 20)))
    frame = frame.with_columns(y=(pl.sum_horizontal(pl.all()) > 0).cast(int))
    bundle = build(store(frame[:800]), "y", "logistic", booster={"rounds": 40, "learning_rate": 0.2, "max_depth": 6})
    score = measure_drift(bundle, store(frame[800:]))["score"]
    assert score["psi"] > 0.25 and score["level"] == "stable"


def test_a_drift_reference_that_does_not_fit_is_refused():
    table = store(loans())
    bundle = build(table, "bad", "logistic", booster=QUICK)
    bundle.report["drift_reference"]["features"].pop()
    assert evaluated(bundle, table)["drift"] is None
    with pytest.raises(InvalidInput, match="no drift reference"):
        measure_drift(bundle, table)


def test_the_resolved_spec_gives_the_same_report():
    table = store(loans())
    bundle = build(table, "bad", "focal", compare=True, threshold={"approval_rate": 0.8}, booster=QUICK)
    first = bundle.report
    again = fit_again(bundle, table).report
    assert again | {"provenance": None} == first | {"provenance": None}


def test_evaluating_on_the_training_data_says_so():
    table = store(loans())
    result = evaluated(build(table, "bad", "logistic", booster=QUICK), table, segments=["region"])
    assert "trained on this data set" in result["warnings"][-1]
    assert result["drift"]["score"]["level"] == "stable" and result["segments"][0]["column"] == "region"


def awkward_jobs():
    random = np.random.default_rng(0)
    x, never = random.normal(size=200), {"rounds": 2, "gamma": 1e12}
    flag, three, amount = (x > 0.5).astype(int), np.digitize(x, [-0.5, 0.5]), np.exp(x)
    sparse = "\n".join(f"{i % 2} {1 + i % 2}:1 {10 + 37 * i}:2" for i in range(200)).encode()
    some_weights = {"x": x, "y": flag, "w": np.arange(200) % 3 * 1e9}
    exposed = {"x": x, "y": random.poisson(amount), "e": random.uniform(0.1, 1, 200)}
    yield "four rows", {"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]}, "logistic", {}
    yield "twelve rows", {"x": x[:12], "y": amount[:12]}, "fair", {"validation": {"fraction": 0.1}, "compare": True}
    yield (
        "no split",
        {"x": x, "y": flag},
        "focal",
        {"booster": never, "compare": True, "threshold": {"approval_rate": 0.7}},
    )
    yield "no split, a number", {"x": x, "y": x}, "absolute", {"booster": never, "compare": True}
    yield "nothing held out", {"x": x, "y": three}, "softmax", {"validation": None}
    yield "folds", {"x": x, "y": three}, "multiclass_focal", {"validation": {"folds": 3}, "compare": True}
    yield "zero weights", some_weights, "focal", {"columns": {"weight": "w"}, "compare": True, "segments": ["w"]}
    yield "exposure", exposed, "tweedie", {"columns": {"exposure": "e"}, "compare": True}
    yield "quantiles", {"x": x, "y": amount}, "quantile", {"params": {"level": [0.1, 0.5, 0.9]}, "compare": True}
    yield "one quantile", {"x": x, "y": amount}, "quantile", {"params": {"level": 0.9}, "compare": True}
    yield "tuned", {"x": x, "y": flag}, "focal", {"tune": {"trials": 3, "params": {"gamma": [0, 3]}}, "compare": True}
    yield "a name like a pattern", {"x": x, "y": x, "^a$": three.astype(str)}, "fair", {"segments": ["^a$"]}
    gappy = [None if row % 9 == 0 else value for row, value in enumerate(x.tolist())]
    yield "such names, with gaps", {"x": x, "*": gappy[::-1], "^b$": gappy[3:] + gappy[:3], "y": x}, "fair", {}
    yield "huge", {"x": x, "y": 1e25 * amount}, "gamma", {}
    yield "empty segment", {"x": x, "y": x, "z": np.full(200, np.nan)}, "huber", {"segments": ["z"]}
    yield "wide", {f"x{i}": random.random(200) for i in range(499)} | {"x": x, "y": flag}, "logistic", {}
    yield "sparse", sparse, "logistic", {"segments": ["f1"], "compare": True}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("content", "loss", "spec"), [pytest.param(*job, id=name) for name, *job in awkward_jobs()])
def test_awkward_jobs_give_whole_reports(tmp_path, content, loss, spec):
    if libsvm := isinstance(content, bytes):
        (tmp_path / "table.libsvm").write_bytes(content)
    table = store(tmp_path / "table.libsvm" if libsvm else content)
    bundle = build(table, "label" if libsvm else "y", loss, **{"booster": QUICK, "segments": ["x"]} | spec)
    report = Bundle.from_bytes(bundle.to_bytes()).report
    for result in (report, evaluated(bundle, table)):
        json.dumps(result, allow_nan=False)
        assert set(result["headline"]) <= set(result["metrics"])
    assert sum(band["count"] for band in report["segments"][0]["bands"]) == report["count"]
    assert (report["comparison"] is not None) == spec.get("compare", False)
    assert measure_drift(bundle, table)["score"]["psi"] < 0.01
    page = render_html("m", 1, bundle)
    assert "<h2>Metrics</h2>" in page and "None" not in page
    assert ("No rows were held out" in page) == (not report["held_out"])
