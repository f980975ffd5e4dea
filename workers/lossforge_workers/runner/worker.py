"""The loop of a worker process. It never trains, so whatever a job does, the worker lives."""

import logging
import math
import os
import signal
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from time import monotonic
from types import FrameType

import psutil

from lossforge.errors import LossforgeError, Misconfigured
from lossforge.operations.upkeep import free_storage, repeat, sweep
from lossforge.runtime import logs
from lossforge.schemas.jobs import Job
from lossforge.settings import Settings
from lossforge.store import Store
from lossforge.store.queue import open_queue
from lossforge.store.set_up import set_up_store
from lossforge_workers.runner import warmup
from lossforge_workers.runner.attempt import Attempt
from lossforge_workers.runner.child import Child, ready_child
from lossforge_workers.runner.heartbeat import Heartbeat


class _Interrupted(BaseException):
    """A signal came while the libraries were loading, when there is nothing to finish."""


class Worker:
    def __init__(self, settings: Settings) -> None:
        if settings.dask_url and not find_spec("distributed"):
            raise Misconfigured("LOSSFORGE_DASK_URL is set, which needs Dask: pip install 'lossforge[dask]'.")
        self._settings = settings
        set_up_store(settings)
        self._store = Store(settings)
        self._queue = open_queue(settings)
        self._heartbeat = Heartbeat(
            self._store.workers, f"{socket.gethostname()}:{os.getpid()}", settings.lease_seconds
        )
        self._stop_by = math.inf
        self._loading = True

    def run(self) -> None:
        stopped = threading.Event()
        try:
            signal.signal(signal.SIGTERM, partial(self._stop_within, self._settings.drain_seconds))
            signal.signal(signal.SIGINT, partial(self._stop_within, 0))
            # A job is claimed only once a child stands ready, since a first compile can outlast a lease.
            child = ready_child(self._settings)
            self._loading = False
            repeat("showing life", self._heartbeat.beat, self._heartbeat.interval, stopped)
            repeat("sweeping", partial(sweep, self._store), self._settings.sweep_seconds, stopped)
            logs.note("worker ready", threads=self._settings.threads)
            self._compiling = warmup.start_compiling()
            self._work(child)
        except _Interrupted:
            pass
        finally:
            stopped.set()
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    process.kill()
            with suppress(LossforgeError):
                self._heartbeat.stop()
            logs.note("worker stopped")

    def _work(self, child: Child) -> None:
        after_job, failing = True, False
        while True:
            self._queue.wait(after_job)
            if self._stop_by < math.inf:
                return
            if not child.process.is_alive():
                logs.note("the waiting child died; starting another", logging.WARNING, status=child.process.exitcode)
                child.stop()
                child = ready_child(self._settings)
                continue
            try:
                job, failing = self._store.leases.claim(self._heartbeat.is_steady), False
            except LossforgeError as error:
                if not failing:
                    logs.note("no job can be claimed until the database is back", logging.WARNING, error)
                job, failing = None, True
                time.sleep(0.5)
            after_job = job is not None
            if job:
                self._attempt(job, child)
                child = ready_child(self._settings)

    def _attempt(self, job: Job, child: Child) -> None:
        logs.job_id.set(job.id)
        try:
            Attempt(self._store, job, child, lambda: monotonic() >= self._stop_by).run()
        except Exception as error:
            logs.note("the job's end could not be recorded; its lease will lapse", logging.ERROR, error)
        logs.job_id.set(None)
        free_storage(self._store)

    def _stop_within(self, seconds: float, number: int, frame: FrameType | None) -> None:
        self._stop_by = min(self._stop_by, monotonic() + seconds)
        if self._loading:
            self._loading = False
            raise _Interrupted


def alive_on_this_host(settings: Settings) -> bool:
    return any(id.startswith(f"{socket.gethostname()}:") for id in Store(settings).workers.alive())
