"""A real job's progress: rounds go to the worker, and checkpoints to the blob store."""

import hashlib
import logging
from collections.abc import Callable
from importlib.metadata import version
from time import monotonic
from typing import Any

from lossforge.errors import Unavailable
from lossforge.runtime import logs
from lossforge.schemas.jobs import Job
from lossforge.schemas.models import Metrics
from lossforge.settings import Settings
from lossforge.store.blobs import Blobs
from lossforge.store.leases import checkpoint_folder
from lossforge_workers.progress import Progress

_DIGEST_BYTES = 32
_RELEASE = version("lossforge")


class JobProgress(Progress):
    def __init__(self, job: Job, settings: Settings, blobs: Blobs, report: Callable[[dict[str, Any]], None]) -> None:
        self._job = job
        self._blobs = blobs
        self._report = report
        self._interval = settings.checkpoint_seconds
        self._due = monotonic() + self._interval

    def round(self, stage: str, number: int, total: int, metrics: dict[str, Metrics]) -> None:
        copied = {rows: dict(values) for rows, values in metrics.items()}
        self._report({"stage": stage, "round": int(number), "total": int(total), "metrics": copied})

    def load_checkpoint(self, stage: str) -> bytes | None:
        if self._job.attempt == 1:
            return None
        try:
            saved = self._blobs.get(checkpoint_folder(self._job), _file(stage))
        except FileNotFoundError:
            return None
        digest, state = saved[:_DIGEST_BYTES], saved[_DIGEST_BYTES:]
        if hashlib.sha256(state).digest() != digest:
            logs.note("a damaged checkpoint was passed over", logging.WARNING, stage=stage.split()[0])
            return None
        logs.note("resuming from a checkpoint", stage=stage.split()[0])
        return state

    def checkpoint_due(self) -> bool:
        return monotonic() >= self._due

    def save_checkpoint(self, stage: str, state: bytes) -> None:
        try:
            self._blobs.put(checkpoint_folder(self._job), _file(stage), hashlib.sha256(state).digest() + state)
        except (OSError, Unavailable) as error:
            logs.note("a checkpoint could not be saved; the job goes on", logging.WARNING, error)
        self._due = monotonic() + self._interval


def _file(stage: str) -> str:
    """Another release may hand its rows to XGBoost differently, so it starts the stage afresh."""
    return hashlib.sha256(f"{_RELEASE} {stage}".encode()).hexdigest()[:16]
