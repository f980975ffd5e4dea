"""The scorer cache's view of the store."""

import io
import zipfile
from contextlib import suppress
from functools import partial

from lossforge.api.work import models, with_store
from lossforge.operations.models import open_bundle, read_bundle
from lossforge.runtime.pool import ProcessPool
from lossforge.serving.loaded import LoadedModel, VersionKey
from lossforge.store import Store

# Parsing JSON holds the GIL. Past this much the pool does it, since receiving objects lets other threads run.
_JSON_BYTES = 2 * 2**20


class StoredModels:
    def __init__(self, store: Store, pool: ProcessPool) -> None:
        self._store, self._pool = store, pool

    def resolve(self, ref: str) -> VersionKey:
        # A key that may only predict must not learn what other models there are.
        found = self._store.models.resolve(ref, hint=False)
        return VersionKey(found.model, found.version, found.sha256)

    def load(self, key: VersionKey) -> LoadedModel:
        version = self._store.models.resolve(f"{key.name}@{key.version}", hint=False)
        packed = read_bundle(self._store.blobs, version)
        if _json_bytes(packed) > _JSON_BYTES:
            return LoadedModel(key, *self._pool.call(partial(with_store, models.load_for_scoring, version)))
        return LoadedModel(key, open_bundle(packed, version), packed)


def _json_bytes(packed: bytes) -> int:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(packed)) as archive:
        return sum(part.file_size for part in archive.infolist() if part.filename.endswith(".json"))
    return 0
