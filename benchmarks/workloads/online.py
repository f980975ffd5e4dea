"""Online scoring under wrk on loopback. The server has one core, and wrk another."""

import io
import json
import os
import re
import subprocess
from contextlib import suppress

import httpx
import numpy as np
import pyarrow as pa

from benchmarks.common import PEER_BIN, made_up, report
from tests.support.servers import LOOPBACK, Program, free_ports

SECONDS = 4
JSON = {"Content-Type": "application/json"}


class MLServer(Program):
    def __init__(self, directory, model):
        directory.mkdir()
        http, grpc, metrics = free_ports(3)
        settings = {"host": LOOPBACK, "http_port": http, "grpc_port": grpc, "metrics_port": metrics}
        settings |= {"parallel_workers": 0, "debug": False, "metrics_endpoint": None, "gzip_enabled": False}
        served = {"name": "m", "implementation": "mlserver_xgboost.XGBoostModel", "parameters": {"uri": str(model)}}
        (directory / "settings.json").write_text(json.dumps(settings))
        (directory / "model-settings.json").write_text(json.dumps(served))
        self.url = f"http://{LOOPBACK}:{http}/v2/models/m"
        command = [PEER_BIN / "mlserver", "start", directory]
        super().__init__(command, directory / "log", {"OMP_NUM_THREADS": 1}, cwd=directory)

    def is_ready(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/ready", trust_env=False).is_success


def pin(program, cores):
    for process in program.family():
        for thread in process.threads():
            os.sched_setaffinity(thread.id, cores)


def load(directory, core, url, headers, body):
    """Milliseconds a request at full rate, and the 99th percentile of latency."""
    (directory / "body").write_bytes(body)
    lines = ['wrk.method = "POST"', f'wrk.body = io.open("{directory}/body", "rb"):read("*a")']
    lines += [f'wrk.headers["{name}"] = "{value}"' for name, value in headers.items()]
    (directory / "post.lua").write_text("\n".join(lines))
    command = [
        "taskset",
        "-c",
        str(core),
        "wrk",
        "-t1",
        "-c8",
        f"-d{SECONDS}s",
        "--latency",
        "-s",
        directory / "post.lua",
    ]
    text = subprocess.run([*command, url], capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in text and "Socket errors" not in text, text
    p99, unit = re.search(r"99%\s+([\d.]+)(\w+)", text).groups()
    return 1e3 / float(re.search(r"Requests/sec:\s+([\d.]+)", text)[1]), float(p99) * {"us": 1e-3, "ms": 1, "s": 1e3}[
        unit
    ]


def tensor(matrix):
    return {"name": "input", "shape": list(matrix.shape), "datatype": "FP32"}


def as_json(content):
    return JSON, json.dumps(content, separators=(",", ":")).encode()


def bodies(matrix):
    """Each way of sending the rows: route, headers, body, and the target for 1,000 rows."""
    names = [f"x{i}" for i in range(matrix.shape[1])]
    table, sink = pa.table(dict(zip(names, matrix.T, strict=True))), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write(table)
    raw = matrix.astype("<f4").tobytes()
    head = as_json({"inputs": [tensor(matrix) | {"parameters": {"binary_data_size": len(raw)}}]})[1]
    return {
        "JSON rows": ("predict", *as_json({"rows": table.to_pylist()}), 2),
        "JSON columns": ("predict", *as_json({"columns": table.to_pydict()}), 2),
        "a JSON tensor": ("infer", *as_json({"inputs": [tensor(matrix) | {"data": matrix.ravel().tolist()}]}), 2),
        "Arrow": ("predict", {"Content-Type": "application/vnd.apache.arrow.stream"}, sink.getvalue(), 4),
        "a binary tensor": ("infer", {"Inference-Header-Content-Length": str(len(head))}, head + raw, 4),
    }


def numbers(url, headers, body):
    answer = httpx.post(url, headers=headers, content=body, trust_env=False).raise_for_status().json()
    return answer["predictions"] if "predictions" in answer else answer["outputs"][0]["data"]


def run(bench):
    (model, file), service, cores = bench.standard_model, bench.service, sorted(os.sched_getaffinity(0))
    urls = {"predict": f"{service.url}/v1/models/{model}/predict", "infer": f"{service.url}/v2/models/{model}/infer"}
    with MLServer(bench.directory / "mlserver", file) as mlserver:
        pin(mlserver, cores[:1])
        pin(service, cores[:1])
        for rows in (1, 1000):
            forms = bodies(np.nan_to_num(made_up(rows, seed=3)[0]).astype(float).round(4))
            requests = {"MLServer": (f"{mlserver.url}/infer", *forms["a JSON tensor"][1:3])}
            for name in forms if rows > 1 else ["JSON rows"]:
                route, headers, body, _ = forms[name]
                requests[name] = (urls[route], headers | {"Authorization": f"Bearer {service.key}"}, body)
                np.testing.assert_allclose(numbers(*requests[name]), numbers(*requests["MLServer"]), atol=1e-4)
            runs = [
                [load(bench.directory, cores[-1], *request) for request in requests.values()]
                for _ in range(bench.repeats)
            ]
            theirs, *ours = np.array(runs).transpose(1, 2, 0)
            for name, (each, p99) in zip(list(requests)[1:], ours, strict=True):
                target = forms[name][3] if rows > 1 else 6
                report(f"{rows:,} row{'s' * (rows > 1)} over HTTP as {name}", "MLServer", theirs[0], each, target, "ms")
                if rows == 1:
                    report("1 row over HTTP, 99th percentile", "MLServer", theirs[1], p99, 3, "ms")
    pin(service, cores)
