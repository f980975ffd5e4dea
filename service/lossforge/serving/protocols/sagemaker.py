"""A SageMaker inference container: CSV without a header or libsvm in, and one prediction a line out."""

from collections.abc import Sequence
from itertools import repeat
from typing import Any

import msgspec
from fastapi import APIRouter, Request, Response, params

from lossforge.schemas.tables import ReadOptions
from lossforge.serving.online import Online
from lossforge.serving.protocols.v1 import codecs
from lossforge.serving.protocols.v1.schemas import PredictQuery
from lossforge.serving.request import Scores, ScoringRequest, naming_headers
from lossforge.tables import Source
from lossforge.web.replies import Reply

_JSON, _JSON_LINES = "application/json", "application/jsonlines"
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
    accepted = (kind.partition(";")[0].strip() for kind in request.header(b"accept").lower().split(","))
    media_type = next((kind for kind in accepted if kind in (_JSON, _JSON_LINES)), "text/csv")
    if media_type == _JSON:
        return codecs.answer(_QUERY, request, cells)
    write = _json_lines if media_type == _JSON_LINES else _csv_lines
    return Reply(write(request.score(cells)), media_type, naming_headers(request.model, request.notes.warnings()))


def _csv_lines(scores: Scores) -> bytes:
    return "".join(f"{','.join(map(repr, row))}\n" for row in scores.predictions.tolist()).encode()


class _Line(msgspec.Struct, omit_defaults=True, gc=False):
    """Named as SageMaker's own algorithms name them."""

    score: float | list[float]
    predicted_label: str | None = None


def _json_lines(scores: Scores) -> bytes:
    lines = map(_Line, codecs.by_row(scores.predictions), scores.labels or repeat(None))
    return msgspec.json.Encoder().encode_lines(lines)
