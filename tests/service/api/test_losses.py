import asyncio
from contextlib import closing
from dataclasses import replace

import pytest

from lossforge.api import formulas
from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput, Unavailable
from lossforge.runtime.pool import Allowance, ProcessPool
from lossforge.schemas.losses import SavedLoss
from lossforge.settings import Settings
from lossforge.store import Store
from tests.support.deliveries import QUICK
from tests.support.service import ok, refusal

TOWER = "(1.1*(1.1*(1.1*(1.1*(1.1*z+y)**16+y)**16+y)**16+y)**16+y)**16"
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


def test_a_formula_that_would_never_be_derived_is_refused_on_every_path(service, dataset, spec, bundle):
    objective, trained = {"formula": TOWER, "task": "regression"}, Bundle.from_bytes(bundle)
    card = trained.card.model_copy(update={"spec": trained.card.spec | {"objective": objective}})
    ok(service.send(f"/v1/models/{spec['model']}/versions", replace(trained, card=card).to_bytes()))
    for path, body in (
        ("/v1/losses/evaluate", {"objective": objective, "label": [1], "margin": [0]}),
        ("/v1/losses", {"name": "tower", **objective}),
        ("/v1/jobs", spec | {"objective": objective}),
        ("/v1/jobs", {"kind": "evaluate", "model": spec["model"], "dataset": dataset["id"]}),
    ):
        assert refusal(service.http.post(path, json=body), 422)["param"] == "objective.formula"


def test_deriving_is_stopped_at_its_allowance_or_its_deadline(monkeypatch):
    slow = "tanh(tanh(tanh(tanh(tanh(tanh(max(y, z)*z+2)*z+2)*z+2)*z+2)*z+2)*z+2) - y*z"
    saved = SavedLoss(name="slow", formula=slow, task="regression")
    pool = ProcessPool(["lossforge.losses"], 2**30)
    monkeypatch.setattr(formulas, "DEADLINE_SECONDS", 300)
    monkeypatch.setattr(formulas, "ALLOWANCE", Allowance(cpu_seconds=0.01))
    with pytest.raises(InvalidInput, match="too much time"):
        asyncio.run(formulas.Formulas(pool, None).describe(saved))
    monkeypatch.setattr(formulas, "DEADLINE_SECONDS", 0.001)
    with pytest.raises(Unavailable, match="too busy"):
        asyncio.run(formulas.Formulas(pool, None).describe(saved))


def test_losses_saved_without_their_derivatives_get_them_once(service):
    new = ok(service.http.post("/v1/losses", json=LOSS | {"name": "new"}))
    with closing(Store(Settings(data_dir=service.data_dir))) as store:
        store.losses.add(SavedLoss(**LOSS | {"name": "old"}), "test")
        store.losses.add(SavedLoss(name="old-tower", formula=TOWER, task="regression"), "test")
        listed = {each["name"]: each for each in ok(service.http.get("/v1/losses"))["items"]}
        assert listed["old"] == new | {"name": "old"}
        assert "cannot be used" in listed["old-tower"]["use"]
        assert store.losses.infos("old")[0].gradient == new["gradient"]
    assert ok(service.http.post("/v1/losses", json=LOSS | {"name": "old"})) == listed["old"]
    for name in ("new", "old", "old-tower"):
        ok(service.http.delete(f"/v1/losses/{name}"))
