import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from lossforge import Client
from tests.support.loans import loans
from tests.support.servers import LOOPBACK


@pytest.fixture(scope="session")
def client(service):
    with Client(service.url, service.key) as connected:
        yield connected


@pytest.fixture(scope="session")
def trained(client):
    spec = {"model": "client-loans", "columns": {"id": ["loan"]}, "booster": {"rounds": 20}}
    return client.train(loans(), "default", "focal", params={"alpha": 0.6}, **spec)


class Relay(BaseHTTPRequestHandler):
    """Passes requests on to the service. `faults` maps the end of a path to what goes wrong there, in turn."""

    def relay(self):
        self.server.seen.append((self.command, self.path, self.headers))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        ending = self.path.partition("?")[0].rpartition("/")[2]
        fault = (self.server.faults.get(ending) or [None]).pop(0)
        if isinstance(fault, tuple):
            answer = httpx.Response(fault[0], headers=fault[1], content=b"<html>busy</html>")
        else:
            answer = self.server.service.request(self.command, self.path, headers=self.headers.items(), content=body)
        if fault == "lost":
            return
        self.send_response(answer.status_code)
        for name, value in answer.headers.items():
            if name not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Content-Length", str(len(answer.content)))
        self.end_headers()
        self.wfile.write(answer.content[: len(answer.content) // 2] if fault == "cut" else answer.content)

    do_GET = do_POST = do_PUT = do_DELETE = relay

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(service):
    with ThreadingHTTPServer((LOOPBACK, 0), Relay) as server, service.client() as server.service:
        server.faults, server.seen, server.url = {}, [], f"http://{LOOPBACK}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()
