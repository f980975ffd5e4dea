"""`distribution` and `survival` against the laws that their data came from."""

import itertools

import numpy as np
import pytest
from scipy import stats

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.exports import export
from lossforge.reporting import render_html
from lossforge.tasks.censoring import brier_scores, concordance_of, kaplan_meier
from tests.support.samples import QUICK, sample
from tests.support.training import fit, plan, predict
from tests.truth.judge import MOST_REGRET

LEVELS = np.arange(1, 20) / 20
# Each gives the quantile at level u, for a row's two features.
LAWS = {
    "signed": lambda u, a, noisy: 20 * a - 12 + np.where(noisy, 6, 1.5) * stats.t.ppf(u, 4),
    "skewed": lambda u, a, noisy: np.exp(3 + 2 * a + np.where(noisy, 0.9, 0.3) * stats.norm.ppf(u)),
    "counts": lambda u, a, noisy: stats.nbinom.ppf(u, size := np.where(noisy, 1, 20), size / (size + np.exp(3 * a))),
    "mostly-zero": lambda u, a, noisy: stats.gamma.ppf(np.maximum(1 - (1 - u) / (0.1 + 0.6 * a), 0), 2) * 400,
    "shares": lambda u, a, noisy: np.clip(a + np.where(noisy, 0.4, 0.15) * stats.norm.ppf(u), 0, 1),
}


def draw(law, rows, seed):
    rng = np.random.default_rng(seed)
    a, other, u = rng.random((3, rows))
    depot = rng.integers(20, size=rows)
    table = {"a": a, "other": other, "depot": np.char.add("d", depot.astype(str))}
    return table | {"y": LAWS[law](u, a, depot < 6)}, depot < 6


def pinball(y, quantiles):
    excess = y[:, None] - quantiles
    return np.maximum(excess * LEVELS, excess * (LEVELS - 1)).mean()


@pytest.mark.parametrize(("law", "validation"), [*((law, {}) for law in LAWS), ("skewed", None)])
def test_quantiles_and_chances_are_the_laws_own(law, validation):
    (rows, _), (fresh, noisy) = draw(law, 9000, 0), draw(law, 20_000, 1)
    model = Bundle.from_bytes(fit(rows, "distribution", validation=validation).to_bytes())
    y, margins, answers = fresh["y"], predict(model, fresh, "margin"), model.link.answers
    found, best = answers.quantiles(margins, LEVELS), LAWS[law](LEVELS, fresh["a"][:, None], noisy[:, None])
    constant = pinball(y, np.quantile(y, LEVELS))
    assert (pinball(y, found) - pinball(y, best)) / (constant - pinball(y, best)) < MOST_REGRET
    np.testing.assert_array_equal(predict(model, fresh), found[:, 9])

    for segment in noisy, ~noisy, fresh["a"] < 0.3:
        covered, truly = (((y >= each[:, 0]) & (y <= each[:, -1]))[segment].mean() for each in (found, best))
        assert covered == pytest.approx(truly, abs=0.035)
    for value in np.quantile(y, [0.1, 0.7, 0.95], method="lower"):
        share = (y > value).mean()
        error = np.sqrt(share * (1 - share) / 1800)  # the shape comes from that many held-out rows
        assert answers.above(margins, value).mean() == pytest.approx(share, abs=3 * error)
    if validation is not None:
        assert model.card.metrics["pinball"] == pytest.approx(pinball(y, found), rel=0.12)

    far = answers.quantiles(margins, [1e-6, *LEVELS, 1 - 1e-6])
    assert (np.diff(far) >= 0).all() and (law == "signed" or far.min() >= 0)
    assert law != "shares" or far.max() == 1
    assert law != "counts" or not (far % 1).any()
    assert law != "mostly-zero" or np.mean(found == 0) == pytest.approx(np.mean(best == 0), abs=0.02)


def test_fixed_quantiles_never_go_below_zero_for_a_target_that_cannot():
    rows, _ = draw("mostly-zero", 3000, 0)
    assert predict(fit(rows, "quantile", {"level": [0.05, 0.5, 0.95]}, booster=QUICK), rows).min() == 0
    assert predict(fit(rows | {"y": rows["y"] - 1}, "quantile", {"level": 0.3}, booster=QUICK), rows).min() < 0


def lives(rows, seed, whole):
    """Weibull times, over half of them cut short, and sooner where `b` is high."""
    rng = np.random.default_rng(seed)
    a, b = rng.random((2, rows))
    scale = 20 * np.exp(2 * a)
    end, cut = scale * rng.weibull(1.5, rows), rng.exponential(70 - 50 * b)
    end, cut = (np.ceil(end), np.ceil(cut)) if whole else (end, cut)
    return {"a": a, "b": b, "y": np.minimum(end, cut), "ended": np.where(end <= cut, "Yes", "no")}, scale


@pytest.mark.parametrize("whole", [False, True])
def test_survival_learns_the_times_that_censoring_hides(whole):
    (rows, _), (fresh, scale) = lives(9000, 0, whole), lives(10_000, 1, whole)
    model = fit(rows, "survival", columns={"event": "ended"}, segments=["b"])
    margins = predict(model, fresh, "margin")
    for time in 5, 20, 60:
        errors = model.link.answers.above(margins, time) - stats.weibull_min.sf(time, 1.5, scale=scale)
        assert np.abs(errors).mean() < 0.03
    assert np.median(predict(model, fresh) / (scale * np.log(2) ** (1 / 1.5))) == pytest.approx(1, abs=0.07)

    metrics, best = model.card.metrics, concordance_of(fresh["y"], fresh["ended"] == "Yes", np.ones(10_000), scale)
    assert metrics["concordance"] == pytest.approx(best, abs=0.025) and "r2" not in metrics
    assert metrics["actual_to_expected"] == pytest.approx(1, abs=0.05)
    for band in (band for horizon in model.report["survival"]["horizons"] for band in horizon["bands"]):
        assert band["actual"] == pytest.approx(band["expected"], abs=0.09)
    assert "Kaplan-Meier" in render_html("m", 1, model) and not model.card.warnings
    with pytest.raises(InvalidInput, match="Only a bundle"):
        export(model, "onnx")


def test_survival_where_most_never_end_and_the_rest_end_early():
    def loans(rows, seed):
        rng = np.random.default_rng(seed)
        risk, cut = rng.random(rows), rng.integers(6, 61, rows)
        ever = 1 / (1 + np.exp(3.5 - 3 * risk))
        end = np.where(rng.random(rows) < ever, np.ceil(rng.gamma(3, 3, rows)), np.inf)
        return {"risk": risk, "y": np.minimum(end, cut), "ended": end <= cut}, ever

    model, (fresh, ever) = fit(loans(10_000, 0)[0], "survival", columns={"event": "ended"}), loans(10_000, 1)
    for month in 3, 12, 55:
        found = 1 - model.link.answers.above(predict(model, fresh, "margin"), month)
        errors = found - ever * stats.gamma.cdf(month, 3, scale=3)
        assert abs(errors.mean()) < 0.012 and np.abs(errors).mean() < 0.025


def test_the_event_may_be_named_as_a_parameter():
    planned = plan(lives(100, 0, False)[0], "survival", {"event": "ended"})
    assert planned.spec.columns.event == "ended" and list(planned.features) == ["a", "b"]


def test_censored_estimates_match_their_definitions():
    rng = np.random.default_rng(0)
    time, ended, weight = rng.integers(1, 12, 80) * 1.0, rng.random(80) < 0.6, rng.integers(1, 4, 80)
    lasting, at = rng.integers(10, size=80) / 10, np.array([3.0, 6.5])

    repeated = stats.CensoredData.right_censored(time.repeat(weight), ~ended.repeat(weight))
    np.testing.assert_allclose(kaplan_meier(time, ended, 1.0 * weight, at), stats.ecdf(repeated).sf.evaluate(at))

    pairs = [
        (weight[i] * weight[j], (lasting[i] < lasting[j]) + (lasting[i] == lasting[j]) / 2)
        for i, j in itertools.permutations(range(80), 2)
        if ended[i] and (time[i] < time[j] or (time[i] == time[j] and not ended[j]))
    ]
    wanted = np.average([right for _, right in pairs], weights=[size for size, _ in pairs])
    assert concordance_of(time, ended, 1.0 * weight, lasting) == pytest.approx(wanted)

    # Of a prediction that is the same for all, the score is the plain one under Kaplan-Meier's estimate.
    alive = kaplan_meier(time, ended, 1.0 * weight, at)
    scores = np.average(brier_scores(time, ended, 1.0 * weight, np.full((80, 2), 0.7), at), axis=0, weights=weight)
    np.testing.assert_allclose(scores, alive * 0.3**2 + (1 - alive) * 0.7**2)


@pytest.mark.parametrize(
    ("loss", "params", "columns", "words"),
    [
        ("survival", {}, {}, "Name `columns.event`"),
        ("survival", {}, {"event": "a"}, "holds 0.6.*1 if its time ended"),
        ("survival", {}, {"event": "never"}, "No row's time has ended"),
        ("squared", {}, {"event": "never"}, "goes with the loss `survival`"),
        ("distribution", {"floor": 500}, {}, "floor must be at most the least label"),
        ("distribution", {"whole": True}, {}, "1 if every label is whole"),
        ("distribution", {}, {"offset": "a"}, "cannot be used with a whole distribution"),
    ],
)
def test_refusals_name_the_cause(loss, params, columns, words):
    with pytest.raises(InvalidInput, match=words):
        plan(sample(rows=100) | {"never": [0] * 100}, loss, params, columns=columns)
