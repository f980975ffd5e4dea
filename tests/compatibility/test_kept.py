"""Every database, data set and bundle that a release has written must still open, and give the same answers."""

import json
import shutil

import numpy as np
import pytest

from tests.compatibility.generate import KEPT, KEY
from tests.support.data import ROOT
from tests.support.deliveries import ROW, deliveries_csv
from tests.support.docs import code_blocks, run_blocks
from tests.support.service import Service, ok


@pytest.fixture(scope="module", params=sorted(path.name for path in KEPT.iterdir()))
def kept(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("kept")
    shutil.copytree(KEPT / request.param, directory / "data")
    with Service(directory) as service:
        service.expected = json.loads((directory / "data" / "expected.json").read_text())
        yield service


def assert_same(answer, expected):
    np.testing.assert_allclose(answer["predictions"], expected["predictions"], rtol=1e-6)
    assert answer.get("labels") == expected.get("labels")


def test_its_models_answer_as_they_did_to_its_keys(kept):
    with kept.client(KEY) as caller:
        for name, expected in kept.expected["answers"].items():
            path = f"/v1/models/{name}@live"
            assert_same(ok(caller.post(f"{path}/predict?filename=a.csv", content=kept.expected["rows"])), expected)
            assert kept.card(f"{name}@live")["version"] == 1
            assert kept.http.get(f"{path}/report", headers={"Accept": "text/html"}).is_success


def test_its_bundles_can_be_imported(kept):
    answers = kept.expected["answers"]
    for job in ok(kept.http.get("/v1/jobs?kind=train"))["items"]:
        if job["id"] != kept.expected["queued"]:
            ok(kept.send("/v1/models/copy/versions", kept.data_dir / f"blobs/results/{job['id']}-1/model.lossforge"))
            assert_same(kept.predict("copy", kept.expected["rows"]), answers[job["result"]["model"]])
    assert kept.card("copy")["version"] == len(answers)


def test_its_data_set_jobs_and_saved_loss_still_work(kept):
    dataset = ok(kept.http.get(f"/v1/datasets/{kept.expected['dataset']}"))
    assert kept.wait(kept.expected["queued"])["result"]["version"] == 2
    assert kept.http.get(f"/v1/jobs/{kept.expected['scored']}/output").text.count("\n") == dataset["rows"] + 1
    assert list(kept.events(kept.expected["scored"]))[-1][2]["state"] == "succeeded"
    assert kept.run({"kind": "evaluate", "model": "risk", "dataset": dataset["id"]})["result"]["metrics"]["auc"] > 0.8
    kept.train(dataset, "minutes", "late", booster={"rounds": 5})


def test_the_manual_s_backup_of_a_running_service_can_be_restored(service, tmp_path):
    ref = service.train(deliveries_csv(), "minutes", "squared", booster={"rounds": 5})
    (backup,) = [block for block in code_blocks(ROOT / "docs" / "operations.md", "sh") if "VACUUM INTO" in block]
    run_blocks([backup], "sh", tmp_path, {"LOSSFORGE_DATA_DIR": str(service.data_dir)})
    (tmp_path / "backup").rename(tmp_path / "data")
    with Service(tmp_path, workers=0) as restored:
        assert (restored.key, restored.predict(ref, [ROW])) == (service.key, service.predict(ref, [ROW]))
