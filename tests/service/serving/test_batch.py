import io
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np
import polars as pl
import pytest
from starlette.requests import ClientDisconnect

from lossforge.serving import batch
from tests.support.bundles import expected, sample_frame

BATCH = "/v1/models/model/batch"


def post(client, frame, accept="*/*", **params):
    return client.post(
        BATCH, content=frame.write_csv(), params=params, headers={"content-type": "text/csv", "accept": accept}
    )


def as_text(answer):
    assert answer.status_code == 200, answer.text
    return pl.read_csv(answer.content, infer_schema=False)


@pytest.mark.parametrize(
    ("task", "names"),
    [
        ("counts", ["prediction"]),
        ("binary", ["prediction", "label"]),
        ("quantiles", ["prediction_0.1", "prediction_0.5", "prediction_0.9"]),
        ("multiclass", ["prediction_=low", "prediction_mid", "prediction_hög", "label"]),
    ],
)
def test_rows_come_back_in_order_from_many_threads(serve, monkeypatch, tmp_path, task, names):
    monkeypatch.setattr("lossforge.scoring.files.TASK_ROWS", 37)
    bundle, client = serve(task, card={"ids": ["id"]}, settings={"threads": 4})
    frame = sample_frame(1000)
    _, predictions, labels = expected(bundle, frame)
    answer = post(client, frame, keep="band,ID")
    scored = as_text(answer)
    assert scored.columns == ["id", "band", *names]
    assert scored.select("id", "band").equals(frame.select("id", "band"))
    np.testing.assert_array_equal(scored[:, 2 : 2 + predictions.shape[1]].cast(pl.Float64), predictions)
    if labels:
        assert scored["label"].to_list() == [label.replace("=", "'=") for label in labels]
    said = [answer.headers[f"lossforge-{name}"] for name in ("model", "version", "rows", "warnings")]
    assert said == [task, "1", "1000", "[]"]
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize(
    ("accept", "read"),
    [("application/vnd.apache.parquet", pl.read_parquet), ("application/vnd.apache.arrow.stream", pl.read_ipc_stream)],
)
def test_accept_chooses_the_format(serve, accept, read):
    bundle, client = serve("multiclass")
    frame = sample_frame(20)
    answer = client.post(BATCH, files={"file": ("rows.csv", frame.write_csv())}, headers={"accept": f"{accept}, */*"})
    assert answer.headers["content-type"] == accept
    assert read(io.BytesIO(answer.content))["label"].to_list() == expected(bundle, frame)[2]


def test_outputs_keep_their_names_in_a_clash(serve):
    bundle, client = serve("binary", card={"ids": ["id"]})
    frame = sample_frame(5).rename({"id": "Label", "years": "input_label", "prior": "a,*"})
    answer = post(client, frame, keep='Label,input_label,"a,*"')
    scored = as_text(answer)
    assert scored.columns == ["input_input_Label", "input_label", "a,*", "prediction", "label"]
    assert scored["label"].to_list() == expected(bundle, frame)[2]
    absent, renamed = json.loads(answer.headers["lossforge-warnings"])
    assert "'id'" in absent
    assert "'input_input_Label'" in renamed


def test_warnings_arrive_as_a_short_ascii_header(serve):
    _, client = serve(card={"ids": [f"{number} {'é' * 100}" for number in range(50)]})
    header = post(client, sample_frame(3).with_columns(region=pl.lit("Zürich\r\nX: y"))).headers["lossforge-warnings"]
    assert header.isascii()
    assert header.isprintable()
    assert len(header) < 3100
    assert "Zürich" in json.loads(header)[0]
    assert "more warnings" in json.loads(header)[-1]


def test_reasons_are_those_of_predict(serve, monkeypatch):
    monkeypatch.setattr("lossforge.scoring.files.EXPLAINED_TASK_ROWS", 7)
    _, client = serve("binary")
    frame, query = sample_frame(30), {"reasons": 4, "direction": "up"}
    online = client.post("/v1/models/model/predict", params=query, json={"rows": frame.to_dicts()}).json()["reasons"]
    assert any(len(reasons) < 4 for reasons in online)
    for row, reasons in zip(pl.read_csv(post(client, frame, **query).content).rows(), online, strict=True):
        flat = [value for reason in reasons for value in reason.values()]
        assert list(row[2:]) == flat + [None] * (8 - len(flat))


def test_a_header_alone_gives_a_header(serve):
    _, client = serve("binary")
    assert post(client, sample_frame(5).head(0), keep="id", reasons=1).text.split() == [
        "id,prediction,label,reason_1,reason_1_contribution"
    ]


@pytest.mark.parametrize(("column", "value", "place"), [("age", "old", "line 501"), ("years", "0", "row 500")])
def test_a_bad_last_row_is_an_error_and_leaves_nothing(serve, monkeypatch, tmp_path, column, value, place):
    monkeypatch.setattr("lossforge.scoring.files.TASK_ROWS", 37)
    _, client = serve("counts")
    frame = sample_frame(500).cast(pl.String)
    frame[499, column] = value
    answer = post(client, frame)
    assert answer.status_code == 422
    assert column in answer.text
    assert place in answer.text.lower()
    assert not list((tmp_path / "scratch").iterdir())


def test_batches_take_turns_and_online_scoring_goes_on(serve, monkeypatch):
    _, client = serve()
    frame, started, go, score_file = sample_frame(5), threading.Semaphore(0), threading.Event(), batch.score_file

    def held_up(*arguments, **options):
        started.release()
        assert go.wait(60)
        return score_file(*arguments, **options)

    monkeypatch.setattr(batch, "score_file", held_up)
    with ThreadPoolExecutor(5) as pool:
        batches = [pool.submit(post, client, frame) for _ in range(5)]
        assert all(started.acquire(timeout=60) for _ in range(batch.AT_ONCE))
        online = client.post("/v1/models/model/predict", content=frame.write_csv())
        over_the_bound = started.acquire(timeout=0.2)
        go.set()
    assert not over_the_bound
    assert [answer.status_code for answer in (online, *(each.result() for each in batches))] == [200] * 6


def test_a_batch_stops_when_its_caller_hangs_up(serve, monkeypatch, tmp_path):
    _, client = serve()
    stopped = threading.Event()

    def endless(*arguments, progress, **options):
        try:
            for rows in range(6000):
                progress(rows)
                time.sleep(0.01)
        except ClientDisconnect:
            stopped.set()
            raise

    monkeypatch.setattr(batch, "score_file", endless)
    with pytest.raises(httpx.ReadTimeout):
        client.post(BATCH, content=b"age\n1\n", timeout=httpx.Timeout(60, read=0.3))
    assert stopped.wait(60)
    for _ in range(6000):
        if not (left := list((tmp_path / "scratch").iterdir())):
            break
        time.sleep(0.01)
    assert not left
