"""Taking a file in as a data set, and opening one again."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from lossforge.errors import Unavailable
from lossforge.runtime.memory import release_unused
from lossforge.schemas.datasets import Dataset
from lossforge.schemas.tables import ReadOptions, TableProfile
from lossforge.settings import Limits
from lossforge.store import Store
from lossforge.store.blobs import Blobs, sync
from lossforge.store.datasets import dataset_folder
from lossforge.store.schema import new_id
from lossforge.tables import Source, StoredTable, ingest

_FLUSH_SECONDS = 0.05
_LARGE_BYTES = 2**24


def add_dataset(
    store: Store, upload: Path, filename: str | None, content_type: str | None, options: ReadOptions, by: str
) -> Dataset:
    """`upload` is a file in a scratch directory, and is used up."""
    staged = upload.with_name("staged")
    staged.mkdir()
    size = upload.stat().st_size
    with _flushing(upload, staged):
        profile = ingest(Source(upload, filename, content_type, options), staged, store.settings.limits)
    if size > _LARGE_BYTES:
        release_unused()
    id = new_id("ds")
    with store.loose.writing(dataset_folder(id)):
        store.blobs.move_in(dataset_folder(id), staged)
        return store.datasets.add(id, filename, size, profile, by)


@contextmanager
def _flushing(upload: Path, staged: Path) -> Iterator[None]:
    """The disk takes the files while the processor works, so that storing them has little left to wait for."""
    done = threading.Event()

    def flush() -> None:
        while not done.wait(_FLUSH_SECONDS):
            with suppress(FileNotFoundError):
                sync(*staged.iterdir(), upload)

    with ThreadPoolExecutor(1, "flush") as pool:
        flushed = pool.submit(flush)
        try:
            yield
        finally:
            done.set()
        flushed.result()


def open_table(blobs: Blobs, id: str, profile: TableProfile, scratch: Path, limits: Limits) -> StoredTable:
    """Usable for as long as `scratch` lasts."""
    try:
        return StoredTable(blobs.fetch(dataset_folder(id), scratch), profile, limits)
    except FileNotFoundError:
        raise Unavailable(
            f"The files of data set {id} are not in the blob store. Give the API and every worker the same "
            "LOSSFORGE_BLOB_URL or data directory; if the files are lost, restore them or upload the data again."
        ) from None
