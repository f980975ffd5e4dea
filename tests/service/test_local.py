import numpy as np
import pandas as pd
import polars as pl
import pytest

import lossforge
from lossforge.errors import InvalidInput
from lossforge.local import ScoringWarning, load
from tests.support.bundles import expected, make_bundle, sample_frame
from tests.support.samples import QUICK
from tests.support.training import fit


@pytest.fixture(scope="module")
def bundle():
    return make_bundle("binary", ("age", "owner", "region", "band", "signed"), {"ids": ["id"]})


@pytest.fixture
def model(bundle, tmp_path):
    (tmp_path / "model.lossforge").write_bytes(bundle.to_bytes())
    return load(str(tmp_path / "model.lossforge"))


def test_frames_and_paths_score_alike(bundle, model, tmp_path):
    frame = sample_frame(50)
    frame.write_csv(tmp_path / "rows.csv", separator=";")
    typed = frame.to_pandas().astype({"region": "category", "band": float, "signed": "datetime64[ns]"})
    _, predictions, labels = expected(bundle, frame)
    for table in (frame, frame.to_pandas(), typed, tmp_path / "rows.csv", str(tmp_path / "rows.csv")):
        scored = model.predict(table)
        assert list(scored.columns) == ["id", "prediction", "label"]
        assert [list(scored[name]) for name in scored.columns] == [list(frame["id"]), list(predictions[:, 0]), labels]


def test_a_pandas_frame_keeps_its_index_and_may_hold_anything(bundle, model):
    frame = sample_frame(3)
    table = frame.to_pandas().set_axis(["c", "a", "b"]).assign(spare=[object()] * 3, band=[1, "10", None])
    scored = model.predict(table, reasons=1)
    assert list(scored.index) == ["c", "a", "b"]
    same = frame.with_columns(band=pl.Series(["1", "10", None]))
    np.testing.assert_array_equal(scored["prediction"], expected(bundle, same)[1].ravel())


def test_explanations_add_up(model):
    frame = sample_frame(20)
    explained = model.explain(frame)
    total = explained["base"] + sum(explained["contributions"].values())
    np.testing.assert_allclose(total, model.predict(frame, output="margin")["margin"], atol=1e-5)


def test_warnings_and_refusals_reach_the_caller(model):
    table = sample_frame(3).to_pandas()
    with pytest.warns(ScoringWarning, match="Atlantis"):
        model.predict(table.assign(region="Atlantis"))
    with pytest.raises(InvalidInput, match=r"'region'.*'regoin'"):
        model.predict(table.rename(columns={"region": "regoin"}))
    with pytest.raises(InvalidInput, match="'age'"):
        model.predict(pd.concat([table, table[["age"]]], axis=1))
    with pytest.raises(TypeError, match="raesons"):
        model.predict(table, raesons=2)


def test_pandas_bands_score_as_their_text_does(tmp_path):
    bands = pd.cut(pd.Series(np.arange(200) % 20 + 1), [0, 5, 20])
    y = 10.0 * bands.cat.codes.to_numpy()
    (tmp_path / "model").write_bytes(fit({"band": bands.astype(str).tolist(), "y": y}, "squared").to_bytes())
    scored = lossforge.load(tmp_path / "model").predict(pd.DataFrame({"band": bands}))
    np.testing.assert_allclose(scored["prediction"], y, atol=0.1)


def test_pandas_times_at_an_offset_score_as_they_do_in_utc(tmp_path):
    times = pd.Series(pd.date_range("2024-01-01", periods=200, freq="h", tz="UTC"))
    (tmp_path / "model").write_bytes(fit({"at": times, "y": times.dt.hour * 1.0}, "squared", booster=QUICK).to_bytes())
    model = lossforge.load(tmp_path / "model")
    in_utc, in_india = (model.predict(pd.DataFrame({"at": times.dt.tz_convert(zone)})) for zone in ("UTC", "+05:30"))
    assert in_utc.equals(in_india) and in_utc["prediction"].nunique() > 10
