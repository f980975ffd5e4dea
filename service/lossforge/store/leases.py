"""Jobs, from a worker's side. A worker holds a job under a lease, and each write checks that it still does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from lossforge.schemas.jobs import Job
from lossforge.schemas.pages import ErrorInfo
from lossforge.store.database import Database
from lossforge.store.loose import adopt, let_go
from lossforge.store.models import NewVersion, register
from lossforge.store.schema import Now, jobs, loose_blobs, versions
from lossforge.store.transitions import add_events, enter

_FREE = (
    sa.select(jobs.c.id, jobs.c.state, jobs.c.lapses)
    .where(sa.or_(jobs.c.lease_until.is_(None), jobs.c.lease_until < Now()))
    .order_by(jobs.c.id)
    .limit(1)
)
_QUEUED = _FREE.where(jobs.c.state == sa.literal_column("'queued'"))
_QUEUED_OR_LAPSED = _FREE.where(jobs.c.state.in_([sa.literal_column("'queued'"), sa.literal_column("'running'")]))


class LeaseLost(Exception):
    """The job was cancelled, or has gone to another worker."""


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]
    warnings: Sequence[str] = ()
    version: NewVersion | None = None
    has_output: bool = False


def result_folder(job: Job) -> str:
    """Each attempt has its own, so a worker that lost the job cannot overwrite what another published."""
    return f"results/{job.id}-{job.attempt}"


def checkpoint_folder(job: Job) -> str:
    return f"checkpoints/{job.id}"


class Leases:
    def __init__(self, database: Database, seconds: float, most_lapses: int) -> None:
        self._database = database
        self._until = Now() + seconds
        self._most_lapses = most_lapses

    def claim(self, may_take_over: Callable[[], bool] = lambda: True) -> Job | None:
        """Take the oldest job that is queued or, if this worker `may_take_over`, whose lease has lapsed."""

        def claimable() -> sa.Select[Any]:
            return _QUEUED_OR_LAPSED if may_take_over() else _QUEUED

        while self._database.row(claimable()):  # An idle worker only ever reads.
            with self._database.write() as connection:
                found = connection.execute(claimable().with_for_update(skip_locked=True)).first()
                # Asked again, since the database may have frozen under that statement.
                if found is None or (found.state == "running" and not may_take_over()):
                    return None
                lapses = found.lapses + (found.state == "running")
                if lapses >= self._most_lapses:
                    message = (
                        f"{lapses} workers in turn died or lost touch while running this job. If they ran out of "
                        "memory, give them more or train on less; then submit it again."
                    )
                    enter(connection, found.id, "failed", error=ErrorInfo(code="worker_lost", message=message))
                    continue
                changes = {"attempt": jobs.c.attempt + 1, "lapses": lapses, "lease_until": self._until}
                job = enter(connection, found.id, "running", **changes, started_at=Now(), progress=None)
                for folder in (result_folder(job), checkpoint_folder(job)):
                    let_go(connection, folder, job=job.id)
                return job
        return None

    def renew(self, job: Job, rounds: Sequence[dict[str, Any]] = ()) -> None:
        with self._database.write() as connection:
            self._hold(connection, job, rounds)

    def succeed(self, job: Job, outcome: Outcome, rounds: Sequence[dict[str, Any]] = ()) -> None:
        """End the job and register its version together, so that there is exactly one or none."""
        with self._database.write() as connection:
            self._hold(connection, job, rounds)
            result, output = outcome.result, None
            if outcome.version:
                number = register(connection, outcome.version, job.created_by, job.id)
                result = {"model": outcome.version.model, "version": number, **result}
            if outcome.has_output:
                adopt(connection, output := result_folder(job))
            warnings = list(dict.fromkeys([*job.warnings, *outcome.warnings]))
            enter(connection, job.id, "succeeded", result=result, warnings=warnings, output_folder=output)

    def fail(self, job: Job, error: ErrorInfo, rounds: Sequence[dict[str, Any]] = ()) -> None:
        with self._database.write() as connection:
            self._hold(connection, job, rounds)
            enter(connection, job.id, "failed", error=error)

    def hand_back(self, job: Job, delay: float = 0) -> None:
        """Queue the job again, to start after `delay` seconds. This does not count against it."""
        with self._database.write() as connection:
            self._hold(connection, job, ())
            enter(connection, job.id, "queued", lease_until=Now() + delay if delay else None)

    def disown(self, job: Job) -> None:
        """List what a lost attempt wrote, which it may have done after the ended job's folders were swept."""
        folder = result_folder(job)
        owned = sa.exists().where(versions.c.job == job.id, versions.c.folder == folder)
        kept = sa.exists().where(jobs.c.id == job.id, jobs.c.output_folder == folder)
        listed = sa.exists().where(loose_blobs.c.folder == folder)
        with self._database.write() as connection:
            # The attempt may have won after all: a commit can succeed although its answer was lost.
            if not connection.scalar(sa.select(owned | kept | listed)):
                let_go(connection, folder, job=job.id)
            let_go(connection, checkpoint_folder(job), job=job.id)

    def _hold(self, connection: sa.Connection, job: Job, rounds: Sequence[dict[str, Any]]) -> None:
        held = jobs.update().where(jobs.c.id == job.id, jobs.c.attempt == job.attempt, jobs.c.state == "running")
        progress = {"progress": rounds[-1]} if rounds else {}
        if not connection.execute(held.values(lease_until=self._until, **progress)).rowcount:
            raise LeaseLost
        if rounds:
            add_events(connection, job.id, "round", rounds)
