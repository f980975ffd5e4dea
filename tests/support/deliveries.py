"""A small table of deliveries, for tests that need a job to run and do not mind what it learns."""

import random

ROW = {"km": 12.5, "depot": "north", "parcels": 3}
QUICK = {"validation": None, "booster": {"rounds": 5, "max_depth": 3}}
ENDLESS = {"validation": None, "booster": {"rounds": 20_000, "max_depth": 10, "learning_rate": 0.001}}


def deliveries_csv(rows=300, seed=0):
    chance = random.Random(seed)
    lines = ["km,depot,parcels,minutes"]
    for _ in range(rows):
        km, depot, parcels = chance.uniform(1, 40), chance.choice(["north", "south", "east"]), chance.randint(1, 9)
        minutes = 5 + 2 * km + 8 * (depot == "east") + parcels + chance.gauss(0, 3)
        lines.append(f"{km:.2f},{depot},{parcels},{minutes:.1f}")
    return "\n".join(lines) + "\n"


def stored_files(service):
    """Every file that the service keeps outside its database, but for Prometheus's."""
    folders = (service.data_dir / name for name in ("blobs", "scratch", "cache"))
    return {path for folder in folders for path in folder.rglob("*") if path.is_file() and path.suffix != ".db"}
