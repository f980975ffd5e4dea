"""MLflow's scoring server: its four JSON forms, CSV with a header, or Parquet."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response, params
from fastapi.responses import PlainTextResponse

from lossforge.errors import InvalidInput
from lossforge.runtime.arrays import Array, Floats
from lossforge.serving.online import Online
from lossforge.serving.places import Place
from lossforge.serving.protocols.errors import errors_as, route_answering
from lossforge.serving.protocols.v1 import codecs
from lossforge.serving.protocols.v1.schemas import PredictQuery
from lossforge.serving.request import ScoringRequest
from lossforge.web.replies import Reply

INPUT_KEYS = ("dataframe_split", "dataframe_records", "instances", "inputs")
_CODES = {401: "UNAUTHENTICATED", 413: "BAD_REQUEST", 400: "BAD_REQUEST", 422: "BAD_REQUEST"}
_error = errors_as(lambda error: {"error_code": _CODES.get(error.status, "INTERNAL_ERROR"), "message": error.message})


def routes(online: Online, model: str, guarded: Sequence[params.Depends]) -> APIRouter:
    router = APIRouter(tags=["mlflow"], route_class=route_answering(_error), default_response_class=PlainTextResponse)

    @router.get("/ping")
    @router.get("/health")
    async def ping() -> str:
        return "\n"

    @router.get("/version")
    async def release() -> str:
        return version("lossforge")

    @router.post("/invocations", dependencies=guarded)
    async def invocations(request: Request) -> Response:
        return await online.respond(invoke, model, request)

    return router


def invoke(request: ScoringRequest) -> Reply:
    request.needs(Place.THREAD)
    if request.media_type() != "application/json":
        return codecs.answer(PredictQuery(), request, codecs.read_table(PredictQuery(), request))
    message = request.parse_json(request.body)
    given = [key for key in INPUT_KEYS if isinstance(message, dict) and key in message]
    if len(given) != 1:
        raise InvalidInput(f"The body must be a JSON object with exactly one of: {', '.join(INPUT_KEYS)}.")
    try:
        query = PredictQuery.model_validate(message.get("params") or {})
    except ValueError:
        raise InvalidInput(
            "`params` takes `output`, `reasons`, `direction`, `quantiles` and `above`, as `predict` does.", "params"
        ) from None
    return codecs.answer(query, request, _read(request, given[0], message[given[0]]))


def _read(request: ScoringRequest, key: str, data: Any) -> Floats:
    if key == "dataframe_split":
        return _read_split(request, data)
    if isinstance(data, dict):
        # A bare value is a column of one row.
        return request.read_columns({name: each if isinstance(each, list) else [each] for name, each in data.items()})
    if isinstance(data, list) and all(isinstance(row, dict) for row in data):
        return request.read_rows(data)
    return request.read_matrix(_matrix(data, key))


def _read_split(request: ScoringRequest, split: Any) -> Floats:
    if not isinstance(split, dict) or not isinstance(split.get("columns", []), list):
        raise InvalidInput(
            "`dataframe_split` must be an object with the lists `columns` and `data`.", "dataframe_split"
        )
    names = split.get("columns", [])
    matrix = _matrix(split.get("data"), "dataframe_split.data", len(names))
    # pandas numbers the columns of a frame that has no names.
    if names == list(range(len(names))):
        return request.read_matrix(matrix)
    name, count = Counter(map(str, names)).most_common(1)[0]
    if count > 1:
        raise InvalidInput(f"The column {name[:200]!r} is given twice. Send each once.", name[:200])
    return request.read_columns(dict(zip(map(str, names), matrix.T.tolist(), strict=True)))


def _matrix(rows: Any, param: str, width: int = 0) -> Array:
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise InvalidInput(f"`{param}` must be a list of rows, each a list of values.", param)
    width = width or (len(rows[0]) if rows else 0)
    for number, row in enumerate(rows, 1):
        if len(row) != width:
            raise InvalidInput(f"Row {number} of `{param}` has {len(row)} values, not {width}.", param)
    return np.fromiter((value for row in rows for value in row), object, len(rows) * width).reshape(len(rows), width)
