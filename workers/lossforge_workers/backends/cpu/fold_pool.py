"""Folds side by side. A small table's tree is too little work to share among threads, but its folds are not."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


class FoldPool:
    """An item keeps to one thread from call to call, since XGBoost caches its margins by thread."""

    def __init__(self, count: int) -> None:
        self._others = [ThreadPoolExecutor(1, "fold") for _ in range(count - 1)]

    def map(self, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        count = len(self._others) + 1
        away = {k: self._others[k % count - 1].submit(function, item) for k, item in enumerate(items) if k % count}
        here = {k: function(items[k]) for k in range(0, len(items), count)}
        return [away[k].result() if k % count else here[k] for k in range(len(items))]

    def close(self) -> None:
        for pool in self._others:
            pool.shutdown(cancel_futures=True)
