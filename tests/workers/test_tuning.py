import numpy as np

from lossforge_workers import training, tuning
from lossforge_workers.boosting import loop
from lossforge_workers.monitor import Monitor
from tests.support.samples import sample
from tests.support.training import fit, plan, predict


def test_trials_share_matrices_are_pruned_and_the_result_can_be_sent_again(monkeypatch):
    built, build = [], loop.lay_out
    monkeypatch.setattr(loop, "lay_out", lambda *args: built.append(1) or build(*args))
    table = sample()
    tuned, report = tuning.tune(plan(table, "fair", validation={"fraction": 0.3}, tune={"trials": 16}), Monitor())
    assert len(built) == 1
    assert {trial["state"] for trial in report["trials"]} == {"complete", "pruned"}
    assert report["best"]["value"] <= report["trials"][0]["value"]

    trained = training.train(tuned, Monitor(), "tests")
    spec = dict(trained.bundle.card.spec)
    np.testing.assert_array_equal(predict(fit(table, spec.pop("objective"), **spec), table), predict(trained, table))


def test_loss_parameters_are_judged_by_a_fixed_metric():
    # By its own value, this loss would be best with `under` as small as allowed.
    tune = {"trials": 20, "params": {"under": [0.001, 100]}}
    booster = {"max_depth": 3, "min_child_weight": 1, "reg_lambda": 1, "subsample": 1, "colsample_bynode": 1}
    tuned, report = tuning.tune(plan(sample(), "asymmetric_squared", tune=tune, booster=booster), Monitor())
    assert report["metric"] == "mae"
    assert 0.2 < tuned.loss.params["under"] < 5


def test_a_time_budget_ends_the_search():
    _, report = tuning.tune(plan(sample(), "squared", tune={"trials": 1000, "seconds": 1e-3}), Monitor())
    assert len(report["trials"]) == 1
