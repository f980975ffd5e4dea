"""A CSV in and a CSV out, through HTTP."""

import numpy as np
import polars as pl

from benchmarks.common import figure, frame_of, made_up, peer, report, seconds, watching_memory


def run(bench):
    (model, file), service = bench.standard_model, bench.service
    rows = bench.csv("rows.csv", frame_of(made_up(1_000_000, seed=2)[0]))
    theirs, ours = bench.directory / "theirs.csv", bench.directory / "ours.csv"

    def score(source):
        return seconds(lambda: service.curl(f"/v1/models/{model}/batch?filename=rows.csv", source, ours))

    service.restart()  # so that idle memory is that of a fresh process
    many = bench.directory / "many.csv"
    header, body = rows.read_bytes().split(b"\n", 1)
    with many.open("wb") as out:
        out.writelines([header + b"\n", *[body] * 10])
    with watching_memory(service) as memory:
        took = score(many)
    many.unlink()
    assert pl.read_csv(ours).height == 10_000_000

    runs = [(peer("batch_script.py", file, rows, theirs), score(rows)) for _ in range(bench.repeats)]
    np.testing.assert_allclose(pl.read_csv(ours)["prediction"], pl.read_csv(theirs)["prediction"], atol=1e-4)
    report("Batch route, 1M-row CSV", "pandas script", *zip(*runs, strict=True), 3)
    figure("Batch route, 10M rows", [took])
    figure("Batch route, 10M rows, memory above idle", [memory["added"]], 500, "MB")
