"""The real `lossforge serve` and `lossforge-worker` processes, and a thin way to call them."""

import json
import sys
import uuid
from contextlib import suppress
from pathlib import Path

import httpx

from tests.support.servers import LOOPBACK, Program, free_port

SCRIPTS = Path(sys.executable).parent


def ok(response):
    """The JSON of an answer that must have succeeded."""
    assert response.is_success, f"{response.status_code} {response.text[:2000]}"
    return response.json() if response.content else None


def refusal(response, status):
    """The error of an answer that must have failed with `status`."""
    assert response.status_code == status, f"{response.status_code} {response.text[:2000]}"
    return response.json()["error"]


def variables(settings):
    """`lease_seconds` becomes LOSSFORGE_LEASE_SECONDS. Names in capitals stay as they are."""
    return {name if name.isupper() else f"LOSSFORGE_{name.upper()}": value for name, value in settings.items()}


class Logged(Program):
    def lines(self, **wanted):
        """The log's JSON lines that have these fields."""
        whole = self.log.read_text().split("\n")[:-1]
        parsed = (json.loads(line) for line in whole if line.startswith("{"))
        return [line for line in parsed if wanted.items() <= line.items()]


class Worker(Logged):
    def __init__(self, directory, **settings):
        directory.mkdir(parents=True, exist_ok=True)
        log = directory / f"worker-{uuid.uuid4().hex[:8]}.log"
        environment = variables({"data_dir": directory / "data", "OMP_WAIT_POLICY": "passive", **settings})
        super().__init__([SCRIPTS / "lossforge-worker"], log, environment)

    def is_ready(self):
        return self.lines(event="worker ready", pid=self.process.pid)


class Service(Logged):
    """Use as `with Service(tmp_path, lease_seconds=2) as service:`. Data is a Path, or a file's bytes or text."""

    def __init__(self, directory, *, processes=1, workers=1, scripts=SCRIPTS, **settings):
        directory.mkdir(parents=True, exist_ok=True)
        self.directory = directory
        self.data_dir = directory / "data"
        self.settings = settings
        self.processes = processes
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self.http = self.client()
        self.key = None
        command = [scripts / "lossforge", "serve", "--port", self.port, "--data-dir", self.data_dir]
        command += ["--processes", processes, "--workers", workers]
        super().__init__(command, directory / "serve.log", variables({"OMP_WAIT_POLICY": "passive", **settings}))

    def start(self):
        self._earlier_starts = self._starts() if self.log.exists() else 0
        super().start()
        self.key = self.settings.get("admin_key") or (self.data_dir / "admin.key").read_text().strip()
        self.http = self.client(self.key)
        return self

    def _starts(self):
        """Only counted for several processes, since a long log takes seconds to parse."""
        return len(self.lines(event="ready")) if self.processes > 1 else 0

    def is_ready(self):
        with suppress(httpx.TransportError):
            started = self._starts() - self._earlier_starts
            return (self.processes == 1 or started >= self.processes) and self.http.get("/healthz").is_success

    def restart(self):
        self.stop()
        return self.start()

    def client(self, key=None, **options):
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=400, trust_env=False, **options)

    def worker(self, **settings):
        """One more worker for this service, not yet started."""
        return Worker(self.directory, **{**self.settings, **settings})

    def new_key(self, *scopes, **limits):
        return ok(self.http.post("/v1/keys", json={"name": "test", "scopes": scopes, **limits}))

    def send(self, path, data, filename=None, headers=None, **params):
        """POST a file, and give the raw response."""
        if isinstance(data, Path):
            data, filename = data.read_bytes(), filename or data.name
        return self.http.post(
            path, content=data, params={"filename": filename or "data.csv", **params}, headers=headers
        )

    def upload(self, data, filename=None, **options):
        return ok(self.send("/v1/datasets", data, filename, **options))

    def submit(self, spec):
        return ok(self.http.post("/v1/jobs", json=spec))

    def job(self, id):
        return ok(self.http.get(f"/v1/jobs/{id}"))

    def wait(self, id):
        """The job, once it has ended in any way."""
        job = ok(self.http.get(f"/v1/jobs/{id}", params={"wait": 360}))
        assert job["state"] not in ("queued", "running"), job
        return job

    def run(self, spec):
        """Submit, and give the job, which must succeed."""
        job = self.wait(self.submit(spec)["id"])
        assert job["state"] == "succeeded", (job["error"], self.lines(job_id=job["id"], level="error"))
        return job

    def spec(self, data, target, loss, **fields):
        """A training spec under a model name of its own. `data` may be an upload's answer; `loss`, an objective."""
        dataset = data if isinstance(data, dict) else self.upload(data)
        objective = {"loss": loss} if isinstance(loss, str) else loss
        model = f"model-{uuid.uuid4().hex[:8]}"
        return {"dataset": dataset["id"], "target": target, "objective": objective, "model": model, **fields}

    def train(self, data, target, loss, **fields):
        """Train, and give the new version's `name@number`."""
        result = self.run(self.spec(data, target, loss, **fields))["result"]
        return f"{result['model']}@{result['version']}"

    def card(self, ref):
        return ok(self.http.get(f"/v1/models/{ref}"))

    def events(self, id, headers=None):
        """Each of a job's events as (id, type, data), until it ends."""
        with self.http.stream("GET", f"/v1/jobs/{id}/events", headers=headers) as response:
            assert response.status_code == 200
            fields = {}
            for line in response.iter_lines():
                if line:
                    name, _, fields[name] = line.partition(": ")
                elif "data" in fields:
                    yield int(fields["id"]), fields["event"], json.loads(fields.pop("data"))

    def predict(self, ref, data, filename=None, **params):
        """`data` may also be a list of rows, or a dict of columns."""
        path = f"/v1/models/{ref}/predict"
        if isinstance(data, list | dict):
            return ok(self.http.post(path, json={"rows" if isinstance(data, list) else "columns": data}, params=params))
        return ok(self.send(path, data, filename, **params))

    def batch(self, ref, data, filename=None, **params):
        """The answer as a polars frame."""
        import polars as pl

        response = self.send(f"/v1/models/{ref}/batch", data, filename, **params)
        assert response.is_success, f"{response.status_code} {response.text[:2000]}"
        return pl.read_csv(response.content, infer_schema_length=None)
