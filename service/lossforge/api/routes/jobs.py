from collections.abc import AsyncIterator
from contextlib import suppress
from time import monotonic
from typing import Annotated

from anyio import to_thread
from fastapi import Header, Query, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Scope

from lossforge.api.examples import JOBS
from lossforge.api.openapi import takes
from lossforge.api.parts import Parts
from lossforge.api.routing import FILE, READ, READ_OR_TRAIN, TRAIN, Cursor, Limit, Service, json_body, resource
from lossforge.api.work import jobs as work
from lossforge.errors import LossforgeError, NotFound, Unavailable
from lossforge.runtime.pool import OutOfMemory
from lossforge.schemas.jobs import Job, JobKind, JobState
from lossforge.schemas.keys import Key
from lossforge.schemas.losses import Objective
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


@router.post("", status_code=202, response_model=Job, openapi_extra=takes(JobSpec, JOBS))
async def submit_job(
    request: Request,
    parts: Service,
    key: Annotated[Key, TRAIN],
    idempotency_key: Annotated[
        str | None, Header(min_length=1, max_length=255, description="A repeat gets the first request's job.")
    ] = None,
) -> Response:
    """Check a spec against its data, and queue it. The job holds on to the data and the version that it names."""
    async with json_body(request, parts) as body:

        async def submit(tried: Objective | None) -> Response:
            try:
                return await parts.lanes.submits.respond(work.submit, tried, body.data, key, idempotency_key, True)
            except OutOfMemory:
                # A worker makes the same checks, and has more memory for them.
                return await parts.lanes.submits.respond(work.submit, tried, body.data, key, idempotency_key, False)

        return await parts.formulas.with_trial(submit)


@router.get("", dependencies=[READ], response_model=Page[Job])
async def list_jobs(
    parts: Service,
    state: JobState | None = None,
    kind: JobKind | None = None,
    limit: Limit = 100,
    cursor: Cursor = None,
) -> Response:
    """Newest first."""
    return await parts.lanes.records.respond(work.page, limit, cursor, state, kind)


@router.get("/{id}", dependencies=[READ_OR_TRAIN], response_model=Job)
async def get_job(
    id: str,
    parts: Service,
    wait: Annotated[float, Query(ge=0, le=86_400, description="Seconds to wait for the job to end.")] = 0,
) -> Response:
    """With `wait`, the answer comes as soon as the job ends."""
    if wait:
        await parts.watcher.wait(id, wait)
    reply, made_version = await parts.lanes.records.run(work.get, id)
    if made_version:
        # Whoever has just learnt of a new version expects the model's bare name to mean it.
        parts.heed_new_version(id)
    return reply.response()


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
    await _has_ended(parts, id)
    headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(parts, request.scope, id, last_event_id), 200, headers, "text/event-stream")


@router.post("/{id}/cancel", dependencies=[TRAIN], response_model=Job)
async def cancel_job(id: str, parts: Service) -> Response:
    """A job that has already ended stays as it is."""
    return await parts.lanes.records.respond(work.cancel, id)


@router.get(
    "/{id}/output",
    dependencies=[READ_OR_TRAIN],
    response_class=StreamingResponse,
    responses={200: {"content": {MEDIA_TYPES[format]: FILE for format in ("csv", "parquet", "arrow")}}},
)
async def download_output(id: str, parts: Service) -> StreamingResponse:
    """The file that a `score` job wrote, in the `format` of its spec."""
    folder, format = await parts.lanes.records.run(work.find_output, id)
    try:
        size, pieces = await to_thread.run_sync(parts.store.blobs.stream, folder, f"output.{format}")
    except FileNotFoundError:
        raise Unavailable("The job's output is missing from the blob store. Submit the job again.") from None
    headers = {"Content-Length": str(size), "Content-Disposition": f'attachment; filename="{id}.{format}"'}
    return StreamingResponse(pieces, 200, headers, MEDIA_TYPES[format])


@router.delete("/{id}", status_code=204, dependencies=[TRAIN])
async def delete_job(id: str, parts: Service) -> None:
    """Delete an ended job, its events and its output. A version that it trained stays."""
    await parts.lanes.records.run(work.delete, id)


async def _has_ended(parts: Parts, id: str) -> bool:
    """Without reading the job's spec and result, which may be large."""
    pulse = (await to_thread.run_sync(parts.store.jobs.pulses, [id])).get(id)
    if pulse is None:
        raise NotFound(f"There is no job {id[:100]!r}. GET /v1/jobs lists them.")
    if pulse.ended:
        parts.heed_new_version(id)
    return pulse.ended


async def _events(parts: Parts, scope: Scope, id: str, after: int) -> AsyncIterator[str]:
    spoke = monotonic()
    # A stream that stops early, for a revoked key or an absent database, can be resumed with Last-Event-ID.
    with suppress(LossforgeError):
        while not parts.watcher.closing:
            await parts.access.identify(scope)
            ended = await _has_ended(parts, id)
            while events := await to_thread.run_sync(parts.store.jobs.events, id, after):
                yield "".join(f"id: {number}\nevent: {type}\ndata: {data}\n\n" for number, type, data in events)
                after, spoke = events[-1].number, monotonic()
            if ended:
                return
            if monotonic() - spoke > _KEEP_ALIVE_SECONDS:
                yield ": waiting\n\n"
                spoke = monotonic()
            await parts.watcher.wait(id, 1, past_event=after)
