from typing import Annotated

from anyio import to_thread
from fastapi import Request, Response

from lossforge.api.openapi import takes
from lossforge.api.routing import ADMIN, Cursor, Limit, Service, json_body, resource
from lossforge.api.work import keys as work
from lossforge.schemas.keys import Key, KeySpec, NewKey
from lossforge.schemas.pages import Page

router = resource("keys")


@router.post("", status_code=201, response_model=NewKey, openapi_extra=takes(KeySpec))
async def create_key(request: Request, parts: Service, key: Annotated[Key, ADMIN]) -> Response:
    """The answer holds the secret, which cannot be shown again."""
    async with json_body(request, parts) as body:
        return await parts.lanes.records.respond(work.create, body.data, key)


@router.get("", dependencies=[ADMIN])
def list_keys(parts: Service, limit: Limit = 100, cursor: Cursor = None) -> Page[Key]:
    """Newest first. The installation's own admin key is not among them."""
    return parts.store.keys.page(limit, cursor)


@router.delete("/{id}", status_code=204, dependencies=[ADMIN])
async def revoke_key(id: str, parts: Service) -> None:
    """Every API process refuses the key within two seconds."""
    await to_thread.run_sync(parts.store.keys.revoke, id)
    parts.access.forget(id)
