"""Default accuracy beside four peers: `make accuracy [ARGS="reference --trials 40"]`. Prints Markdown.

Lossforge gets the file, the target and the loss through HTTP, and its time includes the upload and the report.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.accuracy_tables import GROUPS, OBJECTIVES
from benchmarks.common import Shipped, peer

PEERS = ("callback", "xgboost", "lightgbm", "catboost")


def compare(service, table, trials):
    """Prints a row, and gives our score over the best peer's, our seconds and CatBoost's."""
    files = [service.directory / name for name in ("train.csv", "test.csv")]
    train, test = table.split()
    train.to_csv(files[0], index=False)
    test.to_csv(files[1], index=False)
    peers = peer("accuracy.py", *files, table.target, table.score, *filter(None, [table.exposure]))
    scores = {name: table.measure(test[table.target], np.array(run["predictions"])) for name, run in peers.items()}

    start = time.perf_counter()
    spec = {"columns": {"exposure": table.exposure}, "tune": trials and {"trials": trials}}
    model = service.train(files[0], table.target, OBJECTIVES[table.score], **spec)
    predictions = service.batch(model, files[1])["prediction"].to_numpy()
    took, ours = time.perf_counter() - start, table.measure(test[table.target], predictions)
    ratio, catboost = ours / min(scores.values()), peers["catboost"]["seconds"]
    cells = [table.name, table.score, *(f"{scores[name]:.5g}" if name in scores else "" for name in PEERS)]
    print(f"| {' | '.join(cells)} | {ours:.5g} | {ratio:.3f} | {took:.1f} | {catboost:.1f} |", flush=True)
    return ratio, took, catboost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=list(GROUPS), help=", ".join(GROUPS))
    parser.add_argument("--trials", type=int, help="tune for this many trials")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, Shipped(Path(directory)) as service:
        for group in options.groups:
            print(
                f"\n| Table | Score | {' | '.join(PEERS)} | Ours | Ours / best | Seconds | CatBoost's |\n|{'---|' * 10}"
            )
            ratios, ours, theirs = np.array([compare(service, table, options.trials) for table in GROUPS[group]]).T
            mean = np.exp(np.log(ratios).mean())
            print(f"| **{group}** {'| ' * 7}**{mean:.3f}** | {ours.sum():.0f} | {theirs.sum():.0f} |", flush=True)


if __name__ == "__main__":
    main()
