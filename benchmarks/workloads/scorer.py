"""The scorer in process, on one thread."""

import multiprocessing
import os
import timeit
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest import mock

import numpy as np
import xgboost

from benchmarks.common import made_up, peer, report, seconds
from lossforge.scoring import Scorer
from lossforge_workers.backends.cpu.forests import forest_from_booster

ROWS = 100_000
SHAPES = {
    "depth 3": {"depth": 3},
    "depth 8": {"depth": 8},
    "depth 12": {"depth": 12, "rounds": 100},
    "2,000 trees": {"rounds": 2000},
    "500 columns": {"width": 500, "rounds": 100},
    "seven classes": {"outputs": 7, "rounds": 50},
}
TARGETS = {"depth 12": 5, "500 columns": 6}
# A merged ensemble, by its members' rounds and settings. Most of its deep trees are far from full.
MEMBERS = [
    (500, {"max_depth": 2}),
    (700, {"max_depth": 4}),
    (700, {"max_depth": 6, "min_child_weight": 20}),
    (400, {"max_depth": 8, "min_child_weight": 30}),
    (400, {"max_depth": 10, "max_leaves": 31, "grow_policy": "lossguide"}),
    (300, {"max_depth": 10, "min_child_weight": 10}),
]
WITHOUT_AVX2 = {"NUMBA_CPU_NAME": "x86-64-v2", "NUMBA_CPU_FEATURES": "+ssse3,+sse4.2"}


def grow(depth=6, rounds=300, width=30, outputs=1, rows=20_000):
    matrix, label = made_up(rows, width)
    if outputs > 1:
        label = np.eye(outputs)[label.argsort().argsort() * outputs // rows]
    params = {"max_depth": depth, "eta": 0.1, "base_score": 0}
    booster = xgboost.train(params, xgboost.QuantileDMatrix(matrix, label), rounds)
    booster.set_param("nthread", 1)
    return booster


def grow_mixed(width):
    matrix, booster = xgboost.QuantileDMatrix(*made_up(5000, width)), None
    for rounds, params in MEMBERS:
        shared = {"eta": 0.03, "base_score": 0, "colsample_bynode": 0.3}
        unset = {"min_child_weight": 1, "max_leaves": 0, "grow_policy": "depthwise"}
        booster = xgboost.train(shared | unset | params, matrix, rounds, xgb_model=booster)
    booster.set_param("nthread", 1)
    return booster


def beside_xgboost(repeats, name, booster, matrix, target):
    scorer = Scorer(forest_from_booster(booster))
    np.testing.assert_array_equal(scorer.margins(matrix), booster.inplace_predict(matrix, strict_shape=True))
    calls, number = (partial(booster.inplace_predict, matrix), partial(scorer.margins, matrix)), 1 + 1000 // len(matrix)
    runs = [[1e3 * timeit.timeit(call, number=number) / number for call in calls] for _ in range(repeats)]
    report(f"Score {name}", "XGBoost", *zip(*runs, strict=True), target, "ms")
    return scorer


def without_avx2(repeats, booster, matrix):
    booster.set_param("nthread", 1)
    beside_xgboost(repeats, "100,000 rows without AVX2", booster, matrix, 4)


def run(bench):
    booster, (matrix, _) = grow(rows=ROWS), made_up(ROWS, seed=1)
    scorer = beside_xgboost(bench.repeats, "100,000 rows, standard model", booster, matrix, 8)
    booster.save_model(bench.directory / "scorer.json")
    np.savez(bench.directory / "scorer.npz", matrix=matrix, margins=scorer.margins(matrix))
    for name, theirs in peer("scorers.py", bench.directory, bench.repeats).items():
        ours = [1e3 * seconds(lambda: scorer.margins(matrix)) for _ in theirs]
        report("Score 100,000 rows, standard model", name, theirs, ours, 4 if name == "oneDAL" else None, "ms")
    for rows in (1, 10, 100):
        beside_xgboost(bench.repeats, f"{rows} row{'s' * (rows > 1)}", booster, matrix[:rows], 1)

    # numba chooses its processor once, so this takes a new process.
    with (
        mock.patch.dict(os.environ, WITHOUT_AVX2),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        pool.submit(without_avx2, bench.repeats, booster, matrix).result()
    for name, shape in SHAPES.items():
        rows, _ = made_up(20_000, shape.get("width", 30), 1)
        beside_xgboost(bench.repeats, f"20,000 rows, {name}", grow(**shape), rows, TARGETS.get(name, 1))
    mixed, (rows, _) = grow_mixed(40), made_up(20_000, 40, 1)
    beside_xgboost(bench.repeats, "20,000 rows, 3,000 mixed trees", mixed, rows, 1)
    beside_xgboost(bench.repeats, "1 row, 3,000 mixed trees", mixed, rows[:1], 1)
