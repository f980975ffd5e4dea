"""What the route files share: who may call, paging, and JSON bodies."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Depends, Query, Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer, SecurityScopes
from starlette.datastructures import MutableHeaders

from lossforge.api.parts import Parts
from lossforge.errors import InvalidInput
from lossforge.schemas.keys import Key
from lossforge.web.bodies import read_body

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


class _JsonRequest(Request):
    """A bounded body that is taken as JSON whatever its Content-Type, since `curl -d` sends a form's."""

    async def body(self) -> bytes:
        if not hasattr(self, "_body"):
            self._body = await read_body(self, JSON_BYTES)
        return self._body

    async def json(self) -> Any:
        if not hasattr(self, "_json"):
            try:
                # Unlike the standard library, this refuses NaN and half surrogate pairs, which no database takes.
                self._json = msgspec.json.decode(await self.body())
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                raise InvalidInput(f"The body must be JSON in UTF-8, and is not: {error}.") from None
        return self._json


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_json(request: Request) -> Response:
            # FastAPI reads a body before it runs dependencies, and a stranger's should not be read at all.
            await (await _parts(request)).access.identify(request.scope)
            MutableHeaders(scope=request.scope)["content-type"] = "application/json"
            request = _JsonRequest(request.scope, request.receive)
            await request.json()
            return await handle(request)

        return handle_json if self.body_field else handle


def resource(name: str) -> APIRouter:
    return APIRouter(prefix=f"/v1/{name}", tags=[name], route_class=_Route)
