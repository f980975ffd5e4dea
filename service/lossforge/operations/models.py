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
    return open_bundle(read_bundle(blobs, version), version)


def read_bundle(blobs: Blobs, version: StoredVersion) -> bytes:
    try:
        data = blobs.get(version.folder, BUNDLE_FILE)
    except FileNotFoundError:
        raise _damaged(version, "its file is missing") from None
    if hashlib.sha256(data).hexdigest() != version.sha256:
        raise _damaged(version, "it does not match its checksum")
    return data


def open_bundle(data: bytes, version: StoredVersion) -> Bundle:
    try:
        return Bundle.from_bytes(data)
    except DamagedBundle:
        raise _damaged(version, "it cannot be read") from None


def _damaged(version: StoredVersion, fault: str) -> DamagedModel:
    logs.note("damaged bundle", logging.ERROR, model=version.model, version=version.version, folder=version.folder)
    return DamagedModel(version, fault)
