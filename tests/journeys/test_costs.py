"""Several margins, whole distributions and censored times, through each way in."""

import io
import subprocess

import numpy as np
import polars as pl
import pytest

import lossforge
from tests.support.commands import reaching
from tests.support.samples import QUICK, sample
from tests.support.service import SCRIPTS, ok, refusal

TABLE = pl.DataFrame(sample(rows=800))
ROWS = {"rows": TABLE.drop("y").head(3).to_dicts()}


def cli(service, *arguments):
    done = subprocess.run([SCRIPTS / "lossforge", *arguments], env=reaching(service), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_named_outputs(service, tmp_path):
    TABLE.write_csv(file := tmp_path / "rows.csv")
    formula = ["--formula", "s + ((y - m) / exp(s))**2 / 2", "--task", "regression", "--margins", "m,s"]
    cli(service, "losses", "save", "bell", *formula, "--predict", "sd=exp(s)", "--predict", "mean=m")
    cli(service, "train", file, "--target", "y", "--loss", "bell", "--model", "bell", "--booster", "rounds=30")
    answer, margins = (
        ok(service.http.post("/v1/models/bell/predict", json=ROWS, params={"output": output}))
        for output in ("prediction", "margin")
    )
    (m, s), scored = (
        np.transpose(margins["predictions"]),
        pl.read_csv(io.StringIO(cli(service, "predict", "bell", file))),
    )
    assert answer["outputs"] == ["sd", "mean"] and "outputs" not in margins
    np.testing.assert_allclose(answer["predictions"], np.c_[np.exp(s), m])
    np.testing.assert_allclose(scored.select("prediction_sd", "prediction_mean").head(3), answer["predictions"])

    with lossforge.Client(service.url, service.key) as client:
        assert client.predict("bell", file, output="margin").columns == ["margin_m", "margin_s"]
        judged = client.evaluate("bell", file)
        assert judged.metrics["mae"] == pytest.approx((scored["prediction_mean"] - TABLE["y"]).abs().mean())
        assert judged.drift.score.level == "stable"
        assert np.shape(client.explain("bell", ROWS["rows"]).base) == (3, 2)


def test_questions_of_a_distribution(service, tmp_path):
    TABLE.write_csv(file := tmp_path / "rows.csv")
    with lossforge.Client(service.url, service.key) as client:
        model = client.train(file, "y", "distribution", booster=QUICK, model="whole")
        median, asked = (client.predict_rows(model, ROWS["rows"], **more) for more in ({}, {"quantiles": [0.5, 0.9]}))
        assert asked.outputs == ["0.5", "0.9"] and [row[0] for row in asked.predictions] == median.predictions
        passing = client.predict_rows(model, ROWS["rows"][:1], above=asked.predictions[0][1])
        assert passing.predictions == pytest.approx([0.1])
        scored = client.predict(model, file, quantiles=[0.5, 0.9])
        judged = client.evaluate(model, file)
    np.testing.assert_allclose(scored.select("prediction_0.5", "prediction_0.9").head(3), asked.predictions)
    assert judged.metrics["coverage_0.9"] == pytest.approx((TABLE["y"] <= scored["prediction_0.9"]).mean())
    assert pl.read_csv(io.StringIO(cli(service, "predict", "whole", file, "--quantiles", "0.5,0.9"))).equals(scored)

    (tmp_path / "bundle").write_bytes(service.http.get("/v1/models/whole/export?format=bundle").content)
    assert lossforge.load(tmp_path / "bundle").predict(file, quantiles=[0.5, 0.9]).equals(scored)
    spec = {
        "kind": "score",
        "model": "whole",
        "dataset": service.upload(TABLE.write_csv())["id"],
        "quantiles": [0.5, 0.9],
    }
    assert pl.read_csv(service.http.get(service.run(spec)["result"]["output"]).content).equals(scored)

    plain = service.train(TABLE.write_csv(), "y", "squared", booster=QUICK)
    for ref, query, words in (
        (plain, "above=3", "Only a model trained with"),
        ("whole", "quantiles=0.5,1", "less than 1"),
        ("whole", "quantiles=half", "number"),
        ("whole", "above=nan", "finite"),
        ("whole", "quantiles=0.5&above=3", "either"),
        ("whole", "quantiles=0.5&output=margin", "either"),
    ):
        for route in ("predict", "batch"):
            assert words in refusal(service.http.post(f"/v1/models/{ref}/{route}?{query}", json=ROWS), 422)["message"]


def test_censored_times(service, tmp_path):
    cut = np.random.default_rng(0).uniform(100, 900, 800)
    TABLE.with_columns(y=pl.min_horizontal("y", cut), gone=pl.col("y") <= cut).write_csv(file := tmp_path / "rows.csv")
    job = ["train", file, "--target", "y", "--loss", "survival", "--event", "gone", "--model", "lapse"]
    assert "concordance" in cli(service, *job, "--segment", "kind", "--booster", "rounds=40")
    assert "concordance" in cli(service, "evaluate", "lapse", file)
    lasting = pl.read_csv(io.StringIO(cli(service, "predict", "lapse", file, "--above", "400")))["prediction"]
    assert lasting.mean() == pytest.approx((TABLE["y"] > 400).mean(), abs=0.04)


def test_ordered_classes(service, tmp_path):
    bands = ["short", "usual", "long", "worst"]
    quarter = (TABLE["y"].rank("ordinal").to_numpy() - 1) // 200
    TABLE.with_columns(y=np.array(bands)[quarter]).write_csv(file := tmp_path / "rows.csv")
    job = ["train", file, "--target", "y", "--loss", "ordinal", "--param", f"order={','.join(bands)}"]
    assert "classes_off" in cli(service, *job, "--model", "band", "--booster", "rounds=40")
    scored = pl.read_csv(io.StringIO(cli(service, "predict", "band", file, "--reasons", "1")))
    chances = scored.select(f"prediction_{band}" for band in bands).to_numpy()
    assert scored["label"].to_list() == [bands[number] for number in chances.argmax(axis=1)]
    answer = ok(service.http.post("/v1/models/band/predict", json=ROWS))
    np.testing.assert_allclose(answer["predictions"], chances[:3])
    assert answer["labels"] == scored["label"].head(3).to_list()
    with lossforge.Client(service.url, service.key) as client:
        judged = client.evaluate("band", file)
    assert judged.metrics["error"] == pytest.approx((scored["label"] != pl.read_csv(file)["y"]).mean())
    assert judged.drift.score.level == "stable"
