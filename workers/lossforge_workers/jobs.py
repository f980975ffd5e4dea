"""Each kind of job, from its assignment to its outcome. This runs in the child."""

import importlib

from pydantic import TypeAdapter

from lossforge import scoring
from lossforge.bundle import Bundle
from lossforge.operations.datasets import open_table
from lossforge.operations.models import load_bundle, put_bundle
from lossforge.schemas.specs import EvaluateSpec, JobSpec, ScoreSpec, TrainSpec
from lossforge.scoring import explain
from lossforge.scoring.files import score_file
from lossforge.settings import Settings
from lossforge.store.blobs import Blobs
from lossforge.store.leases import Outcome, result_folder
from lossforge.tables import StoredTable
from lossforge_workers import modelling
from lossforge_workers.monitor import Monitor
from lossforge_workers.runner.assignment import Assignment
from lossforge_workers.training.cards import library_versions

_SPEC: TypeAdapter[JobSpec] = TypeAdapter(JobSpec)


def preload() -> None:
    scoring.warm()
    explain.warm()
    importlib.import_module("pyarrow.parquet")  # `tables` leaves this until it is needed, as it is in every job
    library_versions()


def perform(assignment: Assignment, settings: Settings, blobs: Blobs, monitor: Monitor) -> Outcome:
    job = assignment.job
    spec = _SPEC.validate_python(job.spec)
    tables = {
        id: open_table(blobs, id, profile, assignment.scratch, settings.limits)
        for id, profile in assignment.profiles.items()
    }
    table = tables[spec.dataset]
    if isinstance(spec, TrainSpec):
        held_out = tables[spec.validation.dataset] if spec.validation and spec.validation.dataset else None
        bundle = modelling.build_model(spec, table, held_out, monitor, job.created_by)
        version = put_bundle(blobs, result_folder(job), job.spec["model"], bundle.to_bytes(), bundle.card)
        return Outcome({"metrics": bundle.card.metrics}, bundle.card.warnings, version)

    assert assignment.version is not None
    bundle = load_bundle(blobs, assignment.version)
    named = {"model": assignment.version.model, "version": assignment.version.version}
    if isinstance(spec, ScoreSpec):
        rows, warnings = _score(assignment, spec, bundle, table, settings, blobs, monitor)
        return Outcome({**named, "rows": rows, "output": f"/v1/jobs/{job.id}/output"}, warnings, has_output=True)
    if isinstance(spec, EvaluateSpec):
        result = modelling.evaluate_model(bundle, table, spec)
    else:
        result = modelling.measure_drift(bundle, table)
    return Outcome({**named, **result}, result.get("warnings", []))


def _score(
    assignment: Assignment,
    spec: ScoreSpec,
    bundle: Bundle,
    table: StoredTable,
    settings: Settings,
    blobs: Blobs,
    monitor: Monitor,
) -> tuple[int, list[str]]:
    directory = assignment.scratch / "output"
    directory.mkdir()
    scored = score_file(
        scoring.Predictor(bundle),
        table.source,
        directory / f"output.{spec.format}",
        spec.format,
        keep=spec.keep,
        reasons=spec.reasons,
        direction=spec.direction,
        limits=settings.limits,
        threads=monitor.threads,
        progress=lambda rows: monitor.round("score", rows, table.profile.rows, {}),
    )
    blobs.move_in(result_folder(assignment.job), directory)
    return scored.rows, scored.warnings
