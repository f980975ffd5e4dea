"""Changes of a job's state, each with the event and the other rows that must change in the same transaction."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from lossforge.schemas.jobs import Job, JobState
from lossforge.store.schema import Now, deliveries, events, jobs, new_id, pins


def add_events(connection: sa.Connection, id: str, type: str, data: Sequence[Any]) -> None:
    count = jobs.update().where(jobs.c.id == id).values(last_event=jobs.c.last_event + len(data))
    first = connection.execute(count.returning(jobs.c.last_event)).scalar_one() - len(data) + 1
    rows = [
        {"job": id, "number": number, "type": type, "data": to_json(each, inf_nan_mode="null").decode()}
        for number, each in enumerate(data, first)
    ]
    connection.execute(events.insert(), rows)


def enter(connection: sa.Connection, id: str, state: JobState, **changes: Any) -> Job:
    """The caller holds the job's row, and has checked that this change is allowed."""
    if state not in ("queued", "running"):
        changes["finished_at"] = Now()
    update = jobs.update().where(jobs.c.id == id).values(state=state, **changes).returning(jobs)
    row = connection.execute(update).mappings().one()
    job = Job(**row)
    add_events(connection, id, "state", [{"state": state, "attempt": job.attempt, "error": job.error}])
    if job.ended:
        connection.execute(pins.delete().where(pins.c.job == id))
        if row["webhook"]:
            body = to_json({"type": f"job.{state}", "timestamp": job.finished_at, "data": job}).decode()
            delivery = {"id": new_id("msg"), "job": id, "url": row["webhook"], "body": body, "due_at": 0}
            connection.execute(deliveries.insert().values(delivery))
    return job
