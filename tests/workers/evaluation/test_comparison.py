import numpy as np
import pytest
from pytest import approx
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from lossforge.schemas.specs import Threshold, TrainSpec
from lossforge_workers.evaluation.comparison import compare
from lossforge_workers.evaluation.threshold import choose_threshold
from tests.support.scored import outcomes, two_classes
from tests.support.training import store


def compared(model, plain, table=None, groups=None, **spec):
    spec = TrainSpec(dataset="d", target="y", objective={"loss": "absolute"}, **spec)
    return compare(model, plain, table, groups, spec)


def by_absolute_error(errors, **more):
    return outcomes("regression", np.zeros(len(errors)), errors, loss=np.abs(errors), **more)


@pytest.mark.parametrize("rows", [300, 5000])
def test_the_interval_of_a_mean_is_the_paired_t_interval(rows):
    random = np.random.default_rng(0)
    shared = random.gamma(2, 5, rows)
    model, plain = shared + random.random(rows), shared + random.random(rows) + 0.1
    found = compared(by_absolute_error(model), by_absolute_error(plain)).differences["mae"]
    low, high = stats.ttest_rel(model, plain).confidence_interval()
    assert found.difference == approx((model - plain).mean())
    assert (found.low, found.high) == approx((low, high), abs=0.1 * (high - low))


def test_the_interval_of_the_auc_is_scipys_bootstrap():
    random = np.random.default_rng(0)
    signal = random.normal(size=1500)
    y = (random.random(1500) < expit(2 * signal)).astype(float)
    model, plain = (expit(signal + random.normal(0, noise, 1500)) for noise in (0.3, 0.6))
    found = compared(outcomes("binary", y, model), outcomes("binary", y, plain)).differences["auc"]
    low, high = stats.bootstrap(
        (y, model, plain),
        lambda y, a, b: roc_auc_score(y, a) - roc_auc_score(y, b),
        paired=True,
        vectorized=False,
        n_resamples=300,
        method="percentile",
        rng=0,
    ).confidence_interval
    assert (found.low, found.high) == approx((low, high), abs=0.15 * (high - low))
    assert found.outcome == "better"


@pytest.mark.parametrize(
    ("change", "outcome", "words"),
    [(-0.2, "better", "This loss helped"), (0.2, "worse", "did worse than squared"), (0, "unclear", "did not help")],
)
def test_verdicts(change, outcome, words):
    errors = np.random.default_rng(0).uniform(1, 2, 400)
    found = compared(by_absolute_error(errors[::-1] + change), by_absolute_error(errors))
    assert (found.decided_by, found.differences["loss"].outcome) == ("loss", outcome)
    assert words in found.verdict and found.helped == (outcome == "better")


def test_equal_models_seldom_seem_to_differ():
    errors = np.random.default_rng(0).gamma(2, 1, (100, 2, 80))
    assert sum(compared(*map(by_absolute_error, pair)).helped for pair in errors) <= 7


def test_the_luck_of_a_threshold_is_not_taken_for_a_difference():
    rule, random, clear = Threshold(recall=0.8), np.random.default_rng(0), 0
    for signal in random.normal(-1.5, 1.3, (50, 300)):
        y = random.random(300) < expit(signal)
        pair = [outcomes("binary", y, expit(signal + random.normal(0, 0.25, 300)), rule=rule) for _ in range(2)]
        pair = [each.with_threshold(choose_threshold(each, rule)[0].value) for each in pair]
        clear += compared(*pair, threshold=rule).differences["precision"].outcome != "unclear"
    assert clear <= 5


def test_a_better_ranking_wins_on_cost():
    rule = Threshold(costs={"false_negative": 5, "false_positive": 1})
    model = two_classes(2000, rule=rule)
    plain = outcomes("binary", model.actual, model.expected[::-1], model.weight, rule=rule)
    found = compared(
        *(each.with_threshold(choose_threshold(each, rule)[0].value) for each in (model, plain)), threshold=rule
    )
    assert (found.helped, found.decided_by) == (True, "cost")


def test_a_few_rows_give_no_verdict():
    found = compared(by_absolute_error(np.ones(4)), by_absolute_error(np.full(4, 2.0)))
    assert not found.helped and "too little" in found.verdict and found.differences["mae"].low is None


@pytest.mark.parametrize("scheme", ["group", "time"])
def test_rows_that_depend_on_each_other_are_resampled_together(scheme):
    random = np.random.default_rng(0)
    key = random.permutation(np.arange(40).repeat(25))
    table = store({"key": key, "other": key})
    effects = random.uniform(1, 2, 40)
    model, plain = by_absolute_error(effects[key]), by_absolute_error(np.full(1000, 1.5))
    found = compared(model, plain, table, key, validation={scheme: "key"}).differences["mae"]
    assert found.high - found.low == approx(2 * 1.96 * stats.sem(effects), rel=0.15)
