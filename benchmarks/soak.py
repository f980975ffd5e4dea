"""Jobs under random kills and steady scoring. It fails if a job is lost or doubled, or a prediction fails.

    python -m benchmarks.soak [--jobs 200] [--seed 0] [--database sqlite|postgresql]

The seed fixes the jobs and the order of the faults; where each fault lands depends on the machine's pace.
"""

import argparse
import random
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.support.deliveries import QUICK, deliveries_csv, stored_files
from tests.support.load import steady_scoring
from tests.support.servers import Postgres, Redis, eventually
from tests.support.service import Service, ok

WORKERS = 2
LEASE_SECONDS = 3
# A job that outlives three workers fails by default, and here one may meet that many by chance.
SETTINGS = {"lease_seconds": LEASE_SECONDS, "checkpoint_seconds": 0.5, "sweep_seconds": 2, "job_attempts": 100}


class Faults:
    def __init__(self, stack, service, redis, chance):
        self.stack, self.service, self.redis, self.chance = stack, service, redis, chance
        self.workers = [self.new_worker() for _ in range(WORKERS)]
        self.counts = Counter()

    def new_worker(self):
        return self.stack.enter_context(self.service.worker(threads=1))

    def strike(self):
        fault = self.chance.choice(["kill worker", "kill worker and child", "stop worker", "freeze", "empty Redis"])
        self.counts[fault] += 1
        slot = self.chance.randrange(WORKERS)
        worker = self.workers[slot]
        if fault == "empty Redis":
            self.redis.kill()
            time.sleep(self.chance.uniform(0, 3))
            self.redis.start()
        elif fault == "freeze":
            worker.signal_all(signal.SIGSTOP)
            time.sleep(LEASE_SECONDS * self.chance.uniform(0.5, 2))
            worker.signal_all(signal.SIGCONT)
        else:
            ends = {
                "kill worker": worker.process.kill,
                "kill worker and child": worker.kill,
                "stop worker": worker.stop,
            }
            ends[fault]()
            self.workers[slot] = self.new_worker()


def everything(service, path, **filters):
    items, cursor = [], {}
    while True:
        page = ok(service.http.get(path, params=filters | cursor))
        items += page["items"]
        if page["next"] is None:
            return items
        cursor = {"cursor": page["next"]}


def soak(stack, directory, count, seed, database):
    chance = random.Random(seed)
    redis = stack.enter_context(Redis(directory))
    url = stack.enter_context(Postgres()).new_database() if database == "postgresql" else ""
    service = Service(directory, processes=2, workers=0, database_url=url, redis_url=redis.url, **SETTINGS)
    stack.enter_context(service)
    faults = Faults(stack, service, redis, random.Random(seed + 1))
    data = service.upload(deliveries_csv(5000, seed))
    served = service.train(data, "minutes", "squared", **QUICK)
    before = stored_files(service)

    def submit(number):
        booster = {"rounds": chance.choice([20, 100, 300, 1000])}
        spec = service.spec(data, "minutes", "squared", model="soak", validation=None, booster=booster, seed=number)
        sent = [service.http.post("/v1/jobs", json=spec, headers={"Idempotency-Key": str(number)}) for _ in range(2)]
        assert ok(sent[0])["id"] == ok(sent[1])["id"], "a repeated submit made a second job"
        return sent[0].json()["id"]

    def unfinished():
        return sum(len(everything(service, "/v1/jobs", state=state)) for state in ("queued", "running"))

    ids, deadline = [], time.monotonic() + 300 + 30 * count
    with steady_scoring(service, served, service.new_key("predict")["key"]):
        while (waiting := unfinished()) or len(ids) < count:
            assert time.monotonic() < deadline, f"{waiting} jobs never ended"
            ids += [submit(number) for number in range(len(ids), min(count, len(ids) + 20 - waiting))]
            time.sleep(faults.chance.uniform(0.5, 3))
            faults.strike()

    jobs = [service.job(id) for id in ids]
    assert [job["error"] for job in jobs if job["state"] != "succeeded"] == [], "jobs failed"
    versions = everything(service, "/v1/models/soak/versions")
    assert sorted(version["job"] for version in versions) == sorted(ids), "a job has no version, or two"
    assert sorted(job["result"]["version"] for job in jobs) == list(range(1, count + 1))
    for version in versions:
        assert service.http.get(f"/v1/models/soak@{version['version']}/export").is_success, "a bundle is damaged"
    eventually(lambda: len(stored_files(service) - before) == count)

    predictions = Counter(line["status"] for line in service.lines(path=f"/v1/models/{served}/predict"))
    print(f"{count} jobs on {database}, seed {seed}: {len(versions)} versions, no stray file")
    print(f"faults: {dict(faults.counts)}")
    print(f"jobs by attempts needed: {dict(sorted(Counter(job['attempt'] for job in jobs).items()))}")
    print(f"predictions by status: {dict(predictions)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--database", choices=["sqlite", "postgresql"], default="postgresql")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, ExitStack() as stack:
        soak(stack, Path(directory), arguments.jobs, arguments.seed, arguments.database)


if __name__ == "__main__":
    main()
