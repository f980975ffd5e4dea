"""Every failure, whatever raised it, leaves as `{"error": {"code", "message", "param"}}`."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from lossforge.errors import (
    InvalidInput,
    LossforgeError,
    TooManyRequests,
    Unauthorized,
    Unavailable,
)
from lossforge.runtime import failures
from lossforge.web.json_bodies import InvalidFields
from lossforge.web.validation import explain_invalid


def as_error(raised: Exception) -> LossforgeError:
    if isinstance(raised, ClientDisconnect):
        return LossforgeError("The connection closed before the whole body arrived.")
    return failures.as_error(raised)


def headers_of(error: LossforgeError) -> dict[str, str]:
    if isinstance(error, Unauthorized):
        return {"WWW-Authenticate": "Bearer"}
    if isinstance(error, TooManyRequests):
        return {"Retry-After": str(error.retry_after)}
    return {"Retry-After": "1"} if isinstance(error, Unavailable) else {}


def error_response(raised: Exception) -> Response:
    error = as_error(raised)
    return _response(error.status, error.code, error.message, error.param, headers_of(error))


def install_error_handlers(app: FastAPI) -> None:
    for kind in (LossforgeError, OSError, ClientDisconnect, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _handle)
    # Starlette answers with this one and then raises again, up to `Observe`, which logs the cause.
    app.add_exception_handler(Exception, _pass_on)


async def _handle(request: Request, raised: Exception) -> Response:
    if isinstance(raised, RequestValidationError):
        return error_response(InvalidInput(*explain_invalid(raised.errors(), request)))
    if isinstance(raised, InvalidFields):
        return error_response(InvalidInput(*explain_invalid(raised.findings, request)))
    if isinstance(raised, HTTPException):
        status = HTTPStatus(raised.status_code)
        message = str(raised.detail)
        if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
            message = f"There is no route {request.method} {request.scope['path'][:200]}. /openapi.json lists them."
        return _response(status, status.name.lower(), message, None, raised.headers)
    return error_response(raised)


async def _pass_on(request: Request, raised: Exception) -> Response:
    raise raised


def _response(status: int, code: str, message: str, param: str | None, headers: Mapping[str, str] | None) -> Response:
    error: dict[str, Any] = {"code": code, "message": _printable(message), "param": param and _printable(param)}
    return JSONResponse({"error": error}, status, headers)


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
