"""The sections put together: for a training job, and for any version on any labelled table."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lossforge.bundle import Bundle
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import ModelCard
from lossforge.schemas.report import Evaluation, Report, Summary, Tuning
from lossforge.schemas.specs import TrainSpec
from lossforge.scoring import Predictor
from lossforge_workers.evaluation import bands, curves, figures
from lossforge_workers.evaluation.comparison import compare
from lossforge_workers.evaluation.drift import drift_reference
from lossforge_workers.evaluation.importance import importance
from lossforge_workers.evaluation.leaks import find_leaks
from lossforge_workers.evaluation.outcomes import Outcomes
from lossforge_workers.evaluation.scored import Scored
from lossforge_workers.evaluation.segments import segments
from lossforge_workers.evaluation.threshold import choose_threshold

TUNING_ROWS = "the held-out rows, scored by each trial's model at its best round"


@dataclass(frozen=True)
class Evidence:
    """What a training job leaves to report on."""

    held_out: Scored | None
    training: Scored
    sample: Scored  # some training rows
    sample_cells: Floats
    plain: Scored | None = None  # the plain loss on the rows of `held_out`, with this job's loss as its `loss`
    plain_loss: str = ""
    tuning: dict[str, Any] | None = None


# An undefined figure comes out as NaN, which the report's types turn into null.
@np.errstate(all="ignore")
def evaluate(outcomes: Outcomes, card: ModelCard, columns: list[str], plain: Outcomes | None = None) -> Evaluation:
    metrics = figures.overall(outcomes)
    evaluation = Evaluation(
        rows=outcomes.scored.source,
        metrics=metrics,
        task=card.task,
        target=card.target.name,
        count=len(outcomes),
        headline=figures.headline(outcomes),
        segments=[segments(outcomes, card, column) for column in dict.fromkeys(columns)],
    )
    deciles = bands.deciles(outcomes)
    if card.task != "multiclass":
        evaluation.deciles = deciles
    if card.classes:
        evaluation.confusion = figures.confusion(outcomes, card.classes)
        evaluation.calibration = bands.calibration(deciles)
    if card.task == "binary":
        evaluation.roc, evaluation.precision_recall = curves.roc_and_precision_recall(outcomes)
    if card.task == "regression":
        evaluation.lorenz = curves.lorenz(outcomes, plain)
        evaluation.residuals = figures.residuals(outcomes)
        evaluation.quantiles = figures.quantiles(outcomes, metrics)
    return evaluation


@np.errstate(all="ignore")
def with_report(bundle: Bundle, spec: TrainSpec, evidence: Evidence) -> Bundle:
    """The bundle with its report, and with the threshold, metrics and warnings in its card."""
    card = bundle.card.model_copy()
    outcomes = Outcomes.of(bundle, evidence.held_out or evidence.training)
    plain = None if evidence.plain is None else outcomes.for_rival(evidence.plain)
    threshold = None
    if spec.threshold and evidence.held_out:
        threshold, warnings = choose_threshold(outcomes, spec.threshold)
        card.threshold, card.warnings = threshold.value, [*card.warnings, *warnings]
        outcomes = outcomes.with_threshold(threshold.value)
        if plain is not None:
            plain = plain.with_threshold(choose_threshold(plain, spec.threshold)[0].value)

    evaluation = evaluate(outcomes, card, spec.segments, plain)
    card.metrics, card.metrics_rows = evaluation.metrics, evaluation.rows
    card.train_metrics = (
        figures.overall(replace(outcomes, scored=evidence.training)) if evidence.held_out else card.metrics
    )
    leaks = find_leaks(bundle, evidence.sample, evidence.sample_cells)
    card.warnings = evaluation.warnings = [*card.warnings, *(leak.message for leak in leaks)]
    predictor = Predictor(bundle)
    report = Report(
        **dict(evaluation),
        held_out=evidence.held_out is not None,
        training=Summary(rows=evidence.training.source, metrics=card.train_metrics),
        threshold=threshold,
        comparison=None if plain is None else compare(outcomes, card.metrics, plain, evidence.plain_loss, spec),
        importance=importance(predictor, evidence.sample, evidence.sample_cells),
        leaks=leaks,
        curves=card.curves,
        tuning=Tuning(rows=TUNING_ROWS, **evidence.tuning) if evidence.tuning else None,
        provenance=card.provenance,
        spec=card.spec,
        drift_reference=drift_reference(predictor, evidence.sample_cells, evidence.sample.source, evidence.held_out),
    )
    return replace(bundle, card=card, report=report.model_dump(mode="json"))
