"""Every loss's figures and verdict, worked out again from the files that the two models score."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as sk

import lossforge
from tests.support.samples import QUICK
from tests.support.training import fit
from tests.truth.losses import LOSSES
from tests.truth.problems import Problem

PLAIN = {"amount": "squared", "rate": "squared", "binary": "logistic", "classes": "softmax"}
SEVERAL_MARGINS = ("normal", "distribution", "negative_binomial")  # which take no `compare`
GRID = np.linspace(-8, 8, 3201)
# Each two-class loss at a margin z that is positive for the true class.
OF_MARGIN = {
    "logistic": lambda y, z, cost: np.logaddexp(0, -z),
    "weighted_cross_entropy": lambda y, z, cost: np.where(y, 10, 1) * np.logaddexp(0, -z),
    "focal": lambda y, z, cost: np.logaddexp(0, -z) / (1 + np.exp(z)) ** 2 / 2,
    "cost_sensitive": lambda y, z, cost: np.where(y, 5, 1) * np.logaddexp(0, -z),
    "cost_sensitive-column": lambda y, z, cost: np.where(y, cost, 1) * np.logaddexp(0, -z),
    "typed-exponential": lambda y, z, cost: np.exp(-z),
}


def scored(bundle, frame, tmp_path):
    (tmp_path / "model").write_bytes(bundle.to_bytes())
    model = lossforge.load(tmp_path / "model")
    answer, margins = model.predict(frame), model.predict(frame, output="margin")
    labels = answer["label"].cast(int).to_numpy() if "label" in answer else None
    return answer.select("^prediction.*$").to_numpy(), margins.select("^margin.*$").to_numpy(), labels


def losses(name, params, held, prediction, margin=None):
    """Without a `margin`, probabilities stand for the margins that would be best for them."""
    loss, y = LOSSES[name], held["y"].to_numpy()
    if loss.kind == "binary":
        value, cost = OF_MARGIN[name], held["cost"].to_numpy() if "cost" in held else np.ones(len(y))
        usual = np.average(cost, weights=held["w"])
        best = GRID[(prediction * value(1, GRID, usual) + (1 - prediction) * value(0, -GRID, usual)).argmin(axis=1)]
        return value(y, (2 * y - 1) * (best if margin is None else margin[:, 0]), cost)
    if loss.kind == "classes":
        weights = np.array(params["class_weights"])
        odds = prediction * weights if margin is None else np.exp(margin)
        share = odds[np.arange(len(y)), y] / odds.sum(axis=1)
        return -weights[y] * (1 - share) ** params.get("gamma", 0) * np.log(share)
    floor = y.mean() / 1000 if loss.kind == "rate" else -np.inf
    return loss.value(
        y[:, None], np.maximum(prediction, floor), params | {"level": np.array(params.get("level"))}
    ).mean(1)


@pytest.mark.parametrize("name", [name for name in LOSSES if name not in SEVERAL_MARGINS])
def test_figures_and_verdict_are_those_of_the_scored_files(name, tmp_path):
    problem, loss = Problem(name, "smooth", "dataset", 2400, 0, "weights"), LOSSES[name]
    table, held = problem.sample("train").frame, problem.sample("held").frame
    spec = problem.spec() | {"held": held, "booster": QUICK | {"max_depth": 3}}
    model = fit(table, loss.objective, compare=True, **spec)
    plain = fit(table.drop("cost", strict=False), PLAIN[loss.kind], **spec)
    (prediction, margin, labels), (rival, _, rival_labels) = (scored(each, held, tmp_path) for each in (model, plain))
    report, params, y = model.report, model.card.spec["objective"]["params"], held["y"].to_numpy()

    def mean(values):
        return approx(np.average(values, weights=held["w"]), rel=2e-3)

    assert report["weighted"] and "weighted by w" in report["rows"]
    assert report["metrics"]["loss"] == mean(losses(name, params, held, prediction, margin))
    found, decider = report["comparison"]["differences"], report["comparison"]["decided_by"]
    by_probability = name in ("multiclass_focal", "cost_sensitive-column")
    assert found["loss"]["model"] == mean(losses(name, params, held, prediction, None if by_probability else margin))
    assert found["loss"]["plain"] == mean(losses(name, params, held, rival))
    if name.startswith("cost_sensitive"):
        price = np.where(y, held.get_column("cost", default=5), 1)
        assert found["cost"]["model"] == mean(price * (labels != y))
        assert found["cost"]["plain"] == mean(price * (rival_labels != y))
    assert decider == {"cost_sensitive-column": "cost", "multiclass_focal": "log_loss"}.get(name, "loss")
    assert report["comparison"]["helped"] == (found[decider]["high"] < -1e-6 * found[decider]["plain"])
    if model.link.kind == "exp":
        power = {"poisson": 1, "gamma": 2}.get(name, 1.5)
        deviance = sk.mean_tweedie_deviance(y, prediction[:, 0], power=power, sample_weight=held["w"])
        assert (report["deviance_power"], report["metrics"]["deviance"]) == approx((power, deviance))
