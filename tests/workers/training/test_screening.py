"""Ids, copies and wild labels."""

import numpy as np
import polars as pl
import pytest

import lossforge
from lossforge_workers.training.screen import screen
from tests.support.samples import QUICK, rows_of, sample
from tests.support.training import fit, plan, predict

ROWS = 3000


def with_column(name, values, effect):
    """`effect` is how far the first two thirds of the values raise the target, in standard deviations."""
    table = sample(rows=ROWS)
    return table | {name: values, "y": table["y"] + effect * table["y"].std() * (values < np.quantile(values, 2 / 3))}


def numbering(kind):
    rng = np.random.default_rng(1)
    rising = rng.integers(1, 6, ROWS).cumsum()
    return {
        "counter": np.arange(ROWS),
        "rising": rising,
        "shuffled": rng.permutation(rising),
        "scattered": rng.choice(10**9, ROWS, replace=False),
    }[kind]


@pytest.mark.parametrize(
    ("name", "kind", "effect", "is_id"),
    [
        *((name, "shuffled", 3, True) for name in ("IDpol", "idpol", "PolicyID", "PolNum", "Vertrag-Nr.", "contract")),
        ("id_client", "scattered", 0, True),
        ("dossier", "rising", 0.5, True),
        ("dossier", "shuffled", 0, True),
        ("dossier", "rising", 3, False),
        ("mileage", "shuffled", 0.5, False),
        ("income", "scattered", 0, False),
        ("loan", "scattered", 1, False),
        ("idle_seconds", "scattered", 0, False),
        ("day_number", "counter", 0.5, False),
    ],
)
def test_whole_numbers_that_never_repeat(name, kind, effect, is_id):
    screened = screen(plan(with_column(name, numbering(kind), effect), "squared"))
    assert (screened.ids, name in screened.features) == ([name] * is_id, not is_id)


def test_an_id_that_was_found_is_in_batch_output_and_is_not_missed(tmp_path, recwarn):
    table = with_column("IDpol", numbering("rising"), 0.5)
    (tmp_path / "model").write_bytes(fit(table, "squared", booster=QUICK).to_bytes())
    model = lossforge.load(tmp_path / "model")
    assert model.predict(pl.DataFrame(table))["IDpol"].to_list() == table["IDpol"].tolist()
    assert model.predict(pl.DataFrame(table).drop("IDpol")).columns == ["prediction"]
    assert not recwarn
    assert "IDpol" in screen(plan(table, "squared", columns={"numeric": ["IDpol"]})).features


@pytest.mark.parametrize("loss", ["logistic", "squared", "softmax"])
@pytest.mark.parametrize("validation", [{}, {"fraction": 0.3}])
def test_copies_stay_on_one_side_whatever_their_ids(loss, validation):
    original = np.random.default_rng(0).integers(400, size=1200)
    table = rows_of(sample(loss, 400), original) | {"row_id": np.arange(1200), "loan_id": original + 7}
    screened = screen(plan(table, loss, validation=validation, columns={"id": ["row_id"]}))
    assert all(not set(original[fold.train]) & set(original[fold.held]) for fold in screened.folds)
    assert screened.ids == ["row_id", "loan_id"]
    assert f"{1200 - len(set(original))} rows are copies" in " ".join(screened.warnings)
    assert screen(plan(table, loss, recipe={"split_copies": True})).groups is None


def repeating_by_chance():
    rng = np.random.default_rng(0)
    city, plan_, age = rng.integers([[200], [3], [60]], size=(3, ROWS))
    names = np.char.add("c", city.astype(str))
    yield "few cells", {"plan": plan_, "kind": city % 4, "y": 1 * (rng.random(ROWS) < 0.1 + plan_ / 4)}
    yield "a price list", {"city": names, "y": np.sin(city)}
    yield "one fact, four ways", {"city": names, **{f"fact{k}": np.sin(k * city) for k in (1, 2, 3)}, "y": age % 2}
    yield "rare events", {"age": age, "city": names, "y": 1 * (rng.random(ROWS) < 0.05)}
    idle = rng.random(ROWS) < 0.3
    yield "idle customers", {name: np.where(idle, 0, rng.random(ROWS)) for name in ("calls", "spend", "y")}


@pytest.mark.parametrize("table", [pytest.param(table, id=name) for name, table in repeating_by_chance()])
def test_rows_that_repeat_by_chance_are_no_copies(table):
    assert screen(plan(table, "squared")).groups is None


@pytest.mark.parametrize(("times", "left_out"), [(45, False), (55, True)])
def test_a_label_is_wild_only_far_beyond_all_others(times, left_out):
    table = sample()
    middle = np.median(table["y"])
    table["y"][table["y"].argmax()] = middle + times * (np.sort(table["y"])[-2] - middle)
    assert len(plan(table, "squared").data) == 600 - left_out
    assert len(plan(table, "squared", recipe={"keep_wild": True}).data) == len(plan(table, "absolute").data) == 600


@pytest.mark.parametrize("size", [2e5, 1e7])
def test_a_small_segment_of_huge_labels_is_learnt(size):
    table, huge = sample(rows=2000), np.arange(2000) < 35
    table |= {"kind": np.where(huge, "corporate", table["kind"]), "y": np.where(huge, size, table["y"])}
    assert np.median(predict(fit(table, "absolute"), table)[huge]) == pytest.approx(size, rel=0.1)


def test_labels_out_of_reach_neither_freeze_a_robust_loss_nor_drag_it_along():
    table, fresh = sample(rows=2000), sample(rows=2000, seed=1)
    huge = np.arange(2000) < 20
    table |= {"kind": np.where(huge, "corporate", table["kind"]), "y": np.where(huge, 1e9, table["y"])}
    assert len(plan(table, "squared").data) == 2000
    for scale in "linear", None:
        assert np.abs(predict(fit(table, "absolute", recipe={"scale": scale}), fresh) / fresh["y"] - 1).mean() < 0.3


@pytest.mark.parametrize("decimals", [1, 6])
def test_copies_that_a_join_has_varied_stay_together(decimals):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5, 1500)).round(decimals)
    loans = {f"x{k}": values for k, values in enumerate(x)} | {"y": 1 * (x[0] + 2 * rng.normal(size=1500) > 1)}
    chosen = rng.permutation(np.arange(1500).repeat(rng.integers(1, 7, 1500)))
    joined = {name: values[chosen] for name, values in loans.items()}
    joined |= {"payment": rng.gamma(2, 50, len(chosen)).round(2), "channel": rng.choice(["web", "app"], len(chosen))}
    model = fit(joined, "logistic", booster=QUICK)
    assert any("copies of other rows, but for 'payment', 'channel'" in warning for warning in model.card.warnings)
    assert model.card.metrics["auc"] < 0.75


def test_rows_that_share_a_place_but_not_their_label_are_no_copies():
    rng = np.random.default_rng(0)
    (north, east), place, size = rng.random((2, 900)), rng.integers(900, size=4000), rng.random(4000)
    table = {"north": north[place], "east": east[place], "size": size}
    table["y"] = 1 * (rng.normal(size=900)[place] + size + rng.normal(size=4000) > 0.5)
    assert not any("copies" in warning for warning in fit(table, "logistic", booster=QUICK).card.warnings)


@pytest.mark.parametrize(("value", "left_out"), [(9_999_999, True), (2_500_000, False)])
def test_many_far_labels_are_named_and_left_out_only_if_they_are_nines(value, left_out):
    table = sample(rows=3000)
    table["y"][:40] = value
    found = plan(table, "squared")
    assert "and 37 more like them" in found.warnings[0] and len(found.data) == 3000 - 40 * left_out
