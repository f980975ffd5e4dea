from typing import Annotated

from anyio import to_thread
from fastapi import Response

from lossforge.api.routing import ADMIN, Cursor, Limit, Service, resource
from lossforge.runtime import logs
from lossforge.schemas.keys import Key, KeySpec, NewKey
from lossforge.schemas.pages import Page

router = resource("keys")


@router.post("", status_code=201)
def create_key(spec: KeySpec, response: Response, parts: Service, key: Annotated[Key, ADMIN]) -> NewKey:
    """The answer holds the secret, which cannot be shown again."""
    response.headers["Cache-Control"] = "no-store"
    new = parts.store.keys.add(spec, key.name)
    logs.note("key created", key_id=key.id, subject=new.id, scopes=new.scopes)
    return new


@router.get("", dependencies=[ADMIN])
def list_keys(parts: Service, limit: Limit = 100, cursor: Cursor = None) -> Page[Key]:
    """Newest first. The installation's own admin key is not among them."""
    return parts.store.keys.page(limit, cursor)


@router.delete("/{id}", status_code=204, dependencies=[ADMIN])
async def revoke_key(id: str, parts: Service) -> None:
    """Every API process refuses the key within two seconds."""
    await to_thread.run_sync(parts.store.keys.revoke, id)
    parts.access.forget(id)
