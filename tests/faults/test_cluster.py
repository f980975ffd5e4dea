"""A Dask cluster that loses its parts in the middle of a job."""

import signal

import distributed
import pytest

from tests.support.deliveries import QUICK, ROW, deliveries_csv
from tests.support.servers import DaskCluster, eventually
from tests.support.service import SCRIPTS, Service

LONG = {"validation": None, "booster": {"rounds": 300, "max_depth": 3, "learning_rate": 0.05}}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cluster")
    settings = {"dask_min_rows": 1000, "checkpoint_seconds": 0.01, "lease_seconds": 2, "threads": 1}
    with DaskCluster(directory, SCRIPTS, 0) as dask, Service(directory, dask_url=dask.url, **settings) as service:
        service.data = service.upload(deliveries_csv(3000))
        yield service, dask


def with_workers(dask, count):
    """The living ones, in the order of their ranks."""

    def living():
        return [worker for worker in dask.workers if worker.process.poll() is None]

    for _ in range(count - len(living())):
        dask.add_worker()
    return sorted(living(), key=lambda worker: worker.log.read_text().partition("Start worker at:")[2].split()[0])


def past_a_checkpoint(service):
    job = service.submit(service.spec(service.data, "minutes", "squared", **LONG))
    eventually(lambda: [path for path in service.data_dir.glob(f"blobs/checkpoints/{job['id']}/*") if not path.suffix])
    return job


def assert_resumed(service, job):
    ended = service.wait(job["id"])
    assert (ended["state"], ended["error"], ended["attempt"]) == ("succeeded", None, 2)
    events = [data for _, _, data in service.events(job["id"])]
    assert events[events.index({"state": "running", "attempt": 2, "error": None}) + 1]["round"] > 50
    assert (ended["progress"]["round"], ended["result"]["version"]) == (300, 1)
    # The table's own formula, without its noise.
    assert service.predict(job["spec"]["model"], [ROW])["predictions"] == [pytest.approx(5 + 2 * 12.5 + 3, abs=2)]


@pytest.mark.parametrize(("rank", "number"), [(0, signal.SIGKILL), (2, signal.SIGTERM)])
def test_a_job_goes_on_from_its_checkpoint_on_the_workers_that_are_left(running, rank, number):
    service, dask = running
    workers = with_workers(dask, 3)
    job = past_a_checkpoint(service)
    lost = workers.pop(rank)
    lost.process.send_signal(number)
    assert_resumed(service, job)
    lost.kill()  # It may be slow to exit, and would count as living.
    assert [worker.process.poll() for worker in workers] == [None, None]


def test_a_worker_lost_before_its_rows_are_loaded_costs_one_attempt(running):
    service, dask = running
    lost = with_workers(dask, 2)[-1]
    with distributed.Client(dask.url, set_as_default=False) as client, lost.frozen():
        job = service.submit(service.spec(service.data, "minutes", "squared", **QUICK))
        eventually(lambda: any("load" in key for keys in client.processing().values() for key in keys))
        lost.kill()
    assert [service.wait(job["id"])[field] for field in ("state", "attempt")] == ["succeeded", 2]


def test_a_job_goes_on_when_the_whole_cluster_is_started_afresh(running):
    service, dask = running
    workers = with_workers(dask, 1)
    job = past_a_checkpoint(service)
    for each in (dask.scheduler, *workers):
        each.kill()
    dask.start_scheduler()
    dask.add_worker()
    assert_resumed(service, job)
