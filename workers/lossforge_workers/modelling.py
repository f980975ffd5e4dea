"""What each kind of job does, from stored tables to a result."""

from dataclasses import replace
from typing import Any

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.planning import plan_training
from lossforge.schemas.report import EvaluationResult
from lossforge.schemas.specs import EvaluateSpec, TrainSpec
from lossforge.scoring import Predictor
from lossforge.tables import StoredTable
from lossforge_workers import training, tuning
from lossforge_workers.evaluation.drift import drift, stored_reference
from lossforge_workers.evaluation.outcomes import Outcomes
from lossforge_workers.evaluation.report import Evidence, evaluate, with_report
from lossforge_workers.monitor import Monitor


def build_model(
    spec: TrainSpec, table: StoredTable, validation: StoredTable | None, monitor: Monitor, trained_by: str
) -> Bundle:
    plan, tuning_report = plan_training(spec, table, validation), None
    if spec.tune:
        plan, tuning_report = tuning.tune(plan, monitor)
    trained = training.train(plan, monitor, trained_by)
    evidence = Evidence(trained.held_out, trained.training, trained.sample, trained.sample_cells, tuning=tuning_report)
    if spec.compare:
        plain = training.train(training.plain_plan(plan), monitor, trained_by, stage="compare", refit=False)
        assert plain.held_out, "planning refuses `compare` without held-out rows"
        evidence = replace(
            evidence,
            plain=replace(plain.held_out, loss=training.rescore_loss(plan, plain.held_out)),
            plain_loss=plain.bundle.card.spec["objective"]["loss"],
        )
    return with_report(trained.bundle, spec, evidence)


def evaluate_model(bundle: Bundle, table: StoredTable, spec: EvaluateSpec) -> dict[str, Any]:
    scored, warnings = training.score_labelled(bundle, table)
    evaluation = evaluate(Outcomes.of(bundle, scored), bundle.card, spec.segments)
    if table.profile.sha256 == bundle.card.provenance.data_sha256:
        warnings = [*warnings, "The model was trained on this data set, so these figures flatter it."]
    reference = stored_reference(bundle)
    shifts = drift(Predictor(bundle), reference, table) if reference else None
    evaluation.warnings = warnings
    return EvaluationResult(**dict(evaluation), data_sha256=table.profile.sha256, drift=shifts).model_dump(mode="json")


def measure_drift(bundle: Bundle, table: StoredTable) -> dict[str, Any]:
    if not (reference := stored_reference(bundle)):
        raise InvalidInput("This version's bundle holds no drift reference. Train the model again.", "model")
    return drift(Predictor(bundle), reference, table).model_dump(mode="json")
