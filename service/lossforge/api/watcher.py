"""Waiting for jobs to change. One query serves all who wait in this process, and none runs while nobody does."""

import asyncio
import math
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from anyio import to_thread

from lossforge.errors import Unavailable
from lossforge.store.jobs import Jobs

_QUICKEST, _SLOWEST = 0.008, 0.1


@dataclass(eq=False)
class _Waiter:
    job: str
    past_event: float
    woken: asyncio.Event = field(default_factory=asyncio.Event)


class Watcher:
    def __init__(self, jobs: Jobs) -> None:
        self.closing = False
        self._jobs = jobs
        self._waiters: set[_Waiter] = set()
        self._polling: asyncio.Task[None] | None = None
        self._last_arrival = 0.0
        self._arrived = asyncio.Event()

    async def wait(self, job: str, seconds: float, past_event: float = math.inf) -> None:
        """Return once the job has ended or has an event after `past_event`, or the service is stopping."""
        waiter = _Waiter(job, past_event)
        self._waiters.add(waiter)
        if past_event == math.inf:
            self._last_arrival = monotonic()
            self._arrived.set()
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(waiter.woken.wait(), seconds)
        finally:
            self._waiters.discard(waiter)

    async def _poll(self) -> None:
        started = monotonic()
        while waiters := list(self._waiters):
            self._arrived.clear()
            with suppress(Unavailable):
                pulses = await to_thread.run_sync(self._jobs.pulses, {waiter.job for waiter in waiters})
                for waiter in waiters:
                    pulse = pulses.get(waiter.job)
                    if pulse is None or pulse.ended or pulse.last_event > waiter.past_event:
                        waiter.woken.set()
            if self.closing:
                for waiter in waiters:
                    waiter.woken.set()
            # A short job's end is seen at once; a long one leaves the cores to training.
            waited = monotonic() - max(started, self._last_arrival)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._arrived.wait(), min(max(waited / 20, _QUICKEST), _SLOWEST))
