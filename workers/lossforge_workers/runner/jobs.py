"""Each kind of job, from its assignment to its outcome. This runs in the child."""

from pydantic import TypeAdapter

from lossforge import scoring
from lossforge.bundle import Bundle
from lossforge.operations.datasets import open_table
from lossforge.operations.models import load_bundle, put_bundle
from lossforge.planning import Plan, plan_training
from lossforge.schemas.specs import EvaluateSpec, JobSpec, ScoreSpec, TrainSpec
from lossforge.scoring.files import score_file
from lossforge.settings import Settings
from lossforge.store.blobs import Blobs
from lossforge.store.datasets import dataset_folder
from lossforge.store.leases import Outcome, result_folder
from lossforge.tables import StoredTable
from lossforge_workers.backends import Backend
from lossforge_workers.backends.cpu import CpuBackend
from lossforge_workers.evaluation.versions import evaluate_model, measure_drift
from lossforge_workers.progress import Progress
from lossforge_workers.runner.assignment import Assignment
from lossforge_workers.training import train

_SPEC: TypeAdapter[JobSpec] = TypeAdapter(JobSpec)


def choose_backend(plan: Plan, settings: Settings, blobs: Blobs) -> Backend:
    if not settings.dask_url or len(plan.data) < settings.dask_min_rows or plan.table.profile.sparse:
        return CpuBackend(settings.threads)
    from lossforge_workers.backends.dask import DaskBackend  # Dask is an extra

    return DaskBackend(settings.dask_url, lambda id: blobs.location(dataset_folder(id)), settings.threads)


def perform(assignment: Assignment, settings: Settings, blobs: Blobs, progress: Progress) -> Outcome:
    job = assignment.job
    spec = _SPEC.validate_python(job.spec)
    tables = {
        id: open_table(blobs, id, profile, assignment.scratch, settings.limits)
        for id, profile in assignment.profiles.items()
    }
    table = tables[spec.dataset]
    if isinstance(spec, TrainSpec):
        held_out = tables[spec.validation.dataset] if spec.validation and spec.validation.dataset else None
        plan = plan_training(spec, table, held_out)
        bundle = train(plan, choose_backend(plan, settings, blobs), progress, job.created_by)
        version = put_bundle(blobs, result_folder(job), job.spec["model"], bundle.to_bytes(), bundle.card)
        return Outcome({"metrics": bundle.card.metrics}, bundle.card.warnings, version)

    assert assignment.version is not None
    bundle = load_bundle(blobs, assignment.version)
    named = {"model": assignment.version.model, "version": assignment.version.version}
    if isinstance(spec, ScoreSpec):
        rows, warnings = _score(assignment, spec, bundle, table, settings, blobs, progress)
        return Outcome({**named, "rows": rows, "output": f"/v1/jobs/{job.id}/output"}, warnings, has_output=True)
    result = evaluate_model(bundle, table, spec) if isinstance(spec, EvaluateSpec) else measure_drift(bundle, table)
    return Outcome({**named, **result}, result.get("warnings", []))


def _score(
    assignment: Assignment,
    spec: ScoreSpec,
    bundle: Bundle,
    table: StoredTable,
    settings: Settings,
    blobs: Blobs,
    progress: Progress,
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
        question=spec,
        limits=settings.limits,
        threads=settings.threads,
        progress=lambda rows: progress.round("score", rows, table.profile.rows, {}),
    )
    blobs.move_in(result_folder(assignment.job), directory)
    return scored.rows, scored.warnings
