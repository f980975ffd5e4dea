"""One attempt at one job: watch the child, keep the lease, and record how it ended."""

import logging
import signal
import time
from collections.abc import Callable
from pathlib import Path
from time import monotonic
from typing import TypeVar

from lossforge.errors import LossforgeError, StorageFull, Unavailable
from lossforge.runtime import logs
from lossforge.runtime.cpu import usable_memory
from lossforge.runtime.scratch import scratch
from lossforge.schemas.jobs import Job
from lossforge.schemas.pages import ErrorInfo
from lossforge.store import Store
from lossforge.store.leases import LeaseLost, Outcome
from lossforge_workers.runner.assignment import Assignment
from lossforge_workers.runner.child import Child, Failure, Message, as_failure
from lossforge_workers.runner.renewal import Renewal

_LOOK_SECONDS = 0.1
_RETRY_SECONDS = 0.25

Result = TypeVar("Result")


class Attempt:
    def __init__(self, store: Store, job: Job, child: Child, must_stop: Callable[[], bool]) -> None:
        self._store, self._settings = store, store.settings
        self._job = job
        self._child = child
        self._must_stop = must_stop
        self._memory_limit = self._settings.job_memory_bytes or int(0.9 * usable_memory())
        self._started = monotonic()
        self._renewal = Renewal(store.leases, job)

    def run(self) -> None:
        logs.note("job started", kind=self._job.kind, attempt=self._job.attempt, child=self._child.process.pid)
        try:
            with self._renewal:
                end = self._end()
            self._patiently(lambda: self._record(end))
        except LeaseLost:
            logs.note("job stopped: it was cancelled, or has gone to another worker")
            self._child.process.kill()
            self._child.process.join()
            self._store.leases.disown(self._job)
        finally:
            self._child.stop()

    def _end(self) -> Outcome | Failure | None:
        """None if the worker must stop first."""
        try:
            with scratch(self._settings.scratch_dir) as directory:
                self._child.pipe.send(self._patiently(lambda: self._assignment(directory)))
                self._started = monotonic()
                try:
                    return self._watch()
                finally:
                    self._child.process.kill()
        except (EOFError, ConnectionError):
            return self._crash()
        except (LossforgeError, OSError) as error:
            return as_failure(error)

    def _assignment(self, directory: Path) -> Assignment:
        spec = self._job.spec
        ids = filter(None, [spec["dataset"], (spec.get("validation") or {}).get("dataset")])
        version = None if self._job.kind == "train" else self._store.models.resolve(spec["model"])
        return Assignment(self._job, {id: self._store.datasets.profile(id) for id in ids}, version, directory)

    def _watch(self) -> Outcome | Failure | None:
        while not self._must_stop():
            if self._child.pipe.poll(_LOOK_SECONDS):
                message: Message = self._child.pipe.recv()
                self._renewal.add(message.rounds)
                if message.end:
                    return message.end
            self._renewal.check()
            if failure := self._past_a_limit():
                return failure
        return None

    def _past_a_limit(self) -> Failure | None:
        if monotonic() - self._started > self._settings.job_seconds:
            code, limit = "time_limit", f"time limit of {self._settings.job_seconds:g} seconds"
            advice = "Ask for fewer rounds or trials, or raise LOSSFORGE_JOB_SECONDS."
        elif self._child.memory() > self._memory_limit:
            code, limit = "memory_limit", f"memory limit of {self._memory_limit:,} bytes"
            advice = "Use fewer rows or columns, or give workers more memory (LOSSFORGE_JOB_MEMORY_BYTES)."
        else:
            return None
        return Failure(ErrorInfo(code=code, message=f"The job passed its {limit}. {advice}"))

    def _crash(self) -> Failure:
        # When a whole machine or container goes down, its processes die in no order. If this one is next, the job
        # should go to another worker, not fail.
        time.sleep(0.25)
        self._child.process.join(5)
        status = self._child.process.exitcode or 0
        cause = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
        hint = " The system does that when it is out of memory." if status == -signal.SIGKILL else ""
        return Failure(ErrorInfo(code="crashed", message=f"The job's process crashed with {cause}.{hint}"))

    def _patiently(self, use_database: Callable[[], Result]) -> Result:
        """A job in hand is worth waiting for the database, for as long as the worker may."""
        while True:
            try:
                return use_database()
            except (Unavailable, StorageFull):
                if self._must_stop():
                    raise
                time.sleep(_RETRY_SECONDS)

    def _record(self, end: Outcome | Failure | None) -> None:
        leases, job, rounds = self._store.leases, self._job, list(self._renewal.unstored_rounds)
        seconds = round(monotonic() - self._started, 3)
        if end is None:
            leases.hand_back(job)
            logs.note("job handed back, since this worker is stopping")
        elif isinstance(end, Outcome):
            leases.succeed(job, end, rounds)
            logs.note("job succeeded", seconds=seconds)
        elif end.passing and job.attempt < self._settings.job_attempts:
            leases.hand_back(job, delay=self._settings.lease_seconds * job.attempt)
            logs.note("job handed back, to be tried again", logging.WARNING, cause=end.error.message)
        else:
            leases.fail(job, end.error, rounds)
            logs.note("job failed", logging.WARNING, code=end.error.code, seconds=seconds)
