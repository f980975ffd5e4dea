"""Runs a protocol's codec on a request, in the first place that is fit for it."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive

from lossforge.errors import TooLarge
from lossforge.runtime.pool import Allowance, OverAllowance, ProcessPool
from lossforge.serving.cache import ScorerCache
from lossforge.serving.loaded import LoadedModel
from lossforge.serving.places import LIGHT_BYTES, Place, TooHeavy, light_limits
from lossforge.serving.pooled import score_in_pool
from lossforge.serving.request import ScoringRequest
from lossforge.settings import Limits, Settings
from lossforge.web.bodies import Body, received, unless_hung_up
from lossforge.web.replies import Reply

Codec = Callable[[ScoringRequest], Reply]
Headers = dict[bytes, bytes]

_LIGHT = Allowance(cpu_seconds=2, memory_bytes=256 * 2**20)


class Online:
    def __init__(self, cache: ScorerCache, pool: ProcessPool, settings: Settings) -> None:
        self.cache, self.limits = cache, settings.limits.online()
        self._pool, self._scratch_dir, self._light_limits = pool, settings.scratch_dir, light_limits(self.limits)
        # Each place has its own queue, so that a small request never waits behind large ones.
        self._threads = ThreadPoolExecutor(settings.threads + 1, "online")
        self._turns = {place: asyncio.Semaphore(settings.large_at_once) for place in (Place.POOL, Place.LARGE)}

    async def respond(self, codec: Codec, ref: str, request: Request) -> Response:
        return (await self.receive_and_answer(codec, ref, request)).response()

    async def receive_and_answer(self, codec: Codec, ref: str, request: Request) -> Reply:
        headers = dict(request.scope["headers"])
        async with received(request, self._scratch_dir, self.limits.online_bytes) as body:
            headers[b"content-type"] = (body.content_type or "").encode("latin-1")
            return await self.answer(codec, ref, body, headers, request.receive)

    async def answer(
        self, codec: Codec, ref: str, body: Body[bytes | Path], headers: Headers, receive: Receive
    ) -> Reply:
        model, data = await self.cache.get(ref), body.data
        place = Place.LOOP if isinstance(data, bytes) and len(data) <= LIGHT_BYTES else Place.LARGE
        while place is not Place.LARGE:
            try:
                if place is Place.LOOP:
                    return _run(codec, body, headers, self._light_limits, place, model)
                if place is Place.POOL:
                    return await unless_hung_up(receive, self._in_pool(codec, body, headers, place, model))
                return await asyncio.get_running_loop().run_in_executor(
                    self._threads, _run, codec, body, headers, self._light_limits, place, model
                )
            except TooHeavy as heavy:
                place = heavy.place
            except (TooLarge, OverAllowance):
                place = Place.LARGE
        try:
            return await unless_hung_up(receive, self._in_pool(codec, body, headers, place, model))
        except OverAllowance:
            raise TooLarge("The body holds far more than its size suggests. Send fewer rows, or use `batch`.") from None

    async def _in_pool(
        self, codec: Codec, body: Body[bytes | Path], headers: Headers, place: Place, model: LoadedModel
    ) -> Reply:
        limits, allowance = self._light_limits, _LIGHT
        if place is Place.LARGE:
            # Room for the most rows that the limits allow, and for the body's own values as Python objects.
            sent = body.data.stat().st_size if isinstance(body.data, Path) else len(body.data)
            limits = self.limits
            allowance = Allowance(memory_bytes=_LIGHT.memory_bytes + 2 * limits.unpacked_bytes + 32 * sent)
        work = partial(_run_and_spill, self._scratch_dir, partial(_run, codec, body, headers, limits, place))
        async with self._turns[place]:
            return await score_in_pool(self._pool, model, work, allowance)


def _run(
    codec: Codec, body: Body[bytes | Path], headers: Headers, limits: Limits, place: Place, model: LoadedModel
) -> Reply:
    data = body.data if isinstance(body.data, bytes) else body.data.read_bytes()
    return codec(ScoringRequest(model, data, headers, limits, place, body.filename))


def _run_and_spill(scratch_dir: Path, run: Callable[[LoadedModel], Reply], model: LoadedModel) -> Reply:
    return run(model).spilled(scratch_dir)
