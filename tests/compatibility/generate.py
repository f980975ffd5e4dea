"""Keep what this release writes, for every later release to open.

    python -m tests.compatibility.generate NAME

Run it under a new name whenever the schema, a data set's files or the bundle's format changes, and leave the folders
of released formats as they are.
"""

import hashlib
import json
import random
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support.service import Service, ok

KEPT = Path(__file__).with_name("kept")
KEY = "a-key-for-the-kept-database"
LOSS = {"name": "late", "formula": "where(y > z, k, 1) * (y - z)**2", "task": "regression", "params": {"k": 4}}
TARGETS = ("minutes", "late", "speed", "complaints")
# One model for each link, and each kind of input.
MODELS = {
    "eta": ("minutes", "late", {}),
    "range": ("minutes", "quantile", {}),
    "risk": ("late", "focal", {}),
    "speed": ("speed", "softmax", {}),
    "complaints": ("complaints", "poisson", {"exposure": "parcels"}),
    "bell": ("minutes", "log_normal", {}),
    "whole": ("minutes", "distribution", {}),
    "lasting": ("minutes", "survival", {"event": "late"}),
    "grade": ("complaints", "ordinal", {}),
    "stock": ("complaints", "late_fine", {}),
}


def table(rows):
    chance, lines = random.Random(rows), ["km,depot,day,parcels,minutes,late,speed,complaints"]
    for _ in range(rows):
        km, depot = chance.uniform(1, 40), chance.choice(["north", "south", "007", ""])
        month, parcels = chance.randint(1, 12), chance.randint(1, 9)
        minutes = 2 * km + 15 * (depot == "007") + 3 * month + chance.gauss(0, 5)
        speed = ("quick", "usual", "slow")[(minutes > 50) + (minutes > 80)]
        complaints = sum(chance.random() < km / 60 for _ in range(parcels))
        known_km = f"{km:.1f}" if chance.random() < 0.9 else ""
        day, late = f"2024-{month:02}-{chance.randint(1, 28):02}", "yes" if minutes > 75 else "no"
        lines.append(f"{known_km},{depot},{day},{parcels},{minutes:.1f},{late},{speed},{complaints}")
    return "\n".join(lines) + "\n"


def fill(service):
    data, rows = service.upload(table(400)), table(12)
    ok(service.http.post("/v1/losses", json=LOSS))
    service.new_key("predict")
    answers = {}
    for name, (target, loss, columns) in MODELS.items():
        ignore = [column for column in (*TARGETS, "parcels") if column not in (target, *columns.values())]
        settings = {"columns": {"ignore": ignore, **columns}, "booster": {"rounds": 12, "max_depth": 3}}
        service.train(data, target, loss, model=name, validation={"fraction": 0.25}, **settings)
        ok(service.http.put(f"/v1/models/{name}/aliases/live", json={"version": 1}))
        answers[name] = service.predict(name, rows)
    scored = service.run({"kind": "score", "model": "eta", "dataset": data["id"]})
    return data, {"dataset": data["id"], "rows": rows, "answers": answers, "scored": scored["id"]}


def generate(folder):
    if folder.exists():
        sys.exit(f"{folder} exists. Delete it first, but only if no release has written that format.")
    with tempfile.TemporaryDirectory() as directory:
        with Service(Path(directory)) as service:
            data, expected = fill(service)
            service.stop()
        with Service(Path(directory), workers=0) as service:
            spec = service.spec(data, "minutes", "late", model="eta", booster={"rounds": 5})
            expected["queued"] = service.submit(spec)["id"]
            service.stop()
        shutil.copytree(service.data_dir / "blobs", folder / "blobs")
        with closing(sqlite3.connect(service.data_dir / "lossforge.db", isolation_level=None)) as database:
            database.execute("UPDATE api_keys SET sha256 = ?", [hashlib.sha256(KEY.encode()).hexdigest()])
            database.execute("VACUUM INTO ?", [str(folder / "lossforge.db")])
    (folder / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    generate(KEPT / sys.argv[1])
