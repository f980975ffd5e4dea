"""An answer that is ready to send, whichever process made it."""

import os
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from starlette.responses import Response, StreamingResponse
from starlette.types import Receive, Scope, Send

from lossforge.runtime.scratch import scratch
from lossforge.web.disk import on_disk_thread

PIECE_BYTES = 2**20


class Reply(NamedTuple):
    body: bytes | BinaryIO
    media_type: str = "application/json"
    headers: Mapping[str, str] = {}
    status: int = 200

    def spilled(self, scratch_dir: Path) -> "Reply":
        """A large body goes to a file, so that it takes no memory while a slow caller reads it."""
        if not isinstance(self.body, bytes) or len(self.body) <= PIECE_BYTES:
            return self
        with scratch(scratch_dir) as directory:
            (directory / "answer").write_bytes(self.body)
            # The open file outlives its directory, so nothing stays behind however the sending ends.
            return self._replace(body=(directory / "answer").open("rb"))

    def response(self) -> Response:
        if isinstance(self.body, bytes):
            return Response(self.body, self.status, self.headers, self.media_type)
        return _FileAnswer(self.body, self)


class _FileAnswer(StreamingResponse):
    def __init__(self, file: BinaryIO, reply: Reply) -> None:
        headers = {**reply.headers, "Content-Length": str(os.fstat(file.fileno()).st_size)}
        super().__init__(self._pieces(), reply.status, headers, reply.media_type)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            await on_disk_thread(self._file.close)

    async def _pieces(self) -> AsyncIterator[bytes]:
        while piece := await on_disk_thread(self._file.read, PIECE_BYTES):
            yield piece
