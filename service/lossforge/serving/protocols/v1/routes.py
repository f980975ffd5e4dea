"""The routes under /v1 that score."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Path, Query, Request, Response

from lossforge.runtime.scratch import scratch
from lossforge.serving.batch import Batches
from lossforge.serving.cache import ScorerCache
from lossforge.serving.online import Online, as_response
from lossforge.serving.protocols.v1 import codecs
from lossforge.serving.protocols.v1.schemas import (
    TABLE_BODY,
    BatchQuery,
    Explanation,
    Predictions,
    PredictQuery,
    TableQuery,
)
from lossforge.serving.protocols.v2.routes import v2_routes
from lossforge.serving.request import Reply, ScoringRequest
from lossforge.settings import Settings
from lossforge.tables import MEDIA_TYPES
from lossforge.web.bodies import spool

PREDICT = "/v1/models/{ref}/predict"
Ref = Annotated[str, Path(description="`name` for the newest version, `name@3` or `name@alias`.", examples=["eta"])]
AnyQuery = TypeVar("AnyQuery", bound=TableQuery)

_FILE: dict[str, Any] = {
    "description": "The id and kept columns, then the predictions, in the format that `Accept` names.",
    "content": {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in MEDIA_TYPES.values()},
    "headers": {
        "Lossforge-Model": {"schema": {"type": "string"}},
        "Lossforge-Version": {"schema": {"type": "integer"}},
        "Lossforge-Rows": {"schema": {"type": "integer"}},
        "Lossforge-Warnings": {"schema": {"type": "string"}, "description": "A JSON list."},
    },
}


def scoring_routes(cache: ScorerCache, settings: Settings) -> APIRouter:
    """These check no key. Whoever includes them does."""
    router, online, batches = APIRouter(), Online(cache, settings), Batches(settings)
    post = partial(router.post, tags=["scoring"], openapi_extra=TABLE_BODY)

    async def respond(
        codec: Callable[[AnyQuery, ScoringRequest], Reply], ref: str, query: AnyQuery, request: Request
    ) -> Response:
        if not request.headers.get("content-type", "").lower().startswith("multipart/"):
            return await online.respond(partial(codec, query), ref, request)
        with scratch(settings.scratch_dir) as directory:
            file = await spool(request, directory, online.limits.online_bytes)
            body = file.path.read_bytes()
        query = query.model_copy(update={"filename": query.filename or file.filename})
        headers = {b"content-type": (file.content_type or "").encode("latin-1")}
        return as_response(await online.answer(partial(codec, query), ref, body, headers))

    @post(PREDICT, response_model=Predictions, summary="Score rows")
    async def predict(ref: Ref, query: Annotated[PredictQuery, Query()], request: Request) -> Response:
        """Columns are found by name. The predictions are in the rows' order."""
        return await respond(codecs.predict, ref, query, request)

    @post("/v1/models/{ref}/batch", response_class=Response, responses={200: _FILE}, summary="Score a file")
    async def batch(ref: Ref, query: Annotated[BatchQuery, Query()], request: Request) -> Response:
        """A file of any size in, and a file out. Either every row is scored or the answer is an error."""
        return await batches.respond(await cache.get(ref), query, request)

    @post("/v1/models/{ref}/explain", response_model=Explanation, summary="Explain rows")
    async def explain(ref: Ref, query: Annotated[TableQuery, Query()], request: Request) -> Response:
        """Exact TreeSHAP values: for each row, `base` and the contributions add up to its margin."""
        return await respond(codecs.explain, ref, query, request)

    router.include_router(v2_routes(online))
    return router
