"""Every job holds its fit against a constant and against plain boosting."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from lossforge_workers.training import choose, choose_settings
from lossforge_workers.training.check import FailedCheck
from tests.support.samples import sample
from tests.support.training import fit, fit_again, predict

HOPELESS = {"base_margin": 1e5, "rounds": 3, "learning_rate": 0.1}


def test_the_marks_are_the_losses_that_they_claim_to_be():
    table, held = sample(), sample(rows=900, seed=1)
    model = fit(table, "squared", held=held, validation={"dataset": "held"}, recipe={"scale": "linear"})
    checks = model.report["checks"]
    assert checks["constant"] == pytest.approx(np.mean((held["y"] - table["y"].mean()) ** 2))
    assert checks["model"] == pytest.approx(np.mean((held["y"] - predict(model, held)) ** 2))
    assert checks["model"] < checks["reference"] < checks["constant"] / 2 and not checks["retries"]


def test_a_model_worse_than_a_constant_is_never_published():
    with pytest.raises(FailedCheck, match=r"best constant's is .* not published.*booster.base_margin"):
        fit(sample(), "squared", booster=HOPELESS)
    assert fit(sample(), "squared", booster=HOPELESS, validation=None).card.rounds == 3


def test_the_users_settings_stand_even_where_they_lose():
    given = {"rounds": 3, "learning_rate": 0.01, "max_depth": 1}
    card = fit(sample(), "squared", booster=given).card
    assert {name: card.spec["booster"][name] for name in given} == given
    assert "plain boosting reaches" in " ".join(card.warnings)


def test_a_fit_that_loses_is_tried_another_way_and_can_be_sent_again(monkeypatch):
    stumps = choose_settings.SHALLOW | {"max_depth": 1}
    monkeypatch.setattr(choose, "race", lambda first: [replace(first, shape=stumps)])
    a, b = np.random.default_rng(0).uniform(-1, 1, (2, 2000))
    table = {"a": a, "b": b, "y": a * b}
    model = fit(table, "squared")
    assert "loses to plain boosting" in model.report["checks"]["retries"][0]
    assert model.card.metrics["r2"] > 0.95 and not model.card.warnings
    np.testing.assert_array_equal(predict(fit_again(model, table), table), predict(model, table))


@pytest.mark.parametrize(
    ("given", "words"), [({"learning_rate": 0.01}, "More rounds did better"), ({"rounds": 40}, "A faster rate did")]
)
def test_a_fit_that_runs_out_of_rounds_goes_further(monkeypatch, given, words):
    monkeypatch.setattr(choose_settings, "MOST_ROUNDS", 100)
    # As if the race had found that the fit has hardly any way to go.
    slow = partial(choose_settings.choose_settings, shape=choose_settings.SHALLOW, distance=0.1)
    monkeypatch.setattr(choose, "choose_settings", lambda plan, width, *_: slow(plan, width))
    model = fit(sample(), "squared", booster=given)
    assert words in model.report["checks"]["retries"][0]
    assert {name: model.card.spec["booster"][name] for name in given} == given and not model.card.warnings


def test_pure_noise_gives_a_near_constant_and_says_so():
    table = sample() | {"y": np.random.default_rng(1).normal(size=600)}
    model = fit(table, "squared")
    assert predict(model, table).std() < 0.1 and "within chance of a constant" in " ".join(model.card.warnings)


def test_a_model_that_labels_no_row_positive_says_so():
    table = sample(rows=3000)
    table["y"] = 1 * (np.random.default_rng(1).random(3000) < table["a"] / 8)
    assert "labels none" in " ".join(fit(table, "logistic").card.warnings)
    assert "labels none" not in " ".join(fit(table, "logistic", threshold={"recall": 0.5}).card.warnings)
