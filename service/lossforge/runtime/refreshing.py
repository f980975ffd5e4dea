"""A cache that checks its entries in the background, so that a request seldom waits for their source."""

import asyncio
import logging
import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from time import monotonic
from typing import Generic, TypeVar

from lossforge.errors import LossforgeError, Unavailable
from lossforge.runtime import logs

Name = TypeVar("Name", bound=Hashable)
Value = TypeVar("Value")

# An entry is checked in the background once it is REFRESH_SECONDS old, and before use once it is TRUST_SECONDS old.
REFRESH_SECONDS, TRUST_SECONDS = 0.5, 1.5
# How long the source may take before the last known value is used. An entry in steady use is trusted until then.
PATIENCE_SECONDS = TRUST_SECONDS - REFRESH_SECONDS
# How long it may take when no value is known.
GIVE_UP_SECONDS = 10
MAX_ENTRIES = 10_000


@dataclass(slots=True)
class _Entry(Generic[Value]):
    value: Value
    checked: float  # when the source was last tried
    confirmed: float  # when it last answered


@dataclass(slots=True)
class _Check(Generic[Value]):
    started: float
    answered: bool = False
    task: asyncio.Task[Value] = field(init=False)


class RefreshingCache(Generic[Name, Value]):
    """Belongs to one event loop. `invalidate` alone may be called from any thread.

    `look_up` runs on a thread, and raises an error with a status below 500 for a name that does not exist. While it
    hangs, or fails in any other way, the last known value stands for up to `outage_seconds`. A new value replaces the
    old one once `prepare` has finished with it.
    """

    def __init__(
        self,
        look_up: Callable[[Name], Value],
        *,
        prepare: Callable[[Value], Awaitable[object]] | None = None,
        outage_seconds: float = math.inf,
    ) -> None:
        self._look_up, self._prepare, self._outage_seconds = look_up, prepare, outage_seconds
        self._entries: OrderedDict[Name, _Entry[Value]] = OrderedDict()
        self._checks: dict[Name, _Check[Value]] = {}
        self._changed = 0.0
        # Threads of their own, so that neither busy routes nor a flood of wrong names delay the names in use.
        self._for_known, self._for_unknown = ThreadPoolExecutor(4, "look-up"), ThreadPoolExecutor(4, "look-up")

    async def get(self, name: Name) -> Value:
        entry = self._entries.get(name)
        if entry and (age := monotonic() - entry.checked) < TRUST_SECONDS and entry.checked > self._changed:
            if age > REFRESH_SECONDS:
                self._check(name)
            return entry.value
        check = self._check(name)
        patience = PATIENCE_SECONDS if self._last_known(name) else GIVE_UP_SECONDS
        await asyncio.wait([check.task], timeout=max(0, check.started + patience - monotonic()))
        if check.answered or check.task.done():
            return await asyncio.shield(check.task)
        if known := self._last_known(name):
            return known.value
        raise Unavailable("The database is not answering. Try again shortly.")

    def invalidate(self) -> None:
        """Have later requests see a change that this process has just made."""
        self._changed = monotonic()

    def discard(self, is_gone: Callable[[Value], bool]) -> None:
        """As `invalidate`, and these values are not used again even if the source is away."""
        self.invalidate()
        self._checks.clear()
        self._entries = OrderedDict((name, entry) for name, entry in self._entries.items() if not is_gone(entry.value))

    def _last_known(self, name: Name) -> _Entry[Value] | None:
        entry = self._entries.get(name)
        return entry if entry and monotonic() - entry.confirmed < self._outage_seconds else None

    def _check(self, name: Name) -> _Check[Value]:
        check = self._checks.get(name)
        if check is None or check.started <= self._changed:
            check = self._checks[name] = _Check(monotonic())
            check.task = asyncio.create_task(self._refresh(name, check))
            # A check in the background has nobody to hear of its failure; the next request makes its own.
            check.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return check

    async def _refresh(self, name: Name, check: _Check[Value]) -> Value:
        try:
            entry = await self._ask(name, check.started)
            check.answered = True
            if self._prepare:
                await self._prepare(entry.value)
            if self._checks.get(name) is check:
                self._entries[name] = entry
                self._entries.move_to_end(name)
                if len(self._entries) > MAX_ENTRIES:
                    self._entries.popitem(last=False)
            return entry.value
        finally:
            if self._checks.get(name) is check:
                del self._checks[name]

    async def _ask(self, name: Name, started: float) -> _Entry[Value]:
        threads = self._for_known if name in self._entries else self._for_unknown
        try:
            value = await asyncio.get_running_loop().run_in_executor(threads, self._look_up, name)
        except Exception as error:
            if isinstance(error, LossforgeError) and error.status < 500:
                self._entries.pop(name, None)
            if not (known := self._last_known(name)):
                raise
            if known.checked == known.confirmed:
                logs.note("a look-up failed, so its last answer stands", logging.WARNING, error)
            return _Entry(known.value, monotonic(), known.confirmed)
        return _Entry(value, started, started)
