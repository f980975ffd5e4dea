"""The same boosting loop on a Dask cluster. Each worker holds a share of the rows, and XGBoost sums the histograms.

`xgboost.dask.train` cannot hand an objective each row's offset and costs, so the loop runs in that module's
communicator instead. Rank 0 alone measures, and asks the job's process after each round whether to go on: if that
process is gone, the cluster stops too.
"""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol, Self

import distributed
import numpy as np
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip
from xgboost import collective
from xgboost.dask import CommunicatorContext
from xgboost.tracker import RabitTracker

from lossforge.errors import Unavailable
from lossforge.runtime.arrays import Singles
from lossforge.schemas.models import Metrics
from lossforge.schemas.specs import Booster
from lossforge_workers.boosting.loop import Boosted, Trainer, Watch
from lossforge_workers.boosting.matrices import Rows
from lossforge_workers.boosting.objective import Problem
from lossforge_workers.monitor import Monitor

CONNECT_SECONDS = 20
ANSWER_SECONDS = 20


class Loadable(Protocol):
    """Rows that any machine can read for itself."""

    def take(self, chosen: slice) -> Self: ...

    def loaded(self) -> Rows: ...


class ClusterTrainer:
    """Worker r of n takes every nth training row from row r. Worker 0 also takes the held-out rows."""

    def __init__(self, url: str, train: Sequence[Loadable], held: Sequence[Loadable], max_bin: int) -> None:
        try:
            self._client: Any = distributed.Client(url, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, TimeoutError) as error:
            raise Unavailable("The Dask cluster at LOSSFORGE_DASK_URL does not answer, or has no workers.") from error
        self._threads = dict(sorted(self._client.nthreads().items()))
        self._max_bin = max_bin
        self.shares = len(self._threads)
        self._rows = [
            self._on(
                worker,
                _load,
                [rows.take(slice(rank, None, self.shares)) for rows in train],
                # Building a matrix is a collective step, so the others need one too.
                [rows.take(slice(1 if rank else None)) for rows in held],
            )
            for rank, worker in enumerate(self._threads)
        ]

    def _on(self, worker: str, function: Any, *args: Any) -> Any:
        return self._client.submit(function, *args, workers=[worker], pure=False)

    def boost(
        self,
        problems: Sequence[Problem],
        settings: Booster,
        monotone: Sequence[Sequence[int]],
        seed: int,
        watch: Watch,
        monitor: Monitor,
        stage: str,
    ) -> Boosted:
        channel = f"lossforge-{uuid.uuid4()}"
        # Two jobs that each held some of the workers would wait for each other for ever.
        with self._client.as_current(), distributed.Lock("lossforge-training"):
            self._client.gather([self._client.submit(len, rows) for rows in self._rows])
            tracker = RabitTracker(self.shares, get_ip(get_address_host(self._client.scheduler.address)))
            tracker.start()
            reports, orders = distributed.Queue(f"{channel}-up"), distributed.Queue(f"{channel}-down")
            checkpoint, futures = monitor.load_checkpoint(stage), []
            for rank, (worker, threads) in enumerate(self._threads.items()):
                share = [problem.take(slice(rank, None, self.shares)) for problem in problems]
                task = (share, settings, monotone, seed, watch, _Relay(channel, threads, checkpoint, rank == 0), stage)
                sent = self._client.scatter([_Parcel(task)], workers=[worker], hash=False)[0]
                futures.append(self._on(worker, _boost, tracker.worker_args(), self._rows[rank], self._max_bin, sent))
            try:
                _follow(futures, reports, orders, monitor, stage)
                history, forests = futures[0].result()
            finally:
                orders.put("stop")
                distributed.wait(futures, timeout=2 * ANSWER_SECONDS)
        return Boosted(history, lambda: forests)


class _Parcel:
    """Keeps Dask from looking inside for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _follow(futures: list[Any], reports: Any, orders: Any, monitor: Monitor, stage: str) -> None:
    while True:
        try:
            kind, *content = reports.get(timeout=1)
        except TimeoutError:
            for future in futures:
                if future.status in ("lost", "cancelled"):
                    raise Unavailable("A Dask worker was lost during training.") from None
                if future.status == "error":
                    future.result()
            continue
        if kind == "done":
            return
        if kind == "checkpoint":
            monitor.save_checkpoint(stage, *content)
        else:
            monitor.round(stage, *content)
            orders.put("checkpoint" if monitor.checkpoint_due() else "go")


class _Stopped(Exception):
    pass


class _Relay(Monitor):
    """The job's monitor, as a worker sees it."""

    def __init__(self, channel: str, threads: int, checkpoint: bytes | None, leader: bool) -> None:
        super().__init__(threads)
        self._channel, self._checkpoint, self.leader, self._order = channel, checkpoint, leader, "go"

    def connect(self) -> None:
        client = distributed.get_client()
        self.reports, self._orders = (distributed.Queue(f"{self._channel}-{way}", client) for way in ("up", "down"))

    def round(self, stage: str, number: int, total: int, metrics: dict[str, Metrics]) -> None:
        if self.leader:
            self.reports.put(("round", number, total, metrics))
            try:
                self._order = self._orders.get(timeout=ANSWER_SECONDS)
            except TimeoutError:
                self._order = "stop"
        if _from_leader(self.leader, self._order) == "stop":
            raise _Stopped

    def load_checkpoint(self, stage: str) -> bytes | None:
        return self._checkpoint

    def checkpoint_due(self) -> bool:
        return self._order == "checkpoint"  # only ever on the leader

    def save_checkpoint(self, stage: str, state: bytes) -> None:
        self.reports.put(("checkpoint", state))


def _from_leader(leader: bool, value: Any) -> Any:
    """The tracker numbers the workers its own way, so the leader's number is found first."""
    rank = collective.allreduce(np.array([collective.get_rank() * leader]), collective.Op.MAX)[0]
    return collective.broadcast(value, int(rank))


def _load(train: list[Loadable], held: list[Loadable]) -> tuple[list[Rows], list[Rows]]:
    return [rows.loaded() for rows in train], [rows.loaded() for rows in held]


def _boost(tracker: dict[str, Any], rows: tuple[list[Rows], list[Rows]], max_bin: int, parcel: _Parcel) -> Any:
    problems, settings, monotone, seed, watch, relay, stage = parcel.content
    relay.connect()

    def measure(trained: Singles, held: list[Singles]) -> Any:
        return _from_leader(relay.leader, watch.measure(trained, held) if relay.leader else None)

    with CommunicatorContext(**tracker):
        trainer = Trainer(*rows, max_bin, relay.threads)
        try:
            boosted = trainer.boost(problems, settings, monotone, seed, replace(watch, measure=measure), relay, stage)
        except _Stopped:
            return None
        forests = boosted.forests()
    if not relay.leader:
        return None
    relay.reports.put(("done",))
    return boosted.history, forests
