"""The routes under /v2."""

from collections.abc import Awaitable, Callable
from importlib.metadata import version as installed_version
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from lossforge.serving.loaded import LoadedModel
from lossforge.serving.online import Online
from lossforge.serving.protocols.errors import errors_as, route_answering
from lossforge.serving.protocols.v1.schemas import request_body
from lossforge.serving.protocols.v2.infer import infer

MODEL, VERSION = "/v2/models/{name}", "/v2/models/{name}/versions/{version}"
INFER, INFER_VERSION = f"{MODEL}/infer", f"{VERSION}/infer"

v2_error = errors_as(lambda error: {"error": error.message})

_INFER_BODY = request_body(
    {
        "type": "object",
        "required": ["inputs"],
        "properties": {"inputs": {"type": "array", "items": {"type": "object"}}},
    },
    {
        "inputs": [
            {"name": "age", "datatype": "FP64", "shape": [2], "data": [41, None]},
            {"name": "region", "datatype": "BYTES", "shape": [2], "data": ["north", "east"]},
        ]
    },
    "application/octet-stream",
)


class InferenceError(BaseModel):
    error: str


def v2_ref(name: str, version: str | None) -> str:
    return f"{name}@{version}" if version else name


def _router() -> APIRouter:
    refusal = {"model": InferenceError, "description": "The request was refused."}
    responses: dict[int | str, dict[str, Any]] = dict.fromkeys((401, 403, 404, 413, 422, 429, 503), refusal)
    return APIRouter(tags=["open inference protocol"], route_class=route_answering(v2_error), responses=responses)


def open_routes(ready: Callable[[], Awaitable[object]] | None = None) -> APIRouter:
    """The probes, which need no key. `ready` raises when the server is not."""
    router = _router()

    @router.get("/v2/health/live", summary="Whether the server runs")
    async def v2_live() -> dict[str, bool]:
        return {"live": True}

    @router.get("/v2/health/ready", summary="Whether the server can score")
    async def v2_ready() -> dict[str, bool]:
        if ready:
            await ready()
        return {"ready": True}

    return router


def v2_routes(online: Online) -> APIRouter:
    router, release = _router(), installed_version("lossforge")

    @router.get("/v2", summary="Describe the server")
    async def v2_server() -> dict[str, Any]:
        return {"name": "lossforge", "version": release, "extensions": ["binary_tensor_data"]}

    @router.get(MODEL, summary="Describe a model's tensors")
    async def v2_model(name: str) -> dict[str, Any]:
        return _describe(await online.cache.get(name))

    @router.get(VERSION, summary="Describe a version's tensors")
    async def v2_version(name: str, version: str) -> dict[str, Any]:
        return await v2_model(v2_ref(name, version))

    @router.get(f"{MODEL}/ready", summary="Load a model")
    async def v2_model_ready(name: str) -> dict[str, Any]:
        return {"name": (await online.cache.get(name)).name, "ready": True}

    @router.get(f"{VERSION}/ready", summary="Load a version")
    async def v2_version_ready(name: str, version: str) -> dict[str, Any]:
        return await v2_model_ready(v2_ref(name, version))

    @router.post(INFER, summary="Score tensors", openapi_extra=_INFER_BODY)
    async def v2_infer(name: str, request: Request) -> Response:
        """One tensor for each column, or one of [rows, columns] in the order that the model's description gives."""
        return await online.respond(infer, name, request)

    @router.post(INFER_VERSION, summary="Score tensors with a version or alias", openapi_extra=_INFER_BODY)
    async def v2_version_infer(name: str, version: str, request: Request) -> Response:
        return await v2_infer(v2_ref(name, version), request)

    return router


def _describe(model: LoadedModel) -> dict[str, Any]:
    def tensor(name: str, numeric: bool, width: int = 1) -> dict[str, Any]:
        return {"name": name, "datatype": "FP64" if numeric else "BYTES", "shape": [-1, width]}

    return {
        "name": model.name,
        "versions": [str(model.version)],
        "platform": "lossforge",
        "inputs": [tensor(field.name, field.type == "numeric") for field in model.predictor.fields],
        "outputs": [
            tensor("prediction", True, model.outputs),
            *([tensor("label", False)] if model.classes else []),
            tensor("margin", True, model.margins),
        ],
    }
