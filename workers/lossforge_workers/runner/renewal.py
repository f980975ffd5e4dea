"""Keeping a job's lease, on a thread of its own: a database that hangs must not keep the job from being watched."""

import threading
from collections import deque
from contextlib import suppress
from typing import Any, Self

from lossforge.errors import StorageFull, Unavailable
from lossforge.schemas.jobs import Job
from lossforge.store.leases import Leases

# Renewing is also how a cancel is noticed, so it is done far more often than the lease requires.
_RENEW_SECONDS = 0.4


class Renewal:
    """Each renewal also stores the rounds that have come since the last."""

    def __init__(self, leases: Leases, job: Job) -> None:
        self._leases, self._job = leases, job
        self.unstored_rounds: deque[dict[str, Any]] = deque()
        self._wake = threading.Event()
        self._stopping = False
        self._error: Exception | None = None
        self._thread = threading.Thread(target=self._run, name="renewing", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join()

    def add(self, rounds: list[dict[str, Any]]) -> None:
        self.unstored_rounds.extend(rounds)
        self._wake.set()

    def check(self) -> None:
        """Raise what ended the renewals, which is usually LeaseLost."""
        if self._error:
            raise self._error

    def _run(self) -> None:
        try:
            while True:
                self._wake.wait(_RENEW_SECONDS)
                self._wake.clear()
                if self._stopping:
                    return
                with suppress(Unavailable, StorageFull):  # Training goes on.
                    self._renew()
        except Exception as error:
            self._error = error

    def _renew(self) -> None:
        rounds = list(self.unstored_rounds)
        self._leases.renew(self._job, rounds)
        for _ in rounds:
            self.unstored_rounds.popleft()
