import numpy as np
import pytest

from lossforge.errors import InvalidInput
from tests.support.data import case_file
from tests.support.samples import sample
from tests.support.training import plan


@pytest.mark.parametrize(
    ("loss", "change", "spec", "words"),
    [
        ("squared", {}, {"target": "yy"}, "no column 'yy'"),
        ("squared", {}, {"target": "kind"}, "kind"),
        ("squared", {}, {"columns": {"ignore": ["a", "b", "kind"]}}, "No column is left"),
        ("squared", {}, {"columns": {"weight": "y"}}, "both the target and weight"),
        ("squared", {}, {"columns": {"numeric": ["kind"]}}, "kind"),
        ("squared", {}, {"columns": {"exposure": "a"}}, "logarithm"),
        ("squared", {"w": [1, 1, -2] * 200}, {"columns": {"weight": "w"}}, "'w' holds -2.0 on row 3"),
        ("squared", {"w": [1, None, 1] * 200}, {"columns": {"weight": "w"}}, "'w' is blank on row 2"),
        ("poisson", {"e": [1, 0, 1] * 200}, {"columns": {"exposure": "e"}}, "exposure above 0"),
        ("poisson", {}, {"columns": {"offset": "a"}, "booster": {"base_margin": 400}}, "a logarithm"),
        ("squared", {"y": [1.0, 2.0, 3e38] * 200}, {}, "larger unit"),
        ("squared", {"y": ["no claim" if n % 3 else str(n) for n in range(600)]}, {}, "'no claim' in 400 rows"),
        ("gamma", {"y": [1, 2, 0] * 200}, {}, "'y' holds 0.0 on row 3"),
        ("logistic", {"y": [1] * 600}, {}, "only one class"),
        ("logistic", {"y": [1, 2, 3] * 200}, {}, "needs two classes"),
        ("squared", {}, {"validation": {"metric": "auc"}}, "does not suit"),
        ("squared", {}, {"validation": {"time": "kind"}}, "cannot order"),
        ("squared", {}, {"validation": {"group": "kind", "folds": 5}}, "too few different"),
        ("squared", {}, {"validation": None, "compare": True}, "held-out rows"),
        ("squared", {}, {"threshold": {"recall": 0.5}}, "two classes"),
        ("squared", {}, {"booster": {"monotone": {"kind": 1}}}, "categorical"),
        ("softmax", {}, {"booster": {"monotone": {"a": 1}}}, "more than two classes"),
        ("focal", {}, {"tune": {"params": {"alpha": [0, 2]}}}, "alpha must be"),
        ("focal", {}, {"tune": {"params": {"gamma": [0, 2]}, "metric": "loss"}}, "fixed metric"),
        ({"loss": "absolute", "curvature": "exact"}, {}, {}, "no second derivative"),
        ({"loss": "linex", "params": {"scale": 0.01}}, {}, {}, "overflows"),
        ({"formula": "cots * (y - z)**2", "task": "regression"}, {}, {}, "neither a parameter nor a column"),
    ],
)
def test_a_spec_that_cannot_work_is_refused_with_the_cause(loss, change, spec, words):
    with pytest.raises(InvalidInput, match=words):
        plan(sample(loss if isinstance(loss, str) else "regression") | change, loss, **spec)


@pytest.mark.parametrize(
    ("labels", "positive", "wanted"),
    [
        (["good", "bad", "bad"], None, "bad"),
        (["Stay", "Leave", "stay "], None, "Leave"),
        ([10, 9, 9], None, "10"),
        ([1, 2, 2], 1, "1"),
        (["no", "yes", "yes"], "NO", "no"),
    ],
)
def test_the_positive_class(labels, positive, wanted):
    assert plan(sample() | {"y": labels * 200}, {"loss": "logistic", "positive": positive}).classes[1] == wanted


def test_both_sides_always_hold_a_rare_class():
    for seed in range(20):
        planned = plan(case_file("one-class-validation", "train.csv"), "focal", validation={"fraction": 0.2}, seed=seed)
        assert [planned.data.label[side].sum() for side in planned.folds[0]] == [5, 1]


@pytest.mark.parametrize("scheme", [{}, {"fraction": 0.3}, {"folds": 4}])
def test_time_and_group_splits_do_not_leak(scheme):
    key = np.random.default_rng(0).integers(40, size=600)
    by_time, by_group = (
        plan(sample() | {"k": key}, "squared", validation=scheme | {by: "k"}) for by in ("time", "group")
    )
    assert all(key[fold.train].max() < key[fold.held].min() for fold in by_time.folds)
    assert all(not set(key[fold.train]) & set(key[fold.held]) for fold in by_group.folds)
    assert (len(by_time.folds), len(by_group.folds)) == (
        scheme.get("folds", 1),
        scheme.get("folds", 1) if scheme else 5,
    )
    assert "k" not in by_group.features
