import json

import numpy as np
import pytest
import xgboost

import lossforge.local
from lossforge.exports import export
from tests.support.bundles import PAIRS, TASKS, expected, make_bundle, sample_frame
from tests.support.data import ROOT
from tests.support.docs import code_blocks


def save(bundle, format, directory):
    exported = export(bundle, format)
    path = directory / f"model{exported.suffix}"
    path.write_bytes(exported.data)
    return path


@pytest.mark.parametrize("task", TASKS)
def test_stock_xgboost_gives_the_same_margins(task, tmp_path):
    bundle, frame = make_bundle(task, ("age", "Stamp", "owner", "region", "signed")), sample_frame()
    booster = xgboost.Booster()
    booster.load_model(save(bundle, "xgboost", tmp_path))
    matrix = lossforge.local.load(save(bundle, "bundle", tmp_path)).matrix(frame)
    margins = booster.predict(xgboost.DMatrix(matrix), output_margin=True).reshape(len(frame), -1)
    if task == "counts":
        margins = margins + (np.log(frame["years"]) + frame["prior"]).to_numpy()[:, None]
    link = json.loads(booster.attr("lossforge"))["link"]
    undo = {"log": ("exp", np.log), "signed-log": ("sorted_sinh", lambda z: np.arcsinh(z / link["unit"]))}
    kind, onto_scale = undo.get(task, (link["kind"], lambda z: z))
    assert link["kind"] == kind
    np.testing.assert_allclose(margins, onto_scale(expected(bundle, frame)[0]), atol=2e-6)
    assert booster.num_boosted_rounds() == 20
    assert len(booster.get_dump()) == len(bundle.forest.roots)


def test_the_manuals_recipe_makes_pairs_and_a_reader_of_single_columns_fails(tmp_path, monkeypatch):
    bundle, frame = make_bundle(pairs=PAIRS), sample_frame()
    save(bundle, "xgboost", tmp_path)
    monkeypatch.chdir(tmp_path)
    code = list(code_blocks(ROOT / "docs" / "exports.md", "python"))[-1]
    names = {"frame": frame.to_pandas()}
    exec(code, names)
    np.testing.assert_allclose(names["margins"], expected(bundle, frame)[0][:, 0], atol=2e-6)
    with pytest.raises(KeyError):
        [names["frame"][column["input"]] for column in names["recipe"]["columns"]]
