"""Curves, pairs of columns and blends: each finds what it is for, and breaks no promise of the plain trees."""

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from lossforge.errors import InvalidInput
from lossforge.scoring import Predictor
from lossforge.scoring.explain import Explainer
from lossforge.tasks import cutoffs
from lossforge_workers.training.trial_folds import more_folds, sampled_folds
from tests.support.bundles import cells_of
from tests.support.samples import sample
from tests.support.training import fit, fit_again, plan, predict

NO_TREES = {"rounds": 1, "learning_rate": 1e-6}
PLAIN = {"additive": False, "pairs": False, "blend": []}


def loans(rows, seed):
    rng = np.random.default_rng(seed)
    debt, income, other = np.exp(rng.normal(8, 1, (3, rows))).round()
    return {"debt": debt, "income": income, "other": other, "y": 1.0 * (debt / income > 1.5) + rng.normal(0, 0.1, rows)}


def error(model, table):
    return np.sqrt(np.mean((predict(model, table) - np.asarray(table["y"])) ** 2))


@pytest.mark.parametrize("classes", [2, 4])
def test_curves_alone_match_a_linear_model_where_that_is_the_truth(classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 3))
    y = (x @ rng.normal(0, 0.7, (3, classes)) + rng.gumbel(size=(8000, classes))).argmax(axis=1)
    table, loss = dict(zip("abc", x.T, strict=True)) | {"y": y}, "logistic" if classes == 2 else "softmax"
    model = fit(table, loss, validation=None, booster=NO_TREES, recipe={"additive": True})
    wanted = LogisticRegression(C=1e4).fit(x, y).predict_proba(x)
    assert (
        np.abs(predict(model, table) - (wanted[:, 1] if classes == 2 else wanted)).mean() < 0.01
    )  # about its own error


def test_a_missing_number_that_training_never_saw_counts_as_a_usual_one():
    x = np.random.default_rng(0).uniform(0, 10, 2000)
    model = fit({"x": x, "y": 3 * x}, "squared", validation=None, booster=NO_TREES, recipe={"additive": True})
    np.testing.assert_allclose(predict(model, {"x": [None, 2.0, 50.0]}), [15, 6, 30], atol=0.6)


def test_a_ratio_is_found_and_shown_in_the_users_names():
    table, fresh = loans(2000, 0), loans(2000, 1)
    model = fit(table, "squared")
    assert error(model, fresh) < 0.125 < error(fit(table, "squared", recipe=PLAIN), fresh)
    assert {"debt / income", "income / debt"} & {tree.get("feature") for tree in model.trees()}
    assert [each["feature"] for each in model.report["importance"]["features"]][-1] == "other"
    for nothing in 0.0, -0.0, -0.01:
        rows = {"debt": [3000, nothing], "income": [nothing, 3000], "other": [3000, 3000]}
        no_income, no_debt = predict(model, {name: np.array(values, float) for name, values in rows.items()})
        assert no_income > 0.7 and no_debt < 0.3


def test_each_column_of_a_ratio_gets_its_own_reason_and_works_alone():
    rng = np.random.default_rng(0)
    debt, income = rng.lognormal(9, 1.2, 3000), rng.lognormal(10.5, 0.25, 3000)
    table = {"debt": debt, "income": income, "y": 1 * (rng.random(3000) < np.where(debt / income > 0.4, 0.9, 0.03))}
    model = fit(table, "logistic")
    risky = pl.DataFrame(table).filter(pl.col("debt") / pl.col("income") > 0.4)
    of_debt, of_income = Explainer(Predictor(model)).contributions(cells_of(model, risky))[:, :, 0].T
    poor, rich = risky["income"] < np.quantile(income, 0.2), risky["income"] > np.quantile(income, 0.8)
    assert model.encoding.pairs and of_debt.mean() > 2
    assert (of_income[poor.to_numpy()] > 0).mean() > 0.9 and (of_income[rich.to_numpy()] < 0).mean() > 0.8
    low, high = predict(model, {"debt": [1000.0, 60_000], "income": [np.nan, np.nan]})
    assert low < 0.1 and high > 0.8


def test_curves_on_close_columns_do_not_run_wild_when_one_is_empty():
    def sales(seed):
        rng = np.random.default_rng(seed)
        price, discount = rng.uniform(100, 500, 3000), rng.uniform(0, 20, 3000)
        return {"price": price, "paid": price - discount, "y": 1 * (rng.logistic(size=3000) < 0.2 * discount - 3)}

    model, fresh = fit(sales(0), "logistic"), sales(1)
    assert log_loss(fresh["y"], predict(model, fresh)) < 0.55  # a constant has 0.6
    assert log_loss(fresh["y"], predict(model, fresh | {"paid": np.full(3000, np.nan)})) < 0.9


def test_the_days_between_two_dates_survive_a_split_by_time():
    rng = np.random.default_rng(0)
    order, lead = np.datetime64("2022-01-01") + np.sort(rng.integers(760, size=3600)), rng.integers(1, 21, 3600)
    table = pl.DataFrame({"order": order, "due": order + lead, "y": 20 + lead + rng.normal(size=3600)})
    assert error(fit(table[:3000], "squared", validation={"time": "order"}), table[3000:]) < 1.2


def test_a_pair_is_found_among_many_idle_columns():
    x = np.random.default_rng(0).normal(size=(31, 4000))
    table = pl.DataFrame({f"x{at}": x[at] for at in range(30)} | {"y": x[20] * x[25] + x[2] + x[30]})
    assert error(fit(table[:2000], "squared", effort="fast"), table[2000:]) < 1.07


def test_a_blend_is_the_average_of_its_models():
    table, own, other = sample(), {"rounds": 30, "learning_rate": 0.1}, {"rounds": 9, "learning_rate": 0.3}
    other |= {"max_depth": 2, "reg_lambda": 5, "subsample": 1, "colsample_bynode": 1}

    def margins(booster, **recipe):
        model = fit(table, "squared", validation=None, booster=booster, recipe={"scale": "linear"} | recipe)
        return predict(model, table)

    blend = [{"share": 0.25, "additive": True, "pairs": True, "booster": other}]
    wanted = 0.75 * margins(own) + 0.25 * margins(other, additive=True, pairs=True)
    np.testing.assert_allclose(margins(own, blend=blend), wanted, rtol=1e-5)


@pytest.mark.parametrize("effort", ["fast", "balanced", "best"])
def test_constraints_hold_and_the_model_can_be_sent_again(effort):
    table = loans(1200, 0)
    table["y"] += 0.3 * np.sin(table["other"] / 2000)
    model = fit(table, "squared", effort=effort, booster={"monotone": {"other": 1}})
    assert model.encoding.pairs and (effort != "best" or model.card.spec["recipe"]["blend"])
    rising = [predict(model, table | {"other": np.full(1200, value)}) for value in np.geomspace(100, 50_000, 12)]
    assert (np.diff(rising, axis=0) >= 0).all() and np.ptp(rising, axis=0).max() > 0
    np.testing.assert_array_equal(predict(fit_again(model, table, threads=2), table), predict(model, table))


@pytest.mark.parametrize("booster", [{"rounds": 20}, {"max_depth": 2}, {"max_bin": 8}])
def test_no_tree_is_added_to_those_that_the_user_set(booster):
    model = fit(loans(600, 0), "squared", booster=booster)
    assert PLAIN.items() <= model.card.spec["recipe"].items() and not model.encoding.pairs
    assert model.card.rounds == model.card.curves.best_round


def test_recipes_that_cannot_work_are_refused():
    quick = {"rounds": 3, "learning_rate": 0.1}
    for blend, words in (
        ([{"share": 0.5, "booster": quick}] * 2, "less than 1"),
        ([{"share": 0.5, "booster": {}}], "needs `rounds`"),
        ([{"share": 0.5, "booster": quick | {"max_bin": 8}}], "the job's own"),
    ):
        with pytest.raises(ValidationError, match=words):
            plan(sample(), "squared", recipe={"blend": blend})
    with pytest.raises(InvalidInput, match="exact curvature"):
        plan(sample(), {"loss": "squared", "curvature": "exact"}, recipe={"pairs": True})


@pytest.mark.parametrize(
    ("rows", "effort", "asked", "refit"),
    [
        (399_999, "balanced", {}, True),
        (400_000, "balanced", {}, False),
        (400_000, "best", {}, True),
        (400_000, "balanced", {"refit": True}, True),
        (400_000, "balanced", {"time": "x"}, True),
    ],
)
def test_only_a_very_large_table_goes_without_its_refit(rows, effort, asked, refit):
    x, y = np.random.default_rng(0).normal(size=(2, rows))
    assert plan({"x": x, "y": y}, "squared", effort=effort, validation=asked).refit is refit


def test_rare_events_keep_the_refit_and_all_their_rows_race():
    rng = np.random.default_rng(0)
    rare = plan({"x": rng.normal(size=400_000), "y": 1 * (rng.random(400_000) < 0.005)}, "logistic")
    assert rare.refit and not sampled_folds(rare)


def test_a_race_on_a_sample_ends_about_as_well_as_one_on_all_rows(monkeypatch):
    table, fresh = loans(14_000, 0), loans(4000, 1)
    whole = error(fit(table, "squared"), fresh)
    monkeypatch.setitem(cutoffs.RACE_ROWS, "balanced", 1)
    assert sampled_folds(plan(table, "squared"))
    assert error(fit(table, "squared"), fresh) < 1.05 * whole


@pytest.mark.parametrize(("held", "on_folds"), [(480, True), (520, False)])
def test_few_held_out_rows_take_no_part_in_the_choice(held, on_folds):
    made = plan(sample("binary", 4000), "logistic", validation={"fraction": held / 4000})
    folds = more_folds(made)
    assert bool(folds) is on_folds
    assert not any(np.isin(made.folds[0].held, [*fold.train, *fold.held]).any() for fold in folds)
