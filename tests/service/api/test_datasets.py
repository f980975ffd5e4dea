import gzip
import hashlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.deliveries import ROW, deliveries_csv, stored_files
from tests.support.servers import eventually
from tests.support.service import ok, refusal

FORM = {"Content-Type": "multipart/form-data; boundary=cut"}
PART = b'--cut\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\na,b\n1,2\n3,4\n'


def test_an_upload_is_profiled_listed_and_deleted(service):
    before = stored_files(service)
    response = service.send("/v1/datasets", "a,b\n1,x\n,y\n3,x\n", "small.csv")
    assert response.status_code == 201
    dataset = response.json()
    columns = [(each["name"], each["type"], each["missing"], each["distinct"]) for each in dataset["columns"]]
    assert columns == [("a", "numeric", 1, 2), ("b", "categorical", 0, 2)]
    assert (dataset["rows"], dataset["filename"], dataset["detected"]["delimiter"]) == (3, "small.csv", ",")
    assert ok(service.http.get(f"/v1/datasets/{dataset['id']}")) == dataset
    assert ok(service.http.get("/v1/datasets?limit=1"))["items"][0]["id"] == dataset["id"]

    assert service.http.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert dataset["id"] in refusal(service.http.get(f"/v1/datasets/{dataset['id']}"), 404)["message"]
    assert stored_files(service) <= before


def test_raw_chunked_and_multipart_bodies_store_the_same_bytes(service):
    data = ("note,n\r\n" + "".join(f"--{'x' * 200}{n},{n}\r\n" for n in range(25_000))).encode()
    pieces = (data[start : start + 70_001] for start in range(0, len(data), 70_001))
    answers = [
        service.upload(data),
        ok(service.http.post("/v1/datasets", content=pieces)),
        ok(service.http.post("/v1/datasets", files={"file": ("größe.csv", data)})),
    ]
    assert {(each["sha256"], each["bytes"]) for each in answers} == {(hashlib.sha256(data).hexdigest(), len(data))}
    assert answers[2]["filename"] == "größe.csv"


def test_a_gzipped_file_is_read(service):
    assert service.upload(gzip.compress(deliveries_csv(50).encode()), "a.csv.gz")["rows"] == 50


def test_options_override_detection_and_a_mistyped_one_is_refused(service):
    assert service.upload("a,b\n1,2\n3,4\n", header="false")["rows"] == 3
    error = refusal(service.send("/v1/datasets", "a,b\n1,2\n", delimeter=";"), 422)
    assert (error["param"], "'delimiter'" in error["message"]) == ("delimeter", True)


@pytest.mark.parametrize(
    ("body", "headers", "words"),
    [
        (b"", {}, "empty"),
        (b"a,b\n1,2\n1,2,3\n4,5\n", {}, "line 3"),
        (gzip.compress(deliveries_csv().encode())[:-40], {}, ""),
        (PART, FORM, "no complete file"),
        (PART + b"\r\n" + PART + b"\r\n--cut--\r\n", FORM, "one file"),
        (b"not a form", FORM, "multipart"),
        (PART, {"Content-Type": "multipart/form-data"}, "boundary"),
    ],
    ids=["empty", "ragged", "cut gzip", "cut form", "two files", "no form", "no boundary"],
)
def test_a_bad_upload_is_refused_and_leaves_nothing(service, body, headers, words):
    before = stored_files(service), ok(service.http.get("/v1/datasets"))
    assert words in refusal(service.send("/v1/datasets", body, headers=headers), 422)["message"].lower()
    assert stored_files(service) <= before[0]
    assert ok(service.http.get("/v1/datasets")) == before[1]


def test_scoring_goes_on_while_an_upload_is_read(service, ref):
    header, rows = deliveries_csv(10_000).encode().split(b"\n", 1)
    service.predict(ref, [ROW])
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(service.upload, header + b"\n" + rows * 200)
        (staged,) = eventually(lambda: list(service.data_dir.glob("scratch/*/staged")), every=0.002)
        for _ in range(3):
            service.predict(ref, [ROW])
        assert staged.exists(), "the predictions waited for the upload"
    ok(service.http.delete(f"/v1/datasets/{upload.result()['id']}"))
