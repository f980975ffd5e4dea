"""What the speed workloads share: made-up data, a running service, the peers, and the way results are printed."""

import json
import statistics
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from tests.support.servers import eventually
from tests.support.service import Service

PEERS = Path(__file__).parent / "peers"
PEER_BIN = Path(__file__).parents[1] / ".venv-peers" / "bin"
# Spelled out in full, so that both sides grow the same kind of tree.
BOOSTER = {
    "max_depth": 6,
    "learning_rate": 0.1,
    "reg_lambda": 1,
    "min_child_weight": 1,
    "subsample": 1,
    "colsample_bynode": 1,
}


def made_up(rows, width=30, seed=0, missing=0.02):
    """A float32 matrix with some values missing, and a noisy function of it."""
    rng = np.random.default_rng(seed)
    matrix = rng.standard_normal((rows, width), np.float32)
    signal = matrix @ np.random.default_rng(0).normal(size=width) + 3 * np.sin(matrix[:, 0] * matrix[:, 1])
    matrix[rng.random(matrix.shape, np.float32) < missing] = np.nan
    return matrix, signal + rng.normal(size=rows)


def frame_of(matrix, **more):
    return (
        pl.DataFrame(matrix, [f"x{i}" for i in range(matrix.shape[1])], orient="row")
        .fill_nan(None)
        .with_columns(**more)
    )


def peer(script, *args, environment="peers"):
    """Run a script in one of the peers' environments, and give the JSON on its last line."""
    python = PEERS.parents[1] / f".venv-{environment}" / "bin" / "python"
    done = subprocess.run([python, PEERS / script, *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return json.loads(done.stdout.splitlines()[-1])


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def report(workload, baseline, theirs, ours, target=None, unit="s", faster=True):
    """One line. The ratio is of medians, and its spread is over the pairs of runs."""
    pairs = [(a / b if faster else b / a) for a, b in zip(theirs, ours, strict=True)]
    a, b = statistics.median(theirs), statistics.median(ours)
    ratio = a / b if faster else b / a
    verdict = (
        ""
        if target is None
        else f"{target:g} {'met' if (ratio >= target if faster else ratio <= target) else 'MISSED'}"
    )
    spread = f"{min(pairs):.2f} to {max(pairs):.2f}"
    print(
        f"| {workload} | {baseline} | {a:.4g} {unit} | {b:.4g} {unit} | {ratio:.2f} ({spread}) | {verdict} |",
        flush=True,
    )


def figure(workload, values, limit=None, unit="s"):
    value = statistics.median(values)
    verdict = "" if limit is None else f"under {limit:g} {'met' if value <= limit else 'MISSED'}"
    print(f"| {workload} | | | {value:.4g} {unit} ({min(values):.4g} to {max(values):.4g}) | | {verdict} |", flush=True)


@contextmanager
def watching_memory(service):
    """Yields a dict that ends with peak resident megabytes: `added` by the whole service, and its `largest` process."""

    def resident():
        sizes = []
        for process in service.family():
            with suppress(psutil.NoSuchProcess):
                sizes.append(process.memory_info().rss / 1e6)
        return sizes

    eventually(lambda: service.http.get("/readyz").json()["status"] == "ok")
    time.sleep(1)  # the worker has loaded its libraries, and is forking its first child
    idle, peaks, done = sum(resident()), {"added": 0, "largest": 0}, threading.Event()

    def watch():
        while not done.wait(0.05):
            sizes = resident()
            peaks.update(added=max(peaks["added"], sum(sizes) - idle), largest=max(peaks["largest"], *sizes))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


class Shipped(Service):
    """The service with nothing changed: keys, limits, metrics and logs are on."""

    def start(self):
        self.environment.pop("OMP_WAIT_POLICY", None)
        return super().start()

    def curl(self, path, file, output):
        """POST a file as a shell user would."""
        command = ["curl", "-sS", "--fail-with-body", "-X", "POST", "-T", file, "-o", output, "-H", "Expect:"]
        subprocess.run([*command, "-H", f"Authorization: Bearer {self.key}", self.url + path], check=True)

    def upload_file(self, file):
        self.curl(f"/v1/datasets?filename={file.name}", file, self.directory / "answer.json")
        return json.loads((self.directory / "answer.json").read_text())


class Bench:
    def __init__(self, directory, service, repeats):
        self.directory, self.service, self.repeats = directory, service, repeats

    def csv(self, name, frame):
        frame.write_csv(self.directory / name, float_precision=4)
        return self.directory / name

    @cached_property
    def standard_model(self):
        """300 trees of depth 6 on 30 features: its name here, and the same trees as an XGBoost file."""
        matrix, label = made_up(100_000)
        data = self.service.upload_file(self.csv("standard.csv", frame_of(matrix, y=label)))
        ref = self.service.train(data, "y", "squared", validation=None, booster=BOOSTER | {"rounds": 300})
        file = self.directory / "standard.json"
        file.write_bytes(self.service.http.get(f"/v1/models/{ref}/export?format=xgboost").content)
        return ref.split("@")[0], file
