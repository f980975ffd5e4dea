"""From a CSV to a finished model, through HTTP."""

import json

import numpy as np
import xgboost

from benchmarks.common import BOOSTER, figure, frame_of, made_up, peer, report, seconds, watching_memory


def upload_to_model(bench):
    service, (matrix, signal) = bench.service, made_up(1_000_000, seed=4)
    file = bench.csv("train.csv", frame_of(matrix, y=1 * (signal > np.quantile(signal, 0.9))))
    booster, models = BOOSTER | {"rounds": 100}, []

    def ours():
        models.append(service.train(service.upload_file(file), "y", "focal", validation=None, booster=booster))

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
    name = "CSV upload to model, 1M x 30, 100 focal rounds"
    report(name, "pandas script, callback by hand", [run["seconds"] for run in scripts["hand"]], took, 1.5)
    report(name, "pandas script, sympy's output", [run["seconds"] for run in scripts["sympy"]], took, 2)
    report(
        "The same, largest process", "pandas script", [scripts["hand"][0]["megabytes"]], [memory["largest"]], 2, "MB"
    )


def small_job(bench):
    matrix, label = made_up(1000, 10, seed=5)
    data = bench.service.upload_file(bench.csv("small.csv", frame_of(matrix, y=label)))
    for name, spec in ("100 rounds", {"validation": None, "booster": BOOSTER | {"rounds": 100}}), ("defaults", {}):
        runs = [seconds(lambda s=spec: bench.service.train(data, "y", "fair", **s)) for _ in range(2 * bench.repeats)]
        figure(f"Submit to result, 1,000 x 10, {name}", runs[1:], 0.5)


def rounds_to_converge(bench):
    """On claim sizes, with the fair loss at c = 2 and the same rate and depth on both sides."""
    (matrix, signal), (held, held_signal) = made_up(20_000, 10, seed=6), made_up(5000, 10, seed=7)
    label, held_label = 1000 * np.exp(signal / 5), 1000 * np.exp(held_signal / 5)

    def pasted(margin, _):
        return 2 * (margin - label) / (abs(margin - label) + 2), 4 / (abs(margin - label) + 2) ** 2

    log, params = {}, BOOSTER | {"eval_metric": "mae", "base_score": np.median(label)}
    watched = [(xgboost.DMatrix(held, held_label), "held")]
    xgboost.train(
        params, xgboost.DMatrix(matrix), 1000, obj=pasted, evals=watched, evals_result=log, verbose_eval=False
    )
    theirs, service = np.array(log["held"]["mae"]), bench.service
    data, held_data = (
        service.upload_file(bench.csv("claims.csv", frame_of(x, y=y))) for x, y in ((matrix, label), (held, held_label))
    )
    loss, validation = {"loss": "fair", "params": {"c": 2}}, {"dataset": held_data["id"], "metric": "mae"}
    model = service.train(data, "y", loss, booster=BOOSTER | {"rounds": 1000}, validation=validation)
    reached = np.flatnonzero(np.array(service.card(model)["curves"]["validation"]["mae"]) <= theirs.min())
    ours = reached[0] + 1 if len(reached) else np.inf
    report("Rounds to the callback's best MAE", "pasted fair callback", [theirs.argmin() + 1], [ours], 10, "rounds")


def run(bench):
    upload_to_model(bench)
    small_job(bench)
    rounds_to_converge(bench)
