"""One caller's heavy requests, each beside another caller's steady one-row predictions."""

import http.client
import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import psutil

from benchmarks.common import Shipped, figure
from benchmarks.heavy_requests import heavy_requests
from lossforge.settings import Settings
from tests.support.servers import LOOPBACK
from tests.support.service import ok

P99_MS = 100
# The cap that docs/operations.md states, above an idle service that has its models loaded.
ADDED_MB = (Settings().pool_budget + 256 * 2**20) / 1e6
ROW = {f"x{i}": 0.5 for i in range(30)}
PERIOD_SECONDS = 0.01
AT_LEAST_SECONDS = 3


def one_row_latencies(service, model, key, stop):
    """Milliseconds from when each request was due, so that a stall counts for every request that it holds up."""
    body = json.dumps({"rows": [ROW]})
    connection, latencies, due = http.client.HTTPConnection(LOOPBACK, service.port), [], time.perf_counter()
    while not stop.is_set() or due < time.perf_counter():
        time.sleep(max(0, due - time.perf_counter()))
        connection.request("POST", f"/v1/models/{model}/predict", body, {"Authorization": f"Bearer {key}"})
        response = connection.getresponse()
        assert (response.status, b"predictions" in response.read()) == (200, True)
        latencies.append(1e3 * (time.perf_counter() - due))
        due += PERIOD_SECONDS
    return latencies


def api_megabytes(service):
    """The API and its pool. Pages that forked processes share count once."""
    total = 0
    for process in service.family():
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def peak_megabytes(service, stop):
    peak = 0
    while not stop.wait(0.1):
        peak = max(peak, api_megabytes(service))
    return peak


def send(service, heavy):
    """With curl, so that the sending takes nothing from this process. Gives the seconds until the last answer."""
    command = ["curl", "-sS", "-o", "/dev/null", "-w", "%{http_code}", "-H", f"Authorization: Bearer {service.key}"]
    command += [option for header in ("Expect:", *heavy.headers) for option in ("-H", header)]
    command += ["-X", "POST", "-T", heavy.body] if heavy.body else []
    started = time.perf_counter()
    callers = [
        subprocess.Popen([*command, service.url + heavy.path], stdout=subprocess.PIPE) for _ in range(heavy.at_once)
    ]
    statuses = {int(caller.communicate()[0]) for caller in callers}
    assert statuses <= set(heavy.statuses), (heavy.name, statuses)
    return time.perf_counter() - started


def measure(service, model, key, heavy, idle):
    stop, end, seconds = threading.Event(), time.perf_counter() + AT_LEAST_SECONDS, []
    with ThreadPoolExecutor(2) as threads:
        latencies = threads.submit(one_row_latencies, service, model, key, stop)
        peak = threads.submit(peak_megabytes, service, stop)
        try:
            while time.perf_counter() < end:
                seconds.append(send(service, heavy))
        finally:
            stop.set()
    figure(f"{heavy.name}: another caller's 99th percentile", [np.percentile(latencies.result(), 99)], P99_MS, "ms")
    figure(f"{heavy.name}: peak above idle", [peak.result() - idle], ADDED_MB, "MB")
    figure(f"{heavy.name}: its own time", seconds, heavy.most_seconds)


def run(bench):
    """On a service of its own, with no worker, so that all of its memory is the API's."""
    model, _ = bench.standard_model
    with Shipped(bench.directory / "isolation", workers=0) as service:
        bundle = bench.service.http.get(f"/v1/models/{model}/export").content
        ok(service.send(f"/v1/models/{model}/versions", bundle))
        service.predict(model, [ROW])
        key, idle = service.new_key("predict")["key"], api_megabytes(service)
        figure("The idle API and its pool", [idle], unit="MB")
        for heavy in heavy_requests(bench.directory, service, model):
            measure(service, model, key, heavy, idle)
