"""The Dask workers that one trainer uses. If one is lost the attempt ends, and the next uses those there are then."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import distributed
from distributed.comm.core import CommClosedError
from xgboost.core import XGBoostError

from lossforge.errors import Misconfigured, Unavailable

CONNECT_SECONDS = 20
LOOK_SECONDS = 1
# How a loss shows, often before the scheduler knows of it. XGBoost's error comes from the workers that are left.
_SIGNS_OF_LOSS = (XGBoostError, CancelledError, distributed.KilledWorker, CommClosedError, TimeoutError)


class WorkerLost(Unavailable):
    def __init__(self, sign: BaseException | None = None) -> None:
        first_line = str(sign).strip().partition("\n")[0][:200]
        words = f" ({type(sign).__name__}: {first_line})" if sign else ""
        super().__init__(
            f"A Dask worker or the scheduler was lost{words}. If workers ran out of memory, give them more."
        )


class Cluster:
    def __init__(self, url: str) -> None:
        try:
            self.client: Any = distributed.Client(url, timeout=CONNECT_SECONDS, set_as_default=False)
            self.client.wait_for_workers(1, timeout=CONNECT_SECONDS)
            self.threads: dict[str, int] = dict(sorted(self.client.nthreads().items()))
        except ValueError:
            raise Misconfigured("LOSSFORGE_DASK_URL must be a scheduler's address, such as tcp://HOST:8786.") from None
        except OSError as error:
            raise Unavailable("The Dask cluster at LOSSFORGE_DASK_URL does not answer, or has no workers.") from error
        if not self.threads:
            raise WorkerLost

    def submit(self, worker: str, function: Any, *args: Any) -> Any:
        return self.client.submit(function, *args, workers=[worker], pure=False)

    def is_whole(self) -> bool:
        try:
            return bool(self.client.status == "running" and self.threads.keys() <= self.client.nthreads().keys())
        except OSError:
            return False

    def check(self, futures: Sequence[Any]) -> None:
        """Raise if these tasks cannot all finish. Dask itself would wait for ever for a lost worker's return."""
        if not self.is_whole() or any(future.status == "cancelled" for future in futures):
            raise WorkerLost
        if errors := [future.exception() for future in futures if future.status == "error"]:
            # A worker that fails for a reason of its own is lost to the others.
            raise min(errors, key=lambda error: isinstance(error, _SIGNS_OF_LOSS))

    def wait(self, futures: Sequence[Any]) -> None:
        while not all(future.status == "finished" for future in futures):
            with suppress(TimeoutError):
                distributed.wait(futures, timeout=LOOK_SECONDS)
            self.check(futures)

    @contextmanager
    def noticing_losses(self) -> Iterator[None]:
        try:
            with self.client.as_current():
                yield
        except Unavailable:
            raise
        except Exception as error:
            if isinstance(error, _SIGNS_OF_LOSS) or not self.is_whole():
                raise WorkerLost(error) from error
            raise
