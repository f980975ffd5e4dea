"""The heaviest request of each kind that the limits allow, for the workload `isolation`."""

import gzip
import io
import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl

from benchmarks.common import frame_of, made_up
from tests.support.bundles import make_bundle
from tests.support.service import ok

TOWER = "(1.1*(1.1*(1.1*(1.1*(1.1*z+y)**16+y)**16+y)**16+y)**16+y)**16"
SLOW_FORMULA = "tanh(tanh(tanh(tanh(tanh(tanh(max(y, z)*z+2)*z+2)*z+2)*z+2)*z+2)*z+2) - y*z"
REFUSED = (413, 422)


@dataclass(frozen=True)
class Heavy:
    name: str
    path: str
    body: Path | None = None
    statuses: tuple[int, ...] = (200,)
    headers: tuple[str, ...] = ()
    at_once: int = 1
    most_seconds: float | None = None


def heavy_requests(directory, service, model):
    """Each is prepared only when the one before it has been measured."""

    def file(content):
        path = directory / "heavy"
        path.write_bytes(content if isinstance(content, bytes) else json.dumps(content, separators=(",", ":")).encode())
        return path

    yield from scoring(file, model)
    yield from formulas(file, service)
    yield from large_models(file, service)
    yield from uploads_and_jobs(file, service)


def scoring(file, model):
    predict, frame = f"/v1/models/{model}/predict", frame_of(made_up(140_000)[0].astype(float).round(4))
    rows = Heavy("57 MB of JSON rows", predict, file({"rows": frame.to_dicts()}))
    yield rows
    yield replace(rows, name="Six of those at once", at_once=6)
    yield replace(rows, name="Explaining those", path=f"/v1/models/{model}/explain")
    yield Heavy("60 MB of JSON with NaN", predict, file(rows.body.read_bytes().replace(b"null", b"NaN")))
    digits = {"columns": {name: [1] * 900_000 for name in frame.columns}}
    yield Heavy("900,000 rows of single digits", predict, file(digits))
    bomb = file(gzip.compress(b'{"columns":{"x0":[' + b"1.5," * 58_000_000 + b"1]}}"))
    yield Heavy("232 MB of JSON, gzipped", predict, bomb, REFUSED)
    yield Heavy("The same by Content-Encoding", predict, bomb, REFUSED, ("Content-Encoding: gzip",))
    yield Heavy("A megabyte of empty rows", predict, file({"rows": [{}] * 340_000}), (200, *REFUSED))
    tensor = {"name": "x", "datatype": "FP64", "shape": [250_000, 1], "data": [[0]] * 250_000}
    yield Heavy("A megabyte of nested tensor", f"/v2/models/{model}/infer", file({"inputs": [tensor]}), REFUSED)
    table = file(frame_of(made_up(1_000_000)[0]).write_csv(float_precision=4).encode())
    yield Heavy("Three batches of 1M rows", f"/v1/models/{model}/batch", table, at_once=3)


def formulas(file, service):
    def query(objective, label=(1,), margin=(0.5,)):
        return file({"objective": objective, "label": label, "margin": margin})

    evaluate = Heavy("", "/v1/losses/evaluate", most_seconds=5)
    tower = query({"formula": TOWER, "task": "regression"})
    yield replace(evaluate, name="Four towers of powers", body=tower, statuses=REFUSED, at_once=4)
    slow = query({"formula": SLOW_FORMULA, "task": "regression"}, [1] * 100_000, [0.5] * 100_000)
    yield replace(evaluate, name="A long formula at 100,000 points", body=slow)
    softmax = query({"loss": "softmax"}, [1] * 100_000, [[0] * 64] * 100_000)
    yield replace(evaluate, name="13 MB of softmax margins", body=softmax)
    for number in range(1000):
        loss = {"name": f"saved-{number}", "formula": f"(y - z)**2 + {number} * z", "task": "regression"}
        ok(service.http.post("/v1/losses", json=loss))
    yield Heavy("Listing 1,000 saved losses", "/v1/losses")


def large_models(file, service):
    large = make_bundle(rounds=150, depth=12, stop=0)
    large = replace(large, report={"padding": [[0.5] * 1000] * 5000})
    yield Heavy("Importing 1.2M nodes", "/v1/models/large/versions", file(large.to_bytes()), (201,))
    row = {"age": 41, "Stamp": 1.7e9, "owner": 1, "region": "North", "band": 10}
    yield Heavy("Loading and explaining them", "/v1/models/large/explain", file({"rows": [row] * 100}))
    for part in ("trees", "report", "export?format=xgboost", "export?format=onnx"):
        yield Heavy(f"Their `{part}`", f"/v1/models/large/{part}")
    words = {"columns": {name: [value] * 40_000 for name, value in row.items() if name != "Stamp"}}
    words["columns"] |= {"Stamp": [1] * 40_000, "region": [f"r{number}" for number in range(40_000)]}
    ok(service.send("/v1/models/small/versions", make_bundle().to_bytes()))
    yield Heavy("A megabyte of unseen categories", "/v1/models/small/predict", file(words))


def uploads_and_jobs(file, service):
    upload = Heavy("", "/v1/datasets", statuses=(201, *REFUSED))
    yield replace(upload, name="A workbook with a far cell", body=file(workbook_with_a_far_cell()))
    columns = frame_of(made_up(200_000)[0].astype(float).round(4)).to_dict(as_series=False)
    yield replace(upload, name="Uploading 45 MB of JSON columns", body=file(columns))
    yield replace(
        upload, name="Uploading 20,000 columns", body=file(frame_of(made_up(50, 20_000)[0]).write_csv().encode())
    )
    random = np.random.default_rng(0)
    long = pl.DataFrame({name: random.integers(0, 1000, 10_000_000) for name in ("x", "group", "y")})
    spec = service.spec(long.write_csv(), "y", "squared", validation={"folds": 5, "group": "group"})
    yield Heavy("Planning a job on 10M rows", "/v1/jobs", file(spec), (202,))
    yield Heavy("A 16 MB spec of faults", "/v1/jobs", file(spec | {"columns": {"id": [1] * 8_000_000}}), REFUSED)


def workbook_with_a_far_cell():
    """Its last cell says nothing of its place, which is far to the right of a far row."""
    book, plain, far = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["x0", "x1"])
    book.active.append([1, 2])
    book.save(plain)
    row = b'<row r="5000">' + b"<c/>" * 16_000 + b"<c><v>1</v></c></row></sheetData>"
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(far, "w", zipfile.ZIP_DEFLATED) as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b"</sheetData>", row))
    return far.getvalue()
