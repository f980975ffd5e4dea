import hashlib

from tests.support.deliveries import ROW, stored_files
from tests.support.service import ok, refusal


def test_the_card_is_flat_and_names_its_version(service, ref, bundle):
    card = service.card(ref)
    assert f"{card['model']}@{card['version']}" == ref
    assert [feature["name"] for feature in card["features"]] == ["km", "depot", "parcels"]
    assert (card["loss"], card["provenance"]["trained_by"], card["aliases"]) == ("squared", "admin", [])
    assert card["sha256"] == hashlib.sha256(bundle).hexdigest()
    assert len(ok(service.http.get(f"/v1/models/{ref}/trees"))["trees"]) == card["rounds"]


def test_the_report_is_json_or_a_page_that_can_run_nothing(service, ref):
    assert ok(service.http.get(f"/v1/models/{ref}/report"))["metrics"]["mae"] == service.card(ref)["metrics"]["mae"]
    page = service.http.get(f"/v1/models/{ref}/report", headers={"Accept": "text/html,*/*;q=0.8"})
    assert page.headers["Content-Type"].startswith("text/html")
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert ref.partition("@")[0] in page.text


def test_an_imported_bundle_predicts_as_its_original(service, ref, bundle, spec):
    name = spec["model"]
    imported = service.http.post(f"/v1/models/{name}/versions", files={"file": ("a.lossforge", bundle)})
    assert (imported.status_code, imported.json()["version"], imported.json()["job"]) == (201, 1, None)
    assert service.predict(name, [ROW])["predictions"] == service.predict(ref, [ROW])["predictions"]


def test_a_damaged_bundle_is_not_imported(service, bundle, spec):
    before = stored_files(service)
    response = service.send(f"/v1/models/{spec['model']}/versions", bundle[: len(bundle) // 2])
    assert refusal(response, 422)["code"] == "damaged_bundle"
    refusal(service.http.get(f"/v1/models/{spec['model']}"), 404)
    assert stored_files(service) <= before


def test_a_bare_name_means_a_new_version_as_soon_as_its_job_is_seen_to_end(service, spec):
    for version in (1, 2, 3):
        service.run(spec)
        assert service.predict(spec["model"], [ROW])["version"] == version


def test_aliases_and_deletion(service, bundle, spec):
    before, name = stored_files(service), spec["model"]
    path = f"/v1/models/{name}"
    for version in (1, 2):
        ok(service.send(f"{path}/versions", bundle))
        ok(service.http.put(f"{path}/aliases/live", json={"version": version}))
        assert service.predict(f"{name}@live", [ROW])["version"] == version
    refusal(service.http.put(f"{path}/aliases/live", json={"version": 3}), 404)
    refusal(service.http.put(f"{path}/aliases/3", json={"version": 1}), 422)
    versions = ok(service.http.get(f"{path}/versions"))["items"]
    assert [(each["version"], each["aliases"]) for each in versions] == [(2, ["live"]), (1, [])]
    assert [each["alias"] for each in ok(service.http.get(f"{path}/aliases"))["items"]] == ["live"]
    listed = {each["name"]: each for each in ok(service.http.get("/v1/models?limit=1000"))["items"]}
    assert listed[name]["aliases"] == {"live": 2}

    refusal(service.http.delete(f"{path}@2"), 409)
    ok(service.http.delete(f"{path}@1"))
    ok(service.http.delete(f"{path}/aliases/live"))
    ok(service.http.delete(path))
    refusal(service.http.post(f"{path}@live/predict", json={"rows": [ROW]}), 404)
    assert stored_files(service) <= before
