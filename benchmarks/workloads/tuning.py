"""The time that it takes to match the test score of 40 trials of Optuna over xgboost.cv."""

from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from benchmarks.common import figure, frame_of, made_up, peer, report, seconds

TEST_ROWS = 100_000


def tables():
    """Each has its test rows last. Only the first was in view while the search was designed."""
    matrix, signal = made_up(20_000 + TEST_ROWS, 20, seed=8)
    yield "20,000 x 20, smooth", frame_of(matrix, y=1 * (signal > 3))
    shape = {"n_informative": 8, "n_clusters_per_class": 4, "weights": [0.85], "flip_y": 0.1}
    matrix, label = make_classification(12_000 + TEST_ROWS, 25, random_state=0, **shape)
    yield "12,000 x 25, clusters", frame_of(matrix, y=label)


def race(bench, table, frame):
    service, test = bench.service, frame.tail(TEST_ROWS)
    files = bench.csv("tune.csv", frame.head(-TEST_ROWS)), bench.csv("test.csv", test)
    theirs, matched = peer("tune_script.py", *files, 40), False
    for trials in (5, 10, 20, 40):
        spec = service.spec({"id": None}, "y", "logistic", tune={"trials": trials})
        took = seconds(lambda s=spec: service.run(s | {"dataset": service.upload_file(files[0])["id"]}))
        score = log_loss(test["y"], service.batch(spec["model"], files[1])["prediction"])
        if trials == 40 or (score <= theirs["score"] and not matched):
            name = f"Tuning, {table}, {trials} trials, log loss {score:.4f}"
            baseline = f"Optuna over xgboost.cv, 40 trials, {theirs['score']:.4f}"
            report(name, baseline, [theirs["seconds"]], [took], 3 if score <= theirs["score"] and not matched else None)
            matched |= score <= theirs["score"]
    if not matched:
        figure(f"Tuning, {table}, never matched the baseline's score: MISSED", [score], unit="")


def run(bench):
    for table, frame in tables():
        race(bench, table, frame)
