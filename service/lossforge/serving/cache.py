"""Loaded models, and what each reference points at, so that a request needs no database."""

import asyncio
import logging
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from lossforge.errors import LossforgeError
from lossforge.runtime import logs
from lossforge.serving.loaded import LoadedModel, ModelSource, VersionKey

# A reference is checked in the background once it is REFRESH_SECONDS old, and before use once it is TRUST_SECONDS old.
REFRESH_SECONDS, TRUST_SECONDS = 0.5, 1.5
# How long a source may take to answer before the last known version is used.
PATIENCE_SECONDS = 1.0
MAX_REFS = 10_000


@dataclass(slots=True)
class _Pointer:
    key: VersionKey
    checked: float


@dataclass(slots=True)
class _Check:
    started: float
    resolved: bool = False
    task: asyncio.Task[LoadedModel] = field(init=False)


class ScorerCache:
    """Belongs to one event loop. `invalidate` alone may be called from any thread."""

    def __init__(self, source: ModelSource, max_bytes: int) -> None:
        self._source, self._max_bytes = source, max_bytes
        self._pointers: OrderedDict[str, _Pointer] = OrderedDict()
        self._loaded: OrderedDict[VersionKey, LoadedModel] = OrderedDict()
        self._checks: dict[str, _Check] = {}
        self._loads: dict[VersionKey, asyncio.Future[LoadedModel]] = {}
        self._changed = 0.0
        # Threads of their own, so that neither busy routes nor a large model hold up a look-up.
        self._resolvers, self._loaders = ThreadPoolExecutor(4, "resolve"), ThreadPoolExecutor(2, "load")

    @property
    def bytes(self) -> int:
        return sum(model.bytes for model in self._loaded.values())

    def invalidate(self) -> None:
        """Have later requests see a change that this process has just made."""
        self._changed = monotonic()

    async def get(self, ref: str) -> LoadedModel:
        pointer = self._pointers.get(ref)
        model = self._loaded.get(pointer.key) if pointer else None
        if pointer and model:
            self._loaded.move_to_end(pointer.key)
            age = monotonic() - pointer.checked
            if age < TRUST_SECONDS and pointer.checked > self._changed:
                if age > REFRESH_SECONDS:
                    self._check(ref)
                return model
        check = self._check(ref)
        if model:
            await asyncio.wait([check.task], timeout=max(0, check.started + PATIENCE_SECONDS - monotonic()))
            if not check.resolved and not check.task.done():
                return model
        return await asyncio.shield(check.task)

    def _check(self, ref: str) -> _Check:
        check = self._checks.get(ref)
        if check is None or check.started <= self._changed:
            check = self._checks[ref] = _Check(monotonic())
            check.task = asyncio.create_task(self._follow(ref, check))
            # A check in the background has nobody to hear of its failure; the next request makes its own.
            check.task.add_done_callback(lambda task: task.cancelled() or task.exception())
        return check

    async def _follow(self, ref: str, check: _Check) -> LoadedModel:
        try:
            key = await self._resolve(ref)
            check.resolved = True
            model = self._loaded.get(key) or await self._load(key)
            if self._checks.get(ref) is check:
                self._pointers[ref] = _Pointer(key, check.started)
                self._pointers.move_to_end(ref)
                self._keep(key, model)
            return model
        finally:
            if self._checks.get(ref) is check:
                del self._checks[ref]

    async def _resolve(self, ref: str) -> VersionKey:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._resolvers, self._source.resolve, ref)
        except Exception as error:
            if isinstance(error, LossforgeError) and error.status < 500:
                self._pointers.pop(ref, None)
                raise
            if ref not in self._pointers:
                raise
            logs.note("a model could not be looked up, so its last known version answers", logging.WARNING, error)
            return self._pointers[ref].key

    async def _load(self, key: VersionKey) -> LoadedModel:
        if key not in self._loads:
            loop = asyncio.get_running_loop()
            self._loads[key] = loop.run_in_executor(self._loaders, lambda: LoadedModel(key, self._source.load(key)))
        try:
            return await self._loads[key]
        finally:
            with suppress(KeyError):
                del self._loads[key]

    def _keep(self, key: VersionKey, model: LoadedModel) -> None:
        """The newest stays even if it alone is over the bound. Requests in hand keep theirs alive until they end."""
        if key not in self._loaded:
            self._loaded[key] = model
            excess = self.bytes - self._max_bytes
            while excess > 0 and len(self._loaded) > 1:
                excess -= self._loaded.popitem(last=False)[1].bytes
        if len(self._pointers) > MAX_REFS:
            self._pointers.popitem(last=False)
