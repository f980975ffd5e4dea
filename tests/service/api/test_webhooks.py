import base64
import hashlib
import hmac
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from lossforge.errors import InvalidInput
from lossforge.operations.webhooks import TRIES, check_destination, deliver_due
from lossforge.settings import Settings
from lossforge.store import Store
from tests.support.deliveries import QUICK, deliveries_csv
from tests.support.records import add_job
from tests.support.servers import LOOPBACK, eventually
from tests.support.service import Service

KEY = b"thirty-two bytes of test secret."
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


@pytest.fixture
def receiver():
    """A server that keeps what it is sent, and answers with `statuses` in turn, then 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        server.calls, server.statuses, server.host = [], [], f"{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_job_s_end_is_signed_retried_and_never_redirected(tmp_path, receiver):
    receiver.statuses = [500, 307]
    with Service(tmp_path, webhook_hosts=receiver.host, webhook_secret=SECRET, webhook_retry_seconds=0.05) as service:
        webhook = f"http://{receiver.host}/hook?token=PRIVATE"
        job = service.run(service.spec(deliveries_csv(), "minutes", "squared", webhook=webhook, **QUICK))
        eventually(lambda: service.lines(event="webhook delivered", job_id=job["id"], tries=3))
        assert "PRIVATE" not in f"{job} {service.card(job['result']['model'])} {service.log.read_text()}"

    assert [path for path, _, _ in receiver.calls] == ["/hook?token=PRIVATE"] * 3
    assert len({headers["webhook-id"] for _, headers, _ in receiver.calls}) == 1
    for _, headers, body in receiver.calls:
        signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        expected = base64.b64encode(hmac.new(KEY, signed, hashlib.sha256).digest()).decode()
        assert headers["webhook-signature"] == f"v1,{expected}"
        assert abs(int(headers["webhook-timestamp"]) - time.time()) < 300
        assert json.loads(body) == {"type": "job.succeeded", "timestamp": job["finished_at"], "data": job}


@pytest.mark.parametrize(("listed", "calls"), [(True, TRIES), (False, 0)])
def test_tries_are_bounded_and_a_host_taken_off_the_list_is_not_called(tmp_path, receiver, listed, calls):
    receiver.statuses = [500] * 100
    hosts = [receiver.host] if listed else []
    store = Store(Settings(data_dir=tmp_path, webhook_hosts=hosts, webhook_secret=SECRET, webhook_retry_seconds=1e-12))
    store.jobs.cancel(add_job(store, webhook=f"http://{receiver.host}/").id)
    for _ in range(TRIES + 2):
        deliver_due(store)
    assert (len(receiver.calls), store.deliveries.take(1)) == (calls, None)


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://hooks.example/a", True),
        ("https://HOOKS.example:8443/a", True),
        ("http://ci.example:8080/", True),
        ("http://ci.example/", False),
        ("https://hooks.example.other.example/", False),
        ("https://hooks.example@other.example/", False),
        ("https://other.example/#hooks.example", False),
        ("https://user:word@hooks.example/", False),
        ("https://hooks.example:99999/", False),
        ("ftp://hooks.example/", False),
        ("hooks.example", False),
        ("http://[", False),
        ("", False),
    ],
)
def test_which_urls_a_list_of_hosts_allows(url, allowed):
    """Only the text is checked here; nothing is called."""
    settings = Settings(webhook_hosts="Hooks.example, ci.example:8080", webhook_secret=SECRET)
    if allowed:
        assert check_destination(url, settings).host in ("hooks.example", "ci.example")
    else:
        with pytest.raises(InvalidInput):
            check_destination(url, settings)
