import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from lossforge.errors import InvalidInput
from lossforge.losses import bind, describe_saved, evaluate, single
from lossforge.losses.checks import check_trainable
from lossforge.losses.symmetry import common_factors, ignores_shift, ignores_unit
from lossforge.schemas.losses import LossQuery, Objective, SavedLoss
from tests.support.oracle import exact

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)

smooth = st.recursive(
    st.sampled_from(["y", "z", "z", "p", "k", "2", "0.5"]),
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from("+-*"), inner),
        st.builds("{}({})".format, st.sampled_from(["tanh", "sigmoid", "-"]), inner),
        st.builds("{}(1 + ({})**2)".format, st.sampled_from(["log", "sqrt", "log1p", "1 / "]), inner),
        st.builds("(2 + tanh({}))**{}".format, inner, st.sampled_from(["1.5", "k", "-2", "p"])),
        st.builds("log(cosh(tanh({})))".format, inner),
        st.builds("where(y > 0.5, {}, {})".format, inner, inner),
    ),
    max_leaves=5,
)
TOKENS = [
    *"yzp()+-*/,<>=.[]'_:@ 019",
    "**",
    "1e30",
    "1e999",
    "exp(",
    "log(",
    "where(",
    "abs(",
    "max(",
    "lambda",
    "é",
    "\0",
]


numbers = st.sampled_from(["0", "1", "-1", "2", "0.5", "1.1", "0.123456789", "1e30", "1e-30"])
exponents = st.sampled_from(["2", "3", "8", "16", "-16", "-1", "0.5", "1.5", "k", "z"])
functions = st.sampled_from(["exp", "log", "log1p", "sqrt", "tanh", "cosh", "sigmoid", "abs", "-"])
wild = st.recursive(
    st.sampled_from("yzzpk") | numbers,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from([*"+-*/<", "**", "==", "and"]), inner),
        st.builds("({})**{}".format, inner, exponents),
        st.builds("{}({})".format, functions, inner),
        st.builds("max({}, {})".format, inner, inner),
    ),
    max_leaves=8,
)
# What is slow to derive is one step repeated, which random trees seldom have.
steps = st.builds(
    str.format,
    st.sampled_from(["({0}*{{}}+y)**{1}", "({{}}/{0}+y/z)**{1}", "({{}}+{0})**{1}*z", "{2}({{}}*z+{0})"]),
    numbers,
    exponents,
    functions,
)


def tower(step, levels, innermost="z"):
    return step.format(tower(step, levels - 1, innermost)) if levels else innermost


def formula(text, task="regression", **params):
    return bind(Objective(formula=text, task=task, params=params))


@quick
@given(smooth, st.sampled_from([0, 1]), st.sampled_from([-1.3, 0.2, 2.1]))
def test_generated_formulas_have_the_derivatives_that_mpmath_finds(text, y, z):
    text += " + k * (y - z)**2"
    try:
        loss = formula(text, "binary", k=1.25)
    except InvalidInput as error:
        assume(not any(limit in error.message for limit in ("too large", "more than", "digits")))
        raise
    label, margins = np.array([float(y)]), np.array([[z]])
    found = [loss.values(label, margins, {})[0], *(slopes[0, 0] for slopes in loss.slopes(label, margins, {}))]
    assert found == pytest.approx(exact(text, y, z, k=1.25), rel=1e-8, abs=1e-10)


@settings(quick, max_examples=1500)
@given(st.one_of(st.text(max_size=40), st.lists(st.sampled_from(TOKENS), max_size=14).map("".join)))
def test_any_text_is_a_loss_or_a_clear_refusal(text):
    try:
        assert describe_saved(SavedLoss(name="a", formula=f"{text} + (y - z)**2", task="binary")).gradient
    except InvalidInput as error:
        assert error.param == "objective.formula"


@quick
@given(wild | st.builds(tower, steps, st.integers(2, 7), wild))
def test_any_formula_is_derived_printed_and_evaluated_or_clearly_refused(text):
    text += " + (y - z)**2"
    query = LossQuery(objective=Objective(formula=text, task="binary"), label=[0], margin=[0.3], columns={"k": [2]})
    try:
        assert describe_saved(SavedLoss(name="a", formula=text, task="binary")).gradient
        assert len(evaluate(query).gradient) == 1
    except InvalidInput as error:
        assert error.param == "objective.formula"


def test_many_rows_get_what_each_gets_alone():
    random = np.random.default_rng(0)
    label, margin, k = random.uniform(1, 2, (3, 70_000))
    objective = Objective(formula="k * (y - z)**2 + exp(z)", task="regression")
    found = evaluate(LossQuery(objective=objective, label=label, margin=margin.tolist(), columns={"k": k}))
    np.testing.assert_allclose(found.loss, k * (label - margin) ** 2 + np.exp(margin), 1e-12)
    np.testing.assert_allclose(found.gradient, 2 * k * (margin - label) + np.exp(margin), 1e-12)
    np.testing.assert_allclose(found.hessian, 2 * k + np.exp(margin), 1e-12)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__import__('os')", "not a known function"),
        ("y.real - z", "is not arithmetic"),
        ("(lambda: z)() - y", "is not arithmetic"),
        ("'z' * y", "is not arithmetic"),
        ("(y - z)^2", r"\*\*"),
        ("9**9**9 * (y - z)", "exponent"),
        ("((y - z)**8)**8", "exponent"),
        *((tower("(1.1*{}+y)**16", levels), "multiply to more than 256") for levels in (3, 4, 5)),
        (tower("(2*{}+y/z)**8", 4), "multiply to more than 256"),
        (tower("(1e30*{}+1e30*y)**16", 2), "more digits than a float holds"),
        ("exp(1000) * z - y", "constant"),
        ("z / (y - y)", "divides by zero"),
        ("abs(" * 30 + "y - z" + ")" * 30, "nested"),
        ("(" * 300 + "z" + ")" * 300, "nested"),
        ("y - z" + " " * 1000, "limit is 1,000"),
        ("max(y, " * 20 + "z" + ")" * 20, "too large"),
        ("max(z)", "takes 2 arguments"),
        ("(p - y)**2", "binary"),
        ("y**2", "does not depend on the margin z"),
        ("z**2", "label y"),
        ("", "syntax"),
    ],
)
def test_refusals(text, words):
    with pytest.raises(InvalidInput, match=words):
        formula(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("y - z", "no minimum"),
        ("-(y - z)**2", "no minimum"),
        ("(y - z)**3", "no minimum"),
        ("(y - z)**2 - (y - z)**4 / 1e6", "no minimum"),
        ("exp(y - z)", "no minimum"),
        ("(log(y) - z)**2", "value is not finite"),
        ("log(y - z)", "not finite"),
        ("abs(y - z)**0.5", "gradient is not finite"),
    ],
)
def test_a_formula_that_cannot_be_trained_is_refused_with_the_reason(text, words):
    with pytest.raises(InvalidInput, match=words):
        check_trainable(formula(text), np.linspace(0, 20, 41), {}, False)


@pytest.mark.parametrize(
    ("text", "link"),
    [("exp(z) - y * z", "log"), ("(z - log(y))**2", "log"), ("sqrt((y - z)**2)", "identity")],
)
def test_the_link_is_read_from_the_formula(text, link):
    loss = formula(text)
    check_trainable(loss, np.linspace(1, 21, 41), {}, False)
    assert loss.definition.link == link


@pytest.mark.parametrize(
    ("text", "shift", "unit", "factors"),
    [
        ("where(y > z, k, 1) * abs(y - z)**1.5", True, True, []),
        ("k * (y - z)**2", True, True, ["k"]),
        ("k * (y - z)**2 / y", False, True, ["k"]),
        ("where(y > k, 5, 1) * (y - z)**2", False, False, []),
        ("log1p((y - z)**2 / k)", True, False, []),
        ("k * (exp(z) - y * z)", False, True, ["k"]),
    ],
)
def test_units_are_changed_only_where_the_formula_allows(text, shift, unit, factors):
    loss = formula(text, k=4)
    assert (ignores_shift(loss), ignores_unit(loss), common_factors(loss)) == (shift, unit, factors)


@pytest.mark.parametrize(
    ("name", "reference", "values"),
    [
        ("exp", np.exp, np.linspace(-50, 85, 700)),
        ("expm1", np.expm1, np.concatenate([np.geomspace(1e-20, 85, 300), -np.geomspace(1e-20, 85, 300)])),
        ("log", np.log, np.geomspace(1e-30, 1e30, 701)),
        ("log1p", np.log1p, np.concatenate([np.geomspace(1e-20, 1e9, 300), -np.geomspace(1e-20, 0.999, 300)])),
        ("tanh", np.tanh, np.concatenate([np.geomspace(1e-20, 100, 300), -np.geomspace(1e-5, 100, 300)])),
        ("cosh", np.cosh, np.linspace(-80, 80, 301)),
        ("log_cosh", lambda x: np.log1p(2 * np.sinh(x / 2) ** 2), np.geomspace(1e-8, 500, 300)),
    ],
)
def test_float32_primitives(name, reference, values):
    values = np.float32(values)
    np.testing.assert_allclose([getattr(single, name)(x) for x in values], reference(np.float64(values)), 3e-6)


def test_float32_power_follows_numpy_at_zero_and_below():
    with np.errstate(all="ignore"):
        for base in np.float32([-2, 0, 3]):
            for exponent in np.float32([-1, 0, 0.5, 2, 3]):
                np.testing.assert_allclose(single.power(base, exponent), np.power(base, exponent), 1e-6)
