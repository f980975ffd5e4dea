"""Requests to the service, repeated only where a repeat can do no harm."""

import itertools
import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import IO, Any, TypeVar
from urllib.parse import quote

import httpx
from pydantic import BaseModel
from pydantic_core import to_json

from lossforge.client.address import find_key, find_url, on_this_machine
from lossforge.client.bodies import Body
from lossforge.client.errors import ServiceError, Unreachable, refusal, stranger
from lossforge.client.progress import Step, Watcher, transfer, watching
from lossforge.errors import InvalidInput
from lossforge.schemas.pages import Page

Answer = TypeVar("Answer")
Shape = TypeVar("Shape", bound=BaseModel)

LONGEST_PAUSE = 60
# A service that has never answered is more likely absent than restarting.
RETRIES_BEFORE_CONTACT = 2
_NOTHING_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


def route(*names: str) -> str:
    for name in names:
        # These would lead to another route: deleting the alias `..` would delete its model.
        if name in ("", ".", "..") or "/" in name:
            raise InvalidInput(f"{name!r} cannot be the name or id of anything in Lossforge.")
    return "/v1/" + "/".join(quote(name, safe="@", errors="replace") for name in names)


def parse(shape: type[Shape], response: httpx.Response) -> Shape:
    """Fields that a newer service has added are passed over."""
    try:
        return shape.model_validate_json(response.content, extra="ignore")
    except ValueError as error:
        raise stranger(response) from error


class Connection:
    def __init__(
        self,
        url: str | None,
        key: str | None,
        retries: int,
        timeout: float | None,
        progress: bool | Watcher,
        on_warning: Callable[[str], None],
    ) -> None:
        self.url = find_url(url)
        self.progress = progress
        self._key = key
        self._retries, self._contacted, self._on_warning = retries, False, on_warning
        self._authorization: dict[str, str] = {}
        # With a transport of its own, httpx uses no proxy, which would carry this machine's key to another.
        direct = httpx.HTTPTransport() if on_this_machine(self.url) else None
        self._http = httpx.Client(base_url=self.url, timeout=httpx.Timeout(timeout, connect=10), transport=direct)

    def close(self) -> None:
        self._http.close()

    def warn(self, messages: Iterable[str]) -> None:
        for message in messages:
            self._on_warning(message)

    def call(self, method: str, path: str, **request: Any) -> httpx.Response:
        """The whole answer. `request` is as for `exchange`."""

        def read(response: httpx.Response, watch: Watcher) -> httpx.Response:
            response.read()
            return response

        return self.exchange(method, path, read, watched="body" in request, **request)

    def get(self, shape: type[Shape], path: str, **params: Any) -> Shape:
        return parse(shape, self.call("GET", path, params=params))

    def items(self, shape: type[Shape], path: str, **params: Any) -> Iterator[Shape]:
        """Fetches each page as it is reached."""
        while True:
            page = self.get(Page[shape], path, **params)  # type: ignore[valid-type]
            yield from page.items
            if page.next is None:
                return
            params["cursor"] = page.next

    def download(self, file: IO[bytes], method: str, path: str, **request: Any) -> httpx.Headers:
        def write(response: httpx.Response, watch: Watcher) -> httpx.Headers:
            file.seek(0)
            file.truncate()
            size = int(response.headers.get("content-length", 0)) or None
            for piece in response.iter_bytes():
                file.write(piece)
                watch(transfer("download", response.num_bytes_downloaded, size))
            return response.headers

        return self.exchange(method, path, write, **request)

    def exchange(
        self,
        method: str,
        path: str,
        read: Callable[[httpx.Response, Watcher], Answer],
        *,
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        json: object = None,
        body: Body | None = None,
        repeatable: bool = False,
        watched: bool = True,
        timeout: float | None = None,
    ) -> Answer:
        """What `read` makes of a successful answer. `repeatable` says that doing the request twice is harmless."""
        repeatable = repeatable or method in ("GET", "PUT")
        query = {"filename": body.filename if body else None, **(params or {})}
        query = {name: value for name, value in query.items() if value is not None}
        sent = {**(body.headers if body else {}), **(headers or {})}
        encoded = None if json is None else to_json(json, inf_nan_mode="constants", fallback=_plain)
        if encoded:
            sent["Content-Type"] = "application/json"
        # The service answers a file once it has read all of it, which takes as long as the file is large.
        limits = httpx.Timeout(timeout, connect=10) if body or timeout else self._http.timeout
        with watching(watched and self.progress) as watch:
            for attempt in itertools.count():
                content = _watched(body, watch) if body else encoded
                request = self._http.build_request(
                    method, path, params=query, headers=sent | self._credentials(), content=content, timeout=limits
                )
                try:
                    with closing(self._http.send(request, stream=True)) as response:
                        self._contacted = True
                        if response.is_success:
                            return read(response, watch)
                        error: Exception = self._explained(refusal(response))
                        pause = _retry_after(response)
                        again = response.status_code == 429 or (repeatable and response.status_code in (502, 503, 504))
                except httpx.TransportError as cause:
                    pause, again = None, repeatable or isinstance(cause, _NOTHING_SENT)
                    error = self._unreachable(cause, harmless=again)
                most = self._retries if self._contacted else min(self._retries, RETRIES_BEFORE_CONTACT)
                if not again or attempt >= most or (pause or 0) > LONGEST_PAUSE:
                    break
                time.sleep(max(pause or 0, min(0.25 * 2**attempt, 8)) * random.uniform(1, 1.25))
        raise error

    def _credentials(self) -> dict[str, str]:
        """Looked for until found, since a service's first start may come after this object's."""
        if not self._authorization and (key := find_key(self._key, self.url)):
            self._authorization = {"Authorization": f"Bearer {key}"}
        return self._authorization

    def _explained(self, error: ServiceError) -> ServiceError:
        if error.code == "unauthorized":
            advice = "Set LOSSFORGE_KEY to a key of this service. On its machine, `lossforge key` prints the admin key"
            advice += " (give it the same --data-dir as `serve`)."
            error.message = f"{error.message if self._authorization else 'No key was found.'} {advice}"
            error.args = (error.message,)
        return error

    def _unreachable(self, cause: httpx.TransportError, harmless: bool) -> Unreachable:
        reason = str(cause).rstrip(".") or type(cause).__name__
        if isinstance(cause, _NOTHING_SENT):
            advice = "Start one with `lossforge serve` and let it get ready, or set LOSSFORGE_URL to one that runs."
            return Unreachable(f"No Lossforge service answers at {self.url} ({reason}). {advice}")
        doubt = "" if harmless else " The request may have been carried out, so it was not sent again."
        return Unreachable(f"The connection to {self.url} broke ({reason}).{doubt}")


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays."""
    if not hasattr(value, "tolist"):
        raise TypeError(f"cannot send a {type(value).__name__} as JSON")
    return value.tolist()


def _watched(body: Body, watch: Watcher) -> Iterator[bytes]:
    for piece, step in body.pieces():
        yield piece
        watch(step)
    watch(Step("waiting", detail="the service is working through it"))


def _retry_after(response: httpx.Response) -> float | None:
    text = response.headers.get("retry-after", "")
    if text.isdecimal():
        return float(text)
    with suppress(ValueError, TypeError):
        return (parsedate_to_datetime(text) - datetime.now(UTC)).total_seconds()
    return None
