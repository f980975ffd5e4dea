"""A worker's signs of life, which also tell it whether the database has been there all along."""

import math
from time import monotonic

from lossforge.store.workers import Workers


class Heartbeat:
    def __init__(self, workers: Workers, id: str, lease_seconds: float) -> None:
        self._workers, self._id, self._lease = workers, id, lease_seconds
        self.interval = lease_seconds / 4
        self._last, self._steady_from = -math.inf, math.inf

    def beat(self) -> None:
        try:
            self._workers.vouch(self._id, 2 * self._lease)
        except Exception:
            self._last = -math.inf
            raise
        if self._is_overdue():
            self._steady_from = monotonic() + self._lease
        self._last = monotonic()

    def is_steady(self) -> bool:
        """Whether the database has taken writes for a whole lease.

        Only then does a lapsed lease show that its holder is gone. In an outage, every lease lapses.
        """
        return not self._is_overdue() and monotonic() >= self._steady_from

    def stop(self) -> None:
        self._workers.vouch(self._id, 0)

    def _is_overdue(self) -> bool:
        return monotonic() - self._last > 3 * self.interval
