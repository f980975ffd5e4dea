"""A trained model as a bundle: its card, and its report."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import Any, NamedTuple

import numpy as np

from lossforge.bundle import Bundle, Forest
from lossforge.bundle.links import Link
from lossforge.features import Encoding
from lossforge.planning import Plan
from lossforge.runtime.arrays import Floats, Indices, at_random, row_numbers
from lossforge.schemas.models import Curves, ModelCard, Provenance
from lossforge.schemas.report import Checks, ChosenThreshold, Comparison, Report, Summary, Tuning
from lossforge.scoring import Predictor
from lossforge.tasks import Outcomes
from lossforge.tasks.metrics import measure
from lossforge_workers.backends import XGBOOST_VERSION
from lossforge_workers.evaluation.comparison import compare
from lossforge_workers.evaluation.drift import drift_reference
from lossforge_workers.evaluation.importance import importance
from lossforge_workers.evaluation.leaks import find_leaks
from lossforge_workers.evaluation.report import evaluate
from lossforge_workers.evaluation.scoring import outcomes_of
from lossforge_workers.matrix.source import Source
from lossforge_workers.training.fit import Fit

FIGURE_ROWS = 50_000
SAMPLE_ROWS, SAMPLE_CELLS = (1000, 20_000), 2_000_000


@dataclass(frozen=True)
class Trained:
    plan: Plan  # its spec has every choice filled in
    fit: Fit
    link: Link
    curves: Curves
    warnings: list[str]
    threshold: ChosenThreshold | None = None
    held_out: Outcomes | None = None
    positions: Indices | None = None  # of the held-out rows
    checks: Checks | None = None
    compared: tuple[Outcomes, Outcomes] | None = None  # the model and the plain loss, on those rows
    tuning: Tuning | None = None
    probability_fit: Fit | None = None  # what `link` reads, where that is not `fit`


class ReportRows(NamedTuple):
    """Of the served model's training rows."""

    figures: Indices  # for its training metrics
    sample: Indices  # fewer again, whose cells are kept for importance, leaks and drift


def report_rows(plan: Plan) -> ReportRows:
    served = row_numbers(len(plan.data)) if plan.refit else plan.folds[0].train
    figures = at_random(served, FIGURE_ROWS)
    return ReportRows(figures, at_random(figures, int(np.clip(SAMPLE_CELLS // len(plan.features), *SAMPLE_ROWS))))


@np.errstate(all="ignore")
def package(source: Source, trained: Trained, trained_by: str) -> Bundle:
    plan, spec, rows = trained.plan, trained.plan.spec, report_rows(trained.plan)
    encoding, forest, second, features = _served(source, trained)
    forest.check(encoding.width)
    card = _card(trained, encoding, forest, trained_by, [*plan.warnings, *source.warnings, *trained.warnings])
    bundle = Bundle(card, encoding, trained.link.calibration, forest, {}, trained.link.program, second)
    training = _on_training_rows(source, trained, rows.figures)
    sample = training if len(rows.sample) == len(training) else _on_training_rows(source, trained, rows.sample)
    added = [values[rows.sample] for values in (plan.data.exposure, plan.data.offset) if values is not None]
    cells = np.vstack([features, *added])

    outcomes, rival = trained.held_out or training, trained.compared[1] if trained.compared else None
    evaluation = evaluate(outcomes, card, plan.held_table, spec.segments, rival)
    card.metrics, card.metrics_rows = evaluation.metrics, evaluation.rows
    judged_alike = replace(training, rule=spec.threshold, threshold=card.threshold)
    card.train_metrics = measure(judged_alike) if trained.held_out else card.metrics
    leaks = find_leaks(bundle, sample, cells)
    card.warnings = evaluation.warnings = [
        *card.warnings,
        *_never_positive(outcomes, card),
        *(leak.message for leak in leaks),
    ]
    predictor = Predictor(bundle)
    report = Report(
        **dict(evaluation),
        held_out=trained.held_out is not None,
        training=Summary(rows=training.source, metrics=card.train_metrics),
        threshold=trained.threshold,
        checks=trained.checks,
        comparison=_comparison(trained),
        importance=importance(predictor, sample, cells, plan.table.profile.rows),
        leaks=leaks,
        curves=card.curves,
        tuning=trained.tuning,
        provenance=card.provenance,
        spec=card.spec,
        drift_reference=drift_reference(predictor, cells, sample.source, trained.held_out),
    )
    return replace(bundle, report=report.model_dump(mode="json"))


def _served(source: Source, trained: Trained) -> tuple[Encoding, Forest, Forest | None, Floats]:
    """The encoding, the forest, any forest for the probability, and the sample's cells."""
    design, forest = trained.fit.design, trained.fit.forest
    if not (second := trained.probability_fit):
        encoding, forest, cells = source.finish(design, forest)
        return encoding, forest, None, cells
    both, places, second_places = design.encoding.joined(second.design.encoding)
    forests = forest.reading(places).followed_by(second.forest.reading(second_places))
    encoding, forest, cells = source.finish(replace(design, encoding=both), forests)
    return encoding, *forest.parted(len(second.forest.roots)), cells


def _on_training_rows(source: Source, trained: Trained, positions: Indices) -> Outcomes:
    fit, data = trained.fit, trained.plan.data.take(positions)
    margins = fit.margins(source, trained.plan.data, positions)
    some = "" if len(positions) == len(fit.rows) else f"a random {len(positions):,} of "
    words = f"{some}the {len(fit.rows):,} training rows, scored by the served model"
    rows = outcomes_of(trained.plan.loss, trained.link, data, margins, words, trained.plan.spec.columns.weight)
    if second := trained.probability_fit:
        return rows.predicting(trained.link.apply(second.margins(source, trained.plan.data, positions)))
    return rows


def _comparison(trained: Trained) -> Comparison | None:
    plan = trained.plan
    if not trained.compared:
        return None
    groups = plan.groups[trained.positions] if plan.groups is not None and not plan.holds_out_apart else None
    return compare(*trained.compared, plan.held_table, groups, plan.spec)


def _never_positive(outcomes: Outcomes, card: ModelCard) -> list[str]:
    if card.positive is None or outcomes.decision.any():
        return []
    return [
        f"The model labels none of the {len(outcomes):,} rows that it was measured on {card.positive!r}: its highest "
        f"probability is {outcomes.expected.max():.2g}. For labels to act on, set a `threshold`."
    ]


@cache
def library_versions() -> dict[str, str]:
    libraries = ("lossforge", "numba", "numpy", "polars", "scipy", "sympy")
    return {"python": python_version(), "xgboost": XGBOOST_VERSION} | {name: version(name) for name in libraries}


def _card(trained: Trained, encoding: Encoding, forest: Forest, trained_by: str, warnings: list[str]) -> ModelCard:
    plan, spec, curves = trained.plan, trained.plan.spec, trained.curves
    if not len(forest.splits):
        warnings = [
            *warnings,
            "The model made no split, so it predicts the same for every row. Either no feature tells anything about "
            "the target, or min_child_weight, gamma or exact curvature rules every split out.",
        ]
    libsvm = any(source.field.libsvm for source in encoding.inputs)
    return ModelCard(
        task=plan.task.name,
        outputs=plan.outputs,
        named_outputs=isinstance(plan.loss.definition.predict, dict),
        margins=list(plan.loss.definition.margins) if plan.loss.definition.names_its_margins else [],
        target=plan.roles.target,
        features=[source.field for source in encoding.inputs],
        scale=trained.fit.scale,
        ids=plan.ids,
        found_ids=plan.ids[len(spec.columns.id) :],
        threshold=trained.threshold.value if trained.threshold else None,
        exposure=plan.roles.exposure,
        offset=plan.roles.offset,
        classes=plan.classes or None,
        positive=plan.outputs[0].name if plan.task.takes_threshold else None,
        quantiles=plan.loss.quantiles,
        censored=spec.columns.event is not None,
        absent_entries="zero" if libsvm else None,
        rounds=len(forest.roots) // forest.outputs,
        spec=_resolved(plan),
        curves=curves,
        provenance=Provenance(
            data_sha256=plan.table.profile.sha256,
            seed=spec.seed,
            libraries=library_versions(),
            trained_by=trained_by,
            trained_at=datetime.now(UTC).isoformat(timespec="seconds"),
        ),
        warnings=warnings,
    )


def _resolved(plan: Plan) -> dict[str, Any]:
    spec = plan.spec
    objective: dict[str, Any] = {"params": dict(plan.loss.params)}
    if spec.objective.formula:
        link, predict = plan.loss.definition.link, plan.loss.definition.predict
        objective |= {"link": None if predict else link, "predict": predict}
    if plan.task.takes_threshold:
        objective["positive"] = plan.classes[1]
    resolved = spec.model_copy(update={"objective": spec.objective.model_copy(update=objective)})
    return resolved.model_dump(mode="json", exclude={"webhook"})
