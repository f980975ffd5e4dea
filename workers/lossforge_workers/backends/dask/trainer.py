"""The same boosting loop on a Dask cluster. Each worker holds a share of the rows, and XGBoost sums the histograms.

`xgboost.dask.train` cannot hand an objective each row's offset and costs, so the loop runs in XGBoost's own
communicator instead. Rank 0 alone measures, and asks the job's process after each round whether to go on: if that
process is gone, the cluster stops too.
"""

import uuid
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from typing import Any

import distributed
from distributed.comm.addressing import get_address_host
from distributed.utils import get_ip
from xgboost import collective
from xgboost.tracker import RabitTracker

from lossforge.errors import Unavailable
from lossforge.runtime.arrays import Singles, evenly
from lossforge.schemas.models import Metrics
from lossforge_workers.backends.cpu.trainer import CpuTrainer
from lossforge_workers.backends.dask.cluster import LOOK_SECONDS, Cluster
from lossforge_workers.backends.protocol import Boosted, Run
from lossforge_workers.matrix.rows import Rows
from lossforge_workers.matrix.stored import StoredRows
from lossforge_workers.progress import Progress

ANSWER_SECONDS = 20
# How long a worker waits for a silent peer. It matches the time after which Dask drops one.
PEER_SECONDS = 300
# One worker holds the rows that early stopping watches, so their number is bounded.
MOST_WATCHED = 200_000


class DaskTrainer:
    """Worker r of n takes every nth training row from row r. Worker 0 also takes the held-out rows."""

    def __init__(self, url: str, train: Sequence[StoredRows], held: Sequence[StoredRows], max_bin: int) -> None:
        self._cluster = Cluster(url)
        self._max_bin = max_bin
        self.shares = len(self._cluster.threads)
        self.visible_train = slice(None, None, self.shares)
        self.visible_held = evenly(sum(len(rows.rows) for rows in held), MOST_WATCHED)
        with self._cluster.noticing_losses():
            self._rows = [
                self._cluster.submit(
                    worker,
                    _load,
                    [rows.take(slice(rank, None, self.shares)) for rows in train],
                    # Building a matrix is a collective step, so the others need one too.
                    [rows.take(slice(1) if rank else self.visible_held) for rows in held],
                )
                for rank, worker in enumerate(self._cluster.threads)
            ]

    def boost(self, run: Run, progress: Progress) -> Boosted:
        cluster, channel = self._cluster, f"lossforge-{uuid.uuid4()}"
        # Two jobs that each held some of the workers would wait for each other for ever.
        with cluster.noticing_losses(), distributed.Lock("lossforge-training"):
            cluster.wait(self._rows)
            host = get_ip(get_address_host(cluster.client.scheduler.address))
            tracker = RabitTracker(self.shares, host, sortby="task")
            tracker.start()
            reports, orders = distributed.Queue(f"{channel}-up"), distributed.Queue(f"{channel}-down")
            futures = self._start(run, tracker, channel, progress.load_checkpoint(run.stage))
            try:
                _follow(cluster, futures, reports, orders, progress, run.stage)
                cluster.wait(futures)
                history, forests = futures[0].result()
            finally:
                if cluster.is_whole():
                    orders.put("stop")
                    with suppress(TimeoutError, CancelledError):
                        distributed.wait(futures, timeout=2 * ANSWER_SECONDS)
        return Boosted(history, lambda: forests)

    def _start(self, run: Run, tracker: RabitTracker, channel: str, checkpoint: bytes | None) -> list[Any]:
        """Every worker gets its parcel before any starts, so that none waits for one that never will."""
        cluster, tasks = self._cluster, []
        for rank, (worker, threads) in enumerate(cluster.threads.items()):
            share = [problem.take(slice(rank, None, self.shares)) for problem in run.problems]
            parcel = _Parcel((replace(run, problems=share), threads, _Relay(channel, checkpoint, rank == 0)))
            sent = cluster.client.scatter([parcel], workers=[worker], hash=False)[0]
            # The tracker ranks the workers by these ids, as text.
            group = tracker.worker_args() | {"dmlc_task_id": f"{rank:06}", "dmlc_timeout": PEER_SECONDS}
            tasks.append((worker, _boost, group, self._rows[rank], self._max_bin, sent))
        return [cluster.submit(*task) for task in tasks]


class _Parcel:
    """Keeps Dask from looking inside for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content


def _follow(cluster: Cluster, futures: list[Any], reports: Any, orders: Any, progress: Progress, stage: str) -> None:
    while True:
        try:
            kind, *content = reports.get(timeout=LOOK_SECONDS)
        except TimeoutError:
            cluster.check(futures)
            if futures[0].status == "finished" and futures[0].result() is None:
                raise Unavailable("The Dask workers stopped, since the job's process was too slow to answer.") from None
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
        if collective.broadcast(self._order, 0) == "stop":
            raise _Stopped

    def load_checkpoint(self, stage: str) -> bytes | None:
        return self._checkpoint

    def checkpoint_due(self) -> bool:
        return self._order == "checkpoint"  # only ever on the leader

    def save_checkpoint(self, stage: str, state: bytes) -> None:
        self.reports.put(("checkpoint", state))


def _load(train: list[StoredRows], held: list[StoredRows]) -> tuple[list[Rows], list[Rows]]:
    return [rows.loaded() for rows in train], [rows.loaded() for rows in held]


def _boost(group: dict[str, Any], rows: tuple[list[Rows], list[Rows]], max_bin: int, parcel: _Parcel) -> Any:
    run, threads, relay = parcel.content
    relay.connect()

    def measure(trained: Singles, held: list[Singles]) -> Any:
        return collective.broadcast(run.watch.measure(trained, held) if relay.leader else None, 0)

    with collective.CommunicatorContext(**group):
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
