"""The process that runs one job. It is forked ahead of need, and waits for its assignment."""

import logging
import multiprocessing
import os
import signal
import tempfile
import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from lossforge.errors import LossforgeError, StorageFull, Unavailable, disk_is_full
from lossforge.runtime import logs
from lossforge.runtime.lifeline import stop_with_parent
from lossforge.schemas.pages import ErrorInfo
from lossforge.settings import Settings
from lossforge.store.blobs import open_blobs
from lossforge.store.leases import Outcome
from lossforge_workers.runner.assignment import Assignment
from lossforge_workers.runner.progress import JobProgress

_BATCH_SECONDS = 0.2

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["lossforge_workers.runner.preload"])


@dataclass(frozen=True)
class Failure:
    error: ErrorInfo
    passing: bool = False  # Its cause may be gone by another attempt.


@dataclass(frozen=True)
class Message:
    rounds: list[dict[str, Any]]
    end: Outcome | Failure | None = None


class Child:
    """The worker's handle on the process."""

    def __init__(self, settings: Settings) -> None:
        self.pipe, theirs = _context.Pipe()
        self.process = _context.Process(target=_run, args=(theirs, settings), name="job")
        self.process.start()
        theirs.close()

    def memory(self) -> int:
        """Resident bytes, less the pages of mapped files, which the system can take back."""
        try:
            used = psutil.Process(self.process.pid).memory_info()
        except psutil.Error:
            return 0
        return int(used.rss - getattr(used, "shared", 0))

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.process.close()
        self.pipe.close()


def ready_child(settings: Settings) -> Child:
    """The first call waits for the fork server to load. A worker that cannot run jobs must stop, not fail them all."""
    for _ in range(3):
        with suppress(EOFError, OSError):
            child = Child(settings)
            child.pipe.recv()
            return child
    raise Unavailable("No process for jobs could be started. The lines above have the cause.")


def _run(pipe: Connection, settings: Settings) -> None:
    stop_with_parent(signal.SIGKILL)
    logs.configure(settings.log_level)
    with suppress(OSError):  # If memory runs out between two checks, Linux should kill the job and nothing else.
        Path("/proc/self/oom_score_adj").write_text("1000")
    from lossforge_workers.runner.jobs import perform

    blobs = open_blobs(settings)
    try:
        pipe.send("ready")
        assignment: Assignment = pipe.recv()
    except (EOFError, ConnectionError):
        return
    logs.job_id.set(assignment.job.id)
    os.environ["TMPDIR"] = tempfile.tempdir = str(assignment.scratch)

    # A round only appends to this queue. A thread sends them on in batches, so training never waits for SQL.
    rounds: deque[dict[str, Any]] = deque()
    done = threading.Event()

    def send(end: Outcome | Failure | None = None) -> None:
        pipe.send(Message([rounds.popleft() for _ in range(len(rounds))], end))

    def keep_sending() -> None:
        while not done.wait(_BATCH_SECONDS):
            if rounds:
                send()

    sender = threading.Thread(target=keep_sending, daemon=True)
    sender.start()
    end: Outcome | Failure
    try:
        end = perform(assignment, settings, blobs, JobProgress(assignment.job, settings, blobs, rounds.append))
    except BaseException as error:  # A panic in polars is no Exception.
        end = as_failure(error)
    done.set()
    sender.join()
    logs.flush()
    send(end)


def as_failure(raised: BaseException) -> Failure:
    error = StorageFull() if disk_is_full(raised) else raised
    if isinstance(error, LossforgeError):
        info = ErrorInfo(code=error.code, message=error.message, param=error.param)
        return Failure(info, passing=isinstance(error, Unavailable) and error.code == Unavailable.code)
    if isinstance(error, MemoryError):
        return Failure(ErrorInfo(code="memory_limit", message="The job ran out of memory. Give workers more."))
    logs.note("the job raised an unexpected error", logging.ERROR, error)
    cause = f"{type(error).__name__}: {str(error)[:500]}".encode(errors="replace").decode()
    return Failure(ErrorInfo(code="crashed", message=f"The job crashed with {cause}"))
