"""A table of numbers, categories and a US date, through HTTP: uploaded, scored as a file, and scored as one row."""

import os
from datetime import datetime

import numpy as np
import polars as pl

from benchmarks.common import BOOSTER, peer, report, seconds
from benchmarks.mixed_table import mixed, two_classes
from benchmarks.workloads.online import as_json, load, numbers, pin

SPELLINGS = ("%m/%d/%Y %H:%M", "%m/%d/%y %I:%M:%S %p", "%d.%m.%Y %H:%M", "%a, %d %b %Y %H:%M:%S GMT")


def run(bench):
    frame, csv, lines = two_classes(500_000), bench.directory / "mixed.csv", bench.directory / "mixed.jsonl"
    frame.write_csv(csv)
    frame.head(200_000).write_ndjson(lines)
    upload(bench, "Upload, 500,000 mixed rows as CSV", "pandas", csv, lambda: peer("mixed_script.py", csv), 1)
    what = "Upload, 200,000 mixed rows as JSON Lines"
    upload(bench, what, "polars", lines, lambda: seconds(lambda: pl.read_ndjson(lines)), 4)
    model = train(bench)
    batch(bench, model, csv)
    one_row(bench, model, frame.drop("y").row(0, named=True))


def upload(bench, workload, baseline, file, theirs, target):
    runs = [(theirs(), seconds(lambda: bench.service.upload_file(file))) for _ in range(bench.repeats)]
    report(workload, baseline, *zip(*runs, strict=True), target, faster=False)


def train(bench):
    """The trees of the standard model: 300 of depth 6."""
    frame, signal = mixed(100_000, seed=1)
    data = bench.service.upload_file(bench.csv("mixed-training.csv", frame.with_columns(y=signal)))
    return bench.service.train(data, "y", "squared", validation=None, booster=BOOSTER | {"rounds": 300}).split("@")[0]


def batch(bench, model, csv):
    service = bench.service
    booster, theirs, ours = (bench.directory / name for name in ("mixed.json", "theirs.csv", "ours.csv"))
    booster.write_bytes(service.http.get(f"/v1/models/{model}/export?format=xgboost").content)

    def score():
        return seconds(lambda: service.curl(f"/v1/models/{model}/batch?filename=mixed.csv", csv, ours))

    score()  # so that the pool has the model, as the script has before its clock starts
    runs = [(peer("mixed_script.py", csv, booster, theirs), score()) for _ in range(bench.repeats)]
    np.testing.assert_allclose(pl.read_csv(ours)["prediction"], pl.read_csv(theirs)["prediction"], atol=1e-4)
    report("Batch route, 500,000 mixed rows as CSV", "pandas script", *zip(*runs, strict=True), 3)


def one_row(bench, model, row):
    service, cores = bench.service, sorted(os.sched_getaffinity(0))
    opened, requests = datetime.strptime(row["opened"], SPELLINGS[0]), {}
    for date in (opened.isoformat(), *map(opened.strftime, SPELLINGS)):
        headers, body = as_json({"rows": [row | {"opened": date}]})
        headers = headers | {"Authorization": f"Bearer {service.key}"}
        requests[date] = (f"{service.url}/v1/models/{model}/predict", headers, body)
    assert len({tuple(numbers(*request)) for request in requests.values()}) == 1
    pin(service, cores[:1])
    runs = [[load(bench.directory, cores[-1], *each)[0] for each in requests.values()] for _ in range(bench.repeats)]
    pin(service, cores)
    iso, *others = zip(*runs, strict=True)
    for date, ours in zip(list(requests)[1:], others, strict=True):
        report(f"1 row over HTTP with the date `{date}`", "An ISO date", iso, ours, 1.3, "ms", faster=False)
