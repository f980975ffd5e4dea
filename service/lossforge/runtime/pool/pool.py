"""Handing a task to a process, and watching its time and memory."""

import asyncio
import logging
import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from time import monotonic
from typing import TypeVar

import psutil

from lossforge.errors import TooLarge, Unavailable
from lossforge.runtime import logs
from lossforge.runtime.pool import messages
from lossforge.runtime.pool.processes import ForkServer, PoolProcess

Result = TypeVar("Result")

LOOK_SECONDS = 0.02
# A process that holds more than this after a task is ended, which returns all of its memory.
REUSED_BYTES = 384 * 2**20
# So is one that has been idle this long, unless it is the last one and holds little.
IDLE_SECONDS, IDLE_BYTES = 20, 128 * 2**20


@dataclass(frozen=True)
class Allowance:
    """What one task may use. Processor time, unlike the clock's, does not depend on how busy the machine is."""

    cpu_seconds: float = math.inf
    memory_bytes: float = math.inf


UNLIMITED = Allowance()


class OverAllowance(Exception):
    """The task was killed. Whoever set its allowance can say why."""


class OutOfMemory(TooLarge):
    def __init__(self, budget: int) -> None:
        super().__init__(
            f"This request needs more than the {budget:,} bytes of memory that the service gives to large work. "
            "Send less at a time, or raise LOSSFORGE_POOL_MEMORY_BYTES."
        )


class _Abandoned(Exception):
    pass


class ProcessPool:
    """Runs each task at once, in a process that has no other. Callers bound how many they run at a time.

    Together the processes hold at most `budget` bytes. Past that, the largest is killed.
    """

    def __init__(self, preload: Sequence[str], budget: int, log_level: str = "info") -> None:
        self._server, self._budget = ForkServer(preload, log_level), budget
        self._idle: list[PoolProcess] = []  # the most recently used is last, and is the warmest
        self._busy: set[PoolProcess] = set()
        self._lock = threading.Lock()
        self._watchers = ThreadPoolExecutor(256, "pool")
        self._tidying: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """Load the libraries now, so that the first task need not wait for them."""
        self._server.start()

    async def run(self, task: Callable[[], Result], allowance: Allowance = UNLIMITED) -> Result:
        """The task and its result are pickled. Cancelling this kills the process."""
        loop, abandoned = asyncio.get_running_loop(), threading.Event()
        watched = loop.run_in_executor(self._watchers, self._run, task, allowance, abandoned, logs.request_id.get())
        try:
            return await asyncio.shield(watched)
        except asyncio.CancelledError:
            abandoned.set()
            # The caller is about to remove the files that the task uses.
            await asyncio.gather(watched, return_exceptions=True)
            raise
        finally:
            self._tidying = self._tidying or loop.call_later(IDLE_SECONDS, self._tidy)

    def call(self, task: Callable[[], Result]) -> Result:
        """As `run`, from a thread."""
        return self._run(task, UNLIMITED, threading.Event(), logs.request_id.get())

    def _run(
        self, task: Callable[[], Result], allowance: Allowance, abandoned: threading.Event, request_id: str | None
    ) -> Result:
        logs.request_id.set(request_id)
        process, reusable = None, False
        try:
            process = self._take()
            self._watch(process, (request_id, task), allowance, abandoned)
            result: Result
            result, error = messages.receive(process.pipe)
            reusable = process.measure() < min(REUSED_BYTES, self._budget / 2)
        except (EOFError, OSError, psutil.Error) as lost:
            logs.note("a process of the pool was lost, or could not start", logging.ERROR, lost)
            raise Unavailable("The process for this request ended early, perhaps for want of memory.") from None
        finally:
            if process:
                self._release(process, reusable)
        if error:
            raise OutOfMemory(self._budget) if isinstance(error, MemoryError) else error
        return result

    def _watch(self, process: PoolProcess, order: object, allowance: Allowance, abandoned: threading.Event) -> None:
        """Returns once the answer has begun to arrive."""
        most_bytes = process.memory + allowance.memory_bytes
        most_seconds = allowance.cpu_seconds + (process.cpu_seconds() if allowance.cpu_seconds < math.inf else 0)
        process.pipe.send(order)
        while not process.pipe.poll(LOOK_SECONDS):
            if abandoned.is_set():
                raise _Abandoned
            if process.measure() > most_bytes or process.cpu_seconds() > most_seconds:
                raise OverAllowance
            self._keep_to_budget(process)

    def _keep_to_budget(self, process: PoolProcess) -> None:
        with self._lock:
            used = sum(each.memory for each in (*self._busy, *self._idle))
            while used > self._budget and self._idle:
                used -= self._idle[0].memory
                self._idle.pop(0).kill()
            if used <= self._budget or process.memory < max(each.memory for each in self._busy):
                return
            self._busy.remove(process)  # at once, or the next largest would be killed too
        logs.note("a request was stopped, since the pool is out of memory", logging.WARNING, bytes=process.memory)
        if process.memory > 0.9 * self._budget:
            raise OutOfMemory(self._budget)
        raise Unavailable("Other large requests hold the memory that this one needs. Try again shortly.")

    def _take(self) -> PoolProcess:
        with self._lock:
            while self._idle:
                process = self._idle.pop()
                if not process.has_ended():
                    self._busy.add(process)
                    return process
                process.kill()
        process = self._server.fork()
        with self._lock:
            self._busy.add(process)
        return process

    def _release(self, process: PoolProcess, reusable: bool) -> None:
        process.last_used = monotonic()
        with self._lock:
            self._busy.discard(process)
            if reusable:
                self._idle.append(process)
            else:
                process.kill()

    def _tidy(self) -> None:
        with self._lock:
            for process in list(self._idle):
                stays = process is self._idle[-1] and process.measure() < IDLE_BYTES
                if not stays and monotonic() - process.last_used > IDLE_SECONDS:
                    self._idle.remove(process)
                    process.kill()
        self._tidying = asyncio.get_running_loop().call_later(IDLE_SECONDS / 2, self._tidy)
