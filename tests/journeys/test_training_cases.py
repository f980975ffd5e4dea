"""The cases in tests/cases that are about training, through HTTP. Each case.md states the right result."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, roc_auc_score

import lossforge
from tests.support.data import case_file
from tests.support.service import Service, ok, refusal

EQUAL_SIDES = {"loss": "asymmetric_squared", "params": {"under": 1, "over": 1}}


class Case:
    def __init__(self, service, name):
        self.service, self.name = service, name

    def file(self, name):
        return case_file(self.name, f"{name}.csv")

    def train(self, loss, file="train", **spec):
        return self.service.train(self.file(file), "y", loss, **spec)

    def score(self, model, file="score"):
        return np.array(self.service.predict(model, self.file(file))["predictions"])

    def held(self, file, **validation):
        return {"dataset": self.service.upload(self.file(file))["id"], **validation}

    def refusal(self, loss, file):
        return refusal(self.service.http.post("/v1/jobs", json=self.service.spec(self.file(file), "y", loss)), 422)

    @property
    def truth(self):
        return pl.read_csv(self.file("score_truth"))["y"].to_numpy()


def test_worked_example(service):
    case = Case(service, "worked-example")
    booster = {"rounds": 2, "max_depth": 3, "learning_rate": 0.1, "reg_lambda": 1, "min_child_weight": 0}
    model = case.train(
        {"loss": "logistic", "curvature": "exact"}, validation=None, booster=booster | {"base_margin": 0}
    )
    trees = ok(service.http.get(f"/v1/models/{model}/trees"))["trees"]
    assert [(tree["feature"], tree["threshold"]) for tree in trees] == [("x1", 10)] * 2
    assert [tree["gain"] for tree in trees] == pytest.approx([0.6152047, 0.5683001], abs=1e-6)
    assert trees[0]["right"]["value"] == pytest.approx(-0.04)
    a, b, c = 0.48021, 0.489026, 0.543924
    wanted = [a, b, c, 0.50458, c, c, b, c, b, c, c, 0.504556, a, b, c]
    np.testing.assert_allclose(case.score(model, "train"), wanted, atol=1e-5)


def test_base_score_link_and_best_iteration_also_after_a_restart(tmp_path):
    with Service(tmp_path) as service:
        link, best = Case(service, "base-score-link"), Case(service, "best-iteration")
        weighted = {"loss": "weighted_cross_entropy", "params": {"positive_weight": 1}}
        start = link.train(weighted, validation=None, booster={"rounds": 1, "learning_rate": 0.01})
        assert np.abs(link.score(start) - 0.1).max() < 0.02
        models = [
            link.train(loss, validation=None, booster={"rounds": 50, "learning_rate": 0.1})
            for loss in (weighted, {"loss": "focal", "params": {"alpha": 0.5, "gamma": 0}})
        ]
        first, second = map(link.score, models)
        np.testing.assert_allclose(first, second, atol=1e-4)
        assert 0 < first.min() < first.max() < 1 and roc_auc_score(link.truth, first) > 0.8

        booster = {"max_depth": 6, "learning_rate": 0.3, "rounds": 300}
        stopped = best.train(EQUAL_SIDES, booster=booster, validation=best.held("valid", metric="rmse", patience=30))
        service.restart()
        np.testing.assert_array_equal(link.score(models[0]), first)
        curve = service.card(stopped)["curves"]["validation"]["rmse"]
        assert curve[-1] > min(curve) + 1e-3
        (tmp_path / "model").write_bytes(service.http.get(f"/v1/models/{stopped}/export?format=bundle").content)
        for predictions in (
            best.score(stopped),
            service.batch(stopped, best.file("score"))["prediction"].to_numpy(),
            lossforge.load(tmp_path / "model").predict(best.file("score"))["prediction"].to_numpy(),
        ):
            assert np.sqrt(np.mean((predictions - best.truth) ** 2)) == pytest.approx(min(curve), abs=1e-4)


@pytest.mark.parametrize("loss", ["pseudo_huber", "fair", "log_cosh"])
def test_tiny_hessians(service, loss):
    case = Case(service, "tiny-hessians")
    model = case.train(loss, booster={"rounds": 200, "learning_rate": 0.1})
    predictions = case.score(model)
    assert len(set(predictions)) > 20 and np.abs(predictions - case.truth).mean() < 15_000
    assert None not in service.card(model)["metrics"].values()


def test_weights_ignored(service):
    case = Case(service, "weights-ignored")
    booster = {"rounds": 100, "learning_rate": 0.1}
    model = case.train(EQUAL_SIDES, columns={"weight": "w"}, validation=None, booster=booster)
    np.testing.assert_allclose(case.score(model), [8, 2], atol=0.2)
    card = service.card(model)
    assert [feature["name"] for feature in card["features"]] == ["x"]
    assert card["metrics"]["rmse"] == pytest.approx(4, abs=0.1)


def test_weight_scale(service):
    case = Case(service, "weight-scale")
    tiny, plain = (
        case.score(case.train("weighted_cross_entropy", file, columns={"weight": "w"}))
        for file in ("train", "train_reference")
    )
    np.testing.assert_allclose(tiny, plain, atol=1e-5)
    assert roc_auc_score(case.truth, tiny) > 0.8


@pytest.mark.parametrize("metric", ["mape", "mae", "rmse", "r2", "log_loss", "error", "auc", "pr_auc"])
def test_stop_direction(service, metric):
    case = Case(service, "stop-direction")
    loss, end = (
        ("asymmetric_squared", "") if metric in ("mape", "mae", "rmse", "r2") else ("weighted_cross_entropy", "_binary")
    )
    validation = case.held(f"valid{end}", metric=metric, patience=10)
    model = case.train(
        loss, f"train{end}", validation=validation, booster={"max_depth": 3, "learning_rate": 0.1, "rounds": 200}
    )
    card = service.card(model)
    best = (np.argmax if metric in ("r2", "auc", "pr_auc") else np.argmin)(card["curves"]["validation"][metric]) + 1
    assert card["rounds"] == card["curves"]["best_round"] == best
    assert best > 5 or metric == "error"


def test_column_order(service):
    case = Case(service, "column-order")
    model = case.train("pseudo_huber")
    wanted = case.score(model, "score_reference")
    for file in ("score", "score_bom"):
        np.testing.assert_allclose(case.score(model, file), wanted, 0, 1e-7)
        np.testing.assert_allclose(service.batch(model, case.file(file))["prediction"], wanted, 0, 1e-7)


def test_category_codes(service):
    case = Case(service, "category-codes")
    model = case.train(EQUAL_SIDES)
    together = case.score(model)
    alone = [service.predict(model, [row])["predictions"][0] for row in pl.read_csv(case.file("score")).to_dicts()]
    assert together.tolist() == alone == case.score(model, "score_reference")[:20].tolist()
    assert np.abs(together - case.truth).max() < 2
    unseen = service.predict(model, case.file("score_unseen"))
    assert unseen["predictions"] == case.score(model, "score_blank").tolist()
    assert "acacia" in " ".join(unseen["warnings"])


def test_missing_column(service):
    case = Case(service, "missing-column")
    model = case.train("pseudo_huber")
    for route in ("predict", "batch"):
        for file in ("score", "score_renamed"):
            assert "humidity" in refusal(service.send(f"/v1/models/{model}/{route}", case.file(file)), 422)["message"]
    assert len(case.score(model, "score_reference")) == 20


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_count_losses(service, loss):
    case = Case(service, "count-losses")
    model = case.train(loss, booster={"rounds": 100, "learning_rate": 0.1})
    assert np.abs(case.score(model) / case.truth - 1).mean() < 0.1
    assert None not in service.card(model)["metrics"].values()
    for file in ("train_negative", "train_all_zero"):
        assert "'y'" in case.refusal(loss, file)["message"]
    for power in (1, 2):
        assert "power" in case.refusal({"loss": "tweedie", "params": {"power": power}}, "train")["message"]


def test_one_class_validation(service):
    case, loss = Case(service, "one-class-validation"), "weighted_cross_entropy"
    for seed in range(20):
        model = case.train(loss, validation={"fraction": 0.2, "metric": "auc"}, seed=seed, booster={"rounds": 10})
        assert 0 <= service.card(model)["metrics"]["auc"] <= 1
    card = service.card(case.train(loss, validation=case.held("valid_one_class", metric="auc")))
    assert card["metrics"]["auc"] is None and card["curves"]["metric"] == "loss"
    assert any("auc is undefined" in warning for warning in card["warnings"])
    assert "'y'" in case.refusal(loss, "train_one_class")["message"]


def column(case, file, name):
    return pl.read_csv(case.file(file))[name].to_numpy()


def test_masked_category(service):
    case = Case(service, "masked-category")
    assert np.sqrt(np.mean((case.score(case.train("squared")) - column(case, "score", "y")) ** 2)) < 2


@pytest.mark.parametrize("file", ["train", "train_smaller"])
@pytest.mark.parametrize("loss", ["absolute", "huber", "fair", "quantile", "squared"])
def test_target_outlier(service, loss, file):
    case = Case(service, "target-outlier")
    model = case.train(loss, file)
    assert np.abs(case.score(model) - column(case, "score", "truth")).max() < 2
    line = column(case, file, "y").argmax() + 2
    (warning,) = [warning for warning in service.card(model)["warnings"] if f"99999999 on line {line}," in warning]
    assert ("left out" in warning) == (loss == "squared")


def test_relative_loss_ceiling(service):
    case = Case(service, "relative-loss-ceiling")
    model = case.train({"loss": "log_cosh", "params": {"relative": True}})
    np.testing.assert_allclose(case.score(model), column(case, "score", "truth"), rtol=0.3)


def test_duplicate_rows(service):
    case = Case(service, "duplicate-rows")
    model = case.train("logistic")
    on_fresh_rows = log_loss(column(case, "fresh", "y"), case.score(model, "fresh"))
    assert on_fresh_rows < 0.69
    assert service.card(model)["metrics"]["log_loss"] == pytest.approx(on_fresh_rows, abs=0.08)
