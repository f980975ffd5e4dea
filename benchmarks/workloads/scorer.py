"""The scorer in process, on one thread."""

import timeit
from functools import partial

import numpy as np
import xgboost

from benchmarks.common import made_up, peer, report, seconds
from lossforge.scoring import Scorer, scan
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


def grow(depth=6, rounds=300, width=30, outputs=1, rows=20_000):
    matrix, label = made_up(rows, width)
    if outputs > 1:
        label = np.eye(outputs)[label.argsort().argsort() * outputs // rows]
    params = {"max_depth": depth, "eta": 0.1, "base_score": 0}
    booster = xgboost.train(params, xgboost.QuantileDMatrix(matrix, label), rounds)
    booster.set_param("nthread", 1)
    return booster


def beside_xgboost(bench, name, booster, matrix, target):
    scorer = Scorer(forest_from_booster(booster))
    np.testing.assert_array_equal(scorer.margins(matrix), booster.inplace_predict(matrix, strict_shape=True))
    calls, number = (partial(booster.inplace_predict, matrix), partial(scorer.margins, matrix)), 1 + 1000 // len(matrix)
    runs = [[1e3 * timeit.timeit(call, number=number) / number for call in calls] for _ in range(bench.repeats)]
    report(f"Score {name}", "XGBoost", *zip(*runs, strict=True), target, "ms")
    return scorer


def run(bench):
    booster, (matrix, _) = grow(rows=ROWS), made_up(ROWS, seed=1)
    scorer = beside_xgboost(bench, "100,000 rows, standard model", booster, matrix, 8)
    booster.save_model(bench.directory / "scorer.json")
    np.savez(bench.directory / "scorer.npz", matrix=matrix, margins=scorer.margins(matrix))
    for name, theirs in peer("scorers.py", bench.directory, bench.repeats).items():
        ours = [1e3 * seconds(lambda: scorer.margins(matrix)) for _ in theirs]
        report("Score 100,000 rows, standard model", name, theirs, ours, 4 if name == "oneDAL" else None, "ms")
    for rows in (1, 10, 100):
        beside_xgboost(bench, f"{rows} row{'s' * (rows > 1)}", booster, matrix[:rows], 1)

    available, scan.available = scan.available, lambda: False
    beside_xgboost(bench, "100,000 rows without AVX2", booster, matrix, 1)
    scan.available = available
    for name, shape in SHAPES.items():
        beside_xgboost(bench, f"20,000 rows, {name}", grow(**shape), made_up(20_000, shape.get("width", 30), 1)[0], 1)
