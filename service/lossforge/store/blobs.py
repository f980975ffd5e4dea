"""Large files, in flat folders with names such as `datasets/ID`. This holds the interface and the local back end."""

import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from lossforge.errors import InvalidInput
from lossforge.settings import Settings
from lossforge.store.permissions import require_writable


class Blobs(Protocol):
    """A missing blob raises FileNotFoundError; a store that does not answer raises Unavailable."""

    def put(self, folder: str, name: str, data: bytes) -> None:
        """Write or replace one file. A reader sees all of it or none."""

    def move_in(self, folder: str, directory: Path) -> None:
        """Store every file in `directory`, which is the store's to use up."""

    def get(self, folder: str, name: str) -> bytes: ...

    def stream(self, folder: str, name: str) -> tuple[int, Iterator[bytes]]:
        """The file's size, and its bytes in pieces."""

    def fetch(self, folder: str, scratch: Path) -> Path:
        """A local directory of the folder's files, to read for as long as `scratch` lasts."""

    def delete(self, folder: str) -> None: ...

    def location(self, folder: str) -> str:
        """The path or URL at which another program can open the folder's files."""

    def check(self) -> None:
        """Cheap, and quick to give up."""

    def check_writable(self) -> None: ...

    def tidy(self) -> None:
        """Drop local copies that have not been used for a while."""


def open_blobs(settings: Settings) -> Blobs:
    url = urlsplit(settings.blob_url or "")
    if url.scheme == "s3":
        from lossforge.store.s3 import S3Blobs

        return S3Blobs(url.geturl(), settings.data_dir / "cache")
    if url.scheme not in ("", "file") or url.netloc:
        raise InvalidInput("LOSSFORGE_BLOB_URL must be s3://BUCKET/PREFIX or file:///DIRECTORY.")
    return LocalBlobs(Path(unquote(url.path)).absolute() if url.path else settings.data_dir / "blobs")


class LocalBlobs:
    """Files are renamed into place and read where they lie, so a large upload is never copied."""

    def __init__(self, root: Path) -> None:
        self._root = root
        root.mkdir(mode=0o700, parents=True, exist_ok=True)

    def put(self, folder: str, name: str, data: bytes) -> None:
        target = self._root / folder
        target.mkdir(parents=True, exist_ok=True)
        partial = target / f"{name}.{os.getpid()}.partial"
        try:
            partial.write_bytes(data)
            sync(partial)
            partial.replace(target / name)
        finally:
            partial.unlink(missing_ok=True)
        sync(target, target.parent)

    def move_in(self, folder: str, directory: Path) -> None:
        target = self._root / folder
        target.mkdir(parents=True, exist_ok=True)
        moved = [Path(shutil.move(path, target / path.name)) for path in directory.iterdir()]
        sync(*moved, target, target.parent)

    def get(self, folder: str, name: str) -> bytes:
        return (self._root / folder / name).read_bytes()

    def stream(self, folder: str, name: str) -> tuple[int, Iterator[bytes]]:
        file = (self._root / folder / name).open("rb")

        def pieces() -> Iterator[bytes]:
            with file:
                while piece := file.read(2**20):
                    yield piece

        return os.fstat(file.fileno()).st_size, pieces()

    def fetch(self, folder: str, scratch: Path) -> Path:
        return (self._root / folder).resolve(strict=True)

    def delete(self, folder: str) -> None:
        with suppress(FileNotFoundError):
            shutil.rmtree(self._root / folder)

    def location(self, folder: str) -> str:
        return str(self._root / folder)

    def check(self) -> None:
        self._root.stat()

    def check_writable(self) -> None:
        require_writable(self._root)

    def tidy(self) -> None:
        pass


def sync(*paths: Path) -> None:
    """Wait until these files or directories would survive a power cut."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
