"""Request bodies, read under a limit: into memory while a budget lasts, and otherwise to a file."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, ClassVar, Generic, TypeVar, cast

from python_multipart.multipart import parse_options_header
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive

from lossforge.errors import TooLarge
from lossforge.runtime.scratch import scratch
from lossforge.web.disk import on_disk_thread
from lossforge.web.forms import OneFileForm

Data = TypeVar("Data", bound=bytes | Path, covariant=True)
Result = TypeVar("Result")

# What one body, and all of a process's bodies together, may hold in memory.
BODY_BYTES, BUDGET_BYTES = 4 * 2**20, 64 * 2**20


@dataclass(slots=True)
class Body(Generic[Data]):
    data: Data
    filename: str | None = None
    content_type: str | None = None


@asynccontextmanager
async def received(
    request: Request, scratch_dir: Path, limit: int, *, forms: bool = True, as_file: bool = False
) -> AsyncIterator[Body[bytes | Path]]:
    """The body, or with `forms` the one file of a multipart body. A file is in a directory of its own."""
    content_type = request.headers.get("content-type")
    media_type, options = parse_options_header(content_type)
    form = OneFileForm(options.get(b"boundary")) if forms and media_type.lower() == b"multipart/form-data" else None
    spool = _Spool(scratch_dir, form)
    try:
        async for chunk in _chunks(request, limit):
            await spool.add(chunk)
        data = await spool.finish(as_file)
        yield Body(data, *form.finish()) if form else Body(data, None, content_type)
    finally:
        await spool.close()


def spooled(request: Request, scratch_dir: Path, limit: int) -> AbstractAsyncContextManager[Body[Path]]:
    """As `received`, always to a file."""
    return cast(AbstractAsyncContextManager[Body[Path]], received(request, scratch_dir, limit, as_file=True))


async def unless_hung_up(receive: Receive, work: Awaitable[Result]) -> Result:
    """Cancels `work` if the caller goes. The body must have been read, so that no other message is left."""
    working, hung_up = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    hung_up.add_done_callback(lambda _: working.cancel())
    try:
        return await working
    except asyncio.CancelledError:
        if hung_up.done():
            raise ClientDisconnect from None
        raise
    finally:
        hung_up.cancel()


class _Spool:
    _held_by_all: ClassVar[int] = 0

    def __init__(self, scratch_dir: Path, form: OneFileForm | None) -> None:
        self._scratch_dir, self._form = scratch_dir, form
        self._chunks: list[bytes] = []
        self._held = 0
        self._file: BinaryIO | None = None
        self._cleanup = ExitStack()

    async def add(self, chunk: bytes) -> None:
        self._chunks.append(chunk)
        self._hold(self._held + len(chunk))
        if self._held > BODY_BYTES or _Spool._held_by_all > BUDGET_BYTES:
            await on_disk_thread(self._write)
            self._hold(0)

    async def finish(self, as_file: bool) -> bytes | Path:
        if self._file or as_file:
            path = await on_disk_thread(self._write)
            self._hold(0)
            return path
        return b"".join(await on_disk_thread(self._take) if self._form else self._take())

    async def close(self) -> None:
        self._hold(0)
        if self._file:
            await on_disk_thread(self._cleanup.close)  # A large file goes slowly.
        else:
            self._cleanup.close()

    def _hold(self, size: int) -> None:
        _Spool._held_by_all += size - self._held
        self._held = size

    def _take(self) -> list[bytes | memoryview]:
        """A form's parser is in Python, and some bodies make it go a byte at a time."""
        chunks, self._chunks = self._chunks, []
        return [piece for chunk in chunks for piece in (self._form.feed(chunk) if self._form else [chunk])]

    def _write(self) -> Path:
        if self._file is None:
            directory = self._cleanup.enter_context(scratch(self._scratch_dir))
            self._file = self._cleanup.enter_context((directory / "body").open("xb"))
        self._file.writelines(self._take())
        self._file.flush()
        return Path(self._file.name)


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
