import re
import stat
import subprocess

import pytest

from tests.support.deliveries import ENDLESS, ROW, deliveries_csv
from tests.support.servers import clean_environment, eventually
from tests.support.service import SCRIPTS, ok, refusal

OPEN = {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready"}
SCOPES = ("read", "predict", "train")


@pytest.fixture(scope="module")
def operations(service):
    """Each route in the OpenAPI document: its method, a URL for it, and the scopes that it accepts."""
    paths = ok(service.client().get("/openapi.json"))["paths"]
    return [
        (method, re.sub(r"\{.*?\}", "absent", path), {need["key"][0] for need in operation.get("security", [])})
        for path, methods in paths.items()
        for method, operation in methods.items()
    ]


def test_only_the_probes_are_open(operations):
    assert {path for _, path, scopes in operations if not scopes} == OPEN


@pytest.mark.parametrize("key", [None, "lf_wrong"])
def test_every_route_refuses_a_stranger_before_it_reads_the_body(service, operations, key):
    with service.client(key) as stranger:
        for method, path, scopes in operations:
            if scopes:
                response = stranger.request(method, path, content=b"{not json")
                assert (response.status_code, response.headers["WWW-Authenticate"]) == (401, "Bearer"), path


@pytest.mark.parametrize("scope", SCOPES)
def test_every_route_takes_the_scopes_that_it_lists_and_no_other(service, operations, scope):
    with service.client(service.new_key(scope)["key"]) as caller:
        for method, path, scopes in operations:
            status = caller.request(method, path, json={}).status_code
            assert (status == 403) == (bool(scopes) and scope not in scopes), (method, path, status)
            assert status < 500


def test_every_route_refuses_an_unknown_parameter_by_name(service, operations):
    for method, path, _ in operations:
        response = service.http.request(method, path, params={"limt": ""}, json={})
        assert (response.status_code, "`limt`" in response.text) == (422, True), (method, path)
    assert "'state'" in refusal(service.http.get("/v1/jobs?limit=1&stat=failed"), 422)["message"]


def test_the_scopes_are_the_ones_that_operators_are_promised(operations):
    for method, path, scopes in operations:
        if "read" in scopes:
            assert method == "get" or path == "/v1/losses/evaluate"
        if "predict" in scopes:
            assert path.startswith("/v2") or path.endswith(("/predict", "/batch", "/explain"))
        if path.startswith("/v1/keys") or (method in ("put", "delete") and path.startswith("/v1/models")):
            assert scopes == {"admin"}


def test_a_key_is_shown_once_and_stops_working_when_revoked(service, ref):
    key = service.new_key("predict")
    assert key["id"] in (listing := service.http.get("/v1/keys").text)
    assert key["key"] not in listing
    with service.client(key["key"]) as caller:
        ok(caller.post(f"/v1/models/{ref}/predict", json={"rows": [ROW]}))
        ok(service.http.delete(f"/v1/keys/{key['id']}"))
        refusal(caller.post(f"/v1/models/{ref}/predict", json={"rows": [ROW]}), 401)


def test_a_key_past_its_rate_is_told_when_to_retry_and_others_go_on(service, ref):
    with service.client(service.new_key("predict", "read", requests_per_second=0.01)["key"]) as caller:
        ok(caller.post(f"/v1/models/{ref}/predict", json={"rows": [ROW]}))
        for response in (caller.post(f"/v1/models/{ref}/predict", json={"rows": [ROW]}), caller.get("/v1/models")):
            assert refusal(response, 429)["code"] == "too_many_requests"
            assert 1 <= int(response.headers["Retry-After"]) <= 100
    service.predict(ref, [ROW])


def test_a_throttled_key_is_let_in_again(service):
    with service.client(service.new_key("read", requests_per_second=2)["key"]) as caller:
        for status in (429, 200):
            eventually(lambda status=status: caller.get("/v1/models?limit=1").status_code == status, every=0)


def test_a_key_may_have_only_so_many_jobs_queued(service, spec):
    busy = service.submit(spec | ENDLESS | {"dataset": service.upload(deliveries_csv(20_000))["id"]})
    with service.client(service.new_key("train", queued_jobs=1)["key"]) as caller:
        try:
            first = ok(caller.post("/v1/jobs", json=spec))
            second = caller.post("/v1/jobs", json=spec)
            assert (second.status_code, second.headers["Retry-After"]) == (429, "5")
        finally:
            service.http.post(f"/v1/jobs/{busy['id']}/cancel")
        assert ok(caller.get(f"/v1/jobs/{first['id']}?wait=300"))["state"] == "succeeded"
        service.wait(ok(caller.post("/v1/jobs", json=spec))["id"])


def test_the_data_is_private_to_its_owner_and_the_command_prints_the_admin_key(service):
    modes = [stat.S_IMODE((service.data_dir / name).stat().st_mode) for name in ("admin.key", "lossforge.db", "blobs")]
    assert modes == [0o600, 0o600, 0o700]
    environment = {**clean_environment(), "LOSSFORGE_DATA_DIR": str(service.data_dir)}
    assert subprocess.check_output([SCRIPTS / "lossforge", "key"], env=environment, text=True) == f"{service.key}\n"
