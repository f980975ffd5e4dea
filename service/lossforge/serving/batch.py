"""The `batch` route's work. The answer starts once every row is scored, so a bad last row is an error."""

import asyncio
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from lossforge.runtime.pool import ProcessPool
from lossforge.scoring.files import score_file
from lossforge.serving.loaded import LoadedModel
from lossforge.serving.pooled import score_in_pool
from lossforge.serving.protocols.v1.schemas import BatchQuery
from lossforge.serving.request import naming_headers
from lossforge.settings import Settings
from lossforge.tables import MEDIA_TYPES, OutputFormat, Source
from lossforge.web.bodies import Body, spooled, unless_hung_up
from lossforge.web.replies import Reply

# Each batch uses every core. The others wait, spooled.
AT_ONCE = 2


class Batches:
    def __init__(self, pool: ProcessPool, settings: Settings) -> None:
        self._pool, self._settings = pool, settings
        self._turns = asyncio.Semaphore(AT_ONCE)

    async def respond(self, model: LoadedModel, query: BatchQuery, request: Request) -> Response:
        settings, format = self._settings, _format(request.headers.get("accept", ""))

        async def in_turn(body: Body[Path]) -> Reply:
            async with self._turns:
                return await score_in_pool(self._pool, model, partial(_score, body, query, format, settings))

        async with spooled(request, settings.scratch_dir, settings.limits.upload_bytes) as body:
            return (await unless_hung_up(request.receive, in_turn(body))).response()


def _score(body: Body[Path], query: BatchQuery, format: OutputFormat, settings: Settings, model: LoadedModel) -> Reply:
    answer = body.data.with_name("answer")
    written = score_file(
        model.predictor,
        Source(body.data, query.filename or body.filename, body.content_type, query.options),
        answer,
        format,
        keep=query.keep,
        reasons=query.reasons,
        direction=query.direction,
        output=query.output,
        question=query,
        limits=settings.limits,
        threads=settings.threads,
    )
    headers = naming_headers(model, written.warnings) | {
        "Lossforge-Rows": str(written.rows),
        "Content-Disposition": f'attachment; filename="predictions.{format}"',
    }
    return Reply(answer.open("rb"), MEDIA_TYPES[format], headers)


def _format(accept: str) -> OutputFormat:
    """The first that the header names."""
    named = [format for format in MEDIA_TYPES if format in accept.lower()]
    return min(named, key=accept.lower().index) if named else "csv"
