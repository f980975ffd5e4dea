import gzip
import io
import json

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from lossforge.settings import Limits
from tests.support.bundles import TASKS, expected, sample_frame

PREDICT, EXPLAIN = "/v1/models/model/predict", "/v1/models/model/explain"
ROW = {"age": 41.5, "Stamp": 1.7e9, "owner": 1, "region": "North", "band": 10}


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def arrow_stream(frame, **options):
    table, sink = frame.to_arrow(compat_level=pl.CompatLevel.oldest()), io.BytesIO()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue()


def bodies(frame):
    rows, arrow = json.dumps({"rows": frame.to_dicts()}).encode(), "application/vnd.apache.arrow.stream"
    return {
        "rows": {"json": {"rows": frame.to_dicts()}},
        "columns": {"json": {"columns": frame.to_dict(as_series=False)}},
        "curl -d": {"content": rows, "headers": {"content-type": "application/x-www-form-urlencoded"}},
        "NaN": {"content": rows.replace(b"null", b"NaN"), "headers": {"content-type": "application/json"}},
        "no gaps": {"json": {"rows": [{k: v for k, v in row.items() if v is not None} for row in frame.to_dicts()]}},
        "gzip": {"content": gzip.compress(rows), "headers": {"content-encoding": "gzip"}},
        "in pieces": {"content": iter([rows[:50], rows[50:]])},
        "csv": {"content": frame.write_csv(), "headers": {"content-type": "text/csv"}},
        "form": {"files": {"file": ("rows.csv", frame.write_csv())}},
        "parquet": {"content": written(frame.write_parquet), "params": {"filename": "rows.parquet"}},
        "arrow": {"content": arrow_stream(frame), "headers": {"content-type": arrow}},
        "packed arrow": {"content": arrow_stream(frame, compression="zstd"), "headers": {"content-type": arrow}},
        "polars' arrow": {"content": written(frame.write_ipc_stream), "headers": {"content-type": arrow}},
    }


@pytest.mark.parametrize("task", TASKS)
def test_every_body_gives_the_predictors_numbers(serve, task):
    bundle, client = serve(task, ("age", "Stamp", "owner", "region", "band", "signed"))
    frame = sample_frame(40)
    margins, predictions, labels = expected(bundle, frame)
    answer = {"model": task, "version": 1, "predictions": predictions.squeeze().tolist(), "warnings": []}
    for kind, request in bodies(frame[::, ::-1]).items():
        assert client.post(PREDICT, **request).json() == answer | ({"labels": labels} if labels else {}), kind
    by_margin = client.post(PREDICT, params={"output": "margin"}, **bodies(frame)["rows"]).json()
    assert by_margin["predictions"] == margins.squeeze().tolist()


def test_a_large_body_scores_as_small_ones_do(serve):
    bundle, client = serve()
    frame = sample_frame(12_000)
    answer = client.post(PREDICT, json={"rows": frame.to_dicts()}).json()
    assert answer["predictions"] == expected(bundle, frame)[1].ravel().tolist()


def test_no_rows_get_no_predictions(serve):
    _, client = serve("multiclass")
    answer = client.post(PREDICT, params={"reasons": 2}, json={"rows": []}).json()
    assert answer["predictions"] == answer["labels"] == answer["reasons"] == []
    assert client.post(EXPLAIN, json={"rows": []}).json()["base"] == []


def test_unseen_and_infinite_values_are_scored_as_on_every_route_and_are_reported(serve):
    bundle, client = serve()
    odd = client.post(PREDICT, json={"rows": [ROW | {"age": 1e39, "region": "Atlantis"}]}).json()
    blank = client.post(PREDICT, json={"rows": [ROW | {"age": None, "region": "Lemuria"}]}).json()
    assert odd["predictions"] == blank["predictions"]
    frame = pl.DataFrame([ROW | {"age": None, "region": "Mu"}, ROW | {"age": None, "region": None}])
    unseen, missing = expected(bundle, frame)[1][:, 0]
    assert odd["predictions"] == [unseen] != [missing]
    assert len(odd["warnings"]) == 2
    assert all(word in " ".join(odd["warnings"]) for word in ("age", "region", "Atlantis"))


@pytest.mark.parametrize(("count", "ending"), [(5, "'new 4')"), (6, "'new 4', …)"), (50, "'new 4', …)")])
def test_a_list_of_unseen_categories_shows_when_it_is_cut(serve, count, ending):
    rows = [ROW | {"region": f"new {number // 2}"} for number in range(2 * count)]
    (warning,) = serve()[1].post(PREDICT, json={"rows": rows}).json()["warnings"]
    assert ending in warning


def row_with(extra):
    return '{"rows": [' + json.dumps(ROW)[:-1] + extra + "}]}"


@pytest.mark.parametrize(
    ("query", "body", "named"),
    [
        ("", row_with(', "age": 3'), "age"),
        ("", row_with(', " AGE": 3'), "age"),
        ("", json.dumps({"rows": [ROW | {"age": "old"}]}), "age"),
        ("", json.dumps({"rows": [ROW | {"region": {"a": 1}}]}), "region"),
        ("", json.dumps({"rows": [{"age": 1, "Stamp": 1, "owner": 1, "band": 1}]}), "region"),
        ("", json.dumps({"columns": {name: [value] for name, value in ROW.items()} | {"age": [1, 2]}}), "age"),
        ("", '{"rows": [', "json"),
        ("", "", "empty"),
        ("?output=odds", row_with(""), "output"),
        ("?reason=2", row_with(""), "reasons"),
    ],
    ids=lambda value: value[-20:],
)
def test_bad_input_is_refused_by_name(serve, query, body, named):
    _, client = serve()
    assert client.post(PREDICT, json={"rows": [ROW]}).status_code == 200
    answer = client.post(PREDICT + query, content=body, headers={"content-type": "application/json"})
    assert answer.status_code == 422
    assert named in answer.json()["error"]["message"].lower()


def test_input_past_the_limit_is_refused(serve):
    assert serve()[1].post(PREDICT, content='{"rows": ' + "[" * 100_000).status_code == 413
    _, client = serve(columns=("age",), settings={"limits": Limits(online_bytes=10_000)})
    assert client.post(PREDICT, content=b" " * 10_001).status_code == 413
    packed = {"content": gzip.compress(b" " * 10_001), "headers": {"content-encoding": "gzip"}}
    assert client.post(PREDICT, **packed).status_code == 413
    for route in (PREDICT, EXPLAIN):
        answer = client.post(route, content="age\n" + "1\n" * 4000, headers={"content-type": "text/csv"})
        assert (answer.status_code, "batch" in answer.text) == (413, True)


@pytest.mark.parametrize("task", TASKS)
def test_explanations_add_up_to_the_margin(serve, task):
    bundle, client = serve(task)
    frame = sample_frame(30)
    answer = client.post(EXPLAIN, json={"rows": frame.to_dicts()}).json()
    assert list(answer["contributions"])[:5] == ["age", "Stamp", "owner", "region", "band"]
    total = np.sum([answer["base"], *answer["contributions"].values()], axis=0)
    np.testing.assert_allclose(total, expected(bundle, frame)[0].squeeze(), 2e-6, 1e-5)


def test_reasons_are_the_largest_contributions(serve):
    _, client = serve("binary")
    body = {"rows": sample_frame(10).to_dicts()}
    contributions = client.post(EXPLAIN, json=body).json()["contributions"]
    for row, reasons in enumerate(client.post(PREDICT, params={"reasons": 2}, json=body).json()["reasons"]):
        best = sorted(contributions, key=lambda name: -abs(contributions[name][row]))[:2]
        assert reasons == [{"column": name, "contribution": contributions[name][row]} for name in best]
