"""A stored version on other data."""

from dataclasses import replace
from typing import Any

import numpy as np

from lossforge.bundle import Bundle
from lossforge.errors import InvalidInput
from lossforge.planning import check_labelled
from lossforge.runtime.arrays import Floats
from lossforge.schemas.report import EvaluationResult
from lossforge.schemas.specs import EvaluateSpec, TrainSpec
from lossforge.scoring import Predictor
from lossforge.tables import Notes, StoredTable
from lossforge_workers.evaluation.drift import drift, stored_reference
from lossforge_workers.evaluation.report import evaluate
from lossforge_workers.evaluation.scoring import outcomes_of
from lossforge_workers.matrix.design import frames_of


def evaluate_model(bundle: Bundle, table: StoredTable, spec: EvaluateSpec) -> dict[str, Any]:
    card, predictor, notes = bundle.card, Predictor(bundle), Notes()
    data, loss, warnings = check_labelled(card, table)
    frames = frames_of(table, predictor.fields, data.rows, notes)
    scored = [_score(predictor, predictor.cells(frame, notes)) for frame in frames]
    margins, predictions = (np.concatenate(parts) for parts in zip(*scored, strict=True))
    source = f"the data set's {len(data):,} labelled rows, scored by the served model"
    trained_as = TrainSpec.model_validate(card.spec)
    outcomes = outcomes_of(loss, bundle.link, data, margins, source, trained_as.columns.weight)
    outcomes = outcomes.predicting(predictions) if bundle.probability_forest else outcomes
    outcomes = replace(outcomes, rule=trained_as.threshold, threshold=card.threshold)

    evaluation = evaluate(outcomes, card, table, spec.segments)
    evaluation.warnings = warnings + notes.warnings()
    if table.profile.sha256 == card.provenance.data_sha256:
        evaluation.warnings.append("The model was trained on this data set, so these figures flatter it.")
    reference = stored_reference(bundle)
    shifts = drift(predictor, reference, table) if reference else None
    return EvaluationResult(**dict(evaluation), data_sha256=table.profile.sha256, drift=shifts).model_dump(mode="json")


def _score(predictor: Predictor, cells: Floats) -> tuple[Floats, Floats]:
    margins = predictor.margins(cells)
    return margins, predictor.predictions(margins, cells)


def measure_drift(bundle: Bundle, table: StoredTable) -> dict[str, Any]:
    if not (reference := stored_reference(bundle)):
        raise InvalidInput("This version's bundle holds no drift reference. Train the model again.", "model")
    return drift(Predictor(bundle), reference, table).model_dump(mode="json")
