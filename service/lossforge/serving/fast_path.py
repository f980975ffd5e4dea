"""`predict` and `infer` answered ahead of FastAPI, whose routing and validation cost more than scoring a row."""

import re
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from urllib.parse import parse_qs

from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Receive, Scope, Send

from lossforge.serving.online import Codec, Online
from lossforge.serving.protocols.v1 import codecs
from lossforge.serving.protocols.v1.routes import PREDICT
from lossforge.serving.protocols.v1.schemas import PredictQuery
from lossforge.serving.protocols.v2.infer import infer
from lossforge.serving.protocols.v2.routes import INFER, INFER_VERSION, v2_error, v2_ref
from lossforge.web.bodies import Body
from lossforge.web.errors import error_response

# No more than the server buffers for any connection, so these bodies need no place in the budget.
SMALL_BYTES = 2**16

Guard = Callable[[Scope], Awaitable[None]]
_ROUTE = re.compile(r"/v1/models/([^/]+)/predict|/v2/models/([^/]+)(?:/versions/([^/]+))?/infer").fullmatch


class FastPath:
    """Whatever is out of the ordinary, such as a form or a bad query, goes on to the same routes in `app`."""

    def __init__(self, app: ASGIApp, online: Online, guard: Guard) -> None:
        self.app, self._online, self._guard = app, online, guard
        self._small = min(SMALL_BYTES, online.limits.online_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = _match(scope["path"], scope["query_string"]) if scope.get("method") == "POST" else None
        if route is None or (headers := dict(scope["headers"])).get(b"content-type", b"")[:5].lower() == b"multi":
            await self.app(scope, receive, send)
            return
        scope["lossforge.route"], ref, codec = route
        try:
            await self._guard(scope)
            if b"content-length" in headers and int(headers[b"content-length"]) <= self._small:
                reply = await self._online.answer(codec, ref, Body(await _read_small(receive)), headers, receive)
            else:
                reply = await self._online.receive_and_answer(codec, ref, Request(scope, receive))
        except Exception as error:
            await (v2_error if codec is infer else error_response)(error)(scope, receive, send)
            return
        if not isinstance(reply.body, bytes):
            await reply.response()(scope, receive, send)
            return
        sent = [(b"content-type", reply.media_type.encode()), (b"content-length", b"%d" % len(reply.body))]
        for name, value in reply.headers.items():
            sent.append((name.lower().encode(), value.encode()))
        await send({"type": "http.response.start", "status": reply.status, "headers": sent})
        await send({"type": "http.response.body", "body": reply.body})


@lru_cache(256)
def _match(path: str, query: bytes) -> tuple[str, str, Codec] | None:
    """The route's template, the model, and the codec."""
    if not (match := _ROUTE(path)):
        return None
    ref, name, version = match.groups()
    if name:
        return None if query else (INFER_VERSION if version else INFER, v2_ref(name, version), infer)
    try:
        given = parse_qs(query.decode(), keep_blank_values=True)
        parameters = PredictQuery.model_validate(
            {name: values if name == "quantiles" else values[-1] for name, values in given.items()}
        )
    except ValueError:
        return None
    return PREDICT, ref, partial(codecs.predict, parameters)


async def _read_small(receive: Receive) -> bytes:
    body: bytes = b""
    while (message := await receive())["type"] == "http.request":
        body += bytes(message.get("body", b""))
        if not message.get("more_body"):
            return body
    raise ClientDisconnect
