"""XGBoost is the oracle, to the bit."""

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st

from lossforge.scoring import Scorer, scan
from lossforge_workers.backends.cpu.forests import forest_from_booster


def trained(seed, depth, outputs=1, width=5, bins=256, rounds=6, rows=1500):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(rows, width)).astype(np.float32)
    matrix[:, -1] = matrix[:, -1].round()
    label = np.sin(3 * matrix).sum(axis=1, keepdims=True) + rng.normal(size=(rows, outputs))
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    params = {"max_depth": depth, "max_bin": bins, "base_score": 0, "nthread": 1, "subsample": 0.7}
    return xgboost.train(params, xgboost.DMatrix(matrix, label), rounds), matrix


def assert_same(booster, matrix):
    wanted = booster.inplace_predict(matrix, strict_shape=True)
    scorer = Scorer(forest_from_booster(booster))
    np.testing.assert_array_equal(scorer.margins(matrix), wanted)
    np.testing.assert_array_equal(scorer.margins(np.asfortranarray(matrix)), wanted)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    seed=st.integers(0, 99),
    depth=st.integers(1, 13),
    outputs=st.sampled_from([1, 3]),
    width=st.sampled_from([1, 5, 40]),
    rows=st.sampled_from([1, 2, 11, 12, 33, 129, 256, 700]),
)
def test_any_shape_of_forest_and_batch(seed, depth, outputs, width, rows):
    booster, matrix = trained(seed, depth, outputs, width)
    assert_same(booster, matrix[:rows])


def test_a_column_with_more_thresholds_than_a_byte_holds():
    booster, matrix = trained(0, 7, width=2, bins=4096, rounds=60, rows=6000)
    splits = forest_from_booster(booster).splits
    assert len(np.unique(splits["threshold"][splits["column"] == 0])) > 2 * 255
    assert_same(booster, matrix)


def test_values_at_and_beside_the_thresholds():
    booster, _ = trained(1, 6, width=2)
    edges = np.append(forest_from_booster(booster).splits["threshold"], np.float32([0, -0.0, 3e38, -3e38]))
    values = np.concatenate([edges, np.nextafter(edges, np.float32(-np.inf))])
    assert_same(booster, np.stack([values, values[::-1]], axis=1))


def test_without_avx2(monkeypatch):
    monkeypatch.setattr(scan, "available", lambda: False)
    assert_same(*trained(2, 6))


def test_a_narrow_matrix_never_reaches_a_kernel():
    booster, matrix = trained(3, 6)
    with pytest.raises(ValueError, match="5 columns"):
        Scorer(forest_from_booster(booster)).margins(matrix[:, :2])
