"""`lossforge serve --bundle`, as a process."""

import subprocess
from contextlib import suppress

import httpx
import polars as pl
import pytest

from tests.support.bundles import expected, make_bundle, sample_frame
from tests.support.servers import LOOPBACK, Program, free_port
from tests.support.service import SCRIPTS, ok


class BundleServer(Program):
    def __init__(self, directory, *options):
        port = free_port()
        self.http = httpx.Client(base_url=f"http://{LOOPBACK}:{port}", trust_env=False, timeout=120)
        command = [SCRIPTS / "lossforge", "serve", "--bundle", directory / "risk.lossforge", "--port", port, *options]
        super().__init__(command, directory / "serve.log", {"LOSSFORGE_DATA_DIR": directory / "data"})

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success


@pytest.fixture
def bundle(tmp_path):
    bundle = make_bundle(columns=("age", "region"))
    (tmp_path / "risk.lossforge").write_bytes(bundle.to_bytes())
    return bundle


def test_it_needs_the_key_and_no_database(bundle, tmp_path):
    frame = sample_frame(3)
    request = {"url": "/v1/models/risk/predict", "json": {"rows": frame.to_dicts()}}
    with BundleServer(tmp_path, "--processes", 2) as server:
        assert server.http.post(**request).status_code == 401
        server.http.headers["authorization"] = f"Bearer {(tmp_path / 'data' / 'admin.key').read_text().strip()}"
        assert ok(server.http.post(**request))["predictions"] == expected(bundle, frame)[1].ravel().tolist()
        assert ok(server.http.get("/v1/models/risk"))["task"] == "regression"
        assert "/v1/models/{ref}/predict" in server.http.get("/metrics").text
    assert {path.name for path in (tmp_path / "data").iterdir()} <= {"admin.key", "scratch"}


def test_it_speaks_a_dialect_without_a_key(bundle, tmp_path):
    with BundleServer(tmp_path, "--dialect", "sagemaker", "--no-auth") as server:
        answer = server.http.post("/invocations", content="41,North\n", headers={"content-type": "text/csv"})
    assert float(answer.text) == expected(bundle, pl.DataFrame({"age": [41], "region": ["North"]}))[1].item()


def test_a_damaged_bundle_stops_it_with_the_reason(bundle, tmp_path):
    (tmp_path / "risk.lossforge").write_bytes(bundle.to_bytes()[:-100])
    command = [SCRIPTS / "lossforge", "serve", "--bundle", "risk.lossforge", "--port", str(free_port())]
    run = subprocess.run([*command, "--data-dir", "data"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert run.returncode == 1
    assert "not a whole Lossforge bundle" in " ".join(run.stderr.split())
