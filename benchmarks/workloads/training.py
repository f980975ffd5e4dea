"""From a CSV to a finished model, through HTTP."""

import json

import numpy as np
import pandas as pd
import xgboost

from benchmarks.accuracy_tables import DATA, GROUPS
from benchmarks.common import BOOSTER, figure, frame_of, made_up, peer, report, seconds, watching_memory


def upload_to_model(bench, missing):
    service, (matrix, signal) = bench.service, made_up(1_000_000, seed=4, missing=missing)
    file = bench.csv("train.csv", frame_of(matrix, y=1 * (signal > np.quantile(signal, 0.9))))
    booster, models = BOOSTER | {"rounds": 100}, []

    focal = {"loss": "focal", "params": {"alpha": 0.25}}  # as the scripts have it

    def ours():
        models.append(service.train(service.upload_file(file), "y", focal, validation=None, booster=booster))

    service.restart()  # so that earlier workloads' memory is not counted
    with watching_memory(service) as memory:
        ours()
    scripts = {"hand": [], "sympy": []}
    took = []
    for _ in range(bench.repeats):
        took.append(seconds(ours))
        for kind, runs in scripts.items():
            runs.append(peer("train_script.py", file, kind, json.dumps(booster)))
    assert abs(service.card(models[0])["metrics"]["error"] - scripts["hand"][0]["error"]) < 0.01
    name = f"CSV upload to model, 1M x 30, {missing:.0%} missing, 100 focal rounds"
    report(name, "pandas script, callback by hand", [run["seconds"] for run in scripts["hand"]], took, 1.5)
    report(name, "pandas script, sympy's output", [run["seconds"] for run in scripts["sympy"]], took, 2)
    for key, words in ("largest", "peak of the largest process"), ("added", "peak above idle, all processes"):
        report(f"The same, {words}", "pandas script", [scripts["hand"][0][key]], [memory[key]], 2, "MB")


def small_job(bench):
    service, (matrix, label) = bench.service, made_up(1000, 10, seed=5)
    data = service.upload_file(bench.csv("small.csv", frame_of(matrix, y=label)))
    for name, spec in ("100 rounds", {"validation": None, "booster": BOOSTER | {"rounds": 100}}), ("defaults", {}):
        card = service.card(service.train(data, "y", "fair", **spec))
        params = {key: card["spec"]["booster"][key] for key in BOOSTER} | {"objective": "reg:pseudohubererror"}

        def bare(params=params, card=card):
            if validation := card["spec"]["validation"]:
                xgboost.cv(params, xgboost.DMatrix(matrix, label), card["rounds"], nfold=validation["folds"])
            xgboost.train(params, xgboost.QuantileDMatrix(matrix, label), card["rounds"])

        ours = [seconds(lambda s=spec: service.train(data, "y", "fair", **s)) for _ in range(2 * bench.repeats)]
        name, baseline = f"Submit to result, 1,000 x 10, {name}", "the same folds and fit in XGBoost, bare"
        report(name, baseline, [seconds(bare) for _ in ours], ours, 3, faster=False)
        figure(name, ours, 0.5)


def rounds_to_converge(bench, name, train, held, start, target):
    """The fair loss at c = 2, with the same rate and depth on both sides. The callback starts from `start`."""
    label = train["y"].to_numpy()

    def pasted(margin, _):
        return 2 * (margin - label) / (abs(margin - label) + 2), 4 / (abs(margin - label) + 2) ** 2

    both = pd.get_dummies(pd.concat([train, held]).drop(columns="y")).to_numpy(np.float32)
    # With min_child_weight at 1, the callback's tiny Hessians allow no split at all.
    log, params = {}, BOOSTER | {"eval_metric": "mae", "base_score": start, "min_child_weight": 0}
    data, watched = xgboost.DMatrix(both[: len(train)]), [(xgboost.DMatrix(both[len(train) :], held["y"]), "held")]
    xgboost.train(params, data, 1000, obj=pasted, evals=watched, evals_result=log, verbose_eval=False)
    theirs, service = np.array(log["held"]["mae"]), bench.service

    validation = {"dataset": service.upload(held.to_csv(index=False))["id"], "metric": "mae", "patience": 1000}
    loss, booster = {"loss": "fair", "params": {"c": 2}}, BOOSTER | {"rounds": 1000}
    model = service.train(train.to_csv(index=False), "y", loss, booster=booster, validation=validation)
    ours = np.array(service.card(model)["curves"]["validation"]["mae"])
    rounds = np.argmax(ours <= theirs.min()) + 1 if ours.min() <= theirs.min() else np.inf
    workload = f"Rounds to the callback's best MAE of {theirs.min():.5g} (ours ends at {ours.min():.5g}), {name}"
    report(workload, f"pasted fair callback from {start:g}", [theirs.argmin() + 1], [rounds], target, "rounds")


def convergence(bench):
    for table in GROUPS["reference"]:
        if table.score == "mae" and (DATA / table.source).exists():
            train, held = (part.rename(columns={table.target: "y"}) for part in table.split())
            rounds_to_converge(bench, table.name, train, held, 0.5, 10)
            # Pasted callbacks have no intercept. This shows how much of the gain is only that.
            rounds_to_converge(bench, table.name, train, held, train["y"].median(), None)


def run(bench):
    upload_to_model(bench, 0.02)
    upload_to_model(bench, 0)
    small_job(bench)
    convergence(bench)
