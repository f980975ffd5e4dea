"""Each protocol's own client gets the native route's numbers."""

import json
import subprocess

import numpy as np
import pytest

from tests.support.bundles import make_bundle, sample_frame
from tests.support.data import ROOT
from tests.support.service import ok

PYTHON = ROOT / ".venv-clients" / "bin" / "python"
MIXED, NUMERIC = ("age", "Stamp", "region", "band", "signed"), ("age", "Stamp", "owner")

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="needs program .venv-clients/bin/python")


def check_client(name, http, model, key, columns, home):
    table = sample_frame(25).select(columns).to_dict(as_series=False)
    headers = {"authorization": f"Bearer {key}"}
    native = ok(http.post(f"/v1/models/{model}/predict", json={"columns": table}, headers=headers))
    run = subprocess.run(
        [PYTHON, ROOT / "tests" / "clients" / "drive.py", name],
        input=json.dumps({"address": http.base_url.netloc.decode(), "model": model, "key": key, "columns": table}),
        # Nothing is inherited, so no client finds real credentials or a proxy, and none calls anything else.
        env={
            "HOME": str(home),
            "AWS_EC2_METADATA_DISABLED": "true",
            "MLFLOW_DISABLE_TELEMETRY": "true",
            "DO_NOT_TRACK": "true",
        },
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    seen = json.loads(run.stdout.splitlines()[-1])
    assert len(seen["answers"]) >= 2
    for way, (predictions, labels) in seen["answers"].items():
        assert (np.squeeze(predictions).tolist(), labels) == (native["predictions"], native["labels"]), way
    return seen


@pytest.mark.parametrize("name", ["triton", "kserve"])
def test_v2_on_the_service(service, tmp_path, name):
    ok(service.send(f"/v1/models/for-{name}/versions", make_bundle("multiclass", MIXED).to_bytes()))
    seen = check_client(name, service.http, f"for-{name}", service.key, MIXED, tmp_path)
    assert seen["ready"] == [True] * 3
    assert "'age'" in seen["refusal"]


@pytest.mark.parametrize("name", ["triton", "kserve"])
def test_v2_on_the_bundle_server(serve, tmp_path, name):
    _, http = serve("binary", NUMERIC, key="secret")
    assert check_client(name, http, "binary", "secret", NUMERIC, tmp_path)["ready"] == [True] * 3


def test_sagemaker(serve, tmp_path):
    _, http = serve("multiclass", MIXED, dialect="sagemaker")
    assert check_client("sagemaker", http, "model", None, MIXED, tmp_path)["refusal"] == 422


def test_mlflow(serve, tmp_path):
    _, http = serve("binary", MIXED, dialect="mlflow")
    assert "'age'" in check_client("mlflow", http, "model", None, MIXED, tmp_path)["refusal"]
