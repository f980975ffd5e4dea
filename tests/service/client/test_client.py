"""The client's answers are checked against the same routes called with plain HTTP."""

import io
import os
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lossforge
from lossforge import Client, JobFailed, ServiceError, ServiceWarning
from lossforge.client import bodies
from lossforge.errors import InvalidInput
from tests.support.commands import packages_loaded_by
from tests.support.loans import MARKUP, RICH, loans

NUMERICAL = {"numba", "sympy", "xgboost", "numpy", "polars", "pandas", "pyarrow", "scipy", "sqlalchemy", "fastapi"}


@pytest.fixture(scope="module")
def expected(service, trained):
    return service.predict(trained.ref, loans().to_dicts())


def test_importing_loads_only_what_is_used():
    assert not packages_loaded_by("import lossforge.errors") & (NUMERICAL | {"httpx", "pydantic"})
    assert not packages_loaded_by("from lossforge import Client") & NUMERICAL
    assert not packages_loaded_by("from lossforge import load") & {"sympy", "xgboost", "sqlalchemy"}


def test_training_sends_the_whole_spec(service, trained):
    card = service.card(trained.ref)
    assert card["spec"]["objective"]["params"]["alpha"] == 0.6
    assert (card["ids"], card["metrics"], card["job"]) == (["loan"], trained.metrics, trained.job)


@pytest.mark.parametrize("kind", ["polars", "pandas", "csv", "parquet", "pipe"])
def test_every_kind_of_table_gets_the_same_predictions(client, trained, expected, tmp_path, kind):
    table = tmp_path / f"loans.{kind}"
    if kind == "pipe":
        os.mkfifo(table)
        threading.Thread(target=table.write_text, args=(loans().write_csv(),), daemon=True).start()
    elif kind in ("csv", "parquet"):
        getattr(loans(), f"write_{kind}")(table)
    else:
        table = loans() if kind == "polars" else loans().to_pandas()
    scored = client.predict(trained, table, keep=["branch, floor"])
    assert isinstance(scored, pd.DataFrame if kind == "pandas" else pl.DataFrame)
    assert list(scored.columns) == ["loan", "branch, floor", "prediction", "label"]
    assert list(scored["branch, floor"]) == list(loans()["branch, floor"])
    np.testing.assert_allclose(scored["prediction"], expected["predictions"], rtol=1e-6)


def test_pandas_keeps_its_index_and_may_hold_mixed_or_categorical_columns(client, trained, expected):
    frame = loans().to_pandas().astype({MARKUP: "category", "income": object, RICH: "Float64"})
    frame.loc[0, "income"] = str(frame.loc[0, "income"])
    frame[7] = [{"unused": 1}, "x"] * 200
    scored = client.predict(trained, frame[::-1])
    assert scored.index.equals(frame.index[::-1])
    np.testing.assert_allclose(scored["prediction"].sort_index(), expected["predictions"], rtol=1e-6)


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_a_long_frame_goes_in_pieces(service, trained, expected, monkeypatch, library):
    monkeypatch.setattr(bodies, "BATCH_CELLS", 1)
    frame = pl.concat([loans()] * 8).with_columns(pl.col(MARKUP).cast(pl.Categorical))
    steps = []
    with Client(service.url, service.key, progress=steps.append) as client:
        scored = client.predict(trained, frame if library == "polars" else frame.to_pandas())
    np.testing.assert_allclose(scored["prediction"], expected["predictions"] * 8, rtol=1e-6)
    assert [step.done for step in steps if step.stage == "upload"][:4] == [1024, 2048, 3072, 3200]
    assert steps[-1].stage == "download" and steps[-1].done == steps[-1].total


def test_pandas_bands_dates_and_gaps_score_alike_as_a_frame_as_rows_and_as_csv(client, tmp_path):
    frame = loans().to_pandas()[["income", "default"]]
    frame["band"] = pd.cut(frame.pop("income"), [20, 40, 60, 80])
    frame["opened"] = pd.date_range("2020-01-01", periods=400).where(frame.index % 7 > 0)
    frame["cards"] = pd.Series(frame.index % 4, dtype="Int64").where(frame.index % 5 > 0)
    frame.to_csv(tmp_path / "frame.csv", index=False)
    model = client.train(frame, "default", "logistic", booster={"rounds": 10}, validation=None)
    assert [field.type for field in client.models.get(model).features] == ["categorical", "date", "numeric"]
    from_csv = client.predict(model, tmp_path / "frame.csv")["prediction"].to_list()
    assert client.predict(model, frame)["prediction"].to_list() == from_csv
    assert (
        client.predict_rows(model, [{name: frame.at[row, name] for name in frame} for row in frame.index]).predictions
        == from_csv
    )


def test_no_rows_give_no_predictions(client, trained):
    assert client.predict(trained, loans().clear()).shape == (0, 3)


def test_rounds_are_reported(service):
    steps = []
    with Client(service.url, service.key, progress=steps.append) as client:
        client.train(loans().drop("loan"), "income", "squared", booster={"rounds": 5}, validation=None)
    assert [step.done for step in steps if step.stage == "train"] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("suffix", "read"), [("csv", pl.read_csv), ("parquet", pl.read_parquet)])
def test_a_scored_file_has_the_format_of_its_name(client, trained, expected, tmp_path, suffix, read):
    scored = client.predict_file(trained, loans(), tmp_path / f"out.{suffix}")
    assert (scored.ref, scored.rows) == (trained.ref, 400)
    assert read(tmp_path / f"out.{suffix}")["label"].to_list() == expected["labels"]


def test_a_failure_leaves_files_as_they_were(client, trained, tmp_path):
    source, out = tmp_path / "in.csv", tmp_path / "out.csv"
    loans().drop("income").write_csv(source)
    out.write_text("earlier")
    with pytest.raises(ServiceError, match="income") as raised:
        client.predict_file(trained, source, out)
    assert (raised.value.status, raised.value.code) == (422, "invalid_input")
    assert raised.value.request_id
    for destination, message in [(source, "would replace"), (tmp_path / "out.xlsx", "cannot be saved")]:
        with pytest.raises(InvalidInput, match=message):
            client.predict_file(trained, source, destination)
    assert out.read_text() == "earlier"
    assert set(tmp_path.iterdir()) == {source, out}


def test_warnings_point_at_the_callers_line(client, trained):
    unseen = loans().with_columns(pl.lit("west").alias(MARKUP))
    for score in (client.predict, lambda ref, frame: client.predict_rows(ref, frame.to_dicts())):
        with pytest.warns(ServiceWarning, match="west") as caught:
            score(trained, unseen)
        assert caught[0].filename == __file__


def test_rows_may_hold_numpy_values_and_nan(client, service, trained):
    row = loans().row(0, named=True)
    answer = client.predict_rows(trained, [row | {"income": np.int64(30), RICH: float("nan")}], reasons=1)
    assert answer.predictions == service.predict(trained.ref, [row | {"income": 30, RICH: None}])["predictions"]
    assert len(answer.reasons[0]) == 1


def test_contributions_add_up_to_the_margin(client, trained):
    for table in (loans(), loans().to_dicts()):
        found = client.explain(trained, table)
        margins = client.predict(trained, loans(), output="margin")["margin"]
        np.testing.assert_allclose(np.sum([found.base, *found.contributions.values()], axis=0), margins, atol=1e-4)


def test_a_refused_spec_leaves_no_data_set(client):
    before = [dataset.id for dataset in client.datasets.list()]
    with pytest.raises(ServiceError, match="Did you mean 'default'") as raised:
        client.train(loans(), "defualt", "logistic")
    assert raised.value.param == "target"
    with pytest.raises(ServiceError, match="focal"):
        client.train(loans(), "default", "focl")
    assert [dataset.id for dataset in client.datasets.list()] == before


def test_a_cancelled_job_raises(client, trained):
    spec = {"target": "income", "objective": {"loss": "squared"}, "tune": {"trials": 1000}}
    job = client.start(trained.dataset, spec)
    client.jobs.cancel(job.id)
    with pytest.raises(JobFailed, match="cancelled") as raised:
        client.jobs.wait(job)
    assert raised.value.job.state == "cancelled"
    client.jobs.delete(job.id)
    assert job.id not in [each.id for each in client.jobs.list(state="cancelled")]


@pytest.mark.filterwarnings("ignore::lossforge.ServiceWarning")
def test_evaluate_drift_and_background_scoring(client, trained, expected):
    wrong = np.mean(np.array(expected["labels"]) != loans()["default"].to_numpy())
    assert client.evaluate(trained, trained.dataset).metrics["error"] == pytest.approx(wrong)
    drift = client.drift(trained, loans().with_columns(pl.col("income") + 40))
    assert [shift.name for shift in drift.features if shift.level == "large"] == ["income"]
    job = client.jobs.wait(client.start(trained.dataset, {"kind": "score", "model": trained.ref}))
    client.jobs.download(job.id, answer := io.BytesIO())
    assert pl.read_csv(answer.getvalue())["label"].to_list() == expected["labels"]


def test_a_model_can_be_exported_imported_and_named(client, trained, expected, tmp_path):
    client.models.export(trained, bundle := tmp_path / "model.lossforge")
    assert lossforge.load(bundle).predict(loans()).equals(client.predict(trained, loans()))
    assert [client.models.import_bundle("client-copy", bundle).version for _ in range(2)] == [1, 2]
    client.aliases.set("client-copy", "live", 1)
    assert client.predict_rows("client-copy@live", loans().to_dicts()).predictions == expected["predictions"]
    assert [(each.version, each.aliases) for each in client.models.versions("client-copy")] == [(2, []), (1, ["live"])]
    for name in ("..", "", "../../client-copy"):
        with pytest.raises(InvalidInput):
            client.aliases.delete("client-copy", name)
    client.aliases.delete("client-copy", "live")
    client.models.delete("client-copy")
    assert "client-copy" not in [model.name for model in client.models.list()]


def test_the_report_and_trees(client, trained, tmp_path):
    assert client.models.report(trained).metrics["auc"] == trained.metrics["auc"]
    assert len(client.models.trees(trained)) == client.models.get(trained).rounds
    client.models.save_report(trained, tmp_path / "report.html")
    assert "client-loans" in (tmp_path / "report.html").read_text().partition("</title>")[0]


def test_saved_losses(client):
    client.losses.save("client_late", "where(y > z, k, 1) * (y - z)**2", "regression", params={"k": 4})
    values = client.losses.evaluate("client_late", np.array([3.0, 1.0]), [1, 3], params={"k": 5})
    assert (values.loss, values.gradient) == ([20, 4], [-20, 4])
    client.losses.delete("client_late")
    assert "client_late" not in [loss.name for loss in client.losses.list()]


def test_keys_are_listed_over_pages_and_hold_to_their_scope(client, service):
    keys = [client.keys.create(f"client-{number}", ["train"]) for number in range(101)]
    assert {key.id for key in keys} <= {key.id for key in client.keys.list()}
    with Client(service.url, keys[0].key) as trainer:
        assert trainer.train(loans().drop("loan"), "income", "squared", booster={"rounds": 2}).metrics["mae"] > 0
        with pytest.raises(ServiceError, match="scope"):
            next(trainer.models.list())
        for key in keys:
            client.keys.revoke(key.id)
        with pytest.raises(ServiceError, match=r"revoked.*LOSSFORGE_KEY"):
            trainer.losses.get("focal")
