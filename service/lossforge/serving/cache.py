"""Loaded models, and what each reference points at, so that a request needs no database."""

import asyncio
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

from lossforge.runtime.refreshing import RefreshingCache
from lossforge.serving.loaded import LoadedModel, ModelSource, VersionKey


class ScorerCache:
    """Belongs to one event loop. `invalidate` alone may be called from any thread."""

    def __init__(self, source: ModelSource, max_bytes: int) -> None:
        self._source, self._max_bytes = source, max_bytes
        self._refs = RefreshingCache(source.resolve, prepare=self._load)
        self._loaded: OrderedDict[VersionKey, LoadedModel] = OrderedDict()
        self._loads: dict[VersionKey, asyncio.Future[LoadedModel]] = {}
        self._loaders = ThreadPoolExecutor(2, "load")
        self.bytes = 0

    def invalidate(self) -> None:
        """Have later requests see a change that this process has just made."""
        self._refs.invalidate()

    async def get(self, ref: str) -> LoadedModel:
        return await self._load(await self._refs.get(ref))

    async def _load(self, key: VersionKey) -> LoadedModel:
        if model := self._loaded.get(key):
            self._loaded.move_to_end(key)
            return model
        if key not in self._loads:
            loop = asyncio.get_running_loop()
            self._loads[key] = loop.run_in_executor(self._loaders, self._source.load, key)
        try:
            model = await asyncio.shield(self._loads[key])
        finally:
            self._loads.pop(key, None)
        self._keep(key, model)
        return model

    def _keep(self, key: VersionKey, model: LoadedModel) -> None:
        """The newest stays even if it alone is over the bound. Requests in hand keep theirs alive until they end."""
        if key not in self._loaded:
            self._loaded[key] = model
            self.bytes += model.bytes
            while self.bytes > self._max_bytes and len(self._loaded) > 1:
                self.bytes -= self._loaded.popitem(last=False)[1].bytes
