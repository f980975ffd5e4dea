"""Writing an answer so that a failure leaves no part of it behind."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from lossforge.client.bodies import FilePath

Destination = FilePath | IO[bytes]


@contextmanager
def saving(destination: Destination) -> Iterator[IO[bytes]]:
    """A draft that can be rewound. It reaches `destination` only if the block ends well."""
    with ExitStack() as stack:
        if isinstance(destination, str | os.PathLike):
            path = Path(destination).expanduser()
            # A device or a pipe must be written to, never replaced. /dev/stdout may lead to a file, yet is one too.
            if not path.exists() or (path.is_file() and path.parent != Path("/dev")):
                yield stack.enter_context(_replacing(path))
                return
            destination = stack.enter_context(path.open("ab"))
        draft = stack.enter_context(tempfile.TemporaryFile())
        yield draft
        draft.seek(0)
        shutil.copyfileobj(draft, destination)
        destination.flush()


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    target = path.resolve()
    draft = target.with_name(f".lossforge-{secrets.token_hex(6)}.part")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise type(error)(error.errno, error.strerror, str(path)) from None
    try:
        with file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
