"""The routes under /v1 that score."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Request, Response

from lossforge.serving.batch import Batches
from lossforge.serving.online import Online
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
from lossforge.tables import MEDIA_TYPES

PREDICT = "/v1/models/{ref}/predict"
Ref = Annotated[str, Path(description="`name` for the newest version, `name@3` or `name@alias`.", examples=["eta"])]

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


def scoring_routes(online: Online, batches: Batches) -> APIRouter:
    """These check no key. Whoever includes them does."""
    router = APIRouter()
    post = partial(router.post, tags=["scoring"], openapi_extra=TABLE_BODY)

    @post(PREDICT, response_model=Predictions, summary="Score rows")
    async def predict(ref: Ref, query: Annotated[PredictQuery, Query()], request: Request) -> Response:
        """Columns are found by name. The predictions are in the rows' order."""
        return await online.respond(partial(codecs.predict, query), ref, request)

    @post("/v1/models/{ref}/batch", response_class=Response, responses={200: _FILE}, summary="Score a file")
    async def batch(ref: Ref, query: Annotated[BatchQuery, Query()], request: Request) -> Response:
        """A file of any size in, and a file out. Either every row is scored or the answer is an error."""
        return await batches.respond(await online.cache.get(ref), query, request)

    @post("/v1/models/{ref}/explain", response_model=Explanation, summary="Explain rows")
    async def explain(ref: Ref, query: Annotated[TableQuery, Query()], request: Request) -> Response:
        """Exact TreeSHAP values: for each row, `base` and the contributions add up to its margin."""
        return await online.respond(partial(codecs.explain, query), ref, request)

    router.include_router(v2_routes(online))
    return router
