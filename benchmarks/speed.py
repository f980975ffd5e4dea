"""Each workload beside its baseline, in one run: `make bench [ARGS="scorer batch"]`. Prints Markdown rows."""

import argparse
import importlib
import tempfile
from pathlib import Path

from benchmarks.common import Bench, Shipped

WORKLOADS = (
    "scorer",
    "rounds",
    "batch",
    "mixed_files",
    "online",
    "isolation",
    "training",
    "default_job",
    "tuning",
    "startup",
    "shapes",
    "losses",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=", ".join(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Workload | Baseline | Baseline's | Ours | Ratio (spread) | Target |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory, Shipped(Path(directory) / "service") as service:
        bench = Bench(Path(directory), service, options.repeats)
        for name in options.workloads:
            importlib.import_module(f"benchmarks.workloads.{name}").run(bench)


if __name__ == "__main__":
    main()
