"""A plan to a bundle."""

from dataclasses import dataclass, replace

import numpy as np

from lossforge.bundle import Bundle, Forest
from lossforge.bundle.links import Link
from lossforge.planning import Fold, Plan
from lossforge.planning.splits import FEWEST_ROWS_TO_SPLIT, make_folds
from lossforge.runtime.arrays import Floats, Indices, at_random, row_numbers
from lossforge.schemas.specs import Booster, Validation
from lossforge_workers.evaluation.metrics import RANKING
from lossforge_workers.evaluation.scored import Scored
from lossforge_workers.monitor import Monitor
from lossforge_workers.training.calibration import calibrate, fit_link, held_out_shifts, known_link, plain_link
from lossforge_workers.training.cards import describe_held_out, make_card, make_curves
from lossforge_workers.training.defaults import choose_settings, default_patience
from lossforge_workers.training.fits import Features, Fits, load_features
from lossforge_workers.training.testing import scored_rows

TRAINING_FIGURE_ROWS = 50_000
SAMPLE_CELLS = 2_000_000


@dataclass(frozen=True)
class Trained:
    bundle: Bundle
    held_out: Scored | None
    training: Scored
    # Fewer training rows again, with their cells, for importance and drift.
    sample: Scored
    sample_cells: Floats


def watched_metric(plan: Plan, wanted: str, warnings: list[str]) -> str:
    label = plan.held_data.label[np.concatenate([fold.held for fold in plan.folds])]
    constant = label.min() == label.max()
    if constant and plan.classes:
        warnings.append("The held-out rows have only one class, so AUC and PR AUC are undefined on them.")
    if (constant and wanted in (*RANKING, "r2")) or (wanted == "mape" and not label.any()):
        warnings.append(f"{wanted} is undefined on the held-out rows, so early stopping watched the loss instead.")
        return "loss"
    return wanted


def train(plan: Plan, monitor: Monitor, trained_by: str, stage: str = "train", refit: bool = True) -> Trained:
    """With `refit` off, the bundle is the first fold's model, whatever the spec says."""
    validation, warnings = plan.spec.validation, list(plan.warnings)
    refit = validation is None or (refit and bool(validation.refit))
    served_rows = row_numbers(len(plan.data)) if refit else plan.folds[0].train
    figures = at_random(served_rows, TRAINING_FIGURE_ROWS)
    sample = at_random(figures, min(20_000, max(1000, SAMPLE_CELLS // len(plan.features))))
    features = load_features(plan, sample, warnings, monitor)
    link, held_out = known_link(plan.loss, plan.spec.calibration == "auto"), None

    if validation is None:
        settings = final = choose_settings(plan, features.width, None, monitor)
        link = link or _calibrate_aside(plan, features, settings, monitor, warnings)
    else:
        metric = watched_metric(plan, validation.metric, warnings)
        fits = Fits(plan, features, plan.folds, monitor)
        settings = choose_settings(plan, features.width, fits, monitor)
        patience = validation.patience or default_patience(settings)
        validation = validation.model_copy(update={"patience": patience})
        boosted = fits.boost(settings, monitor, stage, metric, patience)
        curves, forests = make_curves(boosted.history, metric), fits.forests(boosted)
        held_out, link = _score_held_out(plan, fits, forests, link)
        final = settings.model_copy(update={"rounds": curves.best_round})
    if refit:
        fits = boosted = None  # type: ignore[assignment]  # frees the folds' matrices first
        fits = Fits(plan, features, [Fold(served_rows, served_rows[:0])], monitor)
        boosted = fits.boost(final, monitor, "refit" if validation else stage, curves=validation is None)
        curves, forests = curves if validation else make_curves(boosted.history, "loss"), fits.forests(boosted)
        if held_out and _may_shift(plan):
            data = plan.held_data.take(np.searchsorted(plan.held_data.rows, held_out.rows))
            forests[0].base[:] += held_out_shifts(plan.loss, data, held_out.margin)

    def score(positions: Indices) -> Scored:
        data = plan.data.take(positions)
        margins = features.margins(forests[0], features.rows(fits.designs[0], positions)) + data.added[:, None]
        some = "" if len(positions) == len(served_rows) else f"a random {len(positions):,} of "
        source = f"{some}the {len(served_rows):,} training rows, scored by the served model"
        return scored_rows(source, plan.table, data, margins, link, plan.loss)

    encoding, forest, cells = features.finish(fits.designs[0], forests[0])
    forest.check(len(encoding.columns))
    added = [values[sample] for values in (plan.data.exposure, plan.data.offset) if values is not None]
    spec = plan.spec.model_copy(update={"booster": settings, "validation": validation})
    bundle = Bundle(make_card(plan, spec, encoding, forest, curves, trained_by, warnings), encoding, link, forest)
    training = score(figures)
    sampled = training if len(sample) == len(figures) else score(sample)
    return Trained(bundle, held_out, training, sampled, np.vstack([cells, *added]))


def _may_shift(plan: Plan) -> bool:
    """Not after a split by time, where the held-out bias is drift that the refit has already seen."""
    spec = plan.spec
    asked = spec.calibration == "auto" and spec.objective.curvature == "safe" and spec.booster.base_margin is None
    return asked and plan.loss.definition.link == "identity" and not (spec.validation and spec.validation.time)


def _score_held_out(plan: Plan, fits: Fits, forests: list[Forest], link: Link | None) -> tuple[Scored, Link]:
    order = np.argsort(fits.held)
    data, margins = plan.held_data.take(fits.held[order]), fits.held_margins(forests)[order]
    source = describe_held_out(plan, len(data))
    # Without a refit, the held-out figures are the served model's own, and must stay true of it.
    spec, classes = plan.spec, plan.task != "regression"
    adjust = classes and spec.calibration == "auto" and spec.objective.curvature == "safe"
    served, predictions = calibrate(
        link, adjust and bool(spec.validation and spec.validation.refit), data.label, margins, data.weight
    )
    return replace(
        scored_rows(source, plan.held_table, data, margins, served, plan.loss), prediction=predictions
    ), served


def _calibrate_aside(plan: Plan, features: Features, settings: Booster, monitor: Monitor, warnings: list[str]) -> Link:
    """A link fitted on training rows would be overconfident, so a model trained only for this holds some out."""
    if len(plan.data) < max(FEWEST_ROWS_TO_SPLIT, 2 * len(plan.classes or ())):
        warnings.append("There are too few rows to calibrate this loss, so its outputs are not true probabilities.")
        return plain_link(plan.loss)
    folds = make_folds(Validation(fraction=0.25), plan.table, plan.data, len(plan.classes or ()), plan.spec.seed)
    fits = Fits(plan, features, folds, monitor)
    margins = fits.held_margins(fits.forests(fits.boost(settings, monitor, "calibrate", curves=False)))
    held = plan.data.take(fits.held)
    return fit_link(held.label, margins, held.weight)
