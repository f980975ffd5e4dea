"""Public data sets through HTTP. Every fifth row is held out."""

import numpy as np
import polars as pl
import pytest
import xgboost
from sklearn.datasets import load_svmlight_file

from tests.support.data import shared_file
from tests.support.service import Service

COARSE = {"learning_rate": 0.2, "max_depth": 4}


def split(name, target, **options):
    frame = pl.read_csv(shared_file(f"data/{name}"), infer_schema_length=None, null_values="NA", **options)
    frame = frame.drop_nulls(target)
    held = np.arange(frame.height) % 5 == 4
    return frame.filter(~held).write_csv(), frame.filter(held).write_csv(), frame.filter(held)[target].to_numpy()


def test_agaricus_gives_xgboosts_own_probabilities(service):
    files = [shared_file(f"data/agaricus.txt.{part}") for part in ("train", "test")]
    booster = {"max_depth": 2, "learning_rate": 1, "reg_lambda": 1}
    spec = service.spec(
        files[0],
        "label",
        {"loss": "logistic", "curvature": "exact"},
        booster=booster | {"rounds": 2, "base_margin": 0},
        validation={"dataset": service.upload(files[1])["id"]},
    )
    job = service.run(spec)
    train, test = (xgboost.DMatrix(*load_svmlight_file(str(f), zero_based=True, n_features=127)) for f in files)
    log, params = {}, booster | {"objective": "binary:logistic", "base_score": 0.5, "eval_metric": "error"}
    theirs = xgboost.train(params, train, 2, evals=[(test, "test")], evals_result=log, verbose_eval=False)
    np.testing.assert_allclose(service.predict(spec["model"], files[1])["predictions"], theirs.predict(test), 0, 1e-5)
    errors = [data["metrics"]["validation"]["error"] for _, _, data in service.events(job["id"]) if "metrics" in data]
    assert errors == pytest.approx(log["test"]["error"])


@pytest.mark.parametrize("loss", ["logistic", "weighted_cross_entropy", "focal"])
def test_credit_default_probabilities_match_the_true_rate(service, loss):
    target = "default_payment_next_month"
    train, test, truth = split("taiwan_credit_default.csv.gz", target)
    model = service.train(train, target, loss)
    assert "ID" not in [feature["name"] for feature in service.card(model)["features"]]
    assert service.batch(model, test)["prediction"].mean() == pytest.approx(truth.mean(), rel=0.1)


def test_flights_train_through_redis_and_few_run_over(tmp_path, redis):
    train, test, truth = split("nycflights13_flights.csv.gz", "air_time")
    with Service(tmp_path, workers=0, redis_url=redis.url) as service, service.worker():
        loss = {"loss": "asymmetric_squared", "params": {"relative": True}}
        ignored = ["arr_time", "arr_delay", "dep_time"]
        model = service.train(train, "air_time", loss, columns={"ignore": ignored}, booster=COARSE | {"rounds": 60})
        predictions = service.batch(model, test)["prediction"].to_numpy()
    assert 0.1 < (truth > predictions).mean() < 0.25
    assert np.abs(truth - predictions).mean() < 15


def test_shuttle_trains_with_multiclass_focal(service):
    model = service.train(
        shared_file("data/shuttle.trn.gz"), "column_10", "multiclass_focal", booster=COARSE | {"rounds": 60}
    )
    answer = service.predict(model, shared_file("data/shuttle.tst"))
    truth = np.loadtxt(shared_file("data/shuttle.tst"), str)[:, -1]
    assert (np.array(answer["labels"]) == truth).mean() > 0.999
    np.testing.assert_allclose(np.sum(answer["predictions"], axis=1), 1)


def test_german_credit_costs_less_with_its_costs(service):
    train, test, truth = split(
        "german_credit.csv", "column_21", has_header=False, new_columns=[f"column_{i + 1}" for i in range(21)]
    )

    def cost(objective):
        refused = np.array(service.predict(service.train(train, "column_21", objective), test)["labels"]) == "2"
        return 5 * (~refused & (truth == 2)).sum() + (refused & (truth == 1)).sum()

    assert cost({"loss": "cost_sensitive", "params": {"false_negative": 5, "false_positive": 1}}) < cost("logistic")
