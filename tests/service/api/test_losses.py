import pytest

from tests.support.deliveries import QUICK
from tests.support.service import ok, refusal

LOSS = {"name": "api-test", "formula": "where(y > z, k, 1) * (y - z)**2", "task": "regression", "params": {"k": 4}}


def test_the_registry_is_listed(service):
    listed = {each["name"]: each for each in ok(service.http.get("/v1/losses"))["items"]}
    assert ok(service.http.get("/v1/losses/focal")) == listed["focal"]
    assert "'focal'" in refusal(service.http.get("/v1/losses/focall"), 404)["message"]


def test_a_saved_loss_is_evaluated_trained_on_and_deleted(service, dataset):
    assert service.http.post("/v1/losses", json=LOSS).status_code == 201
    assert "api-test" in [each["name"] for each in ok(service.http.get("/v1/losses"))["items"]]
    query = {"objective": {"loss": "api-test", "params": {"k": 3}}, "label": [2, 0], "margin": [0, 2]}
    values = ok(service.http.post("/v1/losses/evaluate", json=query))
    assert values == {"loss": [12, 4], "gradient": [-12, 4], "hessian": [6, 2]}

    job = service.submit(service.spec(dataset, "minutes", "api-test", **QUICK))
    assert service.http.delete("/v1/losses/api-test").status_code == 204
    assert job["spec"]["objective"]["formula"] == LOSS["formula"]
    assert service.wait(job["id"])["state"] == "succeeded"
    refusal(service.http.get("/v1/losses/api-test"), 404)


@pytest.mark.parametrize(("change", "status"), [({"name": "focal"}, 409), ({"formula": "open('x')"}, 422)])
def test_a_taken_name_or_a_bad_formula_is_not_saved(service, change, status):
    before = ok(service.http.get("/v1/losses"))
    refusal(service.http.post("/v1/losses", json=LOSS | change), status)
    assert ok(service.http.get("/v1/losses")) == before


def test_a_built_in_loss_cannot_be_deleted(service):
    refusal(service.http.delete("/v1/losses/logistic"), 409)
