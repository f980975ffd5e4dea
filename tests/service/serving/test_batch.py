import glob
import gzip
import io
import json
import socket
from contextlib import ExitStack, suppress

import numpy as np
import polars as pl
import psutil
import pytest

from lossforge.scoring.files import EXPLAINED_TASK_ROWS, TASK_ROWS
from lossforge.serving import batch
from tests.support.bundles import expected, sample_frame
from tests.support.servers import eventually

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
def test_rows_come_back_in_order_from_many_threads(serve, tmp_path, task, names):
    bundle, client = serve(task, card={"ids": ["id"]}, settings={"threads": 4})
    frame = sample_frame(3 * TASK_ROWS + 1)
    _, predictions, labels = expected(bundle, frame)
    answer = post(client, frame, keep="band,ID")
    scored = as_text(answer)
    assert scored.columns == ["id", "band", *names]
    assert scored.select("id", "band").equals(frame.select("id", "band"))
    np.testing.assert_array_equal(scored[:, 2 : 2 + predictions.shape[1]].cast(pl.Float64), predictions)
    if labels:
        assert scored["label"].to_list() == [label.replace("=", "'=") for label in labels]
    said = [answer.headers[f"lossforge-{name}"] for name in ("model", "version", "rows", "warnings")]
    assert said == [task, "1", str(len(frame)), "[]"]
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


def test_spaces_around_kept_names_are_no_part_of_them(serve):
    _, client = serve()
    answer = post(client, sample_frame(2).rename({"prior": "a,b"}), keep=' id , band,\tyears, "a,b", ')
    assert answer.text.splitlines()[0] == 'id,band,years,"a,b",prediction'


def test_warnings_arrive_as_a_short_ascii_header(serve):
    _, client = serve(card={"ids": [f"{number} {'é' * 100}" for number in range(50)]})
    header = post(client, sample_frame(3).with_columns(region=pl.lit("Zürich\r\nX: y"))).headers["lossforge-warnings"]
    assert header.isascii()
    assert header.isprintable()
    assert len(header) < 3100
    assert "Zürich" in json.loads(header)[0]
    assert "more warnings" in json.loads(header)[-1]


def test_reasons_are_those_of_predict(serve):
    _, client = serve("binary")
    frame, query = sample_frame(2 * EXPLAINED_TASK_ROWS + 1), {"reasons": 4, "direction": "up"}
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


@pytest.mark.parametrize(
    ("column", "value", "place"), [("age", "old", f"line {TASK_ROWS + 2}"), ("years", "0", f"row {TASK_ROWS + 1}")]
)
def test_a_bad_last_row_is_an_error_and_leaves_nothing(serve, tmp_path, column, value, place):
    _, client = serve("counts")
    frame = sample_frame(TASK_ROWS + 1).cast(pl.String)
    frame[TASK_ROWS, column] = value
    answer = post(client, frame)
    assert answer.status_code == 422
    assert column in answer.text
    assert place in answer.text.lower()
    assert not list((tmp_path / "scratch").iterdir())


def test_batches_take_turns_and_stop_when_their_callers_hang_up(serve, tmp_path):
    _, client = serve(columns=("age",), rounds=100, depth=10, stop=0)
    endless = b"age\n" + b"41\n" * 5_000_000  # with reasons, many minutes of work
    head = f"POST {BATCH}?reasons=1 HTTP/1.1\r\nHost: test\r\nContent-Length: {len(endless)}\r\n\r\n".encode()

    def count(name):
        return len(glob.glob(f"{tmp_path}/scratch/*/{name}"))  # unlike Path.glob, it lets a folder vanish meanwhile

    def has_a_body_open(process):
        with suppress(psutil.Error):
            return any(file.path.startswith(str(tmp_path)) for file in process.open_files())

    def scoring():
        return len(list(filter(has_a_body_open, psutil.Process().children(recursive=True))))

    with ExitStack() as callers:
        for _ in range(batch.AT_ONCE + 1):
            caller = callers.enter_context(socket.create_connection((client.base_url.host, client.base_url.port)))
            caller.sendall(head + endless)
        eventually(lambda: count("body") > batch.AT_ONCE and scoring() >= batch.AT_ONCE)
        assert client.post("/v1/models/model/predict", content=gzip.compress(b"age\n41\n")).status_code == 200
        assert scoring() == batch.AT_ONCE
    eventually(lambda: not count("*"))
    assert client.post(BATCH, content=b"age\n41\n").status_code == 200
