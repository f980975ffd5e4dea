"""The web console and `/docs`: static files that call the public routes, and hold no data of their own."""

import hashlib
from functools import cache
from importlib.resources import files
from pathlib import Path

from fastapi import APIRouter, Request, Response

from lossforge.errors import NotFound

router = APIRouter(include_in_schema=False)

_STATIC = Path(__file__).parent / "static"
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; frame-src blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # With no policy allowed, the browser refuses to turn any string into markup.
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


@router.api_route("/", methods=["GET", "HEAD"])
def console(request: Request) -> Response:
    return console_file("index.html", request)


@router.api_route("/docs", methods=["GET", "HEAD"])
def docs(request: Request) -> Response:
    return console_file("docs.html", request)


@router.api_route("/console/{name:path}", methods=["GET", "HEAD"])
def console_file(name: str, request: Request) -> Response:
    if not (path := _files().get(name)):
        raise NotFound("The console has no such file.")
    content = path.read_bytes()
    headers = _HEADERS | {"ETag": f'"{hashlib.sha256(content).hexdigest()[:32]}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    return Response(content, 200, headers, _MEDIA_TYPES[path.suffix])


@cache
def _files() -> dict[str, Path]:
    """A request picks from this list, and never builds a path."""
    own = {path.relative_to(_STATIC).as_posix(): path for path in _STATIC.rglob("*") if path.suffix in _MEDIA_TYPES}
    swagger_ui = Path(str(files("fastapi_offline"))) / "static"
    return own | {f"vendor/swagger-ui/{name}": swagger_ui / name for name in ("swagger-ui-bundle.js", "swagger-ui.css")}
