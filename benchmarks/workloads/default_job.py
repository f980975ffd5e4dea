"""The job that users really run: no settings, on a table with categories and a date."""

import numpy as np
import polars as pl

from benchmarks.accuracy import RIVALS, run_ours
from benchmarks.accuracy_tables import Table
from benchmarks.common import peer, report
from benchmarks.mixed_table import twelve_classes, two_classes
from lossforge.runtime.cpu import usable_cpus

# Each has its targets for the default job: how many times as fast, and the most log loss over the peer's.
TABLES = {
    "500,000 mixed rows": (two_classes, 500_000, "log_loss", 2, 1.005),
    "Twelve classes, 24,000 mixed rows": (twelve_classes, 24_000, "classes", 1, 1.01),
}


def run(bench):
    bench.service.train("x,y\n1,1\n2,2\n", "y", "squared")  # a worker that has just started is still loading
    for name, (make, rows, score, faster, most_loss) in TABLES.items():
        files = [bench.csv("train.csv", make(rows)), bench.csv("test.csv", make(min(rows, 100_000), seed=1))]
        table, label = Table(name, "y", score), pl.read_csv(files[1])["y"].to_numpy()
        for effort, targets in ("balanced", (faster, most_loss)), ("fast", (1, 1)):
            theirs = peer("accuracy.py", RIVALS[effort], usable_cpus(), *files, "y", score)
            loss, took = run_ours(bench.service, table, files, label, effort=effort)
            workload, their_loss = f"{name}, {effort}", table.measure(label, np.array(theirs["predictions"]))
            report(f"{workload}, file to predictions", RIVALS[effort], [theirs["seconds"]], [took], targets[0])
            report(f"{workload}, log loss", RIVALS[effort], [their_loss], [loss], targets[1], "", faster=False)
