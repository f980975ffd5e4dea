"""`ordinal` against the laws that its classes came from."""

import numpy as np
import onnxruntime
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.exports import export
from lossforge.local import LocalModel
from lossforge.losses import evaluate
from lossforge.reporting import render_html
from lossforge.schemas.losses import LossQuery
from tests.support.samples import QUICK
from tests.support.training import fit, fit_again, plan, predict
from tests.truth.judge import MOST_REGRET

GRADES = ["AAA", "AA", "A", "BBB", "BB", "B", "CCC", "CC", "C", "D"]
UNEVEN = np.array([-3, -2.8, -1, -0.2, 0, 0.1, 1.5, 3, 4.5])
# Each gives the chance of each grade or a better one, for a row's centre and whether its region is noisy.
LAWS = {
    "proportional": lambda centre, noisy: expit(UNEVEN - centre),
    "spread": lambda centre, noisy: stats.norm.cdf((UNEVEN - centre) / np.where(noisy, 2.5, 0.7)),
    "skewed": lambda centre, noisy: stats.gumbel_r.cdf(UNEVEN - centre),
    "two-camps": lambda centre, noisy: expit((UNEVEN - 0.3 * centre - np.where(noisy, 3, -2)) * 2),
}


def draw(law, rows, seed):
    rng = np.random.default_rng(seed)
    (a, b, other), region = rng.uniform(-1, 1, (3, rows)), rng.integers(20, size=rows)
    at_most = LAWS[law]((2 * a + 2 * a * b + 0.5 * (region % 3))[:, None], region[:, None] < 6)
    number = (rng.random((rows, 1)) > at_most).sum(axis=1)
    table = {"a": a, "b": b, "other": other, "region": np.char.add("r", region.astype(str))}
    return table | {"y": np.array(GRADES)[number]}, number, np.diff(at_most, prepend=0, append=1)


def log_loss(number, chances):
    return -np.log(chances[np.arange(len(number)), number]).mean()


@pytest.mark.parametrize(("law", "validation"), [*((law, {}) for law in LAWS), ("spread", None)])
def test_probabilities_are_the_laws_own(law, validation):
    (rows, *_), (fresh, number, best) = draw(law, 8000, 0), draw(law, 20_000, 1)
    model = fit(rows, "ordinal", {"order": GRADES}, validation=validation)
    found, constant = predict(model, fresh), np.broadcast_to(best.mean(axis=0), best.shape)
    ours, least, most = (log_loss(number, each) for each in (found, best, constant))
    assert (ours - least) / (most - least) < MOST_REGRET
    np.testing.assert_allclose(found.sum(axis=1), 1)
    np.testing.assert_allclose(found.mean(axis=0), best.mean(axis=0), atol=0.02)
    assert validation is None or model.card.metrics["log_loss"] == pytest.approx(ours, abs=0.05)


def test_the_order_helps_and_the_figures_are_those_of_the_scored_rows():
    (rows, *_), (held, number, _) = draw("proportional", 2500, 0), draw("proportional", 4000, 1)
    model = fit(rows, "ordinal", {"order": GRADES}, held=held, validation={"dataset": "held"}, compare=True)
    found, metrics = predict(model, held), model.card.metrics
    assert metrics["log_loss"] == pytest.approx(log_loss(number, found))
    assert metrics["classes_off"] == pytest.approx(np.abs(found.argmax(axis=1) - number).mean())
    squares = [(found[:, : cut + 1].sum(axis=1) - (number <= cut)) ** 2 for cut in range(9)]
    assert metrics["ranked_probability"] == pytest.approx(np.mean(squares))
    comparison = model.report["comparison"]
    assert comparison["helped"] and comparison["differences"]["loss"]["model"] == pytest.approx(metrics["log_loss"])


def test_it_is_stored_explained_exported_and_trained_again_alike():
    rows, *_ = draw("spread", 1500, 0)
    trained = fit(rows, "ordinal", {"order": ", ".join(GRADES).lower()}, booster=QUICK, segments=["region"])
    bundle, served = Bundle.from_bytes(trained.to_bytes()), predict(trained, rows)
    assert bundle.card.classes == GRADES and "Classes off" in render_html("m", 1, bundle)
    np.testing.assert_array_equal(predict(bundle, rows), served)
    np.testing.assert_array_equal(predict(fit_again(bundle, rows), rows), served)

    parts = LocalModel(bundle).explain(pl.DataFrame(rows))
    np.testing.assert_allclose(
        parts["base"] + sum(parts["contributions"].values()), predict(bundle, rows, "margin"), 1e-4, 1e-3
    )
    session = onnxruntime.InferenceSession(export(bundle, "onnx").data)
    inputs = {each.name: rows[each.name][:, None] for each in session.get_inputs()}
    chances, labels = session.run(["prediction", "label"], inputs | {"region": inputs["region"].astype(object)})
    np.testing.assert_allclose(chances, served, 1e-6, 1e-9)
    assert list(labels[:, 0]) == list(np.array(GRADES)[served.argmax(axis=1)])


def test_numbers_are_in_order_of_value_unless_another_is_given():
    rows = {"a": np.arange(90.0), "y": np.tile([10, 9, -1], 30)}
    assert plan(rows, "ordinal").classes == ["-1", "9", "10"]
    turned = plan(rows, "ordinal", {"order": [11, 10, 9, -1]})
    assert turned.classes == ["10", "9", "-1"] and "No row has the class '11'" in turned.warnings[0]


def test_values_and_slopes_match_a_difference_of_two_chances():
    def exact(m, s):
        return -np.log(np.diff(expit((np.array([-np.inf, -1, 0.5, np.inf]) - m) / np.exp(s))))

    objective = {"loss": "ordinal", "params": {"cuts": [-1, 0.5]}}
    found = evaluate(LossQuery(objective=objective, label=[0, 1, 2], margin=[[0.3, -0.4]] * 3))
    np.testing.assert_allclose(found.loss, exact(0.3, -0.4))
    slopes = [(exact(0.3 + m, -0.4 + s) - exact(0.3 - m, -0.4 - s)) / 2e-6 for m, s in 1e-6 * np.eye(2)]
    np.testing.assert_allclose(found.gradient, np.transpose(slopes), 1e-6)


@pytest.mark.parametrize(
    ("classes", "params", "words"),
    [
        (["low", "mid", "high"], {}, "not all numbers.*List them in `order`"),
        (["low", "mid", "high", "top"], {"order": "low,mid,high"}, "leaves out classes of 'y': 'top'"),
        (["low", "mid", "high"], {"order": ["low", "mid", "low"]}, "3 or more different classes"),
        ([0, 1], {}, "has two classes"),
        ([1, 2, 3], {"cuts": [0, 1, 2]}, "3 classes need 2 cuts"),
        ([1, 2, 3], {"cuts": [1, 0]}, "rising numbers"),
    ],
)
def test_refusals_name_the_cause(classes, params, words):
    with pytest.raises(InvalidInput, match=words):
        plan({"a": np.arange(120.0), "y": classes * (120 // len(classes))}, "ordinal", params)
