"""Submitting jobs and following them."""

import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import httpx
from pydantic import BaseModel

from lossforge.client.connection import Connection, parse, route
from lossforge.client.errors import Unreachable, failure
from lossforge.client.progress import Step, Watcher
from lossforge.client.saving import Destination, saving
from lossforge.errors import LossforgeError
from lossforge.schemas.jobs import Job, JobKind, JobState, Progress

# The service sends a comment every 10 s, so a longer silence means a dead connection.
SILENCE_SECONDS = 60


class _State(BaseModel):
    state: str


class Jobs:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def submit(self, spec: Mapping[str, Any] | BaseModel, *, idempotency_key: str | None = None) -> Job:
        """However often it has to be sent, it makes one job. Give a key to extend that over runs of your program."""
        if isinstance(spec, BaseModel):
            spec = spec.model_dump(mode="json", exclude_unset=True)
        headers = {"Idempotency-Key": idempotency_key or uuid.uuid4().hex}
        job = parse(Job, self._connection.call("POST", route("jobs"), json=spec, headers=headers, repeatable=True))
        self._connection.warn(job.warnings)
        return job

    def get(self, id: str) -> Job:
        return self._connection.get(Job, route("jobs", id))

    def list(self, *, state: JobState | None = None, kind: JobKind | None = None) -> Iterator[Job]:
        return self._connection.items(Job, route("jobs"), state=state, kind=kind)

    def wait(self, job: Job | str) -> Job:
        """The job once it has succeeded. Raises JobFailed if it ends otherwise."""
        id, said = (job, []) if isinstance(job, str) else (job.id, job.warnings)
        events, path = _Events(), route("jobs", id, "events")
        try:
            while True:
                heard = events.last
                whole = self._connection.exchange(
                    "GET", path, events.read, headers={"Last-Event-ID": heard}, timeout=SILENCE_SECONDS
                )
                if not whole and events.last != heard:
                    continue
                if (job := self.get(id)).ended:
                    break
                time.sleep(1)
        except Unreachable as error:
            raise Unreachable(f"{error.message} The job {id} was not cancelled.") from None
        self._connection.warn(warning for warning in job.warnings if warning not in said)
        if job.state != "succeeded":
            raise failure(job)
        return job

    def finish(self, job: Job) -> Job:
        """As `wait`, but Ctrl-C cancels the job."""
        try:
            return self.wait(job)
        except KeyboardInterrupt:
            with suppress(LossforgeError):
                self._connection.call("POST", route("jobs", job.id, "cancel"), timeout=5)
            raise

    def cancel(self, id: str) -> Job:
        return parse(Job, self._connection.call("POST", route("jobs", id, "cancel"), repeatable=True))

    def download(self, id: str, destination: Destination) -> None:
        """Save what a `score` job wrote."""
        with saving(destination) as file:
            self._connection.download(file, "GET", route("jobs", id, "output"))

    def delete(self, id: str) -> None:
        self._connection.call("DELETE", route("jobs", id))


class _Events:
    def __init__(self) -> None:
        self.last = "0"

    def read(self, response: httpx.Response, watch: Watcher) -> bool:
        """False if the stream breaks. It is then taken up from the last event, and not counted as a failed request."""
        fields: dict[str, str] = {}
        try:
            for line in response.iter_lines():
                if line:
                    name, _, fields[name] = line.partition(": ")
                    continue
                if fields.get("event") == "round":
                    watch(_step(Progress.model_validate_json(fields["data"])))
                elif fields.get("event") == "state":
                    watch(Step(_State.model_validate_json(fields["data"]).state))
                self.last, fields = fields.get("id", self.last), {}
        except httpx.TransportError:
            return False
        return True


def _step(progress: Progress) -> Step:
    unit = {"tune": "trial", "score": "row"}.get(progress.stage, "round")
    detail = f"{unit} {progress.round:,} of at most {progress.total:,}"
    for rows, word in (("validation", "held-out"), ("train", "training")):
        if (loss := progress.metrics.get(rows, {}).get("loss")) is not None:
            detail += f", {word} loss {loss:.5g}"
            break
    return Step(progress.stage, progress.round, progress.total, detail)
