"""Checking a job against its data and its model, and queueing it. Importing this loads sympy."""

import hashlib
import json
import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from lossforge.errors import InvalidInput, NotFound
from lossforge.operations.datasets import open_table
from lossforge.operations.formulas import require_tried
from lossforge.operations.models import load_bundle
from lossforge.operations.registry import spell_out
from lossforge.operations.webhooks import check_destination
from lossforge.planning import plan_training
from lossforge.planning.labelled import check_labelled, require_columns
from lossforge.runtime import logs
from lossforge.runtime.scratch import scratch
from lossforge.schemas.jobs import Job
from lossforge.schemas.keys import Key
from lossforge.schemas.losses import Objective
from lossforge.schemas.models import ModelCard
from lossforge.schemas.specs import DriftSpec, EvaluateSpec, JobSpec, ScoreSpec, TrainSpec
from lossforge.scoring.questions import check_question
from lossforge.store import Store
from lossforge.store.jobs import NewJob, Submission
from lossforge.store.queue import Queue
from lossforge.tables import Notes, StoredTable, scan

_UNCHECKED = "The data set is too large to check at submit, so any fault in the spec will fail the job instead."


class Checks(NamedTuple):
    tried: Objective | None  # the formula that is known to derive
    read_rows: bool  # whether to make the checks that read the data


def submit(store: Store, queue: Queue, spec: JobSpec, key: Key, idempotency_key: str | None, checks: Checks) -> Job:
    fingerprint = hashlib.sha256(json.dumps(spec.model_dump(mode="json"), sort_keys=True).encode()).hexdigest()
    submission = Submission(key, fingerprint, idempotency_key, spec.webhook)
    most_queued = key.queued_jobs or store.settings.key_queued_jobs
    if earlier := store.jobs.admit(submission, most_queued):
        return earlier
    if spec.webhook is not None:
        check_destination(spec.webhook, store.settings)
    with scratch(store.settings.scratch_dir) as directory:
        if isinstance(spec, TrainSpec):
            new = _training(store, spec, directory, checks)
        else:
            new = _applying(store, spec, directory, checks)
    job = store.jobs.add(new, submission, most_queued)
    queue.push(job.id)
    logs.note("job submitted", job_id=job.id, kind=job.kind, key_id=key.id)
    return job


def default_model_name(target: str) -> str:
    unaccented = unicodedata.normalize("NFKD", target).encode("ascii", "ignore").decode()
    name = re.sub(r"[^a-z0-9_.-]+", "_", unaccented.lower()).strip("_.-")[:100]
    # Targets in other scripts must not all become versions of one model.
    return name or f"model_{hashlib.sha256(target.encode()).hexdigest()[:8]}"


def _training(store: Store, spec: TrainSpec, directory: Path, checks: Checks) -> NewJob:
    table = _table(store, spec.dataset, "dataset", directory)
    held_out = spec.validation.dataset if spec.validation else None
    validation = None if held_out is None else _table(store, held_out, "validation.dataset", directory)
    model = spec.model or default_model_name(spec.target.strip())
    spec = spec.model_copy(update={"model": model, "objective": spell_out(store, spec.objective), "webhook": None})
    require_tried(spec.objective, checks.tried)
    warnings = plan_training(spec, table, validation).warnings if checks.read_rows else [_UNCHECKED]
    return NewJob(_as_stored(spec), [spec.dataset, *filter(None, [held_out])], warnings=warnings)


def _applying(store: Store, spec: ScoreSpec | EvaluateSpec | DriftSpec, directory: Path, checks: Checks) -> NewJob:
    table = _table(store, spec.dataset, "dataset", directory)
    with _named_by("model"):
        version = store.models.resolve(spec.model)
    card = load_bundle(store.blobs, version).card
    fields = [*card.features, *filter(None, [card.exposure, card.offset])]
    if isinstance(spec, ScoreSpec):
        check_question(card, spec)
        # The job's own reader finds a missing column as it reads the first rows.
        if checks.read_rows:
            next(scan(table.source, fields, spec.keep, store.settings.limits, Notes()))
    elif isinstance(spec, EvaluateSpec):
        for name in spec.segments:
            table.field(name, param="segments")
        require_tried(_training_spec(card).objective, checks.tried)
        if checks.read_rows:
            check_labelled(card, table)
    else:
        require_columns(table, fields, "dataset")
    spec = spec.model_copy(update={"model": f"{version.model}@{version.version}"})
    return NewJob(_as_stored(spec), [spec.dataset], version, [] if checks.read_rows else [_UNCHECKED])


def _training_spec(card: ModelCard) -> TrainSpec:
    """Evaluating needs the loss and the columns from the card's spec, and an imported one can hold anything."""
    with suppress(ValidationError, KeyError):
        spec = TrainSpec.model_validate(card.spec)
        if "weight" in card.spec["columns"]:
            return spec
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
