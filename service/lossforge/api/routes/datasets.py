from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import ConfigDict, Field

from lossforge.api.routing import FILE_BODY, READ, TRAIN, Cursor, Limit, Service, resource
from lossforge.api.work import datasets as work
from lossforge.operations.upkeep import free_storage
from lossforge.schemas.datasets import Dataset, DatasetSummary
from lossforge.schemas.keys import Key
from lossforge.schemas.pages import Page
from lossforge.schemas.tables import ReadOptions
from lossforge.web.bodies import spooled

router = resource("datasets")


class UploadOptions(ReadOptions):
    model_config = ConfigDict(extra="forbid")

    filename: str | None = Field(None, max_length=1000, examples=["flights.csv"])


@router.post("", status_code=201, response_model=Dataset, openapi_extra=FILE_BODY)
async def upload_dataset(
    request: Request, query: Annotated[UploadOptions, Query()], parts: Service, key: Annotated[Key, TRAIN]
) -> Response:
    """Store a table. Its format and column types are detected; the parameters override what is detected."""
    options = ReadOptions(**query.model_dump(exclude={"filename"}))
    async with spooled(request, parts.settings.scratch_dir, parts.settings.limits.upload_bytes) as body:
        filename = query.filename or (body.filename and body.filename[-1000:])
        return await parts.lanes.uploads.respond(work.upload, body.data, filename, body.content_type, options, key.name)


@router.get("", dependencies=[READ])
def list_datasets(parts: Service, limit: Limit = 100, cursor: Cursor = None) -> Page[DatasetSummary]:
    """Newest first."""
    return parts.store.datasets.page(limit, cursor)


@router.get("/{id}", dependencies=[READ], response_model=Dataset)
async def get_dataset(id: str, parts: Service) -> Response:
    """Its columns, how it was read, and any warnings."""
    return await parts.lanes.records.respond(work.get, id)


@router.delete("/{id}", status_code=204, dependencies=[TRAIN])
def delete_dataset(id: str, parts: Service) -> None:
    """Refused while an unfinished job needs it. Models that were trained on it stay."""
    parts.store.datasets.delete(id)
    free_storage(parts.store)
