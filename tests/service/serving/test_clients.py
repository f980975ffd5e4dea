"""Each protocol's own client gets the native route's numbers."""

import json
import subprocess

import numpy as np
import pytest

from tests.support.bundles import sample_frame
from tests.support.data import ROOT

PYTHON = ROOT / ".venv-clients" / "bin" / "python"
MIXED, NUMERIC = ("age", "Stamp", "region", "band", "signed"), ("age", "Stamp", "owner")

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="needs program .venv-clients/bin/python")


@pytest.mark.parametrize(
    ("name", "task", "columns"),
    [
        ("triton", "multiclass", MIXED),
        ("triton", "binary", NUMERIC),
        ("kserve", "multiclass", MIXED),
        ("sagemaker", "multiclass", MIXED),
        ("mlflow", "binary", MIXED),
    ],
)
def test_client(serve, tmp_path, name, task, columns):
    v2 = name in ("triton", "kserve")
    _, client = serve(task, columns, dialect=None if v2 else name, key="secret" if v2 else None)
    table = sample_frame(25).select(columns).to_dict(as_series=False)
    headers = {"authorization": "Bearer secret"}
    native = client.post("/v1/models/model/predict", json={"columns": table}, headers=headers).json()

    run = subprocess.run(
        [PYTHON, ROOT / "tests" / "clients" / "drive.py", name],
        input=json.dumps(
            {"address": client.base_url.netloc.decode(), "model": task, "key": "secret", "columns": table}
        ),
        # Nothing is inherited, so no client finds real credentials or a proxy, and none calls anything else.
        env={
            "HOME": str(tmp_path),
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
    assert seen["refusal"] == 422 if name == "sagemaker" else "'age'" in seen["refusal"]
    assert not v2 or seen["ready"] == [True] * 3
