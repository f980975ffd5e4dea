import re

import numpy as np
import pytest
import xgboost

import lossforge.local
from lossforge.exports import export
from tests.support.bundles import TASKS, expected, make_bundle, sample_frame
from tests.support.data import ROOT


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
    np.testing.assert_allclose(margins, expected(bundle, frame)[0], atol=2e-6)
    assert booster.num_boosted_rounds() == 20
    assert len(booster.get_dump()) == len(bundle.forest.roots)


def test_the_manuals_recipe_encodes_with_the_file_alone(tmp_path, monkeypatch):
    bundle, frame = make_bundle("binary"), sample_frame()
    save(bundle, "xgboost", tmp_path)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "exports.md").read_text(), re.DOTALL)
    names = {"frame": frame.to_pandas()}
    exec(next(block for block in blocks if "import xgboost" in block), names)
    np.testing.assert_allclose(names["margins"], expected(bundle, frame)[0].ravel(), atol=2e-6)
