import itertools
import math

import numpy as np
import pytest
import xgboost

from lossforge.bundle import NODE, Forest
from lossforge.errors import InvalidInput
from lossforge.exports import export
from lossforge.scoring import Predictor, Scorer
from lossforge.scoring.explain import Explainer
from lossforge.scoring.shap import TreeShap
from lossforge_workers.backends.cpu.forests import forest_from_booster
from tests.support.bundles import PAIRS, TASKS, cells_of, make_bundle, random_forest, sample_frame


def gappy_matrix(rows, width):
    random = np.random.default_rng(0)
    matrix = random.normal(size=(rows, width)).astype(np.float32)
    matrix[random.random(matrix.shape) < 0.1] = np.nan
    return matrix


def shap_values(forest, matrix):
    """[rows, outputs, columns and then the base], as XGBoost lays them out."""
    shap, totals = TreeShap(forest), np.zeros((matrix.shape[1] + 1, forest.outputs, len(matrix)))
    shap.add(matrix, np.arange(matrix.shape[1]), totals)
    totals[-1] = shap.base[:, None]
    return totals.T


@pytest.mark.parametrize(("depth", "outputs"), [(1, 1), (6, 1), (13, 1), (4, 3)])
def test_matches_xgboost_on_its_own_trees(depth, outputs):
    matrix = gappy_matrix(300, 5)
    target = np.nan_to_num(matrix[:, :outputs] * matrix[:, 3:4] + np.sin(3 * matrix[:, 4:]))
    data = xgboost.DMatrix(matrix, target)
    booster = xgboost.train({"max_depth": depth, "base_score": 0.0, "nthread": 1}, data, 15)
    oracle = booster.predict(data, pred_contribs=True).reshape(len(matrix), outputs, -1)
    np.testing.assert_allclose(shap_values(forest_from_booster(booster), matrix), oracle, atol=1e-5)


def shapley_by_definition(forest, row):
    def expectation(index, known):
        node = forest.nodes[index]
        if node["left"] < 0:
            return float(node["value"])
        covers = forest.nodes["cover"][node["left"] : node["left"] + 2].astype(float)
        share = covers[0] / covers.sum() if covers.sum() else 0.5
        if node["column"] in known:
            cell = row[node["column"]]
            share = float(node["missing_left"] if np.isnan(cell) else cell < node["threshold"])
        return share * expectation(node["left"], known) + (1 - share) * expectation(node["left"] + 1, known)

    width = len(row)
    subsets = [frozenset(each) for size in range(width + 1) for each in itertools.combinations(range(width), size)]
    worth = {known: sum(expectation(root, known) for root in forest.roots) for known in subsets}
    return [
        sum((worth[s | {c}] - worth[s]) / width / math.comb(width - 1, len(s)) for s in subsets if c not in s)
        for c in range(width)
    ]


def chain(depth, width):
    random, nodes = np.random.default_rng(1), np.zeros(2 * depth + 1, NODE)
    nodes["left"], nodes["value"], nodes["cover"] = -1, random.normal(size=len(nodes)), 1
    for level in range(depth):
        nodes[2 * level] = (level % width, 2 * level + 1, -4 + level / 20, 0, 1, 2 * (depth - level), 0)
    forest = Forest(nodes, np.zeros(1, np.int32), np.zeros(1))
    forest.check(width)
    return forest


@pytest.mark.parametrize("kind", ["empty nodes", "deepest"])
def test_matches_the_definition(kind):
    matrix = gappy_matrix(12, 4)
    forest = chain(64, 4) if kind == "deepest" else random_forest(matrix, rounds=4, depth=6)
    if kind == "empty nodes":
        forest.nodes["cover"][np.random.default_rng(2).random(len(forest.nodes)) < 0.4] = 0
    oracle = [shapley_by_definition(forest, row) for row in matrix]
    np.testing.assert_allclose(shap_values(forest, matrix)[:, 0, :-1], oracle, atol=1e-5)


def test_adds_up_through_64_different_columns():
    matrix, forest = gappy_matrix(200, 64), chain(64, 64)
    np.testing.assert_allclose(shap_values(forest, matrix).sum(axis=2), Scorer(forest).margins(matrix), atol=1e-5)


@pytest.mark.parametrize("task", TASKS)
def test_contributions_are_under_the_users_columns_and_add_up(task):
    bundle, frame = make_bundle(task, ("signed", "region", "age")), sample_frame(150)
    predictor, cells = Predictor(bundle), cells_of(bundle, frame)
    explainer = Explainer(predictor)
    contributions = explainer.contributions(cells)
    np.testing.assert_allclose(explainer.base + contributions.sum(axis=1), predictor.margins(cells), 2e-6, 1e-5)
    np.testing.assert_array_equal(explainer.contributions(cells[:, 140:141])[0], contributions[140])

    tolerance = 1e-5 if bundle.card.scale.kind == "linear" else 1e-3 * bundle.card.scale.unit
    booster = xgboost.Booster(model_file=bytearray(export(bundle, "xgboost").data))
    oracle = booster.predict(xgboost.DMatrix(predictor.encoder.matrix(cells)), pred_contribs=True)
    oracle = oracle.reshape(len(frame), bundle.forest.outputs, -1)
    if bundle.card.scale.kind != "linear":  # each column has the same share of the move as on the log scale
        moves = oracle[:, :, :-1].sum(axis=2)
        oracle = oracle * ((predictor.margins(cells) - explainer.base) / moves)[:, :, None]
    np.testing.assert_allclose(contributions[:, 0], oracle[:, :, :4].sum(axis=2), atol=tolerance)
    np.testing.assert_allclose(contributions[:, 1], oracle[:, :, 4], atol=tolerance)
    if task == "counts":
        np.testing.assert_allclose(contributions[:, 3:, 0].T, [np.log(frame["years"]), frame["prior"]])


def test_a_row_without_exposure_is_refused():
    bundle = make_bundle("counts")
    cells = cells_of(bundle, sample_frame(3))
    cells[-2, 1] = 0
    with pytest.raises(InvalidInput, match=r"'years'.*row 2"):
        Explainer(Predictor(bundle)).contributions(cells)


@pytest.mark.parametrize(("direction", "strength"), [("any", abs), ("up", float), ("down", lambda value: -value)])
def test_reasons_are_the_strongest_for_the_class_decided_on(direction, strength, monkeypatch):
    monkeypatch.setattr("lossforge.scoring.explain.CONTRIBUTIONS_AT_ONCE", 1)
    bundle = make_bundle("multiclass")
    predictor, cells = Predictor(bundle), cells_of(bundle, sample_frame(300))
    explainer, margins = Explainer(predictor), predictor.margins(cells)
    reasons = explainer.reasons(cells, margins, 3, direction)
    for row, values in enumerate(explainer.contributions(cells)):
        values = values[:, margins[row].argmax()].tolist()
        best = sorted((pair for pair in enumerate(values) if strength(pair[1]) > 0), key=lambda p: -strength(p[1]))
        found = zip(reasons.fields[row], reasons.contributions[row], strict=True)
        assert [pair for pair in found if pair[1]] == best[:3]


def test_a_pairs_contribution_goes_to_its_two_columns():
    bundle = make_bundle(pairs=PAIRS)
    predictor, cells = Predictor(bundle), cells_of(bundle, sample_frame())
    booster = xgboost.Booster(model_file=bytearray(export(bundle, "xgboost").data))
    by_column = booster.predict(xgboost.DMatrix(predictor.encoder.matrix(cells)), pred_contribs=True)
    found = Explainer(predictor).contributions(cells)[:, :, 0]
    np.testing.assert_allclose(found[:, 4], by_column[:, 4], atol=1e-5)  # it is in no pair
    np.testing.assert_allclose(found.sum(axis=1), by_column[:, :-1].sum(axis=1), atol=1e-5)
