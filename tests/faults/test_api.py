"""Harm to `lossforge serve` itself, and to its disk."""

import gzip
import resource
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest

from tests.support.deliveries import ENDLESS, QUICK, ROW, deliveries_csv, stored_files
from tests.support.load import steady_scoring
from tests.support.servers import LOOPBACK, Postgres, eventually
from tests.support.service import Service, ok, refusal


def half_an_upload(service):
    """An open connection, on which part of a file has reached the service's disk."""
    before, connection = stored_files(service), socket.create_connection((LOOPBACK, service.port))
    head = f"POST /v1/datasets HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {service.key}\r\n"
    connection.sendall(f"{head}Content-Length: 20000000\r\n\r\na,b\n".encode() + b"1,2\n" * 2_000_000)
    eventually(lambda: any(path.stat().st_size for path in stored_files(service) - before))
    return connection


def listed(service, what):
    return ok(service.http.get(f"/v1/{what}"))["items"]


def limit_files(service, size):
    """No process of the service can write a file past `size`, which to them is a full disk."""
    for _ in range(2):  # A child may be forked during the first pass.
        for process in service.family():
            with suppress(psutil.NoSuchProcess):
                process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_killed_in_an_upload_it_restarts_clean_with_all_that_it_had_accepted(tmp_path, database_url):
    with Service(tmp_path, database_url=database_url, lease_seconds=2, threads=1) as service:
        data = service.upload(deliveries_csv(5000))
        ref = service.train(data, "minutes", "squared", **QUICK)
        answer, key = service.predict(ref, [ROW]), service.key
        jobs = [service.submit(service.spec(data, "minutes", "squared", **size)) for size in (ENDLESS, QUICK)]
        eventually(lambda: service.job(jobs[0]["id"])["progress"])
        before, family = stored_files(service), service.family()
        with half_an_upload(service):
            service.process.kill()
            service.process.wait()
        assert not psutil.wait_procs(family, timeout=30)[1], "its workers live on"

        service.start()
        eventually(lambda: not list(service.data_dir.glob("scratch/*/body")))
        assert [each["id"] for each in listed(service, "datasets")] == [data["id"]]
        assert (service.key, service.predict(ref, [ROW])) == (key, answer)
        eventually(lambda: service.job(jobs[0]["id"])["attempt"] == 2, seconds=300)
        ok(service.http.post(f"/v1/jobs/{jobs[0]['id']}/cancel"))
        assert service.wait(jobs[1]["id"])["state"] == "succeeded"
        eventually(lambda: [path.name for path in stored_files(service) - before] == ["model.lossforge"])


def test_a_caller_that_hangs_up_in_an_upload_leaves_nothing(api):
    before = stored_files(api), listed(api, "datasets")
    half_an_upload(api).close()
    eventually(lambda: (stored_files(api), listed(api, "datasets")) == before)


@pytest.mark.skipif(not hasattr(psutil.Process, "rlimit"), reason="sets another process's limits, as only Linux can")
def test_a_full_disk_is_a_clear_error_and_leaves_nothing_half_written(tmp_path, database_url):
    with Service(tmp_path, database_url=database_url, threads=1) as service:
        data = service.upload(deliveries_csv(5000))
        ref = service.train(data, "minutes", "squared", **QUICK)
        large = service.spec(data, "minutes", "squared", validation=None, booster={"rounds": 200, "max_depth": 14})
        large["booster"] |= {"min_child_weight": 0, "learning_rate": 0.02, "reg_lambda": 0}
        eventually(lambda: service.lines(event="job succeeded"))
        before = stored_files(service)
        packed = gzip.compress(("a,b\n" + "".join(f"{n / 7:.3f},{n % 1000 / 9}\n" for n in range(250_000))).encode())
        assert len(packed) < 2 * 2**20
        with steady_scoring(service, ref):
            limit_files(service, 2 * 2**20)
            # The first fills the disk as it arrives; the second fits, and fills it as it is unpacked or converted.
            for body in (deliveries_csv(200_000), packed):
                assert refusal(service.send("/v1/datasets", body), 507)["code"] == "storage_full"
            assert service.wait(service.submit(large)["id"])["error"]["code"] == "storage_full"
            eventually(lambda: stored_files(service) == before)

            limit_files(service, 1)
            assert ok(service.http.get("/readyz"))["checks"]["disk"] is False
            refusal(service.send("/v1/datasets", deliveries_csv()), 507)
            if not database_url:  # SQLite is on that disk too.
                assert service.http.post("/v1/jobs", json=large).status_code in (503, 507)

            limit_files(service, resource.RLIM_INFINITY)
        assert (len(listed(service, "datasets")), len(listed(service, "models"))) == (1, 1)
        service.train(deliveries_csv(), "minutes", "squared", **QUICK)


def test_a_damaged_bundle_is_not_served_and_works_again_once_restored(api):
    with api.worker():
        job = api.run(api.spec(api.data, "minutes", "squared", **QUICK))
    path = f"/v1/models/{job['result']['model']}"
    (file,) = api.data_dir.glob(f"blobs/results/{job['id']}-1/*")
    whole = file.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for harm in (lambda: file.write_bytes(flipped), lambda: file.write_bytes(whole[:middle]), file.unlink):
        harm()
        for response in (
            api.http.post(f"{path}/predict", json={"rows": [ROW]}),
            api.send(f"{path}/batch", deliveries_csv()),
            api.http.get(f"{path}/export"),
            api.http.put(f"{path}/aliases/live", json={"version": 1}),
        ):
            assert refusal(response, 503)["code"] == "damaged_bundle"
    file.write_bytes(whole)
    ok(api.http.post(f"{path}/predict", json={"rows": [ROW]}))


def test_serve_replaces_processes_that_die_and_stops_without_waiting_for_long_polls(tmp_path):
    with Service(tmp_path, processes=2, drain_seconds=300) as service:
        (worker,) = eventually(lambda: service.lines(event="worker ready"), seconds=300)
        for line in (worker, service.lines(event="ready")[0]):
            psutil.Process(line["pid"]).kill()
        eventually(lambda: len(service.lines(event="ready")) == 3, seconds=300)
        data = service.upload(deliveries_csv(5000))
        service.train(data, "minutes", "squared", **QUICK)

        job = service.submit(service.spec(data, "minutes", "squared", **ENDLESS))
        with ThreadPoolExecutor(1) as pool:
            events = service.events(job["id"])
            next(event for event in events if event[1] == "round")
            rest = pool.submit(list, events)
            family = service.family()
            service.signal_all(signal.SIGINT)  # Ctrl-C reaches the whole group.
            assert service.process.wait(60) == 0
            assert rest.exception() is None
        assert not psutil.wait_procs(family, timeout=30)[1]
        assert service.lines(event="job handed back, since this worker is stopping", job_id=job["id"])


def newest_api(service):
    return psutil.Process(service.lines(event="ready")[-1]["pid"])


def test_default_serve_replaces_its_api_process_once_the_database_allows_and_callers_wait_for_it(tmp_path):
    with Postgres() as postgres, Service(tmp_path, workers=0, database_url=postgres.new_database()) as service:
        data = service.upload(deliveries_csv())
        with postgres.stopped():
            eventually(lambda: service.lines(event="ready"))
            newest_api(service).kill()
            eventually(lambda: any("Cannot open" in line.get("cause", "") for line in service.lines()))
        assert [each["id"] for each in ok(service.client(service.key).get("/v1/datasets"))["items"]] == [data["id"]]
        assert service.stop() == 0
        assert "Traceback" not in service.log.read_text()


def test_an_api_process_that_hangs_is_replaced_and_cannot_keep_serve_from_stopping(tmp_path):
    service = Service(tmp_path, workers=0, drain_seconds=0)
    impatient = "from lossforge.cli import main, supervisor as s; s._SILENT_SECONDS, s._EXIT_SECONDS = 3, 1; main()"
    service.command[:1] = [sys.executable, "-c", impatient]
    with service:
        eventually(lambda: service.lines(event="ready"))
        newest_api(service).suspend()
        eventually(lambda: len(service.lines(event="ready")) > 1)
        ok(service.client().get("/healthz"))
        (hung := newest_api(service)).suspend()
        assert (service.stop(), hung.is_running()) == (0, False)


def test_sigterm_lets_a_request_in_hand_finish_and_refuses_new_callers(tmp_path):
    def refused():
        with socket.socket() as caller:
            return caller.connect_ex((LOOPBACK, service.port)) != 0

    with Service(tmp_path, workers=0) as service, half_an_upload(service) as connection:
        service.process.terminate()
        eventually(refused)
        connection.sendall(b"1,2\n" * 2_999_999)
        assert connection.recv(12) == b"HTTP/1.1 201"
        assert service.process.wait(60) == 0
