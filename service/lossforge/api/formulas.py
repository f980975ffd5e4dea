"""Deriving a caller's formula where it can be killed. sympy gives no bound on its time or its memory."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from anyio import to_thread

from lossforge.api.work import losses as work
from lossforge.errors import InvalidInput, Unavailable
from lossforge.operations.formulas import Undescribed, Untried
from lossforge.runtime.pool import Allowance, OverAllowance, ProcessPool
from lossforge.schemas.losses import LossInfo, Objective, SavedLoss
from lossforge.store.losses import Losses

Result = TypeVar("Result")

ALLOWANCE = Allowance(cpu_seconds=1.5, memory_bytes=256 * 2**20)
AT_ONCE = 4
# With the wait for a turn, and on a busy machine.
DEADLINE_SECONDS = 4.5


class Formulas:
    def __init__(self, pool: ProcessPool, saved: Losses) -> None:
        self._pool, self._saved, self._turns = pool, saved, asyncio.Semaphore(AT_ONCE)

    async def describe(self, saved: SavedLoss) -> LossInfo:
        return await self._derive(partial(work.describe, saved))

    async def with_trial(self, attempt: Callable[[Objective | None], Awaitable[Result]]) -> Result:
        """`attempt` is told which formula has passed its trial, and raises `Untried` if it meets another."""
        tried = None
        while True:
            try:
                return await attempt(tried)
            except Untried as untried:
                tried = untried.objective
            await self._derive(partial(work.try_formula, tried))

    async def with_descriptions(self, attempt: Callable[[], Awaitable[Result]]) -> Result:
        """Losses that an earlier release saved have no description. Each gets one when it is first shown."""
        while True:
            try:
                return await attempt()
            except Undescribed as undescribed:
                for saved in undescribed.losses:
                    await to_thread.run_sync(self._saved.set_info, saved, await self._describe_or_say_why(saved))

    async def _describe_or_say_why(self, saved: SavedLoss) -> LossInfo:
        try:
            return await self.describe(saved)
        except InvalidInput as refusal:
            unknown: dict[str, Any] = {"gradient": "", "hessian": "", "params": [], "labels": "", "punishes": ""}
            link = saved.link or ("logit" if saved.task == "binary" else "identity")
            given = saved.model_dump(include={"name", "task", "formula"})
            return LossInfo(**given, **unknown, link=link, use=refusal.message, built_in=False)

    async def _derive(self, task: Callable[[], Result]) -> Result:
        try:
            async with asyncio.timeout(DEADLINE_SECONDS), self._turns:
                return await self._pool.run(task, ALLOWANCE)
        except OverAllowance:
            message = "The formula cannot be used: deriving it takes too much time or memory. Nest it less deeply."
            raise InvalidInput(message, "objective.formula") from None
        except TimeoutError:
            raise Unavailable("The service is too busy to derive this formula in time. Try again shortly.") from None
