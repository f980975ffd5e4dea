"""Files on which systems of this kind go wrong, through HTTP. Each case's `case.md` states the right result."""

import csv
import json
import re
from functools import partial

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.data import case_file, shared_file
from tests.support.service import ok, refusal
from tests.support.tables import as_csv, as_xlsx, in_every_format

SQUARED = {"loss": "asymmetric_squared", "params": {"under": 1, "over": 1}}
HUBER = "pseudo_huber"
QUICK = {"validation": None, "booster": {"rounds": 10}}


def same(expected):
    return pytest.approx(expected, abs=1e-7)


def predictions(service, model, data):
    """Online, having checked that batch scoring agrees."""
    online = service.predict(model, data)["predictions"]
    assert service.batch(model, data)["prediction"].to_list() == pytest.approx(online, rel=1e-6, abs=1e-7)
    return online


def truth(path):
    return pl.read_csv(path)[:, -1].to_list()


def columns(dataset):
    return {column["name"]: column for column in dataset["columns"]}


def trained(service, data, loss, **fields):
    """The model, and its job's warnings as one text."""
    job = service.run(service.spec(data, "y", loss, **fields))
    return job["result"]["model"], " ".join(job["warnings"])


def test_duplicate_headers(service):
    file = partial(case_file, "duplicate-headers")
    for name, header in (("train.csv", "'load'"), ("train_target_twice.csv", "'y'")):
        assert header in refusal(service.send("/v1/datasets", file(name)), 422)["message"]
    model = service.train(file("train_reference.csv"), "y", HUBER, **QUICK)
    for route in ("predict", "batch"):
        assert "'load'" in refusal(service.send(f"/v1/models/{model}/{route}", file("score.csv")), 422)["message"]


def test_empty_columns(service):
    file = partial(case_file, "empty-columns")
    model, warnings = trained(service, file("train.csv"), HUBER)
    assert "spare" in warnings
    assert "empty" in warnings.lower()
    expected = predictions(service, model, file("score_reference.csv"))[:10]
    assert np.isfinite(expected).all()
    for name in ("score.csv", "score.json"):
        assert predictions(service, model, file(name)) == same(expected)


def test_feature_names(service):
    file = partial(case_file, "feature-names")
    odd, plain = (service.train(file(name), "y", HUBER, **QUICK) for name in ("train.csv", "train_reference.csv"))
    assert predictions(service, odd, file("score.csv")) == same(
        predictions(service, plain, file("score_reference.csv"))
    )
    names = next(csv.reader(file("score.csv").read_text("utf-8").splitlines()))
    assert [feature["name"] for feature in service.card(odd)["features"]] == names
    report = json.dumps(ok(service.http.get(f"/v1/models/{odd}/report")))
    assert all(json.dumps(name) in report for name in names)


def test_names_that_look_like_patterns(service):
    rows = "".join(f"{n},{'ab'[n % 2]},{n % 3},{n + 5 * (n % 2)}\n" for n in range(60))
    odd, plain = (f"{header},y\n{rows}" for header in ("*,^k$,^.*$", "a,b,c"))
    found = [predictions(service, service.train(data, "y", HUBER, **QUICK), data) for data in (odd, plain)]
    assert found[0] == same(found[1])


def test_float32_collapse(service):
    file = partial(case_file, "float32-collapse")
    model = service.train(file("train.csv"), "y", SQUARED)
    assert predictions(service, model, file("score.csv")) == pytest.approx(truth(file("score_truth.csv")), abs=1)


def test_inf_features(service):
    file = partial(case_file, "inf-features")
    reference = service.train(file("train_reference.csv"), "y", HUBER, **QUICK)
    expected = predictions(service, reference, file("score_reference.csv"))
    assert predictions(service, reference, file("score.csv")) == same(expected)
    assert "ratio" in " ".join(service.predict(reference, file("score.csv"))["warnings"])
    for name in ("train.csv", "train_overflow.csv"):
        dataset = service.upload(file(name))
        model, warnings = trained(service, dataset, HUBER, **QUICK)
        assert columns(dataset)["ratio"]["type"] == "numeric"
        assert "ratio" in warnings
        assert predictions(service, model, file("score_reference.csv")) == same(expected)


def test_label_spellings(service):
    file = partial(case_file, "label-spellings")
    loss = {"loss": "weighted_cross_entropy", "params": {"positive_weight": 3}}
    spellings = {"": ["0", "1"], "_yes_no": ["no", "yes"], "_minus_plus": ["-1", "1"], "_one_two": ["1", "2"]}
    answers = []
    for suffix, classes in (spellings | {"_true_false": ["false", "true"]}).items():
        model = service.train(file(f"train{suffix}.csv"), "y", loss)
        answers.append(service.predict(model, file("score.csv")))
        assert service.card(model)["classes"] == classes
        assert set(answers[-1]["labels"]) == set(classes)
        assert answers[-1]["predictions"] == same(answers[0]["predictions"])
    assert roc_auc_score(truth(file("score_truth.csv")), answers[0]["predictions"]) > 0.8
    spec = service.spec(file("train_three_labels.csv"), "y", loss)
    assert "maybe" in refusal(service.http.post("/v1/jobs", json=spec), 422)["message"]


def test_late_type_change(service):
    file = partial(case_file, "late-type-change")
    header, *rows = file("train.csv").read_text().splitlines(keepends=True)
    small, large = service.upload(file("train.csv")), service.upload("".join([header, *rows[:240] * 1000, *rows[240:]]))
    assert (small["rows"], large["rows"]) == (300, 240_060)
    for dose, lot, _ in (small["columns"], large["columns"]):
        assert (dose["type"], dose["missing"]) == ("numeric", 0)
        assert (lot["type"], lot["missing"], lot["distinct"]) == ("categorical", 0, 3)
    model = service.train(small, "y", SQUARED)
    assert predictions(service, model, file("score.csv")) == pytest.approx(truth(file("score_truth.csv")), abs=2.5)


def test_percent_xlsx(service):
    file = partial(case_file, "percent-xlsx")
    model = service.train(file("train.csv"), "y", SQUARED)
    assert predictions(service, model, file("score.xlsx")) == pytest.approx([50, 120, 200], abs=8)
    rows = [(float(rate[:-1]) / 100, y) for rate, y in pl.read_csv(file("train.csv")).rows()]
    sheet = as_xlsx([["rate", "y"], *rows], formats={f"A{row + 2}": "0.0%" for row in range(len(rows))})
    model = service.train(sheet, "y", SQUARED)
    for data in (file("score.xlsx"), "rate\n5%\n12%\n20%\n", '{"columns": {"rate": [0.05, "12%", 0.2]}}'):
        assert predictions(service, model, data) == pytest.approx([50, 120, 200], abs=8)


def test_naive_and_zoned_times(service):
    file = partial(case_file, "naive-and-zoned-times")
    train, zoned = file("train.csv").read_text(), file("score.csv").read_text()
    naive = zoned.replace("-05:00", "")
    for data, alike, unlike in ((train, naive, zoned), (train.replace(":00,", ":00-05:00,"), zoned, naive)):
        model = service.train(data, "y", SQUARED)
        assert predictions(service, model, alike) == pytest.approx([50, 20], abs=3)
        for route in ("predict", "batch"):
            message = refusal(service.send(f"/v1/models/{model}/{route}", unlike), 422)["message"]
            assert re.search("'at'.*time zone", message)


@pytest.mark.parametrize("name", ["accounting.csv", "trailing_minus.csv"])
def test_negative_amounts(service, name):
    path = case_file("negative-amounts", name)
    dataset = service.upload(path)
    assert (columns(dataset)["bal"]["type"], columns(dataset)["bal"]["missing"]) == ("numeric", 0)
    found = predictions(service, service.train(dataset, "y", SQUARED), path)
    assert np.corrcoef(found, truth(path))[0, 1] > 0.98


def test_zero_dates(service):
    ends = service.upload(case_file("zero-dates", "train.csv"))["columns"][0]
    assert (ends["type"], ends["missing"]) == ("date", 120)


def test_stray_words_in_a_predictor_and_in_the_target(service):
    rows = [[amount, 2 * amount] for amount in np.random.default_rng(0).uniform(0, 100, 1500).round(2).tolist()]
    rows[5][0], rows[700][0], rows[1400][0], rows[9][1] = "k.A.", "#WERT!", "folgt", "offen"
    model, warnings = trained(service, as_csv([["amount", "y"], *rows]), SQUARED)
    assert all(word in warnings for word in ("k.A.", "#WERT!", "folgt", "offen", "Dropped 1 "))
    assert predictions(service, model, "amount\n10\n90\nfolgt\n")[:2] == pytest.approx([20, 180], abs=5)


def test_leading_zeros(service):
    file = partial(case_file, "leading-zeros")
    dataset = service.upload(file("train.csv"))
    assert (columns(dataset)["zone"]["type"], columns(dataset)["zone"]["distinct"]) == ("categorical", 5)
    model = service.train(dataset, "y", SQUARED)
    for name in ("score", "score_plain"):
        assert predictions(service, model, file(f"{name}.csv")) == pytest.approx(
            truth(file(f"{name}_truth.csv")), abs=2
        )


def test_libsvm_zeros(service):
    file = partial(case_file, "libsvm-zeros")
    model = service.train(file("train.libsvm"), "label", SQUARED)
    assert '"absent": "zero"' in json.dumps(service.card(model))
    found = predictions(service, model, file("score.libsvm"))
    for name in ("score_written_zeros.libsvm", "score_zeros.csv"):
        assert predictions(service, model, file(name)) == same(found)
    labels = [float(line.split()[0]) for line in file("score.libsvm").read_text().splitlines()]
    assert np.abs(np.subtract(found, labels)).mean() < 1.5


def test_missing_labels(service):
    file = partial(case_file, "missing-labels")
    model, warnings = trained(service, file("train.csv"), SQUARED)
    reference = service.train(file("train_reference.csv"), "y", SQUARED)
    assert "40" in warnings
    assert predictions(service, model, file("score.csv")) == same(predictions(service, reference, file("score.csv")))


@pytest.mark.parametrize(("name", "line"), [("train.csv", 2), ("train_long.csv", 91), ("train_short.csv", 121)])
def test_ragged_rows(service, name, line):
    assert f"line {line} " in refusal(service.send("/v1/datasets", case_file("ragged-rows", name)), 422)["message"]


def test_the_same_rows_in_any_format_give_the_same_model(service):
    random = np.random.default_rng(0)
    size, zone = random.normal(size=90).round(4), random.integers(3, size=90)
    days = np.datetime64("2024-01-01") + random.integers(300, size=90)
    files = in_every_format(
        {
            "size": [None, *size[1:].tolist()],
            "zone": [["007", "07", "Köln"][code] for code in zone],
            "day": days.tolist(),
            "new": (size > 0.5).tolist(),
            "y": (size + 2 * zone + (days > np.datetime64("2024-06-01"))).round(4).tolist(),
        }
    )
    plain = service.train(files["plain.csv"], "y", HUBER, **QUICK)
    trees, expected = ok(service.http.get(f"/v1/models/{plain}/trees")), predictions(service, plain, files["plain.csv"])
    assert len(set(expected)) > 5
    for name, data in files.items():
        model = service.train(service.upload(data, name), "y", HUBER, **QUICK)
        assert ok(service.http.get(f"/v1/models/{model}/trees")) == trees, name
        assert service.predict(plain, data, name)["predictions"] == same(expected), name
        assert service.batch(model, data, name)["prediction"].to_list() == pytest.approx(expected, abs=1e-6), name


@pytest.mark.parametrize(
    ("name", "rows", "target", "loss"),
    [
        ("agaricus.txt.train", 6513, "label", "logistic"),
        ("agaricus.txt.test", 1611, "label", "logistic"),
        ("taiwan_credit_default.csv.gz", 30_000, "default_payment_next_month", "logistic"),
        ("german_credit.csv", 1000, "column_21", "logistic"),
        ("hmeq.csv", 5960, "BAD", "logistic"),
        ("bank-full.csv.gz", 45_211, "y", "logistic"),
        ("telco_churn.csv", 7043, "Churn", "logistic"),
        ("dataCar.csv.gz", 67_856, "clm", "logistic"),
        ("ausautoBI8999.csv.gz", 22_036, "AggClaim", HUBER),
        ("nycflights13_flights.csv.gz", 336_776, "air_time", HUBER),
        ("california_housing.csv.gz", 20_640, "median_house_value", HUBER),
        ("winequality-red.csv", 1599, "quality", HUBER),
        ("bike_hour.csv.gz", 17_379, "cnt", HUBER),
        ("shuttle.trn.gz", 43_500, "column_10", HUBER),
        ("shuttle.tst", 14_500, "column_10", HUBER),
    ],
)
def test_public_data_uploads_with_no_options_trains_and_scores(service, name, rows, target, loss):
    path = shared_file(f"data/{name}")
    dataset = service.upload(path)
    assert dataset["rows"] == rows
    model = service.train(dataset, target, loss, validation=None, booster={"rounds": 3})
    scored = service.batch(model, path)["prediction"]
    assert (scored.is_finite().sum(), scored.n_unique() > 1) == (rows, True)
