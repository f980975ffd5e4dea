import numpy as np
import pytest
from scipy import optimize
from sklearn import metrics

from lossforge.errors import InvalidInput
from tests.support.samples import BY_KERNEL, QUICK, sample
from tests.support.training import fit, plan, predict

NO_SPLIT = {"validation": None, "booster": {"rounds": 1, "learning_rate": 1e-6, "gamma": 1e12}}


@pytest.mark.parametrize("name", BY_KERNEL)
def test_the_intercept_minimises_the_weighted_loss(name):
    table = sample(name, 201)
    table["w"] = np.random.default_rng(0).uniform(0.1, 5, 201)
    spec = NO_SPLIT | {"columns": {"weight": "w"}, "calibration": "none"}
    loss, trained = plan(table, name, **spec).loss, fit(table, name, **spec)

    def mean_loss(margin):
        return np.average(loss.values(table["y"].astype(float), np.tile(margin, (201, 1)), {}), weights=table["w"])

    base = trained.forest.base
    best = optimize.minimize(mean_loss, base + 0.5, method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12})
    # Gamma and Tweedie give up a little loss to match the total; at a constant the two agree.
    assert mean_loss(base) == pytest.approx(best.fun, rel=1e-6)
    assert any("no split" in warning for warning in trained.card.warnings)


@pytest.mark.parametrize("name", BY_KERNEL)
def test_every_loss_learns_with_its_defaults(name):
    table, fresh = sample(name), sample(name, 2000, seed=1)
    loss, label = plan(table, name).loss, fresh["y"].astype(float)
    learnt, constant = (
        loss.values(label, predict(fit(table, name, **spec), fresh, "margin").reshape(2000, -1), {}).mean()
        for spec in ({}, NO_SPLIT)
    )
    assert learnt < 0.65 * constant


@pytest.mark.parametrize(
    "objective",
    [
        {"loss": "weighted_cross_entropy"},
        {"loss": "focal"},
        {"loss": "cost_sensitive", "params": {"false_negative": "cost"}},
        {"formula": "where(y > 0, cost, 1) * (1 - pt)**2 - log(pt)", "task": "binary"},
        {"formula": "max(0, 1 - (2 * y - 1) * z)**2", "task": "binary"},
    ],
)
@pytest.mark.parametrize("validation", [{}, None])
def test_probabilities_are_calibrated_and_costs_are_not_needed_at_scoring(objective, validation):
    table, fresh = sample("binary", 4000), sample("binary", 8000, seed=1)
    if "cost" in str(objective):
        table["cost"] = np.random.default_rng(0).uniform(4, 12, 4000)
    probability = predict(fit(table, objective, validation=validation), fresh)
    assert probability.mean() == pytest.approx(fresh["y"].mean(), rel=0.1)
    assert metrics.log_loss(fresh["y"], probability) < 0.33


@pytest.mark.parametrize("loss", ["softmax", "multiclass_focal"])
def test_class_weights_move_labels_but_not_probabilities(loss):
    table, fresh = sample(loss, 3000), sample(loss, 6000, seed=1)
    trained = fit(table, loss, {"class_weights": {"2": 8}}, booster=QUICK | {"max_depth": 3})
    np.testing.assert_allclose(predict(trained, fresh).mean(axis=0), np.bincount(fresh["y"]) / 6000, atol=0.03)
    assert (predict(trained, fresh, "margin").argmax(axis=1) == 2).mean() > 1.3 * (fresh["y"] == 2).mean()


def test_quantiles_never_cross_and_cover_what_they_say():
    fresh = sample(rows=5000, seed=1)
    levels = predict(fit(sample(rows=5000), "quantile", {"level": [0.9, 0.1, 0.5, 0.51]}), fresh)
    assert (np.diff(levels, axis=1) >= 0).all()
    np.testing.assert_allclose((fresh["y"][:, None] <= levels).mean(axis=0), [0.1, 0.5, 0.51, 0.9], atol=0.04)


@pytest.mark.parametrize("loss", ["absolute", "quantile"])
def test_a_target_that_is_mostly_zero_is_still_learnt(loss):
    table = sample(rows=2000)
    table["y"] = np.where(table["a"] > 0.8, 1000.0, 0)
    assert np.abs(predict(fit(table, loss), table) - table["y"]).mean() < 10


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_exposure_multiplies_and_the_total_is_kept(loss):
    table = sample(rows=2000)
    table["years"] = np.random.default_rng(1).uniform(0.1, 3, 2000)
    table["y"] = table["y"] * table["years"] * np.random.default_rng(2).gamma(0.7, 1, 2000)
    trained = fit(table, loss, columns={"exposure": "years"}, booster=QUICK)
    predictions = predict(trained, table)
    assert predictions.sum() == pytest.approx(table["y"].sum(), rel=1e-6)
    np.testing.assert_allclose(predict(trained, table | {"years": 2 * table["years"]}), 2 * predictions)
    with pytest.raises(InvalidInput, match=r"'years'.*row 1 "):
        predict(trained, table | {"years": np.append(np.nan, table["years"][1:])})


def test_an_offset_is_in_the_targets_unit():
    table = sample()
    table["known"] = np.random.default_rng(1).normal(0, 1e4, 600)
    trained = fit(table | {"y": table["y"] + table["known"]}, "pseudo_huber", columns={"offset": "known"})
    assert np.abs(predict(trained, table) - table["known"] - table["y"]).mean() < 90


@pytest.mark.parametrize(
    ("loss", "params"),
    [("focal", {}), ("cost_sensitive", {"false_negative": "b"}), ("fair", {}), ("quantile", {"level": [0.2, 0.8]})],
)
def test_monotone_constraints_hold_in_what_is_served(loss, params):
    table = sample(loss, 1500)
    table["a"] = -table["a"] + np.sin(40 * table["a"]) / 10
    trained = fit(table, loss, params, booster=QUICK | {"monotone": {"a": -1}})
    for b, kind in (0.1, "north"), (0.6, "east"), (0.9, "unseen"):
        line = predict(trained, {"a": np.linspace(-1.2, 0.2, 300), "b": [b] * 300, "kind": [kind] * 300})
        assert (np.diff(line, axis=0) <= 0).all() and (line[0] > line[-1]).all()


def test_ids_are_no_features_and_noise_does_not_hurt():
    table, fresh = sample(rows=3000), sample(rows=6000, seed=1)

    def cluttered(rows, seed):
        rng, count = np.random.default_rng(seed), len(rows["y"])
        noise = {f"noise{levels}": rng.integers(levels, size=count).astype(str) for levels in (20, 200, 1000)}
        noise = {name: np.char.add("v", values) for name, values in noise.items()}
        ids = {"code": [f"c{seed}-{i}" for i in range(count)], "loan_id": rng.choice(10**9, count, replace=False)}
        return rows | noise | ids | {"n": np.arange(count)}

    clean, noisy = fit(table, "squared"), fit(cluttered(table, 2), "squared")
    assert not {"code", "loan_id", "n"} & {field.name for field in noisy.card.features}
    errors = [np.std(predict(model, cluttered(fresh, 3)) - fresh["y"]) for model in (clean, noisy)]
    assert errors[1] < 1.005 * errors[0]


def test_a_counter_that_predicts_the_target_is_kept():
    table = {"day": np.arange(200), "other": np.random.default_rng(0).random(200), "y": np.arange(200) / 2}
    assert np.abs(predict(fit(table, "squared"), table) - table["y"]).mean() < 2


def test_many_rare_levels_are_learnt_without_leaking_into_held_out_figures():
    def table(seed):
        rng = np.random.default_rng(seed)
        level = rng.integers(500, size=4000)
        return {"shop": np.char.add("s", level.astype(str)), "y": np.sin(level**2) + rng.normal(0, 1, 4000)}

    trained, fresh = fit(table(0), "squared"), table(1)
    true_error = np.mean((predict(trained, fresh) - fresh["y"]) ** 2)
    assert true_error < 1.2 and trained.card.metrics["loss"] > 0.97 * true_error


def test_levels_of_equal_mean_still_interact():
    table = {"p": ["a", "a", "b", "b"] * 100, "q": ["c", "d"] * 200, "y": np.array([0.0, 1, 1, 0] * 100)}
    trained = fit(table, "squared", validation=None, booster={"rounds": 60, "learning_rate": 0.3, "subsample": 0.6})
    np.testing.assert_allclose(predict(trained, table), table["y"], atol=0.02)


def test_dates_give_weekday_and_hour():
    at = np.datetime64("2024-01-01T00", "us") + np.random.default_rng(0).integers(0, 24 * 700, 3000).astype("m8[h]")
    y = 10.0 * ~np.is_busday(at.astype("M8[D]")) + 5 * (at - at.astype("M8[D]") >= np.timedelta64(18, "h"))
    later = {"at": at + np.timedelta64(7 * 200, "D")}
    assert np.abs(predict(fit({"at": at, "y": y}, "squared"), later) - y).max() < 0.5


def test_a_gradient_that_stops_being_finite_fails_the_job():
    table = {"a": np.arange(100.0) % 10, "y": np.where(np.arange(100) % 10 > 2, 100.0, 0.01)}
    objective = {"formula": "(sqrt(z) - sqrt(y))**2", "task": "regression"}
    with pytest.raises(InvalidInput, match="finite"):
        fit(table, objective | {"curvature": "exact"}, booster={"base_margin": -5})
    with pytest.raises(InvalidInput, match="not defined around the margin -5"):
        fit(table, objective, booster={"base_margin": -5})
    started = fit(table, objective, booster={"base_margin": 7, "rounds": 1, "learning_rate": 1e-6}, validation=None)
    np.testing.assert_allclose(predict(started, table), 7, 1e-4)


def test_an_overfitted_quantile_is_moved_back_to_its_level():
    fresh, booster = sample(rows=8000, seed=1), {"max_depth": 8, "reg_lambda": 0.1, "learning_rate": 0.3}
    models = [
        fit(sample(rows=3000), "quantile", {"level": 0.9}, booster=booster, calibration=c) for c in ("auto", "none")
    ]
    moved, plain = ((fresh["y"] <= predict(model, fresh)).mean() for model in models)
    assert plain < moved == pytest.approx(0.9, abs=0.02)
