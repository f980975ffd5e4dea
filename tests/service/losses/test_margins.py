"""Special functions, several margins, and what a formula predicts."""

import itertools

import numpy as np
import pytest
from scipy.special import expit

from lossforge.errors import InvalidInput
from lossforge.expressions import Program
from lossforge.losses import BUILT_IN, bind, evaluate
from lossforge.schemas.losses import LossQuery, Objective
from tests.support.oracle import exact


def typed(formula, **more):
    return Objective(formula=formula, task="regression", **more)


@pytest.mark.parametrize(
    "formula",
    [
        "lgamma(y + exp(z))",
        "erf(z - y)",
        "normal_cdf(z * y)",
        "normal_logcdf(z * y)",
        "log(1 - normal_cdf(z / y))",
        "softplus(z) * expm1(z / y)",
        "logaddexp(z * y, z**2)",
    ],
)
def test_special_functions_match_mpmath(formula):
    label, margin = zip(*itertools.product((2.0, 3.5), (-9, -1.5, 0.25, 2.25, 6)), strict=True)
    found = evaluate(LossQuery(objective=typed(formula), label=label, margin=margin))
    wanted = [exact(formula, y, z) for y, z in zip(label, margin, strict=True)]
    np.testing.assert_allclose(np.transpose([found.loss, found.gradient, found.hessian]), wanted, 1e-7, 1e-40)


@pytest.mark.parametrize("name", [name for name, loss in BUILT_IN.items() if loss.link == "formula"])
def test_each_margin_of_a_built_in_loss_has_its_own_true_slopes(name):
    loss = BUILT_IN[name]
    labels = {"beta": (0, 0.3, 1), "log_normal": (0.5, 7)}.get(name, (0, 1, 7))
    for y, row in itertools.product(labels, ([0.4, -0.7, 1.1, -2], [-3, 2, -5, 0.5])):
        margins = dict(zip(loss.margins, row, strict=False))
        found = evaluate(LossQuery(objective=Objective(loss=name), label=[y], margin=[list(margins.values())]))
        for place, (margin, at) in enumerate(margins.items()):
            wanted = exact(loss.formula, y, at, margin, **{k: v for k, v in margins.items() if k != margin})
            slopes = found.loss[0], found.gradient[0][place], found.hessian[0][place]
            np.testing.assert_allclose(slopes, wanted, 1e-6, 1e-12)


def served(objective, *margins):
    loss = bind(objective)
    if loss.predictor:
        return loss.predictor.run(margins)[0]
    return {"identity": margins[0], "log": np.exp(margins[0])}.get(loss.definition.link)


@pytest.mark.parametrize(
    ("formula", "wanted"),
    [
        ("(z - y)**2", lambda z: z),
        ("abs(z - y - 5)", lambda z: z),
        ("abs(z - 1.1 * y)", lambda z: z),
        ("abs(z / y - 1) > 0.1", lambda z: z),
        ("(log(z) - log(y))**2", lambda z: z),
        ("z - y * log(z)", lambda z: z),
        ("(z - y / 60)**2", lambda z: 60 * z),
        ("(z - log1p(y))**2", np.expm1),
        ("(z - log(y + 3))**2", lambda z: np.exp(z) - 3),
        ("abs(z - log(y) / log(10))", lambda z: 10**z),
        ("(z - y**0.25)**2", lambda z: z**4),
        ("(z - log(y / (1 - y)))**2", expit),
        ("(sigmoid(z) - y)**2", expit),
        ("-y * log(sigmoid(z)) - (1 - y) * log(1 - sigmoid(z))", expit),
        ("(softplus(z) - y)**2", lambda z: np.logaddexp(0, z)),
        ("y * z - log(z)", lambda z: 1 / z),
        ("y * exp(z) - ended * z", lambda z: np.exp(-z)),
        ("where(running, -normal_logcdf(z - log(y)), (z - log(y))**2 / 2)", np.exp),
        ("10 * (log1p(y) > z) + max(z - log1p(y), 0)", np.expm1),
    ],
)
def test_the_prediction_is_worked_out_on_the_targets_scale(formula, wanted):
    margins = np.array([0.2, 1.0, 3.0])
    np.testing.assert_allclose(served(typed(formula), margins), wanted(margins))


def test_a_given_link_or_prediction_is_kept_and_parameters_count_in_it():
    assert served(typed("(z - log1p(y))**2", link="identity"), 2.0) == 2
    assert served(typed("(z - log(y))**2", predict="exp(z + v / 2)", params={"v": 1}), 2.0) == pytest.approx(np.e**2.5)
    assert served(typed("s + ((log(y) - m) / exp(s))**2 / 2", margins=["s", "m"]), 9.0, 2.0) == pytest.approx(np.e**2)


@pytest.mark.parametrize(
    ("objective", "words"),
    [
        (typed("  (z - y)**2 +\n  lgama(y)"), "lgama, at character 18, is not a known function. Did you mean 'lgamma'"),
        (typed("größe * sqroot(z - y)"), "sqroot, at character 9,"),
        (typed("(m - y)**2", margins=["m", "s"]), "does not depend on the margin s"),
        (typed("(m - y)**2 + z", margins=["m"]), "uses z, but its margins are m"),
        (typed("(mean - y)**2", margins=["mean"], predict="2 * maen"), "'maen' at character 5.*Did you mean 'mean'"),
        (typed("(z - y)**2", predict="z * y"), "'y' at character 5, which is no margin"),
        (typed("(z - y)**2", predict={"a": "z", "b": "3"}), "uses no margin"),
        (typed("(z - y)**2", predict="z ^ 2"), "`predict` cannot be used"),
        (typed("(m - y)**2", margins=["m"], params={"m": 1}), "reserved"),
    ],
)
def test_refusals_name_the_cause(objective, words):
    with pytest.raises(InvalidInput, match=words):
        bind(objective)


@pytest.mark.parametrize(
    "step",
    [
        {"operation": "eval", "arguments": [0]},
        {"operation": "exp", "arguments": [0, 0]},
        {"operation": "add", "arguments": []},
        {"operation": "exp", "arguments": [1]},
        {"operation": "exp", "arguments": [-1]},
    ],
)
def test_a_program_that_cannot_run_is_refused(step):
    with pytest.raises(ValueError, match=r"operation|arguments|not yet computed"):
        Program.model_validate({"inputs": 1, "steps": [step], "results": [1]})
