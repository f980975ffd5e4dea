from typing import Annotated

from anyio import to_thread
from fastapi import Path, Query, Request

from lossforge.api.routing import ADMIN, FILE_BODY, READ, TRAIN, Cursor, Limit, Service, resource
from lossforge.operations.models import import_bundle, load_bundle
from lossforge.operations.upkeep import free_storage
from lossforge.runtime import logs
from lossforge.schemas.base import NAME_PATTERN
from lossforge.schemas.keys import Key
from lossforge.schemas.pages import Page
from lossforge.schemas.versions import ALIAS_PATTERN, MAX_VERSION, Alias, AliasMove, Model, Version, VersionSummary
from lossforge.web.bodies import spooled

router = resource("models")

Ref = Annotated[str, Path(description="`name` for the newest version, `name@3` or `name@alias`.", examples=["eta"])]
Name = Annotated[str, Path(pattern=NAME_PATTERN, examples=["eta"])]
AliasName = Annotated[str, Path(pattern=ALIAS_PATTERN, description="Starts with a letter.", examples=["production"])]


@router.get("", dependencies=[READ])
def list_models(parts: Service, limit: Limit = 100, cursor: Cursor = None) -> Page[Model]:
    """By name, each with its newest version."""
    return parts.store.models.page(limit, cursor)


@router.get("/{ref}", dependencies=[READ])
def get_model(ref: Ref, parts: Service) -> Version:
    """One version's spec, features, classes, metrics, learning curves and provenance."""
    return parts.store.models.get(ref)


@router.delete("/{ref}", status_code=204, dependencies=[ADMIN])
def delete_model(ref: Ref, parts: Service) -> None:
    """`name@3` deletes one version and `name` all of them. Refused while an alias or an unfinished job needs one."""
    parts.store.models.delete(ref)
    parts.scorers.invalidate()
    free_storage(parts.store)


@router.get("/{name}/versions", dependencies=[READ])
def list_versions(
    name: Name, parts: Service, limit: Limit = 100, cursor: Annotated[int | None, Query(ge=1, le=MAX_VERSION)] = None
) -> Page[VersionSummary]:
    """Newest first."""
    return parts.store.models.versions(name, limit, cursor)


@router.post("/{name}/versions", status_code=201, openapi_extra=FILE_BODY)
async def import_model(name: Name, request: Request, parts: Service, key: Annotated[Key, TRAIN]) -> Version:
    """Check an exported bundle, and add it as this model's next version."""
    async with spooled(request, parts.settings.scratch_dir, parts.settings.limits.memory_bytes) as body:
        version = await to_thread.run_sync(
            lambda: import_bundle(parts.store, name, body.path.read_bytes(), key.name), limiter=parts.exporting
        )
    parts.scorers.invalidate()
    return await to_thread.run_sync(parts.store.models.get, f"{name}@{version}")


@router.get("/{name}/aliases", dependencies=[READ])
def list_aliases(name: Name, parts: Service) -> Page[Alias]:
    """By name, on one page."""
    return Page(items=parts.store.models.aliases(name))


@router.put("/{name}/aliases/{alias}")
def move_alias(name: Name, alias: AliasName, move: AliasMove, parts: Service, key: Annotated[Key, ADMIN]) -> Alias:
    """Create or move an alias, atomically. Every API process follows within two seconds."""
    # Traffic must never be pointed at a bundle that will not load.
    load_bundle(parts.store.blobs, parts.store.models.resolve(f"{name}@{move.version}"))
    moved = parts.store.models.move_alias(name, alias, move.version, key.name)
    parts.scorers.invalidate()
    logs.note("alias moved", key_id=key.id, model=name, alias=alias, version=move.version)
    return moved


@router.delete("/{name}/aliases/{alias}", status_code=204, dependencies=[ADMIN])
def delete_alias(name: Name, alias: AliasName, parts: Service) -> None:
    """The version that it pointed at stays."""
    parts.store.models.delete_alias(name, alias)
    parts.scorers.invalidate()
