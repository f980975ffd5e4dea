"""Each kind of loss with default settings, through each interface, on a mixed table. Seconds, with no baseline."""

import os
import subprocess

import numpy as np

import lossforge
from benchmarks.common import seconds
from benchmarks.mixed_table import mixed
from tests.support.service import SCRIPTS

# The loss, and what else its job needs.
JOBS = {
    "squared": {},
    "quantile": {},
    "late_fine": {},
    "log_normal": {},
    "distribution": {},
    "survival": {"event": "ended"},
}


def table(rows):
    (frame, signal), rng = mixed(rows), np.random.default_rng(1)
    minutes = np.exp(3 + 0.3 * signal + rng.normal(0, 0.25, rows)).round(1)
    return frame.with_columns(y=minutes, ended=1 * (rng.random(rows) < 0.8))


def time_steps(bench, file, loss, columns):
    service, out, models = bench.service, bench.directory / "out.csv", []
    columns = columns or {"ignore": ["ended"]}
    with lossforge.Client(service.url, service.key, progress=False, on_warning=lambda _: None) as client:
        yield seconds(lambda: models.append(client.train(file, "y", loss, columns=columns).ref))
        yield seconds(lambda: service.curl(f"/v1/models/{models[0]}/batch?filename={file.name}", file, out))
        yield seconds(lambda: client.predict(models[0], file))
    environment = os.environ | {"LOSSFORGE_URL": service.url, "LOSSFORGE_KEY": service.key}
    command = [SCRIPTS / "lossforge", "predict", models[0], file, "-o", out]
    yield seconds(lambda: subprocess.run(command, env=environment, capture_output=True, check=True))


def run(bench):
    bench.service.train("x,y\n1,1\n2,2\n", "y", "squared")  # a worker that has just started is still loading
    print("\n| Rows | Loss | Client: upload and train | Batch | Client: predict | CLI: predict |\n|" + "---|" * 6)
    for rows in 2000, 100_000:
        file = bench.csv("losses.csv", table(rows))
        for loss, columns in JOBS.items():
            times = " | ".join(f"{took:.2f}" for took in time_steps(bench, file, loss, columns))
            print(f"| {rows:,} | {loss} | {times} |", flush=True)
