"""Jobs, from the side of whoever submits and follows them. The worker's side is in `leases`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa

from lossforge.errors import Conflict, NotFound, TooManyRequests
from lossforge.schemas.jobs import ACTIVE_STATES, Job, JobKind, JobState
from lossforge.schemas.keys import Key
from lossforge.schemas.pages import Page
from lossforge.store.database import Database, Row
from lossforge.store.loose import let_go
from lossforge.store.models import StoredVersion
from lossforge.store.schema import Now, events, jobs, new_id, pins
from lossforge.store.transitions import enter


@dataclass(frozen=True)
class Submission:
    """Who sent a job. `fingerprint` tells a repeat under `idempotency_key` from a different request."""

    key: Key
    fingerprint: str
    idempotency_key: str | None = None
    webhook: str | None = None


@dataclass(frozen=True)
class NewJob:
    spec: dict[str, Any]
    datasets: Sequence[str] = ()
    version: StoredVersion | None = None
    warnings: Sequence[str] = ()


class Event(NamedTuple):
    number: int
    type: str
    data: str


class Pulse(NamedTuple):
    """Just enough to tell whether a job has changed."""

    ended: bool
    last_event: int


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def admit(self, submission: Submission, most_queued: int) -> Job | None:
        """What `add` would refuse or repeat, found before the work of checking a spec."""
        with self._database.read() as connection:
            return _admit(connection, submission, most_queued)

    def add(self, new: NewJob, submission: Submission, most_queued: int) -> Job:
        id = new_id("job")
        with self._database.write(lock=submission.key.id) as connection:
            if earlier := _admit(connection, submission, most_queued):
                return earlier
            connection.execute(
                jobs.insert().values(
                    id=id,
                    kind=new.spec["kind"],
                    state="queued",
                    spec=new.spec,
                    warnings=new.warnings,
                    key_id=submission.key.id,
                    created_by=submission.key.name,
                    fingerprint=submission.fingerprint,
                    idempotency_key=submission.idempotency_key,
                    webhook=submission.webhook,
                )
            )
            for dataset in new.datasets:
                connection.execute(pins.insert().values(job=id, dataset=dataset))
            if new.version:
                connection.execute(pins.insert().values(job=id, model=new.version.model, version=new.version.version))
            return enter(connection, id, "queued")

    def get(self, id: str) -> Job:
        with self._database.read() as connection:
            return Job(**_row(connection, id))

    def output_folder(self, id: str) -> str | None:
        with self._database.read() as connection:
            folder: str | None = _row(connection, id)["output_folder"]
            return folder

    def page(
        self, limit: int, cursor: str | None = None, state: JobState | None = None, kind: JobKind | None = None
    ) -> Page[Job]:
        query = sa.select(jobs).filter_by(**{name: to for name, to in {"state": state, "kind": kind}.items() if to})
        return self._database.page(query, jobs.c.id, limit, cursor, lambda rows: [Job(**row) for row in rows])

    def events(self, id: str, after: int, limit: int = 2000) -> list[Event]:
        query = sa.select(events.c.number, events.c.type, events.c.data).where(events.c.job == id)
        rows = self._database.rows(query.where(events.c.number > after).order_by(events.c.number).limit(limit))
        return [Event(**row) for row in rows]

    def pulses(self, ids: Collection[str]) -> dict[str, Pulse]:
        rows = self._database.rows(sa.select(jobs.c.id, jobs.c.state, jobs.c.last_event).where(jobs.c.id.in_(ids)))
        return {row["id"]: Pulse(row["state"] not in ACTIVE_STATES, row["last_event"]) for row in rows}

    def cancel(self, id: str) -> Job:
        """Takes effect at once: a worker that holds the job can write nothing more, and stops when it finds so."""
        with self._database.write() as connection:
            job = Job(**_row(connection, id, lock=True))
            return job if job.ended else enter(connection, id, "cancelled")

    def delete(self, id: str) -> None:
        with self._database.write() as connection:
            row = _row(connection, id, lock=True)
            if row["state"] in ACTIVE_STATES:
                raise Conflict(f"The job is {row['state']}. Cancel it first, with POST /v1/jobs/{id}/cancel.")
            connection.execute(jobs.delete().where(jobs.c.id == id))
            if row["output_folder"]:
                let_go(connection, row["output_folder"])

    def census(self) -> dict[str, tuple[int, float]]:
        """For each state that has any: how many jobs, and the age of the oldest in seconds."""
        query = sa.select(jobs.c.state, sa.func.count(), Now() - sa.func.min(jobs.c.created_at)).group_by(jobs.c.state)
        with self._database.read() as connection:
            return {state: (count, age) for state, count, age in connection.execute(query)}


def _row(connection: sa.Connection, id: str, lock: bool = False) -> Row:
    query = sa.select(jobs).where(jobs.c.id == id)
    if row := connection.execute(query.with_for_update() if lock else query).mappings().first():
        return row
    raise NotFound(f"There is no job {id[:100]!r}. GET /v1/jobs lists them.")


def _admit(connection: sa.Connection, submission: Submission, most_queued: int) -> Job | None:
    own = jobs.c.key_id == submission.key.id
    if submission.idempotency_key is not None:
        same_key = sa.select(jobs).where(own, jobs.c.idempotency_key == submission.idempotency_key)
        if earlier := connection.execute(same_key).mappings().first():
            if earlier["fingerprint"] != submission.fingerprint:
                message = f"This Idempotency-Key belongs to job {earlier['id']}, whose spec differs. Use a new key."
                raise Conflict(message, "Idempotency-Key")
            return Job(**earlier)
    queued = connection.execute(sa.select(sa.func.count()).where(jobs.c.state == "queued", own)).scalar_one()
    if queued >= most_queued:
        message = f"This key has {queued} jobs queued, which is its limit. Wait for one to start, or cancel one."
        raise TooManyRequests(message, retry_after=5)
    return None
