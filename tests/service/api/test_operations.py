"""What an operator sees of a service in two API processes: releases, revocation, metrics, logs and limits."""

import json
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.deliveries import QUICK, ROW, deliveries_csv, stored_files
from tests.support.servers import clean_environment, eventually
from tests.support.service import SCRIPTS, Service, ok, refusal

PROMISED_SECONDS = 2


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("pair"), processes=2, max_upload_bytes=100_000) as running:
        yield running


@pytest.fixture
def connections(pair):
    """One client for each API process. Which process took a connection shows in its request ids."""
    with ExitStack() as stack:
        found = {}

        def connect(_):
            client = stack.enter_context(pair.client(pair.key))
            found.setdefault(client.get("/healthz").headers["X-Request-Id"].partition("-")[0], client)

        with ThreadPoolExecutor(8) as pool:
            eventually(lambda: list(pool.map(connect, range(8))) and len(found) == 2)
        yield list(found.values())


@pytest.fixture(scope="module")
def predictions(pair):
    """Two versions of `eta` that disagree, and what each says of ROW."""
    data = pair.upload(deliveries_csv())
    refs = [pair.train(data, "minutes", "squared", model="eta", validation=None, booster={"rounds": n}) for n in (1, 9)]
    return {number: pair.predict(ref, [ROW])["predictions"] for number, ref in enumerate(refs, 1)}


def test_an_alias_moves_under_load_with_no_failed_or_mislabelled_answer(pair, connections, predictions):
    assert predictions[1] != predictions[2]
    ok(pair.http.put("/v1/models/eta/aliases/live", json={"version": 1}))
    stop = threading.Event()

    def score(client):
        answers = []
        while not stop.is_set():
            asked = time.monotonic()
            answer = ok(client.post("/v1/models/eta@live/predict", json={"rows": [ROW]}))
            assert answer["predictions"] == predictions[answer["version"]]
            answers.append((asked, answer["version"]))
        return answers

    with ThreadPoolExecutor(2) as pool:
        loads = [pool.submit(score, client) for client in connections]
        try:
            for version in (1, 2, 1, 2):
                time.sleep(0.3)
                ok(pair.http.put("/v1/models/eta/aliases/live", json={"version": version}))
            moved = time.monotonic()
            time.sleep(PROMISED_SECONDS + 1)
        finally:
            stop.set()
    for load in loads:
        assert {version for asked, version in load.result() if asked > moved + PROMISED_SECONDS} == {2}


def test_a_revoked_key_is_refused_by_every_process(pair, connections, predictions):
    key = pair.new_key("predict")
    request = {"json": {"rows": [ROW]}, "headers": {"Authorization": f"Bearer {key['key']}"}}
    assert [client.post("/v1/models/eta/predict", **request).status_code for client in connections] == [200, 200]
    ok(pair.http.delete(f"/v1/keys/{key['id']}"))
    time.sleep(PROMISED_SECONDS)
    assert [client.post("/v1/models/eta/predict", **request).status_code for client in connections] == [401, 401]


def test_metrics_are_the_sum_over_processes(connections, predictions):
    def read(client, name, **labels):
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    scored = {"route": "/v1/models/{ref}/predict", "status": "200"}
    before = [read(client, "lossforge_http_requests_total", **scored) for client in connections][-1]
    for client, count in zip(connections, (3, 4), strict=True):
        for _ in range(count):
            ok(client.post("/v1/models/eta/predict", json={"rows": [ROW]}))
        client.get("/v1/jobs/job_absent")
    for client in connections:
        assert read(client, "lossforge_http_requests_total", **scored) == before + 7
        assert read(client, "lossforge_http_request_seconds_count", route="/v1/jobs/{id}") >= 2
        assert read(client, "lossforge_jobs", state="succeeded") >= 2
        assert read(client, "lossforge_workers") == 1


def test_logs_are_json_that_ties_a_request_to_its_job_and_holds_no_key_or_row(pair, predictions):
    key = pair.new_key("train", "predict")
    data = pair.upload(deliveries_csv().replace("east", "PRIVATE-DEPOT"))
    with pair.client(key["key"]) as caller:
        refusal(caller.post("/v1/models/eta/predict", json={"rows": [ROW | {"km": "PRIVATE-CELL"}]}), 422)
        ok(caller.post("/v1/models/eta/predict", json={"rows": [ROW | {"depot": "PRIVATE-LEVEL"}]}))
        caller.get("/v1/models", params={"key": key["key"]})
        spec = pair.spec(data, "minutes", "squared", **QUICK)
        response = caller.post("/v1/jobs", json=spec, headers={"X-Request-Id": "trace-7"})
    job = pair.wait(response.json()["id"])
    eventually(lambda: pair.lines(event="job succeeded", job_id=job["id"]))
    eventually(lambda: pair.lines(event="request", request_id="trace-7", key_id=key["id"], status=202))
    assert response.headers["X-Request-Id"] == "trace-7"
    assert pair.lines(event="job submitted", request_id="trace-7", job_id=job["id"])
    log = pair.log.read_text()
    assert all({"time", "level", "event"} <= json.loads(line).keys() for line in log.split("\n")[:-1])
    assert not any(secret in log for secret in (pair.key, key["key"], "PRIVATE"))


def test_an_upload_past_the_limit_is_refused_whether_or_not_it_says_its_size(pair):
    before, data = stored_files(pair), deliveries_csv(10_000).encode()
    for content in (data, iter([data])):
        assert "100,000" in refusal(pair.http.post("/v1/datasets", content=content), 413)["message"]
    assert stored_files(pair) <= before


def test_an_unknown_route_or_method_gets_the_usual_error(pair):
    assert refusal(pair.http.get("/v1/nothing"), 404)["code"] == "not_found"
    assert refusal(pair.http.patch("/v1/jobs"), 405)["code"] == "method_not_allowed"


@pytest.mark.parametrize(
    ("variable", "value", "words"),
    [
        ("LOSSFORGE_LOG_LEVEL", "info", "Choose another --host or --port"),
        ("LOSSFORGE_LEASE_SECONDS", "soon", "LOSSFORGE_LEASE_SECONDS"),
        ("LOSSFORGE_MAX_COLUMNS", "-1", "LOSSFORGE_MAX_COLUMNS"),
        ("LOSSFORGE_WEBHOOK_HOSTS", "127.0.0.1", "LOSSFORGE_WEBHOOK_SECRET"),
        ("LOSSFORGE_DATABASE_URL", "mysql://user:PRIVATE@127.0.0.1/db", "postgresql://"),
        ("LOSSFORGE_BLOB_URL", "ftp://127.0.0.1/blobs", "s3://"),
        ("LOSSFORGE_REDIS_URL", "127.0.0.1", "redis://"),
    ],
)
def test_a_service_that_cannot_start_says_why(pair, tmp_path, variable, value, words):
    port = pair.port if "port" in words else 0
    command = [SCRIPTS / "lossforge", "serve", "--port", str(port), "--data-dir", tmp_path]
    ended = subprocess.run(command, env={**clean_environment(), variable: value}, capture_output=True, text=True)
    assert ended.returncode == 1
    assert words in " ".join(ended.stderr.split())
    assert "Traceback" not in ended.stderr
    assert "PRIVATE" not in ended.stderr


@pytest.mark.parametrize(
    ("module", "libraries"),
    [
        ("lossforge.api.app", {"sympy", "sklearn", "xgboost", "optuna", "onnx", "alembic", "pandas"}),
        ("lossforge.cli.serve", {"numpy", "polars", "numba"}),
        ("lossforge_workers.runner", {"numpy", "polars", "numba", "sympy", "xgboost"}),
    ],
)
def test_starting_does_not_load_libraries_that_it_can_do_without(module, libraries):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not libraries.intersection(loaded.split())
