"""What the real clients, in tests/clients, do not send."""

import json

import numpy as np
import pytest

from tests.support.bundles import expected, sample_frame

INFER, NUMERIC = "/v2/models/model/infer", ("age", "owner")


def tensor(name="x", shape=(1, 2), datatype="FP64", **rest):
    return {"name": name, "shape": shape, "datatype": datatype, **rest}


def test_tensor_layouts_agree(serve):
    bundle, client = serve(columns=NUMERIC)
    frame = sample_frame(4).select(NUMERIC).fill_null(1).cast(int)
    ages, owners = frame.to_dict(as_series=False).values()
    layouts = [
        [tensor(shape=(4, 2), datatype="FP32", data=frame.rows())],
        [tensor(shape=(4, 2), datatype="INT64", data=frame.to_numpy().ravel().tolist())],
        [tensor(shape=(4, 2), datatype="BYTES", data=frame.cast(str).rows())],
        [tensor("OWNER", [4], "BOOL", data=list(map(bool, owners))), tensor("age", [4, 1], "INT32", data=ages)],
    ]
    margins = expected(bundle, frame)[0].ravel().tolist()
    for inputs in layouts:
        answer = client.post(INFER, json={"id": "7", "inputs": inputs, "outputs": [{"name": "margin"}]}).json()
        outputs = [{"name": "margin", "datatype": "FP64", "shape": [4, 1], "data": margins}]
        assert answer == {"model_name": "regression", "model_version": "1", "id": "7", "outputs": outputs}
    one_row = client.post(INFER, json={"inputs": [tensor(shape=[2], data=frame.row(0))]})
    assert one_row.json()["outputs"][0]["data"] == margins[:1]


def post_binary(client, inputs, tail, length=None):
    head = json.dumps({"inputs": inputs}).encode()
    return client.post(
        INFER, content=head + tail, headers={"Inference-Header-Content-Length": length or str(len(head))}
    )


def test_an_infinite_value_is_reported(serve):
    _, client = serve(columns=NUMERIC)
    inputs = [tensor(datatype="FP32", parameters={"binary_data_size": 8})]
    infinite, missing = (post_binary(client, inputs, np.float32([x, 1]).tobytes()).json() for x in (np.inf, np.nan))
    assert infinite["outputs"] == missing["outputs"]
    assert "age" in infinite["parameters"]["warnings"]


def sized(size, **options):
    return [tensor(parameters={"binary_data_size": size}, **options)]


@pytest.mark.parametrize(
    ("inputs", "tail", "named"),
    [
        ([], b"", "inputs"),
        ([tensor(data=[1, 2, 3])], b"", "shape"),
        ([tensor(shape=(2, 2), data=[[1, 2, 3], [4]])], b"", "shape"),
        ([tensor(shape=(1, 3), data=[1, 2, 3])], b"", "age, owner"),
        ([tensor(shape=(-1, 2), data=[1, 2])], b"", "shape"),
        ([tensor(shape=(2**31, 0), data=[])], b"", "age"),
        ([tensor(datatype="FP8", data=[1, 2])], b"", "FP64"),
        ([tensor(data=["old", 2])], b"", "age"),
        ([tensor(data=["\ud800", 2])], b"", ""),
        ([tensor()], b"", "data"),
        ([tensor("age", [1], data=[1])], b"", "owner"),
        ([tensor("age", [1], data=[1])] * 2, b"", "twice"),
        ([tensor("age", [1], data=[1]), tensor("owner", [2], data=[1, 1])], b"", "owner"),
        (sized(16), bytes(15), "16 bytes"),
        (sized(15), bytes(15), "whole number"),
        (sized(16), bytes(17), "no input"),
        (sized(5, datatype="BYTES"), b"\x09\0\0\0a", "past"),
        (sized(5, datatype="BYTES"), b"\x01\0\0\0\xff", "UTF-8"),
    ],
)
def test_bad_tensors_are_refused_in_the_protocols_shape(serve, inputs, tail, named):
    answer = post_binary(serve(columns=NUMERIC)[1], inputs, tail)
    assert answer.status_code == 422
    assert named in answer.json()["error"]


def test_other_bad_requests(serve):
    _, client = serve(columns=NUMERIC)
    inputs = [tensor(data=[1, 1])]
    assert "prediction" in client.post(INFER, json={"inputs": inputs, "outputs": [{"name": "y"}]}).json()["error"]
    assert [post_binary(client, inputs, b"", length).status_code for length in ("-1", "x", "9999")] == [422] * 3
    for body in (b"", b"[]", b"{", b"\xff", b'{"\\ud800": 1}', b'{"x": ' + b"[" * 100_000):
        assert client.post(INFER, content=body).status_code in (413, 422)
    assert client.post(INFER, content=b"{}", headers={"content-encoding": "gzip"}).status_code == 422
    for answer in (client.get("/v2/models/other/ready"), client.post("/v2/models/model/versions/2/infer")):
        assert answer.status_code == 404
        assert "regression" in answer.json()["error"]


@pytest.mark.parametrize("dialect", ["sagemaker", "mlflow"])
def test_only_probes_answer_without_the_key(serve, dialect):
    _, client = serve(dialect=dialect, key="right")
    open_paths = set()
    for template, operations in client.get("/openapi.json").json()["paths"].items():
        path = template.format(ref="model", name="model", version=1, endpoint="any")
        for method in operations:
            assert client.request(method, path, headers={"authorization": "Bearer right"}).status_code < 500
            assert "`odd`" in client.request(method, f"{path}?odd=1", headers={"authorization": "Bearer right"}).text
            answers = [client.request(method, path, headers=h) for h in ({}, {"authorization": "Bearer wrong"})]
            if any(answer.status_code != 401 for answer in answers):
                open_paths.add(template)
            elif path.startswith("/v2"):
                assert isinstance(answers[0].json()["error"], str)
    probes = {"/health", "/version"} if dialect == "mlflow" else {"/execution-parameters"}
    assert open_paths == {"/healthz", "/readyz", "/v2/health/live", "/v2/health/ready", "/ping", *probes}


def test_sagemaker_takes_an_empty_body_and_json(serve):
    bundle, client = serve(dialect="sagemaker")
    frame = sample_frame(3)
    assert client.post("/invocations", headers={"content-type": "text/csv"}).status_code == 204
    assert client.get("/execution-parameters").json()["BatchStrategy"] == "MULTI_RECORD"
    answer = client.post("/invocations", json={"rows": frame.to_dicts()})
    assert list(map(float, answer.text.splitlines())) == expected(bundle, frame)[1].ravel().tolist()
    assert answer.headers["lossforge-model"] == "regression"


@pytest.mark.parametrize("task", ["regression", "binary", "multiclass"])
def test_sagemaker_answers_json_lines(serve, task):
    bundle, client = serve(task, dialect="sagemaker")
    frame = sample_frame(3)
    _, predictions, labels = expected(bundle, frame)
    body = frame.select(field.name for field in bundle.card.features).write_csv(include_header=False)
    headers = {"content-type": "text/csv", "accept": "application/jsonlines, application/json"}
    answer = client.post("/invocations", content=body, headers=headers)
    lines = [json.loads(line) for line in answer.text.splitlines()]
    assert (answer.headers["content-type"], answer.headers["lossforge-model"]) == ("application/jsonlines", task)
    assert [line.pop("score") for line in lines] == predictions.squeeze().tolist()
    assert lines == ([{"predicted_label": label} for label in labels] if labels else [{}] * 3)


def test_mlflow_takes_files_records_and_params(serve, tmp_path):
    bundle, client = serve("binary", dialect="mlflow")
    frame = sample_frame(3)
    frame.write_parquet(tmp_path / "rows")
    margins, predictions, _ = expected(bundle, frame)
    for request in (
        {"content": frame.write_csv(), "headers": {"content-type": "text/csv"}},
        {"content": (tmp_path / "rows").read_bytes(), "headers": {"content-type": "application/vnd.apache.parquet"}},
        {"json": {"dataframe_records": frame.to_dicts()}},
        {"json": {"instances": frame.to_dicts()}},
    ):
        assert client.post("/invocations", **request).json()["predictions"] == predictions.ravel().tolist()
    answer = client.post("/invocations", json={"inputs": frame.row(0, named=True), "params": {"output": "margin"}})
    assert answer.json()["predictions"] == margins[0].tolist()


@pytest.mark.parametrize(
    "body",
    [
        [],
        {"inputs": [], "instances": []},
        {"inputs": 3},
        {"inputs": [[1, 2], [3]]},
        {"inputs": [[1, [2]]]},
        {"inputs": [[1, 1]], "params": {"temperature": 1}},
        {"dataframe_split": []},
        {"dataframe_split": {"columns": ["age", "owner"]}},
        {"dataframe_split": {"columns": ["age", "owner", "age"], "data": [[1, 1, 1]]}},
        {"dataframe_records": [{"age": 1, "owner": 1}, 2]},
    ],
)
def test_mlflow_refuses_in_its_own_shape(serve, body):
    answer = serve(columns=NUMERIC, dialect="mlflow")[1].post("/invocations", json=body)
    assert answer.status_code == 422
    assert answer.json().keys() == {"error_code", "message"}
