import numpy as np

from lossforge_workers.backends.cpu import trainer
from tests.support.samples import sample
from tests.support.training import fit, fit_again, predict


def test_trials_share_matrices_are_pruned_and_the_result_can_be_sent_again(monkeypatch):
    built, build = [], trainer.build_matrices
    monkeypatch.setattr(trainer, "build_matrices", lambda *args: built.append(1) or build(*args))
    table = sample()
    tuned = fit(table, "fair", validation={"fraction": 0.3}, tune={"trials": 16})
    report = tuned.report["tuning"]
    tuning = len(built)
    fit(table, "fair", validation={"fraction": 0.3})
    assert tuning - (len(built) - tuning) < 8  # beyond those of an untuned job
    assert {trial["state"] for trial in report["trials"]} == {"complete", "pruned"}
    assert report["best"]["value"] <= report["trials"][0]["value"]
    np.testing.assert_array_equal(predict(fit_again(tuned, table), table), predict(tuned, table))


def test_loss_parameters_are_judged_by_a_fixed_metric():
    # By its own value, this loss would be best with `under` as small as allowed.
    tune = {"trials": 20, "params": {"under": [0.001, 100]}}
    booster = {"max_depth": 3, "min_child_weight": 1, "reg_lambda": 1, "subsample": 1, "colsample_bynode": 1}
    tuned = fit(sample(), "asymmetric_squared", tune=tune, booster=booster)
    assert tuned.report["tuning"]["metric"] == "mae"
    assert tuned.report["tuning"]["trials"][0]["params"] == {"under": 10}
    assert 0.2 < tuned.card.spec["objective"]["params"]["under"] < 5


def test_a_time_budget_ends_the_search():
    assert len(fit(sample(), "squared", tune={"trials": 1000, "seconds": 1e-3}).report["tuning"]["trials"]) == 1


def test_a_leader_that_was_only_lucky_gives_way_to_the_untuned_model():
    table = sample("binary", 500, seed=1)
    tuned = fit(table, "logistic", tune={"trials": 15})
    report = tuned.report["tuning"]
    assert min(trial["value"] for trial in report["trials"] if trial["value"]) < report["best"]["value"]
    assert report["confirmed"] is False
    np.testing.assert_array_equal(predict(tuned, table), predict(fit(table, "logistic"), table))
