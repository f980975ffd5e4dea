"""Blobs in S3 or a server that speaks its protocol. Credentials and endpoint come from the `AWS_*` variables."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from obstore.exceptions import BaseError
from obstore.store import S3Store

from lossforge.errors import InvalidInput, Misconfigured, Unavailable

_CACHE_SECONDS = 3600
# How long a request may go unanswered. The time to send its body counts, so large files get longer, and go in parts.
_PROBE_SECONDS, _READ_SECONDS, _PART_SECONDS = 2, 8, 30
_SMALL_BYTES, _PART_BYTES, _MOST_PARTS = 2**18, 5 * 2**20, 10_000

# obstore gives the server's answer only as text, and calls a missing bucket a missing file.
_LASTING = {
    "NoSuchBucket": "does not exist. Create it, or correct LOSSFORGE_BLOB_URL",
    "InvalidBucketName": "has a name that S3 does not allow. Correct LOSSFORGE_BLOB_URL",
    "InvalidAccessKeyId": "does not know this key. Check AWS_ACCESS_KEY_ID",
    "SignatureDoesNotMatch": "refuses this secret. Check AWS_SECRET_ACCESS_KEY",
    "AccessDenied": "denies access. The credentials must allow listing, reading, writing and deleting",
    "AuthorizationHeaderMalformed": "is in another region. Check AWS_REGION",
    "incorrectly configured region": "is in another region. Check AWS_REGION",
}


class S3Blobs:
    """Folders that were moved in or fetched stay a while in `cache`, since one data set tends to get many jobs."""

    def __init__(self, url: str, cache: Path) -> None:
        self._url = url.rstrip("/")
        self._cache = cache
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._store = _connect(self._url, _READ_SECONDS, retries=4)

    @cached_property
    def _probe(self) -> S3Store:
        return _connect(self._url, _PROBE_SECONDS, retries=0)

    @cached_property
    def _bulk(self) -> S3Store:
        return _connect(self._url, _PART_SECONDS, retries=4)

    def put(self, folder: str, name: str, data: bytes) -> None:
        self._put(f"{folder}/{name}", data, len(data))

    def move_in(self, folder: str, directory: Path) -> None:
        for path in directory.iterdir():
            self._put(f"{folder}/{path.name}", path, path.stat().st_size)
        self._remember(folder, directory)

    def get(self, folder: str, name: str) -> bytes:
        with self._translated():
            return bytes(self._store.get(f"{folder}/{name}").bytes())

    def stream(self, folder: str, name: str) -> tuple[int, Iterator[bytes]]:
        with self._translated():
            found = self._store.get(f"{folder}/{name}")

        def pieces() -> Iterator[bytes]:
            with self._translated():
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
            with suppress(FileNotFoundError), self._translated():
                self._store.delete(path)

    def location(self, folder: str) -> str:
        return f"{self._url}/{folder}"

    def check(self) -> None:
        with self._translated():
            self._probe.list("readiness/").collect()

    def check_writable(self) -> None:
        self.check()  # First, since some servers make a bucket of any name that is written to.
        with suppress(FileNotFoundError), self._translated():
            self._probe.put("readiness/probe", b"")
            self._probe.delete("readiness/probe")

    def tidy(self) -> None:
        for directory in self._cache.iterdir():
            with suppress(FileNotFoundError):
                if directory.stat().st_mtime < time.time() - _CACHE_SECONDS:
                    shutil.rmtree(directory, ignore_errors=True)

    def _put(self, path: str, content: bytes | Path, size: int) -> None:
        store = self._store if size <= _SMALL_BYTES else self._bulk
        with self._translated():
            store.put(path, content, chunk_size=max(_PART_BYTES, size // _MOST_PARTS + 1), max_concurrency=4)

    def _list(self, folder: str) -> list[str]:
        with self._translated():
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
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (BaseError, FileNotFoundError) as error:
            for words, fault in _LASTING.items():
                if words in str(error):
                    raise Misconfigured(f"The bucket {urlsplit(self._url).netloc!r} {fault}.") from error
            if isinstance(error, FileNotFoundError):
                raise
            raise Unavailable("The blob store is not answering, or refused the request. Try again shortly.") from error


def _connect(url: str, seconds: float, retries: int) -> S3Store:
    """A request that stalls for `seconds` is tried once more. One that fails at once is tried `retries` times more."""
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or os.environ.get("AWS_ENDPOINT", "")
    if endpoint and not re.fullmatch(r"https?://\S+", endpoint):
        raise InvalidInput("AWS_ENDPOINT_URL must be an address that starts with https:// or http://.")
    try:
        return S3Store.from_url(
            url,
            client_options={
                "allow_http": endpoint.startswith("http://"),
                "read_timeout": timedelta(seconds=seconds),
                "timeout": timedelta(minutes=30),
            },
            retry_config={"max_retries": retries, "retry_timeout": timedelta(seconds=1.9 * seconds)},
        )
    except (BaseError, ValueError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise InvalidInput(f"LOSSFORGE_BLOB_URL, or an AWS_* variable, is not valid: {cause}.") from None
