"""Checking a job against its data and its model, and queueing it. Importing this loads sympy."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError

from lossforge.errors import InvalidInput, NotFound
from lossforge.operations.datasets import open_table
from lossforge.operations.models import load_bundle
from lossforge.operations.registry import spell_out
from lossforge.operations.webhooks import check_destination
from lossforge.planning import plan_training
from lossforge.planning.labelled import check_labelled, require_columns
from lossforge.runtime import logs
from lossforge.runtime.scratch import scratch
from lossforge.schemas.jobs import Job
from lossforge.schemas.keys import Key
from lossforge.schemas.models import ModelCard
from lossforge.schemas.specs import DriftSpec, EvaluateSpec, JobSpec, ScoreSpec, TrainSpec
from lossforge.store import Store
from lossforge.store.jobs import NewJob, Submission
from lossforge.store.queue import Queue
from lossforge.tables import Notes, StoredTable, scan


def submit(store: Store, queue: Queue, spec: JobSpec, key: Key, idempotency_key: str | None) -> Job:
    fingerprint = hashlib.sha256(json.dumps(spec.model_dump(mode="json"), sort_keys=True).encode()).hexdigest()
    submission = Submission(key, fingerprint, idempotency_key, spec.webhook)
    most_queued = key.queued_jobs or store.settings.key_queued_jobs
    if earlier := store.jobs.admit(submission, most_queued):
        return earlier
    if spec.webhook is not None:
        check_destination(spec.webhook, store.settings)
    with scratch(store.settings.scratch_dir) as directory:
        new = _training(store, spec, directory) if isinstance(spec, TrainSpec) else _applying(store, spec, directory)
    job = store.jobs.add(new, submission, most_queued)
    queue.push(job.id)
    logs.note("job submitted", job_id=job.id, kind=job.kind, key_id=key.id)
    return job


def default_model_name(target: str) -> str:
    unaccented = unicodedata.normalize("NFKD", target).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9_.-]+", "_", unaccented.lower()).strip("_.-")[:100]
    # Targets in other scripts must not all become versions of one model.
    return name or f"model_{hashlib.sha256(target.encode()).hexdigest()[:8]}"


def _training(store: Store, spec: TrainSpec, directory: Path) -> NewJob:
    table = _table(store, spec.dataset, "dataset", directory)
    held_out = spec.validation.dataset if spec.validation else None
    validation = None if held_out is None else _table(store, held_out, "validation.dataset", directory)
    model = spec.model or default_model_name(spec.target.strip())
    spec = spec.model_copy(update={"model": model, "objective": spell_out(store, spec.objective), "webhook": None})
    warnings = plan_training(spec, table, validation).warnings
    return NewJob(_as_stored(spec), [spec.dataset, *filter(None, [held_out])], warnings=warnings)


def _applying(store: Store, spec: ScoreSpec | EvaluateSpec | DriftSpec, directory: Path) -> NewJob:
    table = _table(store, spec.dataset, "dataset", directory)
    with _named_by("model"):
        version = store.models.resolve(spec.model)
    card = load_bundle(store.blobs, version).card
    fields = [*card.features, *filter(None, [card.exposure, card.offset])]
    if isinstance(spec, ScoreSpec):
        # The job's own reader finds a missing column as it reads the first rows.
        next(scan(table.source, fields, spec.keep, store.settings.limits, Notes()))
    elif isinstance(spec, EvaluateSpec):
        for name in spec.segments:
            table.field(name, param="segments")
        _require_spec(card)
        check_labelled(card, table)
    else:
        require_columns(table, fields, "dataset")
    spec = spec.model_copy(update={"model": f"{version.model}@{version.version}"})
    return NewJob(_as_stored(spec), [spec.dataset], version)


def _require_spec(card: ModelCard) -> None:
    """Evaluating needs the loss and the columns from the card's spec, and an imported one can hold anything."""
    with suppress(ValidationError, KeyError):
        TrainSpec.model_validate(card.spec)
        if "weight" in card.spec["columns"]:
            return
    raise InvalidInput("This version's bundle does not say how it was trained, so it cannot be evaluated.", "model")


def _table(store: Store, id: str, param: str, directory: Path) -> StoredTable:
    with _named_by(param):
        profile = store.datasets.profile(id)
    return open_table(store.blobs, id, profile, directory, store.settings.limits)


@contextmanager
def _named_by(param: str) -> Iterator[None]:
    """What a spec names and the store lacks is a fault in the spec; a 404 would seem to be about the URL."""
    try:
        yield
    except NotFound as error:
        raise InvalidInput(error.message, param) from None


def _as_stored(spec: JobSpec) -> dict[str, object]:
    # A webhook's URL may hold a token, so it stays out of what other keys can read.
    return {"kind": spec.kind, **spec.model_dump(mode="json", exclude_unset=True, exclude={"webhook"})}
