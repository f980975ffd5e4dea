from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic
from typing import Annotated

from anyio import to_thread
from fastapi import Body, Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Scope

from lossforge.api import late
from lossforge.api.examples import JOBS
from lossforge.api.parts import Parts
from lossforge.api.routing import FILE, READ, READ_OR_TRAIN, TRAIN, Cursor, Limit, Service, resource
from lossforge.errors import Conflict, LossforgeError, Unavailable
from lossforge.operations.upkeep import free_storage
from lossforge.schemas.jobs import Job, JobKind, JobState
from lossforge.schemas.keys import Key
from lossforge.schemas.pages import Page
from lossforge.schemas.specs import JobSpec
from lossforge.tables import MEDIA_TYPES

router = resource("jobs")

_KEEP_ALIVE_SECONDS = 10
_EVENT_STREAM = {
    "schema": {
        "description": "Each event.",
        "properties": {
            "id": {"type": "string"},
            "event": {"enum": ["state", "round"]},
            "data": {"type": "string", "description": "JSON: `state`, `attempt` and `error`, or a job's `progress`."},
        },
    },
    "example": 'id: 3\nevent: round\ndata: {"stage": "train", "round": 1, "total": 300, "metrics": {}}\n\n',
}


@router.post("", status_code=202)
async def submit_job(
    spec: Annotated[JobSpec, Body(openapi_examples=JOBS)],
    response: Response,
    parts: Service,
    key: Annotated[Key, TRAIN],
    idempotency_key: Annotated[
        str | None, Header(min_length=1, max_length=255, description="A repeat gets the first request's job.")
    ] = None,
) -> Job:
    """Check a spec against its data, and queue it. The job holds on to the data and the version that it names."""
    job = await to_thread.run_sync(
        lambda: late.submit.submit(parts.store, parts.queue, spec, key, idempotency_key), limiter=parts.planning
    )
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.get("", dependencies=[READ])
def list_jobs(
    parts: Service,
    state: JobState | None = None,
    kind: JobKind | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Page[Job]:
    """Newest first."""
    return parts.store.jobs.page(limit, cursor, state, kind)


@router.get("/{id}", dependencies=[READ_OR_TRAIN])
async def get_job(
    id: str,
    parts: Service,
    wait: Annotated[float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end.")] = 0,
) -> Job:
    """With `wait`, the answer comes as soon as the job ends."""
    if wait:
        await parts.watcher.wait(id, wait)
    return _seen(parts, await to_thread.run_sync(parts.store.jobs.get, id))


@router.get(
    "/{id}/events",
    dependencies=[READ_OR_TRAIN],
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": _EVENT_STREAM}}},
)
async def follow_job(
    id: str,
    request: Request,
    parts: Service,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31, description="Resume after this event.")] = 0,
) -> StreamingResponse:
    """Server-sent `state` and `round` events, from the job's start until its end."""
    await to_thread.run_sync(parts.store.jobs.get, id)
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(parts, request.scope, id, last_event_id), 200, headers, "text/event-stream")


@router.post("/{id}/cancel", dependencies=[TRAIN])
def cancel_job(id: str, parts: Service) -> Job:
    """A job that has already ended stays as it is."""
    return parts.store.jobs.cancel(id)


@router.get(
    "/{id}/output",
    dependencies=[READ_OR_TRAIN],
    response_class=StreamingResponse,
    responses={200: {"content": {MEDIA_TYPES[format]: FILE for format in ("csv", "parquet", "arrow")}}},
)
def download_output(id: str, parts: Service) -> StreamingResponse:
    """The file that a `score` job wrote, in the `format` of its spec."""
    job, folder = parts.store.jobs.get(id), parts.store.jobs.output_folder(id)
    if folder is None:
        raise Conflict(f"Only a score job that has succeeded has an output; this {job.kind} job is {job.state}.")
    format = job.spec.get("format", "csv")
    try:
        size, pieces = parts.store.blobs.stream(folder, f"output.{format}")
    except FileNotFoundError:
        raise Unavailable("The job's output is missing from the blob store. Submit the job again.") from None
    headers = {"Content-Length": str(size), "Content-Disposition": f'attachment; filename="{job.id}.{format}"'}
    return StreamingResponse(pieces, 200, headers, MEDIA_TYPES[format])


@router.delete("/{id}", status_code=204, dependencies=[TRAIN])
def delete_job(id: str, parts: Service) -> None:
    """Delete an ended job, its events and its output. A version that it trained stays."""
    parts.store.jobs.delete(id)
    free_storage(parts.store)


def _seen(parts: Parts, job: Job) -> Job:
    """Whoever has just learnt of a new version expects the model's bare name to mean it."""
    if job.kind == "train" and job.state == "succeeded":
        parts.heed_new_version(job.id)
    return job


async def _events(parts: Parts, scope: Scope, id: str, after: int) -> AsyncIterator[str]:
    spoke = monotonic()
    # A stream that stops early, for a revoked key or an absent database, can be resumed with Last-Event-ID.
    with suppress(LossforgeError):
        while not parts.watcher.closing:
            await parts.access.identify(scope)
            job = _seen(parts, await to_thread.run_sync(parts.store.jobs.get, id))
            while events := await to_thread.run_sync(parts.store.jobs.events, id, after):
                yield "".join(f"id: {number}\nevent: {type}\ndata: {data}\n\n" for number, type, data in events)
                after, spoke = events[-1].number, monotonic()
            if job.ended:
                return
            if monotonic() - spoke > _KEEP_ALIVE_SECONDS:
                yield ": waiting\n\n"
                spoke = monotonic()
            await parts.watcher.wait(id, 1, past_event=after)
