"""Request bodies, read under a limit: whole into memory, or streamed to a file."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from anyio import to_thread
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from lossforge.errors import InvalidInput, TooLarge
from lossforge.runtime.scratch import scratch

_WRITE_BYTES = 4 * 2**20


@dataclass(frozen=True)
class Spooled:
    path: Path
    filename: str | None
    content_type: str | None


async def read_body(request: Request, limit: int) -> bytes:
    return b"".join([chunk async for chunk in _chunks(request, limit)])


async def spool(request: Request, directory: Path, limit: int) -> Spooled:
    """Write the body, or the one file of a multipart body, to a new file in `directory`."""
    content_type = request.headers.get("content-type")
    media_type, options = parse_options_header(content_type)
    form = _OneFileForm(options.get(b"boundary")) if media_type.lower() == b"multipart/form-data" else None
    path = directory / "body"
    pending: list[bytes | memoryview] = []
    waiting = 0
    with path.open("xb") as file:
        async for chunk in _chunks(request, limit):
            pending += form.feed(chunk) if form else [chunk]
            waiting += len(chunk)
            if waiting >= _WRITE_BYTES:
                await to_thread.run_sync(file.writelines, pending)
                pending, waiting = [], 0
        await to_thread.run_sync(file.writelines, pending)
    return form.finish(path) if form else Spooled(path, None, content_type)


@asynccontextmanager
async def spooled(request: Request, scratch_dir: Path, limit: int) -> AsyncIterator[Spooled]:
    """`spool` into a scratch directory of its own, which is removed off the event loop: large files go slowly."""
    stack = ExitStack()
    try:
        yield await spool(request, stack.enter_context(scratch(scratch_dir)), limit)
    finally:
        await to_thread.run_sync(stack.close)


async def _chunks(request: Request, limit: int) -> AsyncIterator[bytes]:
    declared = int(request.headers.get("content-length", 0))
    received = 0
    if declared <= limit:
        async for chunk in request.stream():
            received += len(chunk)
            if received > limit:
                break
            yield chunk
    if max(declared, received) > limit:
        raise TooLarge(f"The body is larger than this route's limit of {limit:,} bytes. Send less at a time.")


class _OneFileForm:
    """Passes on the bytes of a form's one part as they arrive. Starlette's parser would keep a copy of its own."""

    def __init__(self, boundary: bytes | None) -> None:
        if not boundary or len(boundary) > 200:
            raise InvalidInput("The multipart Content-Type has no usable boundary. Let your client set that header.")
        self._parts = 0
        self._ended = False
        self._pieces: list[bytes | memoryview] = []
        self._parser = MultipartParser(
            boundary,
            {
                "on_part_begin": self._begin,
                "on_header_field": lambda data, start, end: self._add_to_head(data[start:end]),
                "on_header_value": lambda data, start, end: self._add_to_head(data[start:end], value=True),
                "on_header_end": self._end_header,
                "on_part_data": lambda data, start, end: self._pieces.append(memoryview(data)[start:end]),
                "on_end": self._end,
            },
        )
        self._name, self._value = b"", b""
        self._headers: dict[bytes, str] = {}

    def feed(self, chunk: bytes) -> list[bytes | memoryview]:
        self._pieces = []
        try:
            self._parser.write(chunk)
        except FormParserError:
            raise InvalidInput("The multipart body is malformed. Send the file itself as the body instead.") from None
        return self._pieces

    def finish(self, path: Path) -> Spooled:
        if not self._parts or not self._ended:
            raise InvalidInput("The multipart body holds no complete file. Send one, in a field named `file`.", "file")
        filename = parse_options_header(self._headers.get(b"content-disposition"))[1].get(b"filename")
        return Spooled(
            path, filename.decode(errors="replace") if filename else None, self._headers.get(b"content-type")
        )

    def _begin(self) -> None:
        self._parts += 1
        if self._parts > 1:
            raise InvalidInput("Send one file and no other form field. Options go in the query string.", "file")

    def _add_to_head(self, piece: bytes, value: bool = False) -> None:
        if value:
            self._value += piece
        else:
            self._name += piece

    def _end_header(self) -> None:
        self._headers[self._name.lower()] = self._value.decode("latin-1")
        self._name, self._value = b"", b""

    def _end(self) -> None:
        self._ended = True
