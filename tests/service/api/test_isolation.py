"""What one heavy request can and cannot do to the service. Its latency is in the benchmark `isolation`."""

import gzip
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import polars as pl
import psutil
import pytest

from lossforge.web.bodies import BODY_BYTES, BUDGET_BYTES
from tests.support.bundles import expected, make_bundle, sample_frame
from tests.support.servers import LOOPBACK, eventually
from tests.support.service import Service, ok, refusal

MIB = 2**20


def begin(service, path, body, missing=0):
    """An open connection that has sent the body, but for so many bytes."""
    connection = socket.create_connection((LOOPBACK, service.port))
    head = f"POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {service.key}\r\n"
    connection.sendall(f"{head}Content-Length: {len(body) + missing}\r\n\r\n".encode() + body)
    return connection


@pytest.fixture(scope="module")
def model(service):
    bundle = make_bundle()
    ok(service.send("/v1/models/isolated/versions", bundle.to_bytes()))
    return bundle


def test_large_requests_at_once_are_all_answered_and_leave_the_api_as_it_was(service, model):
    frame = sample_frame(60_000)
    body, api = json.dumps({"rows": frame.to_dicts()}), psutil.Process(service.process.pid)
    service.predict("isolated", frame[:1].to_dicts())
    before = api.memory_info().rss
    with ThreadPoolExecutor(6) as callers:
        answers = list(callers.map(lambda _: service.predict("isolated", body)["predictions"], range(6)))
    assert answers == [expected(model, frame)[1].ravel().tolist()] * 6
    assert api.memory_info().rss - before < BUDGET_BYTES


def test_bodies_past_the_budget_wait_on_disk(service, model):
    def on_disk():
        return sum(path.stat().st_size for path in service.data_dir.glob("scratch/*/body"))

    count, body = 2 * BUDGET_BYTES // BODY_BYTES, b" " * BODY_BYTES
    with ExitStack() as callers:
        for _ in range(count):
            callers.enter_context(begin(service, "/v1/models/isolated/predict", body, missing=1))
        eventually(lambda: on_disk() >= count * len(body) - BUDGET_BYTES)
        frame = sample_frame(2000)
        assert len(service.predict("isolated", frame.to_dicts())["predictions"]) == len(frame)
    eventually(lambda: not list(service.data_dir.glob("scratch/*/body")))


def test_a_bomb_in_the_content_encoding_is_refused(service, model):
    bomb = gzip.compress(b" " * MIB) * 200
    refusal(service.send("/v1/models/isolated/predict", bomb, headers={"Content-Encoding": "gzip"}), 413)


def test_a_model_with_a_vast_report_scores_as_it_would_without(service, model):
    padded, frame = replace(model, report={"padding": [0.5] * 1_000_000}), sample_frame(3)
    ok(service.send("/v1/models/padded/versions", padded.to_bytes()))
    for body in (frame.to_dicts(), gzip.compress(frame.write_csv().encode())):
        assert service.predict("padded", body)["predictions"] == expected(model, frame)[1].ravel().tolist()
    assert ok(service.http.get("/v1/models/padded/report")) == padded.report


def test_a_miss_names_other_models_only_on_routes_that_may_read_them(service, model):
    ok(service.http.put("/v1/models/isolated/aliases/secret", json={"version": 1}))
    with service.client(service.new_key("predict")["key"]) as caller:
        for ref, hidden in (("isolate", "isolated"), ("isolated@secre", "secret")):
            answers = [caller.post(f"/v1/models/{ref}/{route}") for route in ("predict", "batch", "explain")]
            for answer in (*answers, caller.get(f"/v2/models/{ref}"), caller.post(f"/v2/models/{ref}/infer")):
                assert (answer.status_code, hidden in answer.text) == (404, False)
            assert f"Did you mean '{hidden}'" in refusal(service.http.get(f"/v1/models/{ref}"), 404)["message"]


def test_past_its_memory_the_pool_refuses_or_defers_and_the_service_still_stops(tmp_path):
    rows = pl.DataFrame({name: np.arange(3_000_000) % 7 for name in ("x", "y")}).write_csv()
    with Service(tmp_path, workers=0, drain_seconds=1) as service:
        spec = service.spec(rows, "y", "squared", validation={"folds": 20})
        service.stop()
        service.environment["LOSSFORGE_POOL_MEMORY_BYTES"] = str(128 * MIB)
        service.start()
        columns = b'{"a": [' + b"0.5," * 8_000_000 + b"1]}"
        assert "LOSSFORGE_POOL_MEMORY_BYTES" in refusal(service.send("/v1/datasets", columns), 413)["message"]
        assert "too large to check" in service.submit(spec)["warnings"][0]

        slow = make_bundle(columns=("age",), rounds=100, depth=10, stop=0)
        ok(service.send("/v1/models/slow/versions", slow.to_bytes()))
        with begin(service, "/v1/models/slow/explain", b"age\n" + b"41\n" * 400_000):
            ok(service.http.get("/v1/jobs"))
            family = service.family()
            service.process.terminate()
            assert service.process.wait(60) == 0
        assert not psutil.wait_procs(family, timeout=30)[1]
