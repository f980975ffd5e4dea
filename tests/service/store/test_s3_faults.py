"""S3 answering badly, as a real server cannot be made to."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lossforge.errors import Misconfigured, Unavailable
from lossforge.store import s3
from tests.support.servers import LOOPBACK

CONTENT = b"0123456789"


class Handler(BaseHTTPRequestHandler):
    """Each request meets the next of the server's `faults`. With none left, every file holds CONTENT."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.faults.pop(0) if self.server.faults else None
        body = b"<ListBucketResult/>" if "list-type" in self.path else CONTENT
        if fault == "no bucket":
            body = b"<Error><Code>NoSuchBucket</Code></Error>"
        if fault != "silence":
            self.send_response(404 if fault == "no bucket" else 200)
            self.send_header("Content-Length", len(body))
            self.send_header("ETag", '"tag"')
            self.end_headers()
            self.wfile.write(body[:3] if fault == "half a body" else body)
        if fault in ("silence", "half a body"):
            self.server.ended.wait()

    do_GET = do_PUT = do_POST = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def faults(monkeypatch):
    for name in ("_PROBE_SECONDS", "_READ_SECONDS", "_PART_SECONDS"):
        monkeypatch.setattr(s3, name, 1)
    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.faults, server.ended = [], threading.Event()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{server.server_port}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.faults
        server.ended.set()
        server.shutdown()


@pytest.fixture
def blobs(faults, tmp_path):
    return s3.S3Blobs("s3://models/prefix", tmp_path)


def test_one_stalled_request_is_sent_again(faults, blobs):
    faults += ["silence"]
    assert blobs.get("results/a", "file") == CONTENT
    faults += ["silence"]
    blobs.put("results/a", "file", bytes(2**20))


def test_a_stalled_probe_does_not_hold_up_the_next(faults, blobs):
    faults += ["silence"]
    with pytest.raises(Unavailable):
        blobs.check()
    blobs.check()


@pytest.mark.parametrize("fault", ["silence", "half a body"])
def test_a_server_that_always_stalls_is_given_up(faults, blobs, fault):
    faults += [fault] * 9
    with pytest.raises(Unavailable):
        b"".join(blobs.stream("results/a", "file")[1])


def test_a_missing_bucket_is_not_taken_for_a_missing_file(faults, blobs, tmp_path):
    faults += ["no bucket"] * 9
    for use in (
        lambda: blobs.put("results/a", "file", CONTENT),
        lambda: blobs.put("results/a", "file", bytes(6 * 2**20)),
        lambda: blobs.get("results/a", "file"),
        lambda: blobs.stream("results/a", "file"),
        lambda: blobs.fetch("results/a", tmp_path),
        lambda: blobs.delete("results/a"),
    ):
        with pytest.raises(Misconfigured, match="'models' does not exist"):
            use()
