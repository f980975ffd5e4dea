"""A bundle of every kind of model, as a release wrote it, beside what that release answered for some rows."""

import json
from pathlib import Path

import numpy as np
import pytest

import lossforge
from lossforge.bundle import Bundle
from lossforge.reporting import render_html

BUNDLES = sorted(Path(__file__).with_name("golden").glob("*/*.lossforge"))


@pytest.mark.filterwarnings("ignore::lossforge.local.ScoringWarning")
@pytest.mark.parametrize("file", BUNDLES, ids=lambda file: f"{file.parent.name}-{file.stem}")
def test_it_answers_as_it_did_also_when_written_again(file, tmp_path):
    recorded = json.loads(file.with_suffix(".json").read_text())
    rows = tmp_path / ("rows.libsvm" if file.stem == "sparse" else "rows.csv")
    rows.write_text(recorded["rows"])
    bundle = Bundle.from_bytes(file.read_bytes())
    (tmp_path / "again").write_bytes(bundle.to_bytes())
    for model in lossforge.load(file), lossforge.load(tmp_path / "again"):
        assert model.predict(rows, output="margin").to_dict(as_series=False) == recorded["margins"]
        answer = model.predict(rows)
        assert answer.columns == list(recorded["predictions"])
        for name, values in recorded["predictions"].items():
            if name == "label":
                assert answer[name].to_list() == values
            else:  # The last bit of an exponential depends on the processor.
                np.testing.assert_allclose(answer[name], values, rtol=1e-14)
    assert "<h2>Metrics</h2>" in render_html("m", 1, bundle)
