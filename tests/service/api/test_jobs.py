import io
import json
import uuid

import polars as pl
import pytest

from lossforge.operations.submit import default_model_name
from tests.support.deliveries import ENDLESS, deliveries_csv, stored_files
from tests.support.servers import eventually
from tests.support.service import ok, refusal


def test_a_training_job_from_submit_to_result(service, spec):
    response = service.http.post("/v1/jobs", json=spec)
    assert (response.status_code, response.json()["state"]) == (202, "queued")
    job = ok(service.http.get(response.headers["Location"], params={"wait": 300}))
    assert (job["state"], job["attempt"], job["error"], job["progress"]["round"]) == ("succeeded", 1, None, 5)
    card = service.card(spec["model"])
    assert job["result"] == {"model": spec["model"], "version": 1, "metrics": card["metrics"]}
    assert card["job"] == job["id"]
    assert job["created_at"] <= job["started_at"] <= job["finished_at"]


def test_events_hold_every_round_and_can_be_replayed_from_any_point(service, spec):
    id = service.submit(spec | {"validation": {"fraction": 0.2, "refit": False}})["id"]
    live = list(service.events(id))
    assert [number for number, _, _ in live] == list(range(1, len(live) + 1))
    assert [data["state"] for _, type, data in live if type == "state"] == ["queued", "running", "succeeded"]
    rounds = [data for _, type, data in live if type == "round"]
    assert [data["round"] for data in rounds][-5:] == [1, 2, 3, 4, 5]
    assert rounds[-1]["metrics"]["validation"]["loss"] < rounds[-5]["metrics"]["validation"]["loss"]
    assert list(service.events(id)) == live
    assert list(service.events(id, {"Last-Event-ID": "4"})) == live[4:]


def test_unfinished_jobs_hold_what_they_need_and_can_be_cancelled(service, spec, bundle):
    data = service.upload(deliveries_csv(20_000))
    name = spec["model"]
    ok(service.send(f"/v1/models/{name}/versions", bundle))
    running = service.submit(spec | ENDLESS | {"dataset": data["id"]})["id"]
    try:
        waiting = service.submit({"kind": "score", "model": name, "dataset": data["id"]})["id"]
        eventually(lambda: service.job(running)["progress"], seconds=300)
        assert ok(service.http.get(f"/v1/jobs/{running}?wait=0.1"))["state"] == "running"
        assert [job["id"] for job in ok(service.http.get("/v1/jobs?state=queued"))["items"]] == [waiting]
        for path in (f"/v1/datasets/{data['id']}", f"/v1/models/{name}", f"/v1/jobs/{running}"):
            refusal(service.http.delete(path), 409)
        refusal(service.http.get(f"/v1/jobs/{waiting}/output"), 409)
        ok(service.send(f"/v1/models/{name}/versions", bundle))
    finally:
        assert ok(service.http.post(f"/v1/jobs/{running}/cancel"))["state"] == "cancelled"
    assert service.wait(waiting)["result"]["version"] == 1
    assert ok(service.http.post(f"/v1/jobs/{waiting}/cancel"))["state"] == "succeeded"
    assert service.card(name)["version"] == 2
    ok(service.http.delete(f"/v1/datasets/{data['id']}"))


@pytest.mark.parametrize(("format", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_a_score_job_gives_what_batch_gives_and_deleting_it_frees_the_file(service, ref, dataset, format, read):
    before = stored_files(service)
    job = service.run({"kind": "score", "model": ref, "dataset": dataset["id"], "keep": ["depot"], "format": format})
    scored = read(io.BytesIO(service.http.get(job["result"]["output"]).content))
    direct = service.batch(ref, deliveries_csv(), keep="depot")
    assert (job["result"]["rows"], scored["depot"].to_list()) == (300, direct["depot"].to_list())
    assert scored["prediction"].to_list() == pytest.approx(direct["prediction"].to_list())
    ok(service.http.delete(f"/v1/jobs/{job['id']}"))
    refusal(service.http.get(job["result"]["output"]), 404)
    assert stored_files(service) <= before


def test_evaluate_and_drift_jobs(service, ref):
    text = deliveries_csv(seed=1)
    data = service.upload(text)
    mae = (service.batch(ref, text)["prediction"] - pl.read_csv(text.encode())["minutes"]).abs().mean()
    evaluated = service.run({"kind": "evaluate", "model": ref, "dataset": data["id"]})["result"]
    assert evaluated["metrics"]["mae"] == pytest.approx(mae, rel=1e-4)
    drift = service.run({"kind": "drift", "model": ref, "dataset": data["id"]})["result"]
    assert {each["name"] for each in drift["features"]} == {"km", "depot", "parcels"}


@pytest.mark.parametrize("kind", ["score", "evaluate", "drift"])
def test_a_data_set_without_a_feature_is_refused_at_once(service, ref, kind):
    data = service.upload("km,parcels,minutes\n1.5,2,3\n4,5,6\n")
    response = service.http.post("/v1/jobs", json={"kind": kind, "model": ref, "dataset": data["id"]})
    assert "depot" in refusal(response, 422)["message"]


@pytest.mark.parametrize(
    ("change", "param", "words"),
    [
        ({"dataset": "ds_gone"}, "dataset", "ds_gone"),
        ({"validation": {"dataset": "ds_gone"}}, "validation.dataset", "ds_gone"),
        ({"target": "minuts"}, "target", "'minutes'"),
        ({"objective": {"loss": "squred"}}, "objective.loss", "'squared'"),
        ({"objective": {"loss": "fair", "params": {"c": None}}}, "objective.params.c", ""),
        ({"booster": {"max_dept": 3}}, "booster.max_dept", "Did you mean 'max_depth'?"),
        ({"validation": {"fold": 3}}, "validation.fold", "Did you mean 'folds'?"),
        ({"booster": {"rounds": 0}}, "booster.rounds", "greater than or equal to 1"),
        ({"model": "../up"}, "model", "letters, digits"),
        ({"kind": "tran"}, "kind", "train, score"),
        ({"objective": "squared"}, "objective", "JSON object"),
        ({"webhook": "http://127.0.0.1/hook"}, "webhook", "LOSSFORGE_WEBHOOK_HOSTS"),
    ],
)
def test_a_bad_spec_names_its_field_and_queues_nothing(service, spec, change, param, words):
    before = [job["id"] for job in ok(service.http.get("/v1/jobs"))["items"]]
    error = refusal(service.http.post("/v1/jobs", json=spec | change), 422)
    assert error["param"] == param
    assert words in error["message"]
    assert [job["id"] for job in ok(service.http.get("/v1/jobs"))["items"]] == before


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"null", b'{"seed": NaN}', b'{"target": "\\ud800"}', b"\xff\xfe", b"[" * 100_000]
)
def test_a_body_that_is_no_spec_is_refused(service, body):
    assert refusal(service.http.post("/v1/jobs", content=body), 422)["code"] == "invalid_input"


def test_a_huge_json_body_is_refused(service):
    refusal(service.http.post("/v1/jobs", content=b" " * (16 * 2**20 + 1)), 413)


def test_idempotency(service, spec):
    headers = {"Idempotency-Key": uuid.uuid4().hex}
    first = ok(service.http.post("/v1/jobs", json=spec, headers=headers))
    # The same spec in another order, and with the Content-Type that `curl -d` sends.
    as_curl = {**headers, "Content-Type": "application/x-www-form-urlencoded"}
    again = ok(service.http.post("/v1/jobs", content=json.dumps(spec, sort_keys=True), headers=as_curl))
    assert again["id"] == first["id"]
    assert (
        first["id"] in refusal(service.http.post("/v1/jobs", json=spec | {"seed": 1}, headers=headers), 409)["message"]
    )
    service.wait(first["id"])
    assert ok(service.http.post("/v1/jobs", json=spec, headers=headers))["result"]["version"] == 1


def test_default_model_names():
    assert [default_model_name(name) for name in ("air_time", "Durée (min)", "_x")] == ["air_time", "duree_min", "x"]
    assert default_model_name("价格") != default_model_name("时间")
