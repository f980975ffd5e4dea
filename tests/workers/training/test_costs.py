"""Losses that no kernel trains. tests/truth/costs.py holds each to its best answer."""

import numpy as np
import onnxruntime
import polars as pl
import pytest
from scipy.special import expit

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.exports import export
from lossforge.local import LocalModel
from lossforge.reporting import render_html
from tests.support.samples import QUICK, sample
from tests.support.training import fit, fit_again, plan, predict
from tests.truth.costs import COSTS, table

KINDS = [
    "fine",
    "fine-on-counts",
    "textbook-rmsle",
    "shares-as-they-are",
    "plain-spread",
    "window",
    "beta",
    "known-expected-cost",
]


def typed(formula, task="regression", **more):
    return {"formula": formula, "task": task} | more


@pytest.mark.parametrize("name", KINDS)
def test_it_is_stored_explained_exported_and_trained_again_alike(name):
    cost = COSTS[name]
    rows, _ = table(cost.law, 1500, np.random.default_rng(0))
    trained = fit(rows, cost.objective, booster=QUICK, columns={"known": ["cost"] * cost.known}, segments=["b"])
    bundle, served = Bundle.from_bytes(trained.to_bytes()), predict(trained, rows).reshape(1500, -1)
    margins = predict(bundle, rows, "margin").reshape(1500, -1)
    np.testing.assert_array_equal(predict(bundle, rows).reshape(1500, -1), served)
    np.testing.assert_array_equal(predict(fit_again(bundle, rows), rows).reshape(1500, -1), served)
    assert "<h2>By b</h2>" in render_html("m", 1, bundle)

    parts = LocalModel(bundle).explain(rows)
    total = parts["base"] + sum(parts["contributions"].values())
    np.testing.assert_allclose(total.reshape(1500, -1), margins, 1e-4, 1e-3)

    session = onnxruntime.InferenceSession(export(bundle, "onnx").data)
    inputs = {each.name: rows[each.name].to_numpy()[:, None] for each in session.get_inputs()}
    inputs = {key: values if values.dtype == object else values.astype(float) for key, values in inputs.items()}
    np.testing.assert_allclose(session.run(["prediction"], inputs)[0], served, 1e-6, 1e-9)


def test_exports_refuse_what_they_cannot_hold():
    rows, _ = table("share", 300, np.random.default_rng(0))
    with pytest.raises(InvalidInput, match="bundle or as ONNX"):
        export(fit(rows, COSTS["shares-as-they-are"].objective, booster=QUICK), "xgboost")
    with pytest.raises(InvalidInput, match="normal_cdf, which ONNX cannot compute"):
        export(fit(rows, typed("(normal_cdf(z) - y)**2"), booster=QUICK), "onnx")


@pytest.mark.parametrize("validation", [{}, None])
def test_a_spread_is_that_of_fresh_errors_however_well_the_training_rows_are_fitted(validation):
    def draw(rows, seed):
        x = np.random.default_rng(seed).uniform(-1, 1, (7, rows))
        noise = np.random.default_rng(seed + 9).normal(size=rows) * np.where(x[0] > 0, 1.5, 0.3)
        return {f"x{k}": values for k, values in enumerate(x)} | {"y": 5 * x[1] * x[2] + 3 * np.sin(4 * x[3]) + noise}

    fresh, deep = draw(5000, 1), {"max_depth": 9, "learning_rate": 0.3, "rounds": 60, "reg_lambda": 0}
    mean, sd = predict(fit(draw(2500, 0), "normal", validation=validation, booster=deep), fresh).T
    for side in fresh["x0"] > 0, fresh["x0"] < 0:
        assert np.std(((fresh["y"] - mean) / sd)[side]) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("loss", ["normal", "log_normal"])
def test_the_targets_unit_and_a_factor_in_the_weights_change_little(loss):
    rows = sample(rows=1000) | {"w": np.random.default_rng(0).uniform(1, 3, 1000)}
    spec = {"booster": QUICK, "columns": {"weight": "w"}}
    first, second = (
        predict(fit(rows | {"y": rows["y"] * unit, "w": rows["w"] * unit}, loss, **spec), rows)[:, 0] / unit
        for unit in (1, 7e6)
    )
    assert np.median(np.abs(second / first - 1)) < 0.01


def test_an_exposure_multiplies_the_mean_alone():
    rng = np.random.default_rng(0)
    x, years = rng.random(4000), rng.uniform(0.2, 3, 4000)
    rows = {"x": x, "years": years, "y": rng.poisson(years * np.exp(1 + x) * rng.gamma(2, 0.5, 4000))}
    model = fit(rows, "negative_binomial", columns={"exposure": "years"}, booster=QUICK)
    one, three = predict(model, {"x": [0.5, 0.5], "years": [1.0, 3.0]})
    np.testing.assert_allclose(three / one, [3, 1])
    np.testing.assert_allclose(one, [np.exp(1.5), 0.5], 0.2)


def test_a_margin_with_nothing_to_learn_does_no_harm():
    rng = np.random.default_rng(0)
    x = rng.random(2000)
    shares = predict(fit({"x": x, "y": rng.beta(8 * expit(2 * x - 1), 8 * expit(1 - 2 * x))}, "beta"), {"x": [0.5]})[0]
    assert shares[0] == pytest.approx(0.5, abs=0.04) and shares[1:3].max() < 0.002
    counts = predict(fit({"x": x, "y": rng.poisson(3 * x + 1)}, "negative_binomial"), {"x": [0.5]})[0]
    assert counts[0] == pytest.approx(2.5, rel=0.12) and counts[1] < 0.05


def test_a_column_of_the_loss_that_is_no_feature_is_named():
    rows, objective = sample(rows=100), typed("b * abs(z - y)")
    assert "uses column 'b', which is not a feature" in plan(rows, objective).warnings[0]
    known = plan(rows, objective, columns={"known": ["b"]})
    assert "b" in known.features and not known.warnings


@pytest.mark.parametrize("validation", [{}, None])
def test_costs_that_the_features_reveal_move_labels_and_leave_probabilities_true(validation):
    def draw(rows, seed):
        rng = np.random.default_rng(seed)
        x, amount = rng.normal(size=rows), np.exp(4 + rng.normal(size=rows))
        return {"x": x, "amount": amount, "lost": amount, "y": 1 * (rng.random(rows) < expit(x - 1.5))}

    params, fresh = {"false_negative": "lost", "false_positive": 20}, draw(5000, 1)
    model = fit(draw(8000, 0), "cost_sensitive", params, validation=validation)
    chance, truth = predict(model, fresh), expit(fresh["x"] - 1.5)
    for side in fresh["amount"] < 25, fresh["amount"] > 120:
        assert chance[side].mean() == pytest.approx(truth[side].mean(), abs=0.025)
    cheapest = truth * fresh["amount"] > (1 - truth) * 20
    assert np.mean((predict(model, fresh, "margin") > 0) == cheapest) > 0.92


@pytest.mark.parametrize("name", ["fine", "squared-logs", "errors"])
def test_the_comparison_is_by_the_true_loss(name):
    cost = COSTS[name]
    rows, _ = table(cost.law, 3000, np.random.default_rng(0))
    fresh, _ = table(cost.law, 20_000, np.random.default_rng(1))
    model = fit(rows, cost.objective, compare=True, booster=QUICK)
    found = model.report["comparison"]["differences"]["loss"]
    true = cost.value(fresh["y"].to_numpy(), None, predict(model, fresh, "margin")).mean()
    assert found["model"] == pytest.approx(true, rel=0.12) and found["outcome"] != "worse"
    assert found["plain"] < (3 if name == "fine" else 1.15) * true


SPREAD = typed("s + ((y - m) / exp(s))**2 / 2", margins=["m", "s"])


@pytest.mark.parametrize(
    ("objective", "spec", "words"),
    [
        (typed("y > z"), {}, "no minimum.*as z rises"),
        (typed("min(max(y - z, 0), 10)"), {}, "no minimum.*as z rises"),
        (typed("10 * (abs(y - z) > 3) - z"), {}, "no minimum.*as z rises"),
        (typed("(y - m)**2 / exp(s)", margins=["m", "s"]), {}, "no minimum"),
        (typed("(y + 1) * p", "binary"), {}, "one decision is best for both classes"),
        (typed("z**2 - z * log1p(y)**2"), {}, "Give `predict`"),
        (typed("abs(y - z) * (1 + ab)"), {}, "'ab' at character 19.*Did you mean"),
        (SPREAD, {"compare": True}, "`compare` cannot be used with several margins"),
        (SPREAD, {"booster": {"monotone": {"a": 1}}}, "several margins"),
        (SPREAD, {"columns": {"exposure": "a"}}, "An exposure"),
        (SPREAD | {"curvature": "exact"}, {}, "Exact curvature needs one margin"),
        (typed("y * exp(z) - z"), {"booster": {"monotone": {"a": 1}}}, "rises with the margin"),
        ({"loss": "squared"}, {"recipe": {"blur": 1}}, "no steps or caps"),
        ({"loss": "squared"}, {"columns": {"known": ["a"]}}, "does not use 'a'"),
        ({"loss": "beta"}, {}, "shares from 0 to 1"),
    ],
)
def test_only_what_cannot_be_done_is_refused_and_with_the_reason(objective, spec, words):
    with pytest.raises(InvalidInput, match=words):
        plan(sample(objective.get("task", "regression"), 200), objective, **spec)


@pytest.mark.parametrize("rows", [1, 3, 12, 60])
@pytest.mark.parametrize("loss", ["late_fine", "normal", "negative_binomial", "distribution"])
def test_tiny_and_constant_tables_train(loss, rows):
    for label in np.arange(rows) % 7 + 1.0, np.full(rows, 5.0):
        data = pl.DataFrame({"x": np.linspace(0, 1, rows).round(2) // 0.2 / 7, "y": label})
        assert 0.5 < predict(fit(data, loss), data).reshape(rows, -1)[:, 0].mean() < 10


@pytest.mark.parametrize(
    ("formula", "rest"),
    [("9 * (y > z) + max(z - y, 0)", 0), ("(z > y) * (z - 200)", 1e-6), ("-z * (z < y)", 5 - 1e-6)],
)
def test_on_whole_labels_a_step_is_served_just_where_it_turns(formula, rest):
    rows, _ = table("count", 1500, np.random.default_rng(0))
    rows = rows.with_columns(y=5 * pl.col("y") + 20)
    model = fit(rows, typed(formula), booster=QUICK, held=rows[:500], validation={"dataset": "held"})
    served, y = predict(model, rows[:500]), rows["y"][:500].to_numpy()
    np.testing.assert_allclose(served[served > 20] % 5, rest, atol=1e-9)
    assert model.card.metrics["loss"] == pytest.approx(
        plan(rows, typed(formula)).loss.values(y, served[:, None], {}).mean()
    )


def test_a_smooth_or_fractional_problem_is_not_rounded():
    whole, fractional = (table(law, 500, np.random.default_rng(0))[0] for law in ("count", "bell"))
    assert plan(whole, typed("1 - exp(-((y - z) / 3)**2)")).plain_link.calibration.rounding is None
    assert not plan(fractional, "late_fine").plain_link.calibration.moves_amounts


def test_under_a_fine_rows_that_seldom_claim_get_no_reserve():
    rng = np.random.default_rng(0)
    risky = rng.random(4000) < 0.5
    claims = (rng.random(4000) < np.where(risky, 0.8, 0.1)) * rng.normal(100, 10, 4000)
    rows = {"risky": 1 * risky, "other": rng.random(4000), "y": claims}
    reserve = predict(fit(rows, "late_fine", {"fine": 100, "early": 0.4}), rows)
    assert np.median(reserve[~risky]) == 0 and 110 < np.median(reserve[risky]) < 135


@pytest.mark.parametrize(
    "formula", ["(z * cost - y)**2", "(z - y / cost)**2", "cost * exp(z) - y * z", "(z + 9 * cost - y)**2"]
)
def test_a_column_that_takes_the_margin_off_the_targets_scale_needs_predict(formula):
    rows, _ = table("bell", 300, np.random.default_rng(0))
    with pytest.raises(InvalidInput, match=r"Through 'cost'.*off the target's scale"):
        plan(rows, typed(formula))
    assert plan(rows, typed(formula, predict="exp(z)" if "exp" in formula else "z")).loss.column_names


@pytest.mark.parametrize(
    "formula", ["cost * (z - y)**2", "50 * (y > z + cost) + abs(z - y)", "abs(z - y - cost)", "cost * (exp(z) - y * z)"]
)
def test_a_column_that_weighs_or_marks_up_does_not(formula):
    assert plan(table("bell", 300, np.random.default_rng(0))[0], typed(formula)).loss.column_names == {"cost": "cost"}


def test_a_validation_data_set_plays_no_part_in_the_spread():
    (rows, _), (held, _) = (table("bell", count, np.random.default_rng(count)) for count in (5000, 6000))
    model, calm = fit(rows, "normal", held=held, validation={"dataset": "held"}), held.filter(b="low")
    mean, spread = predict(model, calm).T
    assert np.std((calm["y"].to_numpy() - mean) / spread) == pytest.approx(1, abs=0.15)
