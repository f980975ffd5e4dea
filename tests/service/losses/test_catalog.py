"""Every registered loss is enrolled here by being in the catalog."""

import itertools

import mpmath
import numpy as np
import pytest
from sklearn import metrics

from lossforge.bundle.links import Link
from lossforge.errors import InvalidInput
from lossforge.losses import BUILT_IN, bind, describe_built_ins, evaluate
from lossforge.losses.kernel import Kernel
from lossforge.schemas.losses import LossQuery, Objective
from lossforge.tasks.two_classes import derived_calibration
from tests.support.oracle import exact
from tests.support.samples import BY_KERNEL

ONE_MARGIN = [name for name, loss in BY_KERNEL.items() if loss.task != "multiclass"]


def variants(name):
    """Widths of 1.5, with the flags off and then on. Also an exponent that is no whole number."""
    params = BUILT_IN[name].params
    numbers = {p.name: 1.5 if p.kind == "width" else p.default for p in params if p.kind != "flag"}
    flags = [p.name for p in params if p.kind == "flag"]
    usual = [numbers | dict.fromkeys(flags, on) for on in ([False, True] if flags else [False])]
    return usual + [numbers | {"gamma": 1.25}] * ("gamma" in numbers)


def points(name, margins):
    labels = (0, 1) if BUILT_IN[name].task == "binary" else (0.5, 3, 10)
    return [list(map(float, values)) for values in zip(*itertools.product(labels, margins), strict=True)]


def query(loss, label, margin, **params):
    return evaluate(LossQuery(objective=Objective(loss=loss, params=params), label=label, margin=margin))


def run_kernel(loss, curvature, label, margin, weight=None):
    label, margin = np.float32(label), np.float32(margin)
    gradient, hessian = np.empty((2, len(label)), np.float32)
    kernel = Kernel(loss.formula, curvature, loss.arguments(label, {}), scaled=curvature != "exact")
    weight = np.ones_like(label) if weight is None else np.float32(weight)
    finite = kernel(margin, np.zeros_like(margin), label, weight, gradient, hessian, floor=0.5)
    return finite, gradient, hessian


@pytest.mark.parametrize("name", ONE_MARGIN)
def test_values_and_kernel_match_mpmath_out_to_extreme_margins(name):
    label, margin = points(name, (-35, -8, -2.25, -0.125, 0.375, 2.75, 3.125, 13, 35))
    for params in variants(name):
        wanted = np.array([exact(BUILT_IN[name].formula, y, z, **params) for y, z in zip(label, margin, strict=True)])
        found = query(name, label, margin, **params)
        np.testing.assert_allclose(np.array([found.loss, found.gradient, found.hessian]).T, wanted, 1e-9, 1e-40)
        finite, *slopes = run_kernel(bind(Objective(loss=name, params=params)), "exact", label, margin)
        assert finite
        np.testing.assert_allclose(np.array(slopes).T, wanted[:, 1:], 3e-5, 3e-7)


@pytest.mark.parametrize("name", ONE_MARGIN)
def test_safe_curvature_is_positive_and_takes_each_weight_once(name):
    loss = bind(Objective(loss=name, params=variants(name)[0]))
    reach = 1e4 if loss.definition.link == "logit" or name in ("fair", "pseudo_huber", "log_cosh") else 60
    label, margin = points(name, (-reach, -5, 0.25, 3, 7, reach))
    curvature = "secant" if loss.definition.link == "identity" else "bounded"
    finite, gradient, hessian = run_kernel(loss, curvature, label, margin)
    assert finite and (hessian[gradient != 0] > 0).all()
    _, weighted_gradient, weighted_hessian = run_kernel(loss, curvature, label, margin, [4] * len(label))
    np.testing.assert_allclose([weighted_gradient, weighted_hessian], [4 * gradient, 4 * hessian], atol=1e-37)


@pytest.mark.parametrize("name", ["softmax", "multiclass_focal"])
def test_class_losses_match_mpmath(name):
    gamma, weights = 2 if name == "multiclass_focal" else 0, [1, 2.5, 4]

    def value(label, margins):
        share = mpmath.exp(margins[label]) / sum(map(mpmath.exp, margins))
        return -weights[label] * (1 - share) ** gamma * mpmath.log(share)

    for label, row in itertools.product(range(3), ([0.3, -1, 2], [30, -30, 0])):
        found = query(name, [label], [row], class_weights=weights)
        assert found.loss[0] == pytest.approx(float(value(label, row)), rel=1e-9)
        for k, (order, slopes) in itertools.product(range(3), enumerate((found.gradient, found.hessian), 1)):
            wanted = mpmath.diff(lambda z, k=k, y=label, r=row: value(y, [*r[:k], z, *r[k + 1 :]]), row[k], order)
            assert slopes[0][k] == pytest.approx(float(wanted), rel=1e-7, abs=1e-14)


R, P, Y = 3.0, 1 / (1 + np.exp(-0.7)), 10.0


@pytest.mark.parametrize(
    ("name", "params", "label", "margin", "wanted"),
    [
        ("logistic", {}, 0, 0.7, -np.log(1 - P)),
        ("weighted_cross_entropy", {}, 1, 0.7, -10 * np.log(P)),
        ("focal", {}, 1, 0.7, -0.5 * (1 - P) ** 2 * np.log(P)),
        ("focal", {"alpha": 0.25}, 0, 0.7, -0.75 * P**2 * np.log(1 - P)),
        ("focal", {"alpha": 0.5, "gamma": 0}, 1, 0.7, -np.log(P) / 2),
        ("asymmetric_squared", {"relative": True}, Y, Y - R, 10 * R**2 / (Y + 1)),
        ("fair", {"c": 2}, Y, Y + R, 4 * (R / 2 - np.log(1 + R / 2))),
        ("pseudo_huber", {"delta": 2}, Y, Y + R, 4 * (np.sqrt(1 + R**2 / 4) - 1)),
        ("log_cosh", {"scale": 2, "relative": True}, Y, Y + R, 4 * np.log(np.cosh(R / 2)) / Y),
        ("quantile", {"level": 0.9}, Y, Y - R, metrics.mean_pinball_loss([Y], [Y - R], alpha=0.9)),
        ("poisson", {}, 0, 0.7, metrics.mean_poisson_deviance([0], [np.exp(0.7)])),
        ("poisson", {}, Y, 0.7, metrics.mean_poisson_deviance([Y], [np.exp(0.7)])),
        ("gamma", {}, Y, 0.7, metrics.mean_gamma_deviance([Y], [np.exp(0.7)])),
        ("tweedie", {}, 0, 0.7, metrics.mean_tweedie_deviance([0], [np.exp(0.7)], power=1.5)),
        ("tweedie", {"power": 1.2}, Y, 0.7, metrics.mean_tweedie_deviance([Y], [np.exp(0.7)], power=1.2)),
    ],
)
def test_formulas_are_the_textbook_ones(name, params, label, margin, wanted):
    assert query(name, [label], [margin], **params).loss == pytest.approx([wanted], rel=1e-12)


def test_hessian_is_null_only_where_it_is_undefined():
    assert query("absolute", [1, 1], [1, 2]).hessian == [None, 0]
    assert query("huber", [0, 0, 0], [0, 1, 2], delta=1).hessian == [1, None, 0]
    assert query("fair", [0, 1e6], [0, 1e6], c=2).hessian == [1, 1]
    assert query("focal", [1], [-3]).hessian[0] < 0


def derived_link(loss):
    return Link(("sigmoid",), derived_calibration(loss))


def test_derived_link_gives_the_probability_for_which_the_margin_is_best():
    link = derived_link(bind(Objective(loss="focal")))
    for margin in (-3.01, -0.4, 0.77, 2.0):
        probability = link.apply(np.array([[margin]]))[0, 0]
        g0, g1 = (exact(BUILT_IN["focal"].formula, y, margin, alpha=0.5, gamma=2)[1] for y in (0, 1))
        assert probability == pytest.approx(g0 / (g0 - g1), rel=2e-4)
    weighted = derived_link(bind(Objective(loss="weighted_cross_entropy")))
    assert weighted.apply(np.array([[np.log(10)]]))[0, 0] == pytest.approx(0.5)


def test_each_loss_says_when_to_use_it():
    assert all(info.use and info.punishes and info.gradient and info.hessian for info in describe_built_ins())


@pytest.mark.parametrize(
    ("loss", "params", "label", "words"),
    [
        ("focl", {}, 1, "Did you mean 'focal'"),
        ("focal", {"gama": 1}, 1, "Did you mean 'gamma'"),
        ("focal", {"alpha": 1}, 1, "above 0 and below 1"),
        ("focal", {"alpha": "half"}, 1, "alpha must be a number"),
        ("fair", {"c": 0}, 1, "c must be above 0"),
        ("log_cosh", {"relative": 1.0}, 1, "true or false"),
        ("quantile", {"level": [0.5, 0.5]}, 1, "different levels"),
        ("focal", {}, 2, "label 2"),
        ("gamma", {}, 0, "above 0"),
        ("asymmetric_squared", {"relative": True}, -1, "above -1"),
    ],
)
def test_bad_requests_name_the_cause(loss, params, label, words):
    with pytest.raises(InvalidInput, match=words):
        query(loss, [label], [0], **params)
