import signal
from contextlib import contextmanager, suppress

import psutil

from lossforge.settings import Settings
from lossforge.store.database import Database
from tests.support.deliveries import ENDLESS, QUICK, ROW, stored_files
from tests.support.servers import eventually
from tests.support.service import ok, refusal

LONG = {"validation": None, "booster": {"rounds": 1500, "max_depth": 6, "learning_rate": 0.01}}
DEFAULT_LEASE = Settings.model_fields["lease_seconds"].default


def submit(api, size):
    return api.submit(api.spec(api.data, "minutes", "squared", **size))


def under_way(api, worker, job):
    """The process that runs the job, once it has done some rounds."""
    (started,) = eventually(lambda: worker.lines(event="job started", job_id=job["id"]))
    eventually(lambda: api.job(job["id"])["progress"], seconds=300)
    return psutil.Process(started["child"])


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def versions(api, job):
    return [each["version"] for each in ok(api.http.get(f"/v1/models/{job['spec']['model']}/versions"))["items"]]


def leavings(api, before):
    return [path.name for path in stored_files(api) - before]


@contextmanager
def no_write_in_hand(api):
    """SQLite has one writer at a time, so a process frozen in the middle of a write would hold up everyone."""
    database = Database(Settings(data_dir=api.data_dir, database_url=api.settings["database_url"] or None))
    with database.write():
        yield
    database.engine.dispose()


def test_a_killed_worker_s_job_goes_on_from_its_checkpoint_and_gives_one_version(api):
    before = stored_files(api)
    with api.worker(lease_seconds=DEFAULT_LEASE) as first, api.worker(sweep_seconds=0.5) as second:
        with no_write_in_hand(api):
            second.process.send_signal(signal.SIGSTOP)
        job = submit(api, LONG)
        child, family = under_way(api, first, job), first.family()
        eventually(lambda: [path for path in api.data_dir.glob("blobs/checkpoints/*/*") if not path.suffix])
        first.process.kill()
        second.process.send_signal(signal.SIGCONT)

        eventually(lambda: api.job(job["id"])["attempt"] == 2, seconds=15)
        assert child in family
        assert all(map(is_gone, family))
        assert api.wait(job["id"])["state"] == "succeeded"
        assert versions(api, job) == [1]
        eventually(lambda: leavings(api, before) == ["model.lossforge"])

        events = [data for _, _, data in api.events(job["id"])]
        resumed = events[events.index({"state": "running", "attempt": 2, "error": None}) + 1]
        assert resumed["round"] > 1
        undisturbed = api.train(api.data, "minutes", "squared", **LONG)
    expected = api.predict(undisturbed, [ROW])["predictions"]
    assert api.predict(job["spec"]["model"], [ROW])["predictions"] == expected


def test_a_frozen_worker_that_wakes_cannot_publish(api):
    before = stored_files(api)
    with api.worker() as frozen:
        job = submit(api, LONG)
        under_way(api, frozen, job)
        with no_write_in_hand(api):
            frozen.process.send_signal(signal.SIGSTOP)  # Its child trains on, and stores a bundle of its own.
        eventually(lambda: list(api.data_dir.glob(f"blobs/results/{job['id']}-1/model.lossforge")), seconds=300)
        with api.worker() as other:
            ended = api.wait(job["id"])
            other.stop()
        frozen.process.send_signal(signal.SIGCONT)
        eventually(lambda: [line for line in frozen.lines(job_id=job["id"]) if "another worker" in line["event"]])

        assert (ended["state"], ended["attempt"]) == ("succeeded", 2)
        assert api.job(job["id"]) == ended
        assert versions(api, job) == [1]
        eventually(lambda: leavings(api, before) == ["model.lossforge"])
        api.predict(job["spec"]["model"], [ROW])
        api.train(api.data, "minutes", "squared", **QUICK)


def test_a_worker_outlives_jobs_that_crash_run_too_long_or_are_cancelled(api):
    before = stored_files(api)
    with api.worker(job_seconds=6) as worker:
        for number, words in ((signal.SIGSEGV, "Segmentation fault"), (signal.SIGKILL, "out of memory")):
            job = submit(api, ENDLESS)
            under_way(api, worker, job).send_signal(number)
            error = api.wait(job["id"])["error"]
            assert (error["code"], words in error["message"]) == ("crashed", True)

        slow = api.wait(submit(api, ENDLESS)["id"])
        assert (slow["state"], slow["error"]["code"], slow["attempt"]) == ("failed", "time_limit", 1)

        job = submit(api, ENDLESS)
        child = under_way(api, worker, job)
        assert ok(api.http.post(f"/v1/jobs/{job['id']}/cancel"))["state"] == "cancelled"
        eventually(lambda: is_gone(child), seconds=2)
        refusal(api.http.get(f"/v1/models/{job['spec']['model']}"), 404)

        api.train(api.data, "minutes", "squared", **QUICK)
        eventually(lambda: leavings(api, before) == ["model.lossforge"])


def test_a_job_past_its_memory_fails_and_the_worker_takes_the_next(api):
    with api.worker(job_memory_bytes=50 * 2**20) as worker:
        errors = [api.wait(submit(api, ENDLESS)["id"])["error"] for _ in range(2)]
        assert [error["code"] for error in errors] == ["memory_limit"] * 2
        assert "52,428,800 bytes" in errors[0]["message"]
        assert worker.process.poll() is None


def test_sigterm_finishes_the_job_in_hand_and_takes_no_other(api):
    with api.worker(drain_seconds=300) as worker:
        running, waiting = submit(api, LONG), submit(api, QUICK)
        under_way(api, worker, running)
        family = worker.family()
        worker.signal_all(signal.SIGTERM)  # As systemd does, to the whole group.
        assert worker.process.wait(300) == 0
        eventually(lambda: all(map(is_gone, family)))
    assert [api.job(job["id"])["state"] for job in (running, waiting)] == ["succeeded", "queued"]


def test_sigterm_hands_back_a_job_that_outlasts_the_drain(api):
    with api.worker(drain_seconds=0.5) as worker:
        job = submit(api, ENDLESS)
        under_way(api, worker, job)
        assert worker.stop() == 0
    assert [api.job(job["id"])[field] for field in ("state", "attempt")] == ["queued", 1]
