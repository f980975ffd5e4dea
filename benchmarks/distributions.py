"""`distribution` and `survival` beside their peers: `make distributions [ARGS="survival"]`. Prints Markdown."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.accuracy_tables import Table
from benchmarks.common import Shipped, peer

LEVELS = np.arange(1, 20) / 20
AMOUNTS = {
    "reference": [
        Table("modeldata/deliveries", "time_to_delivery", "pinball"),
        Table("california_housing.csv.gz", "median_house_value", "pinball"),
        Table("ausautoBI8999.csv.gz", "AggClaim", "pinball", "AccDate ReportDate FinDate"),
        Table("Ecdat/Computers", "price", "pinball"),
        Table("Ecdat/DoctorContacts", "mdu", "pinball"),
    ],
    # These played no part in the design.
    "unseen": [
        Table("ISLR/Wage", "wage", "pinball", "logwage"),
        Table("Ecdat/BudgetFood", "wfood", "pinball"),
        Table("AER/NMES1988", "visits", "pinball"),
        Table("ggplot2/txhousing", "median", "pinball", "volume"),
    ],
}
# Each with its event column.
TIMES = [
    (Table("survival/flchain", "futime", "brier", "chapter"), "death"),
    (Table("survival/rotterdam", "dtime", "brier", "pid rtime recur"), "death"),
    (Table("survival/gbsg", "rfstime", "brier", "pid"), "status"),
    (Table("survival/nwtco", "edrel", "brier", "seqno in.subcohort"), "rel"),
    (Table("survival/mgus2", "futime", "brier", "id ptime pstat"), "death"),
]
SIDES = ("aft", "cox", "sksurv", "ours")


def pinball(label, quantiles):
    excess = label - quantiles
    return np.maximum(excess * LEVELS, excess * (LEVELS - 1)).mean()


def compare_amounts(service, table):
    files, _, test = table.written(service.directory)
    label, theirs = test[[table.target]].to_numpy(float), peer("quantiles.py", *files, table.target)
    start = time.perf_counter()
    model = service.train(files[0], table.target, "distribution")
    scored = service.batch(model, files[1], quantiles=",".join(map(str, LEVELS)))
    took, quantiles = time.perf_counter() - start, scored.select(pl.col("^prediction_.*$")).to_numpy()
    ours, best = pinball(label, quantiles), pinball(label, np.array(theirs["predictions"]))
    covered = ((label >= quantiles[:, :1]) & (label <= quantiles[:, -1:])).mean()
    figures = f"{best:.5g} | {ours:.5g} | {ours / best:.3f} | {covered:.1%} | {took:.1f} | {theirs['seconds']:.1f}"
    print(f"| {table.name} | {figures} |", flush=True)
    return ours / best, took, theirs["seconds"]


def compare_times(service, table, event):
    files, train, _ = table.written(service.directory)
    model = service.train(files[0], table.target, "survival", columns={"event": event})
    horizons = np.quantile(train[table.target][train[event] == 1], [0.25, 0.5, 0.75], method="lower")
    lasting = pl.DataFrame({str(at): service.batch(model, files[1], above=at)["prediction"] for at in horizons})
    lasting.write_csv(ours := service.directory / "ours.csv")
    found = peer("survival.py", *files, table.target, event, ours)
    cells = [f"{found[side]['concordance']:.3f}, {found[side]['brier']:.4f}" for side in SIDES]
    print(f"| {table.name} | {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", nargs="*", default=[*AMOUNTS, "survival"], help=", ".join([*AMOUNTS, "survival"]))
    groups = parser.parse_args().groups
    with tempfile.TemporaryDirectory() as directory, Shipped(Path(directory)) as service:
        for group in (group for group in groups if group in AMOUNTS):
            print(f"\n| Table | ChimeraBoost | Ours | Ratio | 90% covers | Seconds | ChimeraBoost's |\n|{'---|' * 7}")
            ratios, ours, theirs = np.array([compare_amounts(service, table) for table in AMOUNTS[group]]).T
            mean = np.exp(np.log(ratios).mean())
            print(f"| **{group}** | | | **{mean:.3f}** | | {ours.sum():.0f} | {theirs.sum():.0f} |", flush=True)
        if "survival" in groups:
            print(f"\n| Concordance, Brier score | {' | '.join(SIDES)} |\n|{'---|' * 5}")
            for table, event in TIMES:
                compare_times(service, table, event)


if __name__ == "__main__":
    main()
