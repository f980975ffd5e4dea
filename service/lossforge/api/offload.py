"""How the routes hand their work to the pool, and take turns."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Concatenate, ParamSpec, TypeVar

from starlette.responses import Response

from lossforge.api.work import with_store
from lossforge.runtime.pool import ProcessPool
from lossforge.settings import Settings
from lossforge.store import Store
from lossforge.web.replies import Reply

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Lane:
    """A queue for one kind of work, so that no kind waits behind another."""

    def __init__(self, pool: ProcessPool, at_once: int) -> None:
        self._pool, self._turns = pool, asyncio.Semaphore(at_once)

    async def run(
        self, work: Callable[Concatenate[Store, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        async with self._turns:
            return await self._pool.run(partial(with_store, work, *args, **kwargs))

    async def respond(
        self, work: Callable[Concatenate[Store, Arguments], Reply], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Response:
        return (await self.run(work, *args, **kwargs)).response()


class Lanes:
    def __init__(self, pool: ProcessPool, settings: Settings) -> None:
        self.records = Lane(pool, 4)  # reads and writes of rows, which are nearly always small
        self.uploads = Lane(pool, settings.large_at_once)
        self.submits = Lane(pool, 4)
        self.bundles = Lane(pool, 2)
        self.evaluations, self.large_evaluations = Lane(pool, 2), Lane(pool, 1)
