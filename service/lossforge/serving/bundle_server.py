"""One exported model behind the scoring routes, with no database and no Redis."""

import gc
import hashlib
import hmac
import json
import os
import re
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.security import HTTPBearer
from prometheus_client import CONTENT_TYPE_LATEST
from starlette.types import ASGIApp, Scope

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput, NotFound, Unauthorized
from lossforge.runtime import logs
from lossforge.runtime.pool import ProcessPool
from lossforge.runtime.scratch import sweep_scratch
from lossforge.schemas.base import NAME_PATTERN
from lossforge.serving.batch import Batches
from lossforge.serving.cache import ScorerCache
from lossforge.serving.fast_path import FastPath
from lossforge.serving.loaded import LoadedModel, VersionKey, warm
from lossforge.serving.online import Online
from lossforge.serving.protocols.dialects import DIALECTS, Dialect
from lossforge.serving.protocols.v1.routes import scoring_routes
from lossforge.serving.protocols.v2.routes import open_routes
from lossforge.settings import Settings, read_settings
from lossforge.web.errors import install_error_handlers
from lossforge.web.metrics import exposition
from lossforge.web.observe import Observe
from lossforge.web.validation import refuse_unknown_parameters

PRELOAD = ["lossforge.serving.preload"]
_ORDERS = "_LOSSFORGE_BUNDLE_SERVER"


class OneBundle:
    """Answers to the name that it was trained under, to its file's name, and to `model`; always as version 1."""

    def __init__(self, path: Path) -> None:
        try:
            data = path.read_bytes()
        except OSError as error:
            raise InvalidInput(f"The bundle {path} cannot be read: {error.strerror}.", "bundle") from None
        self.bundle, self._packed = Bundle.from_bytes(data), data
        names = (self.bundle.card.spec.get("model"), path.stem, "model")
        self._names = [name for name in names if isinstance(name, str) and re.fullmatch(NAME_PATTERN, name)]
        self.key = VersionKey(self._names[0], 1, hashlib.sha256(data).hexdigest())

    def resolve(self, ref: str) -> VersionKey:
        if ref.removesuffix("@1") not in self._names:
            raise NotFound(f"There is no model {ref[:200]!r}. This server has one, {self.key.name!r}.", "ref")
        return self.key

    def load(self, key: VersionKey) -> LoadedModel:
        return LoadedModel(key, self.bundle, self._packed)


def configure(path: Path, *, key: str | None, dialect: Dialect | None = None) -> None:
    """Check the bundle, and tell `create_app`, in this process and its children, what to serve."""
    OneBundle(path)
    os.environ[_ORDERS] = json.dumps({"path": str(path.absolute()), "key": key, "dialect": dialect})


def create_app() -> ASGIApp:
    """What uvicorn calls, in each process."""
    settings, orders = read_settings(), json.loads(os.environ[_ORDERS])
    logs.configure(settings.log_level)
    app = bundle_app(Path(orders.pop("path")), settings, **orders)
    # As in the service: no full collection walks the libraries, and a busy thread soon gives way to the event loop.
    gc.freeze()
    sys.setswitchinterval(0.001)
    logs.note("ready")
    return app


def bundle_app(
    path: Path, settings: Settings, *, key: str | None, dialect: Dialect | None = None, pool: ProcessPool | None = None
) -> ASGIApp:
    """With `key` None, anyone who reaches the server may score."""
    source = OneBundle(path)
    # The pool starts with the first request that needs it, since many such servers never get one.
    preload = [*PRELOAD, DIALECTS[dialect].__module__] if dialect else PRELOAD
    pool = pool or ProcessPool(preload, settings.pool_budget, settings.log_level)
    online = Online(ScorerCache(source, settings.scorer_cache_bytes), pool, settings)
    sweep_scratch(settings.scratch_dir)
    warm()

    async def guard(scope: Scope) -> None:
        if key is not None:
            scheme, _, given = dict(scope["headers"]).get(b"authorization", b"").partition(b" ")
            if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), key.encode()):
                raise Unauthorized("Send this server's key as `Authorization: Bearer KEY`.")

    async def check_key(request: Request, _: Annotated[object, Depends(HTTPBearer(auto_error=False))]) -> None:
        await guard(request.scope)

    app = FastAPI(
        title=f"Lossforge: {source.key.name}",
        version=version("lossforge"),
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(refuse_unknown_parameters)],
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    install_error_handlers(app)
    guarded = [] if key is None else [Depends(check_key)]

    @app.get("/healthz")
    @app.get("/readyz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    app.include_router(open_routes())
    app.include_router(scoring_routes(online, Batches(pool, settings)), dependencies=guarded)
    app.include_router(_describing_routes(source), dependencies=guarded)
    if dialect:
        app.include_router(DIALECTS[dialect](online, source.key.name, guarded))
    return Observe(FastPath(app, online, guard))


def _describing_routes(source: OneBundle) -> APIRouter:
    router = APIRouter()

    @router.get("/v1/models/{ref}")
    def describe(ref: str) -> dict[str, Any]:
        key = source.resolve(ref)
        return {"name": key.name, "version": key.version, "sha256": key.sha256, **source.bundle.card.model_dump()}

    @router.get("/metrics", response_class=Response)
    def metrics() -> Response:
        return Response(exposition(), media_type=CONTENT_TYPE_LATEST)

    return router
