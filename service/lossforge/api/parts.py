"""The long-lived objects of one API process."""

import asyncio
from functools import lru_cache

from anyio import CapacityLimiter

from lossforge.api.access import Access
from lossforge.api.watcher import Watcher
from lossforge.bundle import Bundle
from lossforge.operations.models import load_bundle
from lossforge.serving import ScorerCache, VersionKey
from lossforge.settings import Settings, find_or_make_admin_key
from lossforge.store import Store
from lossforge.store.queue import open_queue


class StoredModels:
    """The scorer cache's view of the store."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def resolve(self, ref: str) -> VersionKey:
        found = self._store.models.resolve(ref)
        return VersionKey(found.model, found.version, found.sha256)

    def load(self, key: VersionKey) -> Bundle:
        return load_bundle(self._store.blobs, self._store.models.resolve(f"{key.name}@{key.version}"))


class Parts:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.queue = open_queue(settings)
        self.access = Access(self.store.keys, find_or_make_admin_key(settings), settings.key_requests_per_second)
        self.watcher = Watcher(self.store.jobs)
        self.scorers = ScorerCache(StoredModels(self.store), settings.scorer_cache_bytes)
        # Once for each job, so that polling one that has ended does not keep sending scoring to the database.
        self.heed_new_version = lru_cache(4096)(lambda job_id: self.scorers.invalidate())
        # Heavy work takes turns, which bounds its memory and leaves threads for everything else.
        self.ingesting = CapacityLimiter(max(2, settings.threads // 2))
        self.planning = CapacityLimiter(4)
        self.exporting = CapacityLimiter(2)
        self.probes: dict[str, asyncio.Task[bool]] = {}
