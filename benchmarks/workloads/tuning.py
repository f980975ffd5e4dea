"""The time that it takes to match the test score of 40 trials of Optuna over xgboost.cv."""

from sklearn.metrics import log_loss

from benchmarks.common import figure, frame_of, made_up, peer, report, seconds


def run(bench):
    service, files = bench.service, []
    for name, rows, seed in ("tune.csv", 20_000, 8), ("test.csv", 100_000, 9):
        matrix, signal = made_up(rows, 20, seed)
        files.append(bench.csv(name, frame_of(matrix, y=(label := 1 * (signal > 3)))))
    theirs, matched = peer("tune_script.py", *files, 40), False
    for trials in (5, 10, 20, 40):
        spec = service.spec({"id": None}, "y", "logistic", tune={"trials": trials})
        took = seconds(lambda s=spec: service.run(s | {"dataset": service.upload_file(files[0])["id"]}))
        score = log_loss(label, service.batch(spec["model"], files[1])["prediction"])
        if trials == 40 or (score <= theirs["score"] and not matched):
            name = f"Tuning, {trials} trials, log loss {score:.4f}"
            baseline = f"Optuna over xgboost.cv, 40 trials, {theirs['score']:.4f}"
            report(name, baseline, [theirs["seconds"]], [took], 3 if score <= theirs["score"] and not matched else None)
            matched |= score <= theirs["score"]
    if not matched:
        figure("Tuning never matched the baseline's score: MISSED", [score], unit="")
