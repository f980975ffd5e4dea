"""Spellings that training kept apart, on every route."""

import json

import numpy as np
import polars as pl
import pytest

from tests.support.data import ROOT
from tests.support.docs import code_blocks
from tests.support.samples import QUICK, sample
from tests.support.service import ok
from tests.support.spellings import UNITS, as_text, with_effects

# Texts that training never saw, and what each is to be taken for.
NEW = {"mw": "mW", "Mw": "MW", " MW ": "MW", "kw": "kW", "Null": "null", "?": None, "": None, "a  B": "a B"}
TEXTS = [*UNITS, *NEW]
ROWS = pl.DataFrame({"code": TEXTS, "x": 0.5})


@pytest.fixture(scope="module")
def fresh(service):
    return service.upload(as_text(with_effects(UNITS, seed=1)))["id"]


@pytest.fixture(scope="module")
def model(service, fresh):
    options = {"validation": {"dataset": fresh}, "segments": ["code"], "booster": QUICK | {"max_depth": 3}}
    return service.train(as_text(with_effects(UNITS)), "y", "squared", **options)


@pytest.fixture(scope="module")
def served(service, model):
    return service.predict(model, ROWS.write_csv())["predictions"]


def test_each_spelling_has_its_own_effect_or_its_nearest_matchs(served):
    by_text = dict(zip(TEXTS, served, strict=True))
    np.testing.assert_allclose([by_text[text] - 2.5 for text in UNITS], list(UNITS.values()), atol=0.7)
    assert [by_text[text] for text in NEW] == [by_text[text] for text in NEW.values()]


def test_the_scoring_routes_agree(service, model, served):
    for body in ROWS.to_dicts(), ROWS.to_dict(as_series=False):
        answer = service.predict(model, body)
        assert (answer["predictions"], answer["warnings"]) == (served, [])
    np.testing.assert_allclose(service.batch(model, ROWS.write_csv())["prediction"], served, rtol=1e-6)
    explained = ok(service.http.post(f"/v1/models/{model}/explain", json={"rows": ROWS.to_dicts()}))
    np.testing.assert_allclose(np.sum([explained["base"], *explained["contributions"].values()], 0), served, atol=1e-4)


def test_the_reports_agree(service, model, fresh):
    evaluated = service.run({"kind": "evaluate", "model": model, "dataset": fresh})["result"]
    assert evaluated["metrics"]["rmse"] == pytest.approx(service.card(model)["metrics"]["rmse"]) and (
        evaluated["metrics"]["rmse"] < 1.1
    )
    shifts = service.run({"kind": "drift", "model": model, "dataset": fresh})["result"]["features"]
    (code,) = (shift for shift in shifts if shift["name"] == "code")
    (segments,) = ok(service.http.get(f"/v1/models/{model}/report"))["segments"]
    assert code["level"] == "stable"
    for parts in code["bins"], segments["bands"]:
        assert {"mW", "MW", "A b", "A  b"} < {part["label"] for part in parts} and len(parts) == 8


def test_the_exports_agree_as_the_manual_reads_them(service, model, served, tmp_path, monkeypatch):
    for format, name in ("bundle", "model.lossforge"), ("onnx", "model.onnx"), ("xgboost", "model.json"):
        (tmp_path / name).write_bytes(service.http.get(f"/v1/models/{model}/export?format={format}").content)
    monkeypatch.chdir(tmp_path)
    names = {"frame": ROWS.with_columns(branch=1).to_pandas()}
    exec("\n".join(code_blocks(ROOT / "docs" / "exports.md", "python")), names)
    for found in names["scored"]["prediction"], names["predictions"], names["margins"]:
        np.testing.assert_allclose(np.ravel(found), served, atol=1e-5)
    # A reader that knows only `lookup` takes any other kind for a number, and fails.
    column = json.loads(names["booster"].attr("lossforge"))["columns"][0]
    assert column["kind"] == "exact_lookup" and "shift" not in column


def test_classes_that_differ_only_in_letter_case(service):
    table = sample("softmax", 1500)
    labels = np.array(["A", "a", "B"])[table["y"]]
    dataset = service.upload(data := as_text(table | {"y": labels}))
    model = service.train(dataset, "y", "softmax", booster=QUICK | {"max_depth": 3})
    scored = service.batch(model, data)
    assert scored.columns == ["prediction_A", "prediction_a", "prediction_B", "label"]
    error = service.run({"kind": "evaluate", "model": model, "dataset": dataset["id"]})["result"]["metrics"]["error"]
    assert (scored["label"].to_numpy() != labels).mean() == pytest.approx(error) and error < 0.3
