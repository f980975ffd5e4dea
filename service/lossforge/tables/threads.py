from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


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
