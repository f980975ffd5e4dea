"""What the route files share: who may call, paging, and JSON bodies."""

from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes

from lossforge.api.parts import Parts
from lossforge.schemas.keys import Key
from lossforge.web.bodies import Body, received

JSON_BYTES = 16 * 2**20

_bearer = HTTPBearer(scheme_name="key", description="An API key. The scope `admin` covers all.", auto_error=False)


async def _parts(request: Request) -> Parts:
    parts: Parts = request.app.state.parts
    return parts


Service = Annotated[Parts, Depends(_parts)]


async def _admit(needs: SecurityScopes, request: Request, parts: Service, _: Annotated[Any, Depends(_bearer)]) -> Key:
    return await parts.access.admit(request.scope, needs.scopes)


READ = Security(_admit, scopes=["read"])
PREDICT = Security(_admit, scopes=["predict"])
TRAIN = Security(_admit, scopes=["train"])
ADMIN = Security(_admit, scopes=["admin"])
# A key that may submit a job may also follow it.
READ_OR_TRAIN = Security(_admit, scopes=["read", "train"])

Limit = Annotated[int, Query(ge=1, le=1000, description="The most items to give.")]
Cursor = Annotated[str | None, Query(max_length=200, description="The `next` of the page before.")]

FILE = {"schema": {"type": "string", "format": "binary"}}
FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": "The file itself, or a form that holds it.",
        "content": {
            "application/octet-stream": FILE,
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"file": FILE["schema"]}, "required": ["file"]}
            },
        },
    }
}


def json_body(request: Request, parts: Parts) -> AbstractAsyncContextManager[Body[bytes | Path]]:
    """Taken as JSON whatever its Content-Type, since `curl -d` sends a form's. The pool parses it."""
    return received(request, parts.settings.scratch_dir, JSON_BYTES, forms=False)


def resource(name: str) -> APIRouter:
    return APIRouter(prefix=f"/v1/{name}", tags=[name])
