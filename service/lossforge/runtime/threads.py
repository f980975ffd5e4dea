"""Working ahead on other threads, in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def read_ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Makes the next item on another thread while the caller works on this one, from the second on."""
    if (item := next(items, None)) is None:
        return
    yield item
    with ThreadPoolExecutor(1, "read-ahead") as pool:
        coming = pool.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: next(items, None))
            yield item


def map_ahead(function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R, None, None]:
    """In order. Unlike an executor's map it runs only `threads` items ahead, so memory stays bounded."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(threads, "map-ahead") as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
