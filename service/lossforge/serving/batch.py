"""The `batch` route's work. The answer starts once every row is scored, so a bad last row is an error."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event
from typing import BinaryIO

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from lossforge.runtime.scratch import scratch
from lossforge.scoring.files import score_file
from lossforge.serving.loaded import LoadedModel
from lossforge.serving.protocols.v1.schemas import BatchQuery
from lossforge.serving.request import naming_headers
from lossforge.settings import Settings
from lossforge.tables import MEDIA_TYPES, OutputFormat, Source
from lossforge.web.bodies import spool

# Each batch uses every core. The others wait, spooled, which bounds memory and leaves online scoring its turn.
AT_ONCE = 2
SEND_BYTES = 2**20


class Batches:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = ThreadPoolExecutor(AT_ONCE, "batches")

    async def respond(self, model: LoadedModel, query: BatchQuery, request: Request) -> Response:
        settings, format, abandoned = self._settings, _format(request.headers.get("accept", "")), Event()

        def check_wanted(rows: int) -> None:
            if abandoned.is_set():
                raise ClientDisconnect

        with scratch(settings.scratch_dir) as directory:
            body = await spool(request, directory, settings.limits.upload_bytes)
            work = partial(
                score_file,
                model.predictor,
                Source(body.path, query.filename or body.filename, body.content_type, query.options),
                directory / "answer",
                format,
                keep=query.keep,
                reasons=query.reasons,
                direction=query.direction,
                output=query.output,
                limits=settings.limits,
                threads=settings.threads,
                progress=check_wanted,
            )
            # With the body read, the only message left is that the caller has gone.
            watcher = asyncio.ensure_future(request.receive())
            watcher.add_done_callback(lambda _: abandoned.set())
            try:
                scored = await asyncio.get_running_loop().run_in_executor(self._turns, work)
            finally:
                watcher.cancel()
            # The open file outlives its directory, so nothing stays behind however the sending ends.
            answer = (directory / "answer").open("rb")
            await asyncio.to_thread(body.path.unlink, missing_ok=True)
        headers = naming_headers(model, scored.warnings) | {
            "Lossforge-Rows": str(scored.rows),
            "Content-Length": str(os.fstat(answer.fileno()).st_size),
            "Content-Disposition": f'attachment; filename="predictions.{format}"',
        }
        return _FileAnswer(answer, headers, MEDIA_TYPES[format])


class _FileAnswer(StreamingResponse):
    def __init__(self, file: BinaryIO, headers: dict[str, str], media_type: str) -> None:
        super().__init__(iter(partial(file.read, SEND_BYTES), b""), headers=headers, media_type=media_type)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:
            await super().__call__(scope, receive, send)


def _format(accept: str) -> OutputFormat:
    """The first that the header names."""
    named = [format for format in MEDIA_TYPES if format in accept.lower()]
    return min(named, key=accept.lower().index) if named else "csv"
