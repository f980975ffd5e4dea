"""The oracles, to the bit, are XGBoost, and for shapes of tree that it cannot be made to grow, a plain descent."""

import os
import subprocess
import sys

import numpy as np
import pytest
import xgboost
from hypothesis import given, settings
from hypothesis import strategies as st
from llvmlite import binding

from lossforge.bundle import NODE, Forest
from lossforge.scoring import Scorer
from lossforge.scoring.vectors import VECTOR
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


def grown(rng, depth, splits):
    """Each node's left child, in a random tree of just this depth and number of splits."""
    left, levels = [-1], [0]
    for number in range(splits):
        can_split = [at for at, level in enumerate(levels) if left[at] < 0 and level < depth]
        # The first splits make one branch of the full depth.
        parent = len(left) - 1 - (number and rng.integers(2)) if number < depth else rng.choice(can_split)
        left[parent] = len(left)
        left += [-1, -1]
        levels += [levels[parent] + 1] * 2
    return np.array(left)


def made_up_forest(rng, shapes, width, outputs=1):
    trees = [grown(rng, *shape) for shape in shapes]
    roots = np.cumsum([0, *map(len, trees)])
    nodes = np.zeros(roots[-1], NODE)
    nodes["left"] = np.concatenate([np.where(t < 0, -1, t + root) for t, root in zip(trees, roots, strict=False)])
    nodes["column"], nodes["missing_left"] = rng.integers(width, size=len(nodes)), rng.integers(2, size=len(nodes))
    # Leaves of many sizes, so that another order of adding gives other bits.
    nodes["threshold"], nodes["value"] = rng.normal(size=len(nodes)).round(2), rng.standard_cauchy(len(nodes))
    forest = Forest(nodes, roots[:-1].astype(np.int32), rng.normal(size=outputs))
    forest.check(width)
    return forest


def made_up_matrix(rng, rows, width):
    matrix = rng.normal(size=(rows, width)).round(2).astype(np.float32)
    odd = rng.random(matrix.shape) < 0.1
    matrix[odd] = rng.choice([np.nan, np.nan, np.inf, -np.inf, 0, -0.0], odd.sum())
    return matrix


def descended(forest, matrix):
    sums, rows = np.zeros((len(matrix), forest.outputs), np.float32), np.arange(len(matrix))
    for tree, root in enumerate(forest.roots):
        at = np.full(len(matrix), root)
        while ((node := forest.nodes[at])["left"] >= 0).any():
            values = matrix[rows, node["column"]]
            right = np.where(np.isnan(values), node["missing_left"] == 0, values >= node["threshold"])
            at = np.where(node["left"] < 0, at, node["left"] + right)
        sums[:, tree % forest.outputs] += node["value"]
    return sums + forest.base


def assert_descends(forest, matrix):
    """In both layouts, and in batches on each side of the scan's least, a vector, a strip and a block."""
    scorer, wanted = Scorer(forest), descended(forest, matrix)
    for rows in (0, 1, 11, 12, 16, 17, 32, 33, 63, 64, 65, 128, 129, 256, 257, len(matrix)):
        for laid_out in (matrix[:rows], np.asfortranarray(matrix[:rows])):
            np.testing.assert_array_equal(scorer.margins(laid_out), wanted[:rows])


# As (depth, splits): full trees, bare branches, each side of half full, and each side of each size of exit table.
SHAPES = [
    *((depth, 2**depth - 1) for depth in range(11)),
    *((depth, depth) for depth in (2, 3, 8, 9, 64)),
    *((depth, 2 ** (depth - 1) + more) for depth in range(3, 9) for more in (-1, 0)),
    *((depth, 2**bits + more) for depth in (9, 20) for bits in range(5, 9) for more in (-1, 0)),
    *((9, splits) for splits in (15, 16)),
]


@pytest.mark.parametrize("outputs", [1, 3])
def test_made_up_trees_of_every_shape_in_one_forest(outputs):
    rng = np.random.default_rng(outputs)
    forest = made_up_forest(rng, rng.permutation(SHAPES * 3), 7, outputs)
    assert_descends(forest, made_up_matrix(rng, 1000, 7))


@pytest.mark.parametrize("edges", [1, *(2**bits + more for bits in range(2, 9) for more in (-1, 0)), 2, 510, 511])
def test_made_up_columns_with_any_number_of_thresholds(edges):
    rng = np.random.default_rng(edges)
    forest = made_up_forest(rng, [(1, 1)] * 2 * edges, 1)
    thresholds = np.linspace(-2, 2, edges, dtype=np.float32)
    forest.nodes["threshold"][forest.roots] = rng.permutation(np.tile(thresholds, 2))
    values = [thresholds, np.nextafter(thresholds, np.float32(-np.inf)), made_up_matrix(rng, 300, 1)[:, 0]]
    assert_descends(forest, rng.permutation(np.concatenate(values))[:, None])


@pytest.mark.parametrize(("used", "width"), [(1, 3), (3, 3), (1, 4), (4, 4), (5, 5), (6, 9), (300, 300)])
def test_made_up_matrices_of_any_width(used, width):
    rng = np.random.default_rng(width)
    assert_descends(made_up_forest(rng, [(4, 15)] * 10, used), made_up_matrix(rng, 300, width))


def test_made_up_forest_without_splits():
    rng = np.random.default_rng(0)
    assert_descends(made_up_forest(rng, [(0, 0)] * 4, 1, outputs=2), made_up_matrix(rng, 300, 5))


def test_a_register_is_as_wide_as_the_processor_allows():
    told = os.environ.get("NUMBA_CPU_FEATURES", binding.get_host_cpu_features().flatten())
    wanted = 64 if "+avx512bw" in told else 32 if "+avx2" in told else 16
    assert wanted == VECTOR


@pytest.mark.parametrize("feature", ["avx2", "ssse3", "sse2"])
def test_older_processors(feature):
    """In a process of its own, since numba chooses its processor once. With SSE2 alone, the portable code runs."""
    if not binding.get_host_cpu_features().get(feature):
        pytest.skip(f"this processor cannot run {feature}")
    older = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": f"+{feature}"}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "made_up or register"]
    run = subprocess.run(command, env=older, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


def test_a_narrow_matrix_never_reaches_a_kernel():
    booster, matrix = trained(3, 6)
    with pytest.raises(ValueError, match="5 columns"):
        Scorer(forest_from_booster(booster)).margins(matrix[:, :2])
