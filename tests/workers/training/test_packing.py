"""Large tables reach XGBoost as bins, in another order. The oracle is XGBoost on the rows as they are."""

import numpy as np
import pytest

from lossforge.tasks import cutoffs
from tests.support.samples import QUICK, sample
from tests.support.training import fit, predict

ROWS = 12_000
UNSAMPLED = QUICK | {"max_depth": 4, "subsample": 1, "colsample_bynode": 1}


@pytest.fixture
def both(monkeypatch):
    """The plain model and the packed one."""

    def fit_both(*args, **spec):
        plain = fit(*args, **spec)
        monkeypatch.setattr(cutoffs, "PACKED_FROM_ROWS", 1000)
        return plain, fit(*args, threads=2, **spec)

    return fit_both


@pytest.mark.parametrize(
    ("loss", "values", "max_bin"), [("squared", 200, 256), ("focal", 1000, 1024), ("softmax", 7, 8), ("poisson", 2, 2)]
)
def test_with_a_bin_for_each_value_the_model_and_its_curve_are_the_same(both, loss, values, max_bin):
    table, fresh = sample(loss, ROWS), sample(loss, 2000, seed=1)
    for rows in table, fresh:
        rows |= {name: np.floor(rows[name] * values) - 3 for name in "ab"} | {"w": 1 + rows["a"]}
    booster = UNSAMPLED | {"max_bin": max_bin}
    plain, packed = both(table, loss, validation=None, booster=booster, columns={"weight": "w", "ignore": ["kind"]})
    np.testing.assert_allclose(predict(packed, fresh), predict(plain, fresh), 1e-4, 1e-6)
    np.testing.assert_allclose(*(model.card.curves.train["loss"] for model in (packed, plain)), 1e-5)


def test_gaps_lose_nothing_and_are_served_as_they_were_trained(both):
    def table(seed):
        rows, chance = sample(rows=20_000, seed=seed), np.random.default_rng(seed + 9).random((2, 20_000))
        rows["y"] = rows["y"] + 400 * (chance[0] < 0.02)
        return rows | {name: np.where(gap < 0.02, np.nan, rows[name]) for name, gap in zip("ab", chance, strict=True)}

    fresh = table(1)
    models = both(table(0), "squared", held=fresh, validation={"dataset": "held"}, booster=QUICK | {"max_depth": 4})
    plain, packed = (np.mean((predict(model, fresh) - fresh["y"]) ** 2) for model in models)
    assert (models[1].forest.splits["threshold"] > 1e38).any()
    assert packed == pytest.approx(min(models[1].card.curves.validation["loss"]), rel=1e-6)
    assert packed < 1.005 * plain


def test_a_very_common_value_is_kept_apart_from_its_neighbours(both):
    rng = np.random.default_rng(0)
    amount = np.where(rng.random(ROWS) < 0.7, 0, rng.normal(size=ROWS))
    _, packed = both({"amount": amount, "y": 1.0 * (amount == 0)}, "squared", validation=None, booster=UNSAMPLED)
    np.testing.assert_allclose(predict(packed, {"amount": amount}), amount == 0, atol=0.01)


def test_a_monotone_constraint_holds(both):
    _, packed = both(sample(rows=ROWS), "fair", validation=None, booster=QUICK | {"monotone": {"a": 1}})
    line = predict(packed, {"a": np.linspace(-1, 2, 500), "b": np.full(500, 0.5), "kind": ["north"] * 500})
    assert (np.diff(line) >= 0).all()
    assert line[-1] > 2 * line[0]


def test_a_table_with_nothing_to_learn_gives_a_constant(both):
    rows = {"flag": np.where(np.arange(ROWS) % 2, 1.0, np.nan), "y": np.full(ROWS, 3.0)}
    np.testing.assert_allclose(predict(both(rows, "squared", validation=None, booster=QUICK)[1], rows), 3)
