"""Scoring and exports through `lossforge serve`, with models that it trained."""

import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost

from lossforge.local import load
from tests.support.bundles import expected, make_bundle, sample_frame
from tests.support.data import case_file, shared_file
from tests.support.service import Service, ok


def exported(service, ref, format):
    response = service.http.get(f"/v1/models/{ref}/export", params={"format": format})
    assert response.is_success, response.text
    return response.content


@pytest.mark.parametrize(
    ("data", "target", "loss", "columns"),
    [
        ("hmeq.csv", "BAD", "focal", {}),
        ("telco_churn.csv", "Churn", "logistic", {"id": ["customerID"], "categorical": ["tenure"]}),
        ("dataCar.csv.gz", "numclaims", "poisson", {"exposure": "exposure", "ignore": ["clm", "claimcst0"]}),
        ("bank-full.csv.gz", "marital", "softmax", {}),
        ("california_housing.csv.gz", "median_house_value", "quantile", {}),
    ],
)
def test_every_way_of_scoring_agrees_on_real_data(service, tmp_path, data, target, loss, columns):
    text = pd.read_csv(shared_file(f"data/{data}"), sep=None, engine="python", dtype=str, keep_default_na=False)
    text = text.sample(1000, random_state=0)
    file = text.to_csv(index=False).encode()
    objective = {"loss": loss, "params": {"level": [0.1, 0.5, 0.9]}} if loss == "quantile" else loss
    ref = service.train(file, target, objective, columns=columns, booster={"rounds": 25}, validation={"fraction": 0.3})
    served, margins = (service.predict(ref, file, output=output) for output in ("prediction", "margin"))
    predictions, margins = (np.reshape(each["predictions"], (1000, -1)) for each in (served, margins))
    tolerance = {"rtol": 0, "atol": 1e-5 * max(1, np.abs(margins).max())}

    frame = pd.read_csv(io.BytesIO(file), na_values=[" "])
    assert service.predict(ref, frame.astype(object).where(frame.notna(), None).to_dict("records")) == served
    (tmp_path / "bundle").write_bytes(exported(service, ref, "bundle"))
    model = load(tmp_path / "bundle")
    for scored in (service.batch(ref, file).to_pandas(), model.predict(frame)):
        np.testing.assert_array_equal(scored.filter(regex="^prediction"), predictions)

    explained = ok(service.send(f"/v1/models/{ref}/explain", file))
    total = np.sum([explained["base"], *explained["contributions"].values()], axis=0)
    np.testing.assert_allclose(total.reshape(1000, -1), margins, **tolerance)

    session = onnxruntime.InferenceSession(exported(service, ref, "onnx"))
    feeds = {
        each.name: text[[each.name]].to_numpy(object) if "string" in each.type else frame[[each.name]].to_numpy(float)
        for each in session.get_inputs()
    }
    np.testing.assert_allclose(session.run(["prediction"], feeds)[0], predictions, rtol=1e-9)

    booster = xgboost.Booster(model_file=bytearray(exported(service, ref, "xgboost")))
    offsets = np.log(frame[["exposure"]].to_numpy()) if "exposure" in columns else 0
    by_xgboost = booster.predict(xgboost.DMatrix(model.matrix(frame)), output_margin=True).reshape(1000, -1)
    np.testing.assert_allclose(by_xgboost + offsets, margins, **tolerance)


def test_a_libsvm_model_scores_libsvm_and_keeps_its_label(service):
    ref = service.train(case_file("libsvm-zeros", "train.libsvm"), "label", "fair", booster={"rounds": 10})
    file = case_file("libsvm-zeros", "score.libsvm")
    scored = service.batch(ref, file, keep="label")
    assert scored.columns == ["label", "prediction"]
    zeros = service.predict(ref, case_file("libsvm-zeros", "score_zeros.csv"))
    assert scored["prediction"].to_list() == service.predict(ref, file)["predictions"] == zeros["predictions"]


def test_v2_takes_aliases_and_refuses_in_its_own_shape(service):
    bundle, frame = make_bundle(columns=("age",)), sample_frame(3)
    ok(service.send("/v1/models/tensors/versions", bundle.to_bytes()))
    ok(service.http.put("/v1/models/tensors/aliases/live", json={"version": 1}))
    body = {"inputs": [{"name": "age", "shape": [3], "datatype": "FP64", "data": frame["age"].to_list()}]}
    answer = ok(service.http.post("/v2/models/tensors/versions/live/infer", json=body))
    assert (answer["model_version"], answer["outputs"][0]["data"]) == ("1", expected(bundle, frame)[1].ravel().tolist())
    with service.client() as stranger:
        for refused in (stranger.get("/v2/models/tensors"), stranger.post("/v2/models/tensors/infer", json=body)):
            assert (refused.status_code, type(refused.json()["error"])) == (401, str)


def test_an_alias_moves_under_load_and_each_answer_is_its_versions(tmp_path):
    bundles, frame, done = [make_bundle(seed=seed) for seed in (1, 2)], sample_frame(1), threading.Event()
    right = {number: expected(bundle, frame)[1].ravel().tolist() for number, bundle in enumerate(bundles, 1)}

    def keep_scoring():
        seen = []
        with service.client(service.key) as client:
            while not done.is_set():
                sent = time.monotonic()
                response = client.post(
                    "/v1/models/m@live/predict", json={"rows": frame.to_dicts()}, headers={"connection": "close"}
                )
                assert ok(response)["predictions"] == right[response.json()["version"]]
                seen.append((sent, response.json()["version"]))
                time.sleep(0.005)
        return seen

    with Service(tmp_path, processes=2, workers=0) as service, ThreadPoolExecutor(3) as pool:
        for bundle in bundles:
            ok(service.send("/v1/models/m/versions", bundle.to_bytes()))
        ok(service.http.put("/v1/models/m/aliases/live", json={"version": 1}))
        callers = [pool.submit(keep_scoring) for _ in range(3)]
        try:
            time.sleep(1)
            ok(service.http.put("/v1/models/m/aliases/live", json={"version": 2}))
            moved = time.monotonic()
            time.sleep(3)
        finally:
            done.set()
        seen = [answer for caller in callers for answer in caller.result()]
    assert {version for sent, version in seen if sent > moved + 2} == {2}
