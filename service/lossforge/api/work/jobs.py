from functools import cache
from pathlib import Path

from lossforge.api.work import as_json
from lossforge.errors import Conflict
from lossforge.operations.upkeep import free_storage
from lossforge.schemas.jobs import JobKind, JobState
from lossforge.schemas.keys import Key
from lossforge.schemas.losses import Objective
from lossforge.schemas.specs import JobSpec
from lossforge.store import Store
from lossforge.store.queue import Queue, open_queue
from lossforge.tables import OutputFormat
from lossforge.web.json_bodies import parse_body
from lossforge.web.replies import Reply


def submit(
    store: Store, tried: Objective | None, body: bytes | Path, key: Key, idempotency_key: str | None, read_rows: bool
) -> Reply:
    from lossforge.operations.submit import Checks, submit

    job = submit(store, _queue(store), parse_body(body, JobSpec), key, idempotency_key, Checks(tried, read_rows))
    return as_json(job, 202, {"Location": f"/v1/jobs/{job.id}"})


def page(store: Store, limit: int, cursor: str | None, state: JobState | None, kind: JobKind | None) -> Reply:
    return as_json(store.jobs.page(limit, cursor, state, kind))


def get(store: Store, id: str) -> tuple[Reply, bool]:
    """The job, and whether it has made a version."""
    job = store.jobs.get(id)
    return as_json(job).spilled(store.settings.scratch_dir), job.kind == "train" and job.state == "succeeded"


def cancel(store: Store, id: str) -> Reply:
    return as_json(store.jobs.cancel(id))


def find_output(store: Store, id: str) -> tuple[str, OutputFormat]:
    """Its folder and its format."""
    job, folder = store.jobs.get(id), store.jobs.output_folder(id)
    if folder is None:
        raise Conflict(f"Only a score job that has succeeded has an output; this {job.kind} job is {job.state}.")
    return folder, job.spec.get("format", "csv")


def delete(store: Store, id: str) -> None:
    store.jobs.delete(id)
    free_storage(store)


@cache
def _queue(store: Store) -> Queue:
    return open_queue(store.settings)
