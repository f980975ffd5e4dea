"""What FastAPI cannot know about the routes: the shape of our errors, and that any one listed scope will do."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.models import Example
from pydantic import TypeAdapter

from lossforge.schemas.pages import ErrorBody

_ERRORS = {
    "401": "No key, or one that is unknown or revoked.",
    "403": "The key lacks the scope.",
    "404": "There is no such data set, job, model, loss or key.",
    "409": "It conflicts with what exists.",
    "413": "The body is past a limit.",
    "422": "The input cannot work. The message says why.",
    "429": "The key is past its rate or its queued jobs. See Retry-After.",
    "503": "The database or the blob store is away, or a stored file is damaged.",
    "507": "The disk is full. Nothing was saved.",
}


_REFERENCE = "#/components/schemas/{model}"


def takes(kind: Any, examples: Mapping[str, Example] | None = None) -> dict[str, Any]:
    """The `openapi_extra` of a route that has the pool parse its JSON body."""
    schema = TypeAdapter(kind).json_schema(ref_template=_REFERENCE)
    if isinstance(kind, type):
        schema = {
            "$ref": _REFERENCE.format(model=kind.__name__),
            "$defs": schema.pop("$defs", {}) | {kind.__name__: schema},
        }
    content = {"schema": schema, **({"examples": examples} if examples else {})}
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


class DocumentedApp(FastAPI):
    _finished: dict[str, Any] | None = None

    def openapi(self) -> dict[str, Any]:
        if self._finished is None:
            self._finished = _finish(super().openapi())
        return self._finished


def _finish(document: dict[str, Any]) -> dict[str, Any]:
    schemas = document["components"]["schemas"]
    error = ErrorBody.model_json_schema(ref_template=_REFERENCE)
    schemas.update(error.pop("$defs"), ErrorBody=error)
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)
    for path, operations in document["paths"].items():
        # The Open Inference Protocol has its own shape for errors.
        shape = {"type": "object"} if path.startswith("/v2") else {"$ref": "#/components/schemas/ErrorBody"}
        for method, operation in operations.items():
            for content in operation.get("requestBody", {}).get("content", {}).values():
                schemas.update(content["schema"].pop("$defs", {}))
            scopes = [scope for need in operation.get("security", []) for scope in need["key"]]
            if scopes:
                operation["security"] = [{"key": [scope]} for scope in scopes]
                needed = " or ".join(f"`{scope}`" for scope in scopes)
                operation["description"] = f"{operation.get('description', '')}\n\nScope: {needed}.".strip()
            operation["responses"].pop("422", None)
            for status in _statuses(path, method, operation):
                content = {"application/json": {"schema": shape}}
                operation["responses"].setdefault(status, {"description": _ERRORS[status], "content": content})
    return document


def _statuses(path: str, method: str, operation: dict[str, Any]) -> list[str]:
    guarded, has_body = "security" in operation, "requestBody" in operation
    applies = {
        "401": guarded,
        "403": guarded,
        "404": "{" in path,
        "409": method != "get" or path.endswith("/output"),
        "413": has_body,
        "422": has_body or "parameters" in operation,
        "429": guarded,
        "503": guarded or "ready" in path,
        "507": method != "get",
    }
    return [status for status in _ERRORS if applies[status]]
