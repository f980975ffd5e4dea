"""Putting one API process together."""

import gc
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version
from types import FrameType

from fastapi import Depends, FastAPI
from starlette.types import ASGIApp, Scope

from lossforge.api import console
from lossforge.api.openapi import DocumentedApp
from lossforge.api.parts import Parts
from lossforge.api.routes import contents, datasets, health, jobs, keys, losses, models
from lossforge.api.routing import PREDICT
from lossforge.operations.upkeep import repeat, sweep
from lossforge.operations.webhooks import deliver_due
from lossforge.runtime import logs
from lossforge.serving.batch import Batches
from lossforge.serving.fast_path import FastPath
from lossforge.serving.loaded import warm
from lossforge.serving.online import Online
from lossforge.serving.protocols.v1.routes import scoring_routes
from lossforge.serving.protocols.v2.routes import open_routes
from lossforge.settings import read_settings
from lossforge.web.errors import install_error_handlers
from lossforge.web.observe import Observe
from lossforge.web.validation import refuse_unknown_parameters

_WEBHOOK_SENDERS = 4


def create_app() -> ASGIApp:
    """What uvicorn calls, in each process."""
    settings = read_settings()
    logs.configure(settings.log_level)
    parts = Parts(settings)
    app = DocumentedApp(
        title="Lossforge",
        version=version("lossforge"),
        summary="Train XGBoost models on the loss a business really has, and serve them.",
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        dependencies=[Depends(refuse_unknown_parameters)],
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.parts = parts
    install_error_handlers(app)
    for routes in (datasets, losses, jobs, models, contents, keys, health, console):
        app.include_router(routes.router)

    async def ready() -> None:
        await health.check_readiness(parts)

    async def guard(scope: Scope) -> None:
        await parts.access.admit(scope, ("predict",))

    online = Online(parts.scorers, parts.pool, settings)
    app.include_router(open_routes(ready))
    app.include_router(scoring_routes(online, Batches(parts.pool, settings)), dependencies=[PREDICT])
    return Observe(FastPath(app, online, guard))


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    parts: Parts = app.state.parts
    warm()
    gc.freeze()  # Full collections would otherwise walk every library's objects, in the middle of a request.
    # A busy thread gives way to the event loop after this long; the default is 5 ms.
    sys.setswitchinterval(0.001)
    stop = threading.Event()
    # Scoring needs neither, so the service is ready without them.
    parts.pool.start()
    threading.Thread(target=app.openapi, name="documenting", daemon=True).start()
    repeat("sweeping", partial(sweep, parts.store), parts.settings.sweep_seconds, stop)
    for _ in range(_WEBHOOK_SENDERS if parts.settings.webhook_hosts else 0):
        repeat("sending webhooks", partial(deliver_due, parts.store), 1, stop)
    for number in (signal.SIGINT, signal.SIGTERM):
        if callable(stop_server := signal.getsignal(number)):
            signal.signal(number, partial(_stop_waiting, parts, stop_server))
    logs.note("ready")
    yield
    stop.set()
    parts.store.close()
    logs.flush()


def _stop_waiting(parts: Parts, stop_server: Callable[..., object], number: int, frame: FrameType | None) -> None:
    """The server finishes every request before it stops, so long polls and event streams must end themselves."""
    parts.watcher.closing = True
    stop_server(number, frame)
