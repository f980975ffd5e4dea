"""The commands in the pages on scoring and exports."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from tests.support.bundles import expected, make_bundle, sample_frame
from tests.support.data import ROOT
from tests.support.docs import code_blocks, run_blocks
from tests.support.service import Service, ok


@pytest.mark.skipif(not shutil.which("curl"), reason="needs program curl")
def test_the_examples_run(tmp_path, monkeypatch):
    bundle = make_bundle("binary", ("age", "region"))
    frame = sample_frame(60).rename({"id": "branch", "years": "amount"})
    frame.write_csv(tmp_path / "applications.csv")
    scoring, exports = (ROOT / "docs" / page for page in ("scoring.md", "exports.md"))
    with Service(tmp_path, workers=0) as service:
        ok(service.send("/v1/models/risk/versions", bundle.to_bytes()))
        ok(service.http.put("/v1/models/risk/aliases/live", json={"version": 1}))
        commands = [*code_blocks(scoring, "sh"), *code_blocks(exports, "sh")]
        printed = run_blocks(commands, "sh", tmp_path, {"LOSSFORGE_URL": service.url, "LOSSFORGE_KEY": service.key})
        for format, name in (("onnx", "model.onnx"), ("xgboost", "model.json")):
            (tmp_path / name).write_bytes(service.http.get(f"/v1/models/risk/export?format={format}").content)
    assert len(json.loads(printed)["predictions"]) == 2

    monkeypatch.chdir(tmp_path)
    names = {"frame": frame.to_pandas()}
    exec("\n".join(code_blocks(exports, "python")), names)
    margins, predictions, _ = expected(bundle, frame)
    for found in (pl.read_csv("scored.csv")["prediction"], names["scored"]["prediction"], names["predictions"]):
        np.testing.assert_allclose(np.ravel(found), predictions.ravel())
    np.testing.assert_allclose(names["margins"], margins.ravel(), atol=2e-6)
