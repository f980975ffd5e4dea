"""Redis, PostgreSQL and S3 going away and coming back."""

import asyncio
import signal
import time

import psutil
import pytest

from lossforge.api.parts import Parts
from lossforge.api.routes import health
from lossforge.errors import Unavailable
from lossforge.settings import Settings
from lossforge.store.queue import LIST
from tests.support.deliveries import QUICK, ROW, deliveries_csv
from tests.support.load import steady_scoring
from tests.support.servers import Postgres, SeaweedS3, eventually
from tests.support.service import Service, Worker, ok, refusal


def readiness(service):
    return ok(service.http.get("/readyz"))


def failing_checks(service):
    answer = readiness(service)
    return answer["status"], [name for name, passes in answer["checks"].items() if not passes]


def test_jobs_and_scoring_go_on_whatever_happens_to_redis(tmp_path, database_url, redis):
    settings = {"database_url": database_url, "redis_url": redis.url, "lease_seconds": 3}
    with Service(tmp_path, workers=0, **settings) as service:
        spec = service.spec(deliveries_csv(), "minutes", "squared", **QUICK)
        jobs = [service.submit(spec) for _ in range(3)]
        assert redis.client().lrange(LIST, 0, -1) == [job["id"].encode() for job in reversed(jobs)]
        eventually(lambda: failing_checks(service) == ("degraded", ["workers"]))

        redis.kill()
        redis.start()  # Empty.
        with service.worker():
            assert [service.wait(job["id"])["result"]["version"] for job in jobs] == [1, 2, 3]
            with steady_scoring(service, f"{spec['model']}@1", service.new_key("predict")["key"]):
                redis.process.send_signal(signal.SIGSTOP)
                jobs.append(service.run(spec))

                redis.kill()
                back_at = time.monotonic() + 2 * settings["lease_seconds"]
                while time.monotonic() < back_at:
                    jobs.append(service.run(spec))
                    time.sleep(0.5)
                assert (readiness(service)["status"], readiness(service)["checks"]["redis"]) == ("degraded", False)

                redis.start()
                eventually(lambda: readiness(service)["status"] == "ok")
                eventually(lambda: redis.client().info("clients")["blocked_clients"] == 1)
                jobs.append(service.run(spec))
                assert redis.client().info("commandstats")["cmdstat_lpush"]["calls"] == 1
        assert [service.job(job["id"])["attempt"] for job in jobs] == [1] * len(jobs)
        assert service.card(spec["model"])["version"] == len(jobs)


@pytest.mark.parametrize("outage", [Postgres.stopped, Postgres.frozen])
def test_while_postgresql_is_away_scoring_goes_on_and_a_job_that_ends_is_not_run_again(tmp_path, outage):
    settings = {"lease_seconds": 3, "job_attempts": 1, "threads": 1}
    with (
        Postgres() as postgres,
        Service(tmp_path, workers=0, database_url=postgres.new_database(), **settings) as service,
        service.worker() as holder,
    ):
        data = service.upload(deliveries_csv(5000))
        ref = service.train(data, "minutes", "squared", **QUICK)
        spec = service.spec(data, "minutes", "squared", validation=None, booster={"rounds": 600})
        job = service.submit(spec)
        (started,) = eventually(lambda: holder.lines(event="job started", job_id=job["id"]))
        child = psutil.Process(started["child"])
        child.suspend()
        with service.worker(), steady_scoring(service, ref, service.new_key("predict")["key"]):
            with outage(postgres):
                child.resume()
                eventually(lambda: failing_checks(service) == ("degraded", ["database", "workers"]))
                assert ok(service.http.get("/v2/health/ready")) == {"ready": True}
                error = refusal(service.http.post("/v1/jobs", json=spec), 503)
                assert (error["code"], str(postgres.port) in error["message"]) == ("unavailable", False)
                assert "lossforge_database_up 0.0" in service.http.get("/metrics").text
                eventually(lambda: list(service.data_dir.glob(f"blobs/results/{job['id']}-1/model.lossforge")), 300)
                time.sleep(4)  # Past the lease, and the time for which keys and references are trusted.
                holder.process.send_signal(signal.SIGSTOP)
            time.sleep(1)  # The idle worker is the first to find the database back.
            holder.process.send_signal(signal.SIGCONT)
            ended = service.wait(job["id"])
        assert (ended["state"], ended["attempt"], ended["progress"]["round"]) == ("succeeded", 1, 600)
        eventually(lambda: readiness(service)["status"] == "ok")


def test_it_is_not_ready_once_the_database_has_been_away_for_as_long_as_keys_are_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr(health, "OUTAGE_SECONDS", 1)
    with Postgres() as postgres:
        parts = Parts(Settings(data_dir=tmp_path, database_url=postgres.new_database()))

        async def probe_through_an_outage():
            with postgres.stopped():
                assert (await health.check_readiness(parts)).status == "degraded"
                await asyncio.sleep(1.1)
                with pytest.raises(Unavailable, match="keys cannot be checked"):
                    await health.check_readiness(parts)
            await health.check_readiness(parts)

        asyncio.run(probe_through_an_outage())


def test_api_and_worker_share_no_disk_and_ride_out_an_absent_s3(tmp_path, postgres, redis):
    (tmp_path / "s3").mkdir()
    with SeaweedS3(tmp_path / "s3") as s3:
        urls = {"database_url": postgres.new_database(), "redis_url": redis.url, "blob_url": s3.new_url()}
        settings = {**urls, **s3.credentials, "lease_seconds": 2, "job_attempts": 10}
        with (
            Service(tmp_path / "api", workers=0, **settings) as service,
            Worker(tmp_path / "worker", **settings) as one,
        ):
            data = service.upload(deliveries_csv())
            ref = service.train(data, "minutes", "squared", **QUICK)
            scoring = {"kind": "score", "model": ref, "dataset": data["id"]}
            one.process.send_signal(signal.SIGSTOP)
            job = service.submit(scoring)

            with steady_scoring(service, ref):
                time.sleep(0.1)
                s3.kill()
                one.process.send_signal(signal.SIGCONT)
                eventually(lambda: failing_checks(service) == ("degraded", ["blobs"]))
                refusal(service.send("/v1/datasets", deliveries_csv()), 503)
                eventually(lambda: one.lines(event="job handed back, to be tried again"))
                s3.start()
            assert service.wait(job["id"])["state"] == "succeeded"
            assert service.http.get(f"/v1/jobs/{job['id']}/output").text.count("\n") == 301
            assert [each["id"] for each in ok(service.http.get("/v1/datasets"))["items"]] == [data["id"]]
            assert service.predict(ref, [ROW])["version"] == 1

            for path in (f"/v1/jobs/{job['id']}", f"/v1/datasets/{data['id']}", f"/v1/models/{ref}"):
                ok(service.http.delete(path))
            assert s3.objects(urls["blob_url"]) == []
            assert not list(tmp_path.glob("*/data/blobs"))
