"""Putting bundles into the store, and getting them out intact."""

import hashlib
import logging

from lossforge.bundle import Bundle, DamagedBundle
from lossforge.errors import Unavailable
from lossforge.runtime import logs
from lossforge.schemas.models import ModelCard
from lossforge.store import Store
from lossforge.store.blobs import Blobs
from lossforge.store.models import BUNDLE_FILE, NewVersion, StoredVersion
from lossforge.store.schema import new_id


class DamagedModel(Unavailable):
    code = "damaged_bundle"

    def __init__(self, version: StoredVersion, fault: str) -> None:
        super().__init__(
            f"The stored bundle of {version.model}@{version.version} is damaged ({fault}), so it is not used. "
            "Restore it from a backup, or use another version."
        )


def put_bundle(blobs: Blobs, folder: str, model: str, data: bytes, card: ModelCard) -> NewVersion:
    blobs.put(folder, BUNDLE_FILE, data)
    return NewVersion(model, folder, hashlib.sha256(data).hexdigest(), len(data), card)


def import_bundle(store: Store, model: str, data: bytes, by: str) -> int:
    card = Bundle.from_bytes(data).card
    folder = f"imports/{new_id('bundle')}"
    with store.loose.writing(folder):
        return store.models.add(put_bundle(store.blobs, folder, model, data, card), by)


def load_bundle(blobs: Blobs, version: StoredVersion) -> Bundle:
    try:
        data = blobs.get(version.folder, BUNDLE_FILE)
        if hashlib.sha256(data).hexdigest() == version.sha256:
            return Bundle.from_bytes(data)
        fault = "it does not match its checksum"
    except FileNotFoundError:
        fault = "its file is missing"
    except DamagedBundle:
        fault = "it cannot be read"
    logs.note("damaged bundle", logging.ERROR, model=version.model, version=version.version, folder=version.folder)
    raise DamagedModel(version, fault)
