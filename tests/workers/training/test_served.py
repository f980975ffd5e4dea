"""What is served is true of fresh rows: its level, its threshold, its scale, and its answer for a new category."""

import numpy as np
import pytest
from scipy.special import expit

from lossforge.scoring import Predictor
from lossforge.scoring.explain import Explainer
from lossforge.tables import Notes
from lossforge.tasks import cutoffs
from tests.support.samples import QUICK, sample
from tests.support.training import fit, fit_again, predict, store


def loans(rows, first, last, rise_from, seed):
    """The default rate rises from 5% to 13%, and stays there."""
    rng = np.random.default_rng(seed)
    day, debt = np.sort(rng.integers(first, last, rows)), rng.normal(size=rows)
    chance = expit(debt - 3.4 + 1.15 * (day >= rise_from))
    table = {"day": np.datetime64("2023-01-01") + day, "debt": debt, "cost": rng.uniform(1, 9, rows)}
    return table | {"y": 1 * (rng.random(rows) < chance)}, chance


@pytest.mark.parametrize(
    ("objective", "rise_from"),
    [
        ({"loss": "logistic"}, 290),
        ({"loss": "focal"}, 325),
        ({"loss": "cost_sensitive", "params": {"false_negative": "cost"}}, 290),
    ],
)
def test_after_a_rise_the_future_gets_the_new_level_and_the_report_shows_the_rise(objective, rise_from):
    (table, _), (future, chance) = loans(30_000, 0, 365, rise_from, 0), loans(10_000, 365, 450, rise_from, 1)
    model = fit(table, objective, validation={"time": "day"}, threshold={"approval_rate": 0.8})
    served = predict(model, future)
    assert served.mean() == pytest.approx(chance.mean(), rel=0.15)
    assert (served < model.card.threshold).mean() == pytest.approx(0.8, abs=0.025)
    assert model.card.metrics["actual_to_expected"] > 1.5


def test_out_of_time_a_real_season_is_kept():
    day = np.datetime64("2021-01-01") + np.sort(np.random.default_rng(0).integers(1100, size=4000))
    december = day.astype("M8[M]").astype(int) % 12 == 11
    model = fit({"day": day, "y": 10.0 * december}, "squared", validation={"time": "day"})
    later = {"day": np.array(["2024-06-15", "2024-12-15"], "M8[D]")}
    np.testing.assert_allclose(predict(model, later), [0, 10], atol=1)


@pytest.mark.parametrize("levels", [2, 6, 40, 900])
@pytest.mark.parametrize("blanks", [True, False])
def test_an_unseen_level_counts_as_an_average_one(levels, blanks):
    rng = np.random.default_rng(levels)
    code, blank = rng.integers(levels, size=4000), blanks & (rng.random(4000) < 0.05)
    effect = np.where(blank, 60, np.where(code % 2, 10, -10))
    shop = [None if gap else f"s{number}" for number, gap in zip(code, blank, strict=True)]
    model = fit({"shop": shop, "a": rng.random(4000), "y": effect + rng.normal(size=4000)}, "squared")
    new, empty = predict(model, {"shop": ["new", None], "a": [0.5, 0.5]})
    assert new == pytest.approx(effect.mean() if levels < 900 else 0, abs=3 if levels == 900 else 1.5)
    assert empty == (pytest.approx(60, abs=2) if blanks else new)


@pytest.mark.parametrize("packed_from", [10**9, 1000])
def test_rare_gaps_that_only_widen_an_interval_are_seen_at_any_size(monkeypatch, packed_from):
    def table(seed):
        rng = np.random.default_rng(seed)
        (a, b), gap = rng.random((2, 20_000)), rng.random(20_000) < 0.02
        return {"a": a, "b": np.where(gap, np.nan, b), "y": 10 * a + np.where(gap, 5, 0.3) * rng.normal(size=20_000)}

    monkeypatch.setattr(cutoffs, "PACKED_FROM_ROWS", packed_from)
    fresh, booster = table(1), {"max_depth": 3, "learning_rate": 0.15, "min_child_weight": 100}
    low, _, high = predict(fit(table(0), "quantile", {"level": [0.05, 0.5, 0.95]}, booster=booster), fresh).T
    assert ((low <= fresh["y"]) & (fresh["y"] <= high))[np.isnan(fresh["b"])].mean() > 0.8


@pytest.mark.parametrize("kind", ["exp", "sinh"])
@pytest.mark.parametrize("validation", [{}, None])
def test_on_a_log_scale_margins_and_reasons_stay_in_the_targets_unit(kind, validation):
    table = sample(rows=1500)
    table["y"] = table["y"] ** 5 * (1 if kind == "exp" else table["b"] > 0.1)
    model = fit(table, "absolute", validation=validation, booster={"max_depth": 3, "monotone": {"a": 1}})
    assert (model.card.scale.kind, model.card.spec["recipe"]["scale"]) == (kind, "log")
    predictor, served = Predictor(model), predict(model, table)
    explainer = Explainer(predictor)
    parts = explainer.contributions(predictor.cells(store(table).read(predictor.fields), Notes()))
    np.testing.assert_array_equal(predict(model, table, "margin"), served)
    np.testing.assert_allclose(explainer.base + parts.sum(axis=(1, 2)), served, 1e-4, 1e-4 * explainer.base[0])
    line = predict(model, {"a": np.linspace(0, 1, 99), "b": [0.5] * 99, "kind": ["east"] * 99})
    assert (np.diff(line) >= 0).all() and line[-1] > 100 * abs(line[0])
    assert kind == "sinh" or line[0] > 0  # only `sinh` can reach 0 and below
    np.testing.assert_array_equal(predict(fit_again(model, table), table), served)


def test_a_wide_target_whose_effects_add_keeps_the_linear_scale():
    a, b, noise = np.random.default_rng(0).random((3, 2000))
    assert fit({"a": a, "b": b, "y": 100 * a**3 + 20 * b + noise}, "squared", booster=QUICK).card.scale.kind == "linear"


@pytest.mark.parametrize("scale", ["linear", None])
def test_linex_finds_each_groups_own_best_value(scale):
    rng = np.random.default_rng(0)
    group, centres = rng.integers(5, size=3000), np.array([2, 7, 26, 95, 340])
    y = centres[group] * np.exp(rng.normal(0, 0.08, 3000))
    model = fit({"group": group, "y": y}, "linex", {"scale": 20}, recipe={"scale": scale})
    best = [20 * np.log(np.exp(y[group == number] / 20).mean()) for number in range(5)]
    np.testing.assert_allclose(predict(model, {"group": np.arange(5)}), best, rtol=0.05, atol=1)


def test_a_change_of_level_in_the_last_weeks_is_served():
    (table, _), (fresh, chance) = loans(20_000, 0, 900, 855, 0), loans(10_000, 900, 990, 855, 1)
    served = predict(fit(table, "logistic", validation={"time": "day"}), fresh)
    assert served.mean() == pytest.approx(chance.mean(), rel=0.2)


@pytest.mark.parametrize("seasonal", [False, True])
def test_months_count_only_if_their_effect_repeats(seasonal):
    rng = np.random.default_rng(3)
    day, x = rng.integers(0, 900, 8000), rng.normal(size=8000)
    effect = 6 * np.sin(2 * np.pi * day / 365) if seasonal else 8 * (day > 790)
    table = {"day": np.datetime64("2022-01-01") + day, "x": x, "y": 40 + 6 * x + effect + rng.normal(0, 4, 8000)}
    model = fit(table, "quantile", {"level": 0.9}, validation={"time": "day"}, booster=QUICK)
    assert model.card.spec["recipe"]["months"] == seasonal
