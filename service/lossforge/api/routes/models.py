from typing import Annotated

from fastapi import Path, Query, Request, Response

from lossforge.api.openapi import takes
from lossforge.api.routing import ADMIN, FILE_BODY, READ, TRAIN, Cursor, Limit, Service, json_body, resource
from lossforge.api.work import models as work
from lossforge.operations.upkeep import free_storage
from lossforge.schemas.base import NAME_PATTERN
from lossforge.schemas.keys import Key
from lossforge.schemas.pages import Page
from lossforge.schemas.versions import ALIAS_PATTERN, MAX_VERSION, Alias, AliasMove, Model, Version, VersionSummary
from lossforge.web.bodies import spooled

router = resource("models")

Ref = Annotated[str, Path(description="`name` for the newest version, `name@3` or `name@alias`.", examples=["eta"])]
Name = Annotated[str, Path(pattern=NAME_PATTERN, examples=["eta"])]
AliasName = Annotated[str, Path(pattern=ALIAS_PATTERN, description="Starts with a letter.", examples=["production"])]


@router.get("", dependencies=[READ], response_model=Page[Model])
async def list_models(parts: Service, limit: Limit = 100, cursor: Cursor = None) -> Response:
    """By name, each with its newest version."""
    return await parts.lanes.records.respond(work.page, limit, cursor)


@router.get("/{ref}", dependencies=[READ], response_model=Version)
async def get_model(ref: Ref, parts: Service) -> Response:
    """One version's spec, features, classes, metrics, learning curves and provenance."""
    return await parts.lanes.records.respond(work.get, ref)


@router.delete("/{ref}", status_code=204, dependencies=[ADMIN])
def delete_model(ref: Ref, parts: Service) -> None:
    """`name@3` deletes one version and `name` all of them. Refused while an alias or an unfinished job needs one."""
    parts.store.models.delete(ref)
    parts.scorers.invalidate()
    free_storage(parts.store)


@router.get("/{name}/versions", dependencies=[READ], response_model=Page[VersionSummary])
async def list_versions(
    name: Name, parts: Service, limit: Limit = 100, cursor: Annotated[int | None, Query(ge=1, le=MAX_VERSION)] = None
) -> Response:
    """Newest first."""
    return await parts.lanes.records.respond(work.versions, name, limit, cursor)


@router.post("/{name}/versions", status_code=201, response_model=Version, openapi_extra=FILE_BODY)
async def import_model(
    name: Name,
    request: Request,
    parts: Service,
    key: Annotated[Key, TRAIN],
    filename: Annotated[str | None, Query(description="Taken as on every route with a file, but not needed.")] = None,
) -> Response:
    """Check an exported bundle, and add it as this model's next version."""
    async with spooled(request, parts.settings.scratch_dir, parts.settings.limits.memory_bytes) as body:
        response = await parts.lanes.bundles.respond(work.add_version, name, body.data, key.name)
    parts.scorers.invalidate()
    return response


@router.get("/{name}/aliases", dependencies=[READ])
def list_aliases(name: Name, parts: Service) -> Page[Alias]:
    """By name, on one page."""
    return Page(items=parts.store.models.aliases(name))


@router.put("/{name}/aliases/{alias}", response_model=Alias, openapi_extra=takes(AliasMove))
async def move_alias(
    name: Name, alias: AliasName, request: Request, parts: Service, key: Annotated[Key, ADMIN]
) -> Response:
    """Create or move an alias, atomically. Every API process follows within two seconds."""
    # Not in the lane of bundles: a rollback must not wait behind exports.
    async with json_body(request, parts) as body:
        response = await parts.lanes.records.respond(work.move_alias, name, alias, body.data, key)
    parts.scorers.invalidate()
    return response


@router.delete("/{name}/aliases/{alias}", status_code=204, dependencies=[ADMIN])
def delete_alias(name: Name, alias: AliasName, parts: Service) -> None:
    """The version that it pointed at stays."""
    parts.store.models.delete_alias(name, alias)
    parts.scorers.invalidate()
