from pathlib import Path

from lossforge.api.work import as_json
from lossforge.operations.datasets import add_dataset
from lossforge.schemas.tables import ReadOptions
from lossforge.store import Store
from lossforge.web.replies import Reply


def upload(
    store: Store, file: Path, filename: str | None, content_type: str | None, options: ReadOptions, by: str
) -> Reply:
    return as_json(add_dataset(store, file, filename, content_type, options, by), 201)


def get(store: Store, id: str) -> Reply:
    return as_json(store.datasets.get(id))
