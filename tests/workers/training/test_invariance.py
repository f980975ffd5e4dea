import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lossforge_workers.progress import Progress
from tests.support.samples import BY_KERNEL, QUICK, rows_of, sample
from tests.support.training import fit, fit_again, predict

quick = settings(max_examples=2, derandomize=True, deadline=None, database=None)
factors = st.sampled_from([1 / 60, 3.7e-6, 1609.344, 7e9])
seeds = st.integers(1, 1000)
REGRESSION = [(name, {}) for name, loss in BY_KERNEL.items() if loss.task == "regression"]


@pytest.mark.parametrize(("loss", "params"), [*REGRESSION, ("log_cosh", {"relative": True})])
@quick
@given(factor=factors, seed=seeds)
def test_the_targets_unit_changes_only_the_predictions_unit(loss, params, factor, seed):
    table = sample(rows=300, seed=seed)
    scaled = predict(fit(table | {"y": table["y"] * factor}, loss, params), table)
    np.testing.assert_allclose(scaled / factor, predict(fit(table, loss, params), table), 1e-4)


@pytest.mark.parametrize("loss", BY_KERNEL)
@quick
@given(factor=factors, seed=seeds)
def test_scaling_weights_changes_nothing_and_weight_zero_is_absence(loss, factor, seed):
    table = sample(loss, 300, seed)
    weight = np.random.default_rng(seed).integers(0, 4, 300).astype(float)
    spec = {"columns": {"weight": "w"}, "booster": QUICK}
    wanted = predict(fit(rows_of(table | {"w": weight}, weight > 0), loss, **spec), table)
    table["kind"] = np.where(weight > 0, table["kind"], "ghost")
    found = predict(fit(table | {"w": weight * factor}, loss, **spec), sample(loss, 300, seed))
    np.testing.assert_allclose(found, wanted, 1e-6)


def own(formula, **params):
    return {"formula": formula, "task": "regression", "params": params}


@pytest.mark.parametrize(
    ("task", "first", "second"),
    [
        ("binary", {"loss": "logistic"}, {"loss": "focal", "params": {"alpha": 0.5, "gamma": 0}}),
        ("binary", {"loss": "logistic"}, {"formula": "-7 * log(pt)", "task": "binary"}),
        (
            "regression",
            {"loss": "asymmetric_squared"},
            {"loss": "asymmetric_squared", "params": {"under": 3, "over": 0.3}},
        ),
        ("regression", {"loss": "absolute"}, own("1e-7 * abs(z - y)")),
        ("regression", own("abs(y - z)**1.5"), own("k * abs(y - z)**1.5", k=1234.5)),
        ("regression", own("log1p((y - z)**2 / 900)"), own("0.3 * log1p((y - z)**2 / 900)")),
    ],
)
def test_scaling_the_loss_changes_nothing(task, first, second):
    table = sample(task)
    np.testing.assert_allclose(predict(fit(table, second), table), predict(fit(table, first), table), 1e-6)


def test_the_resolved_spec_gives_the_same_model_on_any_number_of_threads():
    table = sample(rows=40_000)
    first = fit(table, "fair", seed=5, booster={"rounds": 30})
    again = fit_again(first, table, threads=2)
    assert again.forest.nodes.tobytes() == first.forest.nodes.tobytes()
    assert list(fit(table, "fair", seed=6, booster={"rounds": 30}).trees()) != list(first.trees())


def test_folds_side_by_side_give_what_they_do_in_turn():
    spec = {"validation": {"folds": 5, "patience": 7}, "booster": {"learning_rate": 0.05, "max_depth": 4}}
    alone, *others = (fit(sample(), "fair", threads=threads, **spec) for threads in (1, 2, 3))
    assert alone.card.rounds > 50
    for other in others:
        assert other.card.curves == alone.card.curves
        assert other.card.metrics == alone.card.metrics


class Interrupted(Progress):
    def __init__(self):
        self.saved, self.rounds = {}, []

    def round(self, stage, number, total, metrics):
        self.rounds.append(number)

    def checkpoint_due(self):
        return self.rounds[-1:] == [100]

    def save_checkpoint(self, stage, state):
        self.saved[stage] = state

    def load_checkpoint(self, stage):
        return self.saved.get(stage)


def test_a_job_resumed_from_a_checkpoint_gives_the_same_model():
    table, progress = sample(), Interrupted()
    spec = {
        "booster": {"rounds": 170, "learning_rate": 0.01, "max_depth": 4, "subsample": 0.7, "colsample_bynode": 0.5}
    }
    first = fit(table, "fair", progress=progress, **spec)
    progress.rounds.clear()
    again = fit(table, "fair", progress=progress, **spec)
    assert min(progress.rounds) == 101
    assert again.card.curves == first.card.curves
    np.testing.assert_array_equal(predict(again, table), predict(first, table))


def test_a_checkpoint_of_other_settings_is_not_resumed():
    table, progress, booster = sample(), Interrupted(), {"rounds": 120, "learning_rate": 0.01, "max_depth": 4}
    fit(table, "fair", progress=progress, validation=None, booster=booster)
    other = {"validation": None, "booster": booster | {"max_depth": 1}}
    assert progress.saved and list(fit(table, "fair", progress=progress, **other).trees()) == list(
        fit(table, "fair", **other).trees()
    )
