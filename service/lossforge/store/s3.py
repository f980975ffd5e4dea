"""Blobs in S3 or a server that speaks its protocol. Credentials and endpoint come from the `AWS_*` variables."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import S3Store

from lossforge.errors import Unavailable

_CACHE_SECONDS = 3600


class S3Blobs:
    """Folders that were moved in or fetched stay a while in `cache`, since one data set tends to get many jobs."""

    def __init__(self, url: str, cache: Path) -> None:
        self._url = url.rstrip("/")
        self._cache = cache
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
        self._store = S3Store.from_url(
            self._url,
            client_options={"allow_http": endpoint.startswith("http://"), "timeout": timedelta(minutes=30)},
            retry_config={"max_retries": 4, "retry_timeout": timedelta(seconds=20)},
        )

    def put(self, folder: str, name: str, data: bytes) -> None:
        with _translated():
            self._store.put(f"{folder}/{name}", data)

    def move_in(self, folder: str, directory: Path) -> None:
        with _translated():
            for path in directory.iterdir():
                self._store.put(f"{folder}/{path.name}", path, chunk_size=16 * 2**20, max_concurrency=4)
        self._remember(folder, directory)

    def get(self, folder: str, name: str) -> bytes:
        with _translated():
            return bytes(self._store.get(f"{folder}/{name}").bytes())

    def stream(self, folder: str, name: str) -> tuple[int, Iterator[bytes]]:
        with _translated():
            found = self._store.get(f"{folder}/{name}")

        def pieces() -> Iterator[bytes]:
            with _translated():
                yield from map(bytes, found.stream(min_chunk_size=2**20))

        return found.meta["size"], pieces()

    def fetch(self, folder: str, scratch: Path) -> Path:
        directory = Path(tempfile.mkdtemp(dir=scratch))
        cached = self._cached(folder)
        names = [path.rpartition("/")[2] for path in self._list(folder)]
        if not names:
            raise FileNotFoundError(folder)
        for name in names:
            try:
                # A link keeps the file for its reader, even if the cache drops it.
                os.link(cached / name, directory / name)
            except OSError:
                with (directory / name).open("wb") as file:
                    file.writelines(self.stream(folder, name)[1])
        self._remember(folder, directory)
        return directory

    def delete(self, folder: str) -> None:
        shutil.rmtree(self._cached(folder), ignore_errors=True)
        for path in self._list(folder):
            with _translated(), suppress(FileNotFoundError):
                self._store.delete(path)

    def location(self, folder: str) -> str:
        return f"{self._url}/{folder}"

    def check(self) -> None:
        self._list("readiness")

    def tidy(self) -> None:
        for directory in self._cache.iterdir():
            with suppress(FileNotFoundError):
                if directory.stat().st_mtime < time.time() - _CACHE_SECONDS:
                    shutil.rmtree(directory, ignore_errors=True)

    def _list(self, folder: str) -> list[str]:
        with _translated():
            return [found["path"] for found in self._store.list(f"{folder}/").collect()]

    def _cached(self, folder: str) -> Path:
        return self._cache / folder.replace("/", "-")

    def _remember(self, folder: str, directory: Path) -> None:
        cached = self._cached(folder)
        with suppress(OSError):
            cached.mkdir(exist_ok=True)
            cached.touch()
            for path in directory.iterdir():
                if not (cached / path.name).exists():
                    os.link(path, cached / path.name)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except BaseError as error:
        raise Unavailable("The blob store is not answering, or refused the request. Try again shortly.") from error
