"""The outermost layer: it gives each request an id, a log line and metrics. Scoring passes here, so it is lean."""

import itertools
import logging
import os
import re
import secrets
from datetime import UTC, datetime
from time import perf_counter

import msgspec
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lossforge.runtime import logs
from lossforge.web.errors import error_response
from lossforge.web.metrics import count_request

_SANE_ID = re.compile(rb"[\w.:-]{1,100}").fullmatch
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "DELETE"})
_PROBES = frozenset({"/healthz", "/readyz", "/metrics"})


class _AccessLine(msgspec.Struct, omit_defaults=True, gc=False):
    time: datetime
    level: str
    event: str
    pid: int
    request_id: str
    method: str
    path: str
    status: int
    ms: float
    key_id: str | None = None


class Observe:
    """Inner layers may leave `lossforge.route` (a path template) and `lossforge.key_id` in the scope."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._pid = os.getpid()
        self._ids = map(f"{secrets.token_hex(6)}-{{:x}}".format, itertools.count())
        self._logged = logs.logger.isEnabledFor(logging.INFO)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        started = perf_counter()
        for name, value in scope["headers"]:
            if name == b"x-request-id" and _SANE_ID(value):
                request_id = value.decode()
                break
        else:
            request_id = next(self._ids)
        logs.request_id.set(request_id)
        status = 0

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message = {**message, "headers": [*message.get("headers", ()), (b"x-request-id", request_id.encode())]}
            await send(message)

        try:
            await self.app(scope, receive, send_with_id)
        except Exception as error:
            if status:
                raise  # Too late for an answer; the server breaks the connection, so the client sees a failure.
            await error_response(error)(scope, receive, send_with_id)
        finally:
            seconds = perf_counter() - started
            method, path = scope["method"], scope["path"]
            route = scope.get("lossforge.route") or getattr(scope.get("route"), "path", "other")
            count_request(method if method in _METHODS else "other", route, status, seconds)
            if self._logged and (status != 200 or path not in _PROBES):
                now, ms, key_id = datetime.now(UTC), int(seconds * 1e5) / 100, scope.get("lossforge.key_id")
                logs.write(
                    _AccessLine(now, "info", "request", self._pid, request_id, method, path[:300], status, ms, key_id)
                )
