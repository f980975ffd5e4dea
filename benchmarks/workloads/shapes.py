"""Every step through every interface, on tables of several sizes and shapes. Seconds, with no baseline."""

import os
import subprocess

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import lossforge
from benchmarks.accuracy_tables import DATA
from benchmarks.common import BOOSTER, frame_of, made_up, seconds
from tests.support.service import SCRIPTS


def tables(bench):
    """Name, file, target, loss, and changes to the booster."""
    for rows, width in (1000, 30), (1_000_000, 30), (20_000, 500):
        matrix, label = made_up(rows, width, seed=10)
        yield f"{rows:,} x {width}", bench.csv("shape.csv", frame_of(matrix, y=label)), "y", "fair", {}
    matrix, label = made_up(100_000, seed=11)
    file = bench.csv("shape.csv", frame_of(matrix, y=label))
    for name, changes in (
        ("depth 3", {"max_depth": 3}),
        ("depth 12", {"max_depth": 12}),
        ("2,000 trees", {"rounds": 2000}),
    ):
        yield f"100,000 x 30, {name}", file, "y", "fair", changes
    classes = label.argsort().argsort() * 7 // len(label)
    yield "100,000 x 30, seven classes", bench.csv("shape.csv", frame_of(matrix, y=classes)), "y", "softmax", {}
    thin = sparse.random_array((100_000, 20_000), density=0.001, rng=0, format="csr")
    dump_svmlight_file(thin, 1 * (thin[:, :2000].sum(axis=1) > 1), str(file := bench.directory / "shape.libsvm"))
    yield "100,000 x 20,000 libsvm", file, "label", "focal", {}
    if (flights := DATA / "nycflights13_flights.csv.gz").exists():
        yield "flights", bench.csv("shape.csv", pl.read_csv(flights, infer_schema=False)), "air_time", "fair", {}


def time_steps(bench, file, target, loss, booster):
    service, out, uploaded = bench.service, bench.directory / "out", []
    few = file.with_stem("few")
    with file.open() as lines:
        few.write_text("".join(line for _, line in zip(range(1001), lines, strict=False)))
    yield seconds(lambda: uploaded.append(service.upload_file(file)))
    spec = service.spec(uploaded[0], target, loss, validation=None, booster=booster)
    yield seconds(lambda: service.run(spec))
    model, route = spec["model"], f"/v1/models/{spec['model']}"
    yield seconds(lambda: service.http.get(f"{route}/report", headers={"Accept": "text/html"}).raise_for_status())
    for action, source in ("explain", few), ("predict", few), ("batch", file):
        yield seconds(lambda a=action, s=source: service.curl(f"{route}/{a}?filename={file.name}", s, out))

    with lossforge.Client(service.url, service.key, progress=False, on_warning=lambda _: None) as client:
        yield seconds(lambda: client.train(file, target, loss, validation=None, booster=booster))
        table = file if file.suffix == ".libsvm" else pl.read_csv(file, null_values="NA", infer_schema_length=None)
        yield seconds(lambda: client.predict(model, table))
    environment = os.environ | {"LOSSFORGE_URL": service.url, "LOSSFORGE_KEY": service.key}
    command = [SCRIPTS / "lossforge", "predict", model, file, "-o", out.with_suffix(".csv")]
    yield seconds(lambda: subprocess.run(command, env=environment, capture_output=True, check=True))


def run(bench):
    bench.service.train("x,y\n1,1\n2,2\n", "y", "squared")  # a worker that has just started is still loading
    steps = ["Upload", "Train", "Report", "Explain 1,000", "Predict 1,000", "Batch"]
    steps += ["Client: upload and train", "Client: predict", "CLI: predict"]
    print(f"\n| Table | {' | '.join(steps)} |\n|{'---|' * (len(steps) + 1)}")
    for name, file, target, loss, changes in tables(bench):
        times = time_steps(bench, file, target, loss, BOOSTER | {"rounds": 100} | changes)
        print(
            f"| {name} | {' | '.join(np.format_float_positional(t, 2, fractional=False, trim='-') for t in times)} |",
            flush=True,
        )
