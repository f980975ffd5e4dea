"""The same boosting loop on a Dask cluster. Each worker holds a share of the rows, and XGBoost sums the histograms.

`xgboost.dask.train` cannot hand an objective each row's offset and costs, so the loop runs in that module's
communicator instead. Rank 0 alone measures, and asks the job's process after each round whether to go on: if that
process is gone, the cluster stops too.
"""

import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import distributed
import numpy as np
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip
from xgboost import collective
from xgboost.dask import CommunicatorContext
from xgboost.tracker import RabitTracker

from lossforge.errors import Unavailable
from lossforge.runtime.arrays import Singles, evenly
from lossforge.schemas.models import Metrics
from lossforge_workers.backends.cpu.trainer import CpuTrainer
from lossforge_workers.backends.protocol import Boosted, Run
from lossforge_workers.matrix.rows import Rows
from lossforge_workers.matrix.stored import StoredRows
from lossforge_workers.progress import Progress

CONNECT_SECONDS = 20
ANSWER_SECONDS = 20
# One worker holds the rows that early stopping watches, so their number is bounded.
MOST_WATCHED = 200_000


class DaskTrainer:
    """Worker r of n takes every nth training row from row r. Worker 0 also takes the held-out rows."""

    def __init__(self, url: str, train: Sequence[StoredRows], held: Sequence[StoredRows], max_bin: int) -> None:
        try:
            self._client: Any = distributed.Client(url, timeout=CONNECT_SECONDS, set_as_default=False)
            self._client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except (OSError, TimeoutError) as error:
            raise Unavailable("The Dask cluster at LOSSFORGE_DASK_URL does not answer, or has no workers.") from error
        self._threads = dict(sorted(self._client.nthreads().items()))
        self._max_bin = max_bin
        self.shares = len(self._threads)
        self.visible_train = slice(None, None, self.shares)
        self.visible_held = evenly(sum(len(rows.rows) for rows in held), MOST_WATCHED)
        self._rows = [
            self._on(
                worker,
                _load,
                [rows.take(slice(rank, None, self.shares)) for rows in train],
                # Building a matrix is a collective step, so the others need one too.
                [rows.take(slice(1) if rank else self.visible_held) for rows in held],
            )
            for rank, worker in enumerate(self._threads)
        ]

    def _on(self, worker: str, function: Any, *args: Any) -> Any:
        return self._client.submit(function, *args, workers=[worker], pure=False)

    def boost(self, run: Run, progress: Progress) -> Boosted:
        stage = run.stage
        channel = f"lossforge-{uuid.uuid4()}"
        # Two jobs that each held some of the workers would wait for each other for ever.
        with self._client.as_current(), distributed.Lock("lossforge-training"):
            self._client.gather([self._client.submit(len, rows) for rows in self._rows])
            tracker = RabitTracker(self.shares, get_ip(get_address_host(self._client.scheduler.address)))
            tracker.start()
            reports, orders = distributed.Queue(f"{channel}-up"), distributed.Queue(f"{channel}-down")
            checkpoint, futures = progress.load_checkpoint(stage), []
            for rank, (worker, threads) in enumerate(self._threads.items()):
                share = [problem.take(slice(rank, None, self.shares)) for problem in run.problems]
                task = (replace(run, problems=share), threads, _Relay(channel, checkpoint, rank == 0))
                sent = self._client.scatter([_Parcel(task)], workers=[worker], hash=False)[0]
                futures.append(self._on(worker, _boost, tracker.worker_args(), self._rows[rank], self._max_bin, sent))
            try:
                _follow(futures, reports, orders, progress, stage)
                history, forests = futures[0].result()
            finally:
                orders.put("stop")
                distributed.wait(futures, timeout=2 * ANSWER_SECONDS)
        return Boosted(history, lambda: forests)


class _Parcel:
    """Keeps Dask from looking inside for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _follow(futures: list[Any], reports: Any, orders: Any, progress: Progress, stage: str) -> None:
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
            progress.save_checkpoint(stage, *content)
        else:
            progress.round(stage, *content)
            orders.put("checkpoint" if progress.checkpoint_due() else "go")


class _Stopped(Exception):
    pass


class _Relay(Progress):
    """The job's progress, as a worker sees it."""

    def __init__(self, channel: str, checkpoint: bytes | None, leader: bool) -> None:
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


def _load(train: list[StoredRows], held: list[StoredRows]) -> tuple[list[Rows], list[Rows]]:
    return [rows.loaded() for rows in train], [rows.loaded() for rows in held]


def _boost(tracker: dict[str, Any], rows: tuple[list[Rows], list[Rows]], max_bin: int, parcel: _Parcel) -> Any:
    run, threads, relay = parcel.content
    relay.connect()

    def measure(trained: Singles, held: list[Singles]) -> Any:
        return _from_leader(relay.leader, run.watch.measure(trained, held) if relay.leader else None)

    with CommunicatorContext(**tracker):
        trainer = CpuTrainer(*rows, max_bin, threads)
        try:
            boosted = trainer.boost(replace(run, watch=replace(run.watch, measure=measure)), relay)
        except _Stopped:
            return None
        forests = boosted.forests()
    if not relay.leader:
        return None
    relay.reports.put(("done",))
    return boosted.history, forests
