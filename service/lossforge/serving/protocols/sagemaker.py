"""A SageMaker inference container: CSV without a header or libsvm in, and one prediction a line out."""

from collections.abc import Sequence
from typing import Any

from fastapi import APIRouter, Request, Response, params

from lossforge.schemas.tables import ReadOptions
from lossforge.serving.online import Online
from lossforge.serving.protocols.v1 import codecs
from lossforge.serving.protocols.v1.schemas import PredictQuery
from lossforge.serving.request import ScoringRequest, naming_headers
from lossforge.tables import Source
from lossforge.web.replies import Reply

_QUERY = PredictQuery()
_CSV = ReadOptions(format="csv", delimiter="comma", header=False, skip_rows=0)


def routes(online: Online, model: str, guarded: Sequence[params.Depends]) -> APIRouter:
    router = APIRouter(tags=["sagemaker"])

    @router.get("/ping")
    async def ping() -> Response:
        return Response()

    @router.get("/execution-parameters")
    async def execution_parameters() -> dict[str, Any]:
        # Batch transform allows 100 MB in flight.
        megabytes = max(1, min(6, online.limits.online_bytes // 2**20))
        return {"MaxConcurrentTransforms": 2, "BatchStrategy": "MULTI_RECORD", "MaxPayloadInMB": megabytes}

    # The second is where boto3 posts when its `endpoint_url` is this server.
    @router.post("/invocations", dependencies=guarded)
    @router.post("/endpoints/{endpoint}/invocations", dependencies=guarded)
    async def invocations(request: Request) -> Response:
        return await online.respond(invoke, model, request)

    return router


def invoke(request: ScoringRequest) -> Reply:
    if not request.body:
        return Reply(b"", "text/csv", status=204)
    if request.media_type() == "text/csv":
        names = [field.name for field in request.model.predictor.fields]
        cells = request.read_file(Source(request.body, None, request.header(b"content-type"), _CSV, names=names))
    else:
        cells = codecs.read_table(_QUERY, request)
    if "application/json" in (kind.partition(";")[0].strip() for kind in request.header(b"accept").lower().split(",")):
        return codecs.answer(_QUERY, request, cells)
    lines = "".join(f"{','.join(map(repr, row))}\n" for row in request.score(cells).predictions.tolist())
    return Reply(lines.encode(), "text/csv", naming_headers(request.model, request.notes.warnings()))
