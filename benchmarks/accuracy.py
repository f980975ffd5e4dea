"""Accuracy and time beside the peers: `make accuracy [ARGS="unseen --effort best"]`. Prints Markdown.

Lossforge gets the file, the target and the loss through HTTP, and its time includes the upload and the report.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.accuracy_tables import GROUPS, OBJECTIVES
from benchmarks.common import Shipped, peer

PEERS = ("callback", "xgboost", "lightgbm", "catboost", "chimeraboost", "autogluon")
RIVALS = {"fast": "lightgbm", "balanced": "chimeraboost", "best": "autogluon"}


def run_peer(name, table, files, label, threads, kept):
    """Its score and seconds, or None if it has no fitting loss. `kept` is a directory for the answer."""
    file = kept / f"{name}-{threads}-{table.name.replace('/', '-')}.json"
    if not file.exists():
        arguments = [name, threads, *files, table.target, table.score, *filter(None, [table.exposure])]
        run = peer("accuracy.py", *arguments, environment="automl" if name == "autogluon" else "peers")
        file.write_text(json.dumps(run and [table.measure(label, np.array(run["predictions"])), run["seconds"]]))
    return json.loads(file.read_text())


def run_ours(service, table, files, label, **spec):
    start = time.perf_counter()
    model = service.train(files[0], table.target, OBJECTIVES[table.score], columns={"exposure": table.exposure}, **spec)
    scored = service.batch(model, files[1])
    took = time.perf_counter() - start
    if table.score != "classes":
        return table.measure(label, scored["prediction"].to_numpy()), took
    classes = service.card(model)["classes"]
    chances = np.zeros((len(label), max(label.max(), *map(int, classes)) + 1))  # a rare class may have no training row
    chances[:, list(map(int, classes))] = scored.select(f"prediction_{name}" for name in classes).to_numpy()
    return table.measure(label, chances), took


def summarise(name, runs):
    """`runs` has, for each table, its name, our score and seconds, and the peer's."""
    ratios = {table: ours[0] / theirs[0] for table, ours, theirs in runs}
    worst, values = max(ratios, key=ratios.get), list(ratios.values())
    cells = [name, len(runs), f"{np.exp(np.log(values).mean()):.3f}", f"{np.median(values):.3f}"]
    cells += [f"{ratios[worst]:.3f} ({worst})", *(f"{sum(run[side][1] for run in runs):.0f}" for side in (1, 2))]
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def run_group(service, group, options, kept):
    names, runs = options.peers or [RIVALS[options.effort]], []
    spec = {"effort": options.effort, "tune": options.trials and {"trials": options.trials}}
    print(f"\n| Table | Score | Ours | {' | '.join(names)} |\n|{'---|' * (3 + len(names))}")
    for table in GROUPS[group]:
        files, _, test = table.written(service.directory)
        label = test[table.target]
        peers = {name: run_peer(name, table, files, label, options.threads, kept) for name in names}
        if any(peers.values()):
            ours = run_ours(service, table, files, label, **spec)
            runs.append((table.name, ours, peers))
            cells = [f"{run[0]:.5g} in {run[1]:.1f} s" if run else "" for run in (ours, *peers.values())]
            print(f"| {table.name} | {table.score} | {' | '.join(cells)} |", flush=True)
    print(f"\n| {group}: ours over | Tables | Geometric mean | Median | Worst | Our seconds | Theirs |\n|{'---|' * 7}")
    for name in names:
        summarise(name, [(table, ours, peers[name]) for table, ours, peers in runs if peers[name]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    parser.add_argument("--effort", choices=list(RIVALS), default="balanced")
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="default: the one that this effort has to beat")
    parser.add_argument("--trials", type=int, help="tune for this many trials")
    parser.add_argument("--threads", type=int, default=os.cpu_count(), help="for every side")
    parser.add_argument("--keep", type=Path, help="a directory in which the peers' results are kept for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Shipped(Path(scratch), threads=options.threads) as service:
        kept = options.keep or Path(scratch)
        kept.mkdir(exist_ok=True)
        for group in options.groups:
            run_group(service, group, options, kept)


if __name__ == "__main__":
    main()
