"""Runs a protocol's codec on a request: on the event loop when that is quick, and otherwise on a thread."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from starlette.requests import Request
from starlette.responses import Response

from lossforge.serving.cache import ScorerCache
from lossforge.serving.request import NeedsThread, Reply, ScoringRequest
from lossforge.settings import Settings
from lossforge.web.bodies import read_body

Codec = Callable[[ScoringRequest], Reply]
SMALL_BYTES = 2**16


class Online:
    def __init__(self, cache: ScorerCache, settings: Settings) -> None:
        self.cache, self.limits = cache, settings.limits.online()
        # Not the shared pool, which uploads can fill; and two, so that small requests never queue behind large ones.
        self._small, self._large = (ThreadPoolExecutor(settings.threads + 1, "online") for _ in range(2))

    async def answer(self, codec: Codec, ref: str, body: bytes, headers: dict[bytes, bytes]) -> Reply:
        model = await self.cache.get(ref)
        try:
            return codec(ScoringRequest(model, body, headers, self.limits, True))
        except NeedsThread:
            pass
        threads = self._small if len(body) < SMALL_BYTES else self._large
        return await asyncio.get_running_loop().run_in_executor(
            threads, lambda: codec(ScoringRequest(model, body, headers, self.limits, False))
        )

    async def respond(self, codec: Codec, ref: str, request: Request) -> Response:
        body = await read_body(request, self.limits.online_bytes)
        return as_response(await self.answer(codec, ref, body, dict(request.scope["headers"])))


def as_response(reply: Reply) -> Response:
    return Response(reply.body, reply.status, reply.headers, reply.media_type)
