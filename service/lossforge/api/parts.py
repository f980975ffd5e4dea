"""The long-lived objects of one API process."""

import asyncio
from functools import lru_cache

from lossforge.api.access import Access
from lossforge.api.formulas import Formulas
from lossforge.api.offload import Lanes
from lossforge.api.stored_models import StoredModels
from lossforge.api.watcher import Watcher
from lossforge.runtime.pool import ProcessPool
from lossforge.serving.cache import ScorerCache
from lossforge.settings import Settings, find_or_make_admin_key
from lossforge.store import Store
from lossforge.store.queue import open_queue


class Parts:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.store = Store(settings)
        self.queue = open_queue(settings)
        self.access = Access(self.store.keys, find_or_make_admin_key(settings), settings.key_requests_per_second)
        self.watcher = Watcher(self.store.jobs)
        self.pool = ProcessPool(["lossforge.api.work.preload"], settings.pool_budget, settings.log_level)
        self.lanes = Lanes(self.pool, settings)
        self.formulas = Formulas(self.pool, self.store.losses)
        self.scorers = ScorerCache(StoredModels(self.store, self.pool), settings.scorer_cache_bytes)
        # Once for each job, so that polling one that has ended does not keep sending scoring to the database.
        self.heed_new_version = lru_cache(4096)(lambda job_id: self.scorers.invalidate())
        self.probes: dict[str, asyncio.Task[bool]] = {}
