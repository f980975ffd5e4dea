"""What turns a forest into a served model: its link, the last move of its intercept, and its threshold.

Each is fitted on rows that are new to the fits that scored them, and those fits must be *like* the served one. After a
random split, the folds are. After a split by time, those of `recent` are.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize

from lossforge.bundle.links import Link
from lossforge.bundle.scales import to_margins, to_sums
from lossforge.planning import Fold, Labelled, Plan
from lossforge.planning.splits import random_parts
from lossforge.planning.surface import Surface
from lossforge.runtime.arrays import Floats, Indices, at_random, row_numbers
from lossforge.schemas.models import Scale
from lossforge.schemas.report import ChosenThreshold
from lossforge.schemas.specs import Booster, Recipe, Threshold, Validation
from lossforge.tasks import Outcomes, cutoffs
from lossforge_workers.evaluation.scoring import outcomes_of
from lossforge_workers.evaluation.threshold import choose_threshold
from lossforge_workers.training.blend import blended
from lossforge_workers.training.fit import Fit, balanced_loss, known_link, total_shift
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.gains import Gain
from lossforge_workers.training.validate import Validated, describe_held_out
from lossforge_workers.training.workspace import Workspace

SHARE_ROWS = 30_000
TIED = "The served model has too few distinct scores for any threshold to meet the rule closely."


@dataclass(frozen=True)
class Correction:
    link: Link
    shift: Floats  # for the forest's base


@dataclass(frozen=True)
class Calibrated:
    served: Correction
    threshold: ChosenThreshold | None
    held_out: Outcomes  # for the report's figures
    warnings: list[str]


@dataclass(frozen=True)
class _Unseen:
    """Rows, with their margins from fits that did not see them."""

    data: Labelled
    margins: Floats
    scale: Scale
    source: str = ""

    def outcomes(self, plan: Plan, correction: Correction) -> Outcomes:
        moved = to_margins(self.scale, to_sums(self.scale, self.margins) + correction.shift)
        margins = moved if correction.shift.any() else self.margins
        rows = outcomes_of(plan.loss, correction.link, self.data, margins, self.source, plan.spec.columns.weight)
        return replace(rows, rule=plan.spec.threshold)


def calibrate(work: Workspace, validated: Validated, recent: Validated | None) -> Calibrated:
    plan = work.plan
    held = _Unseen(
        validated.held, validated.margins, validated.fits[0].scale, describe_held_out(plan, len(validated.held))
    )
    if plan.time:
        return _calibrate_in_time(work, validated, recent, held)
    # Without a refit, the figures are the served model's own, and must stay true of it.
    served, rows = _fit(plan, held, adjust=plan.refit)
    threshold, warnings = _threshold(plan, rows)
    return Calibrated(served, threshold, rows.with_threshold(threshold.value) if threshold else rows, warnings)


def _calibrate_in_time(work: Workspace, validated: Validated, recent: Validated | None, held: _Unseen) -> Calibrated:
    """The judged period corrects nothing in its own figures, or they would hide its drift."""
    plan = work.plan
    earlier, uncorrected = [fold.train for fold in plan.folds], _uncorrected(plan)
    served, today = _fit_on_recent(work, recent) if recent else (None, None)
    if uncorrected and (served is None or (served.link == uncorrected.link and not served.shift.any())):
        judged = uncorrected
    else:  # The served model is corrected, so the judged ones get the same care, from their own past.
        judged, _ = _fit_aside(work, earlier, validated.recipe, validated.found, adjust=plan.refit)
    rows = held.outcomes(plan, judged)
    own, _ = _threshold(plan, rows)
    threshold, warnings = _threshold(plan, today or rows)
    return Calibrated(served or judged, threshold, rows.with_threshold(own.value) if own else rows, warnings)


def _fit_on_recent(work: Workspace, recent: Validated) -> tuple[Correction, Outcomes]:
    plan = work.plan
    source = f"{len(recent.held):,} of the latest rows by {plan.time}, each scored by a fit on nearly all others"
    unseen = _Unseen(recent.held, recent.margins, recent.fits[0].scale, source)
    correction, rows = _fit(plan, unseen, adjust=True)
    if not plan.spec.threshold or plan.spec.threshold.costs:
        return correction, rows
    # A share of the rows must hold at today's level, which may have come only part of the way through that period.
    today = np.empty_like(recent.margins)
    for fit in recent.fits:
        own = ~np.isin(recent.positions, fit.rows)
        today[own] = replace(fit, design=fit.design.as_of_now()).margins(work.source, plan.data, recent.positions[own])
    return correction, replace(unseen, margins=today).outcomes(plan, correction)


def calibrate_without_validation(work: Workspace, recipe: Recipe, settings: Booster) -> tuple[Correction, list[str]]:
    """A spread is only right if it is that of these very settings' errors, so it is always measured."""
    plan = work.plan
    if (uncorrected := _uncorrected(plan)) and not plan.is_staged:
        return uncorrected, []
    return _fit_aside(work, [row_numbers(len(plan.data))], recipe, settings, adjust=plan.is_staged)


def _fit_aside(
    work: Workspace, row_sets: list[Indices], recipe: Recipe, settings: Booster, adjust: bool
) -> tuple[Correction, list[str]]:
    """For fits on these rows. They are too sure of their own rows, so fits made only for this hold some out."""
    plan = work.plan
    enough = [rows for rows in row_sets if len(rows) >= max(cutoffs.FEWEST_ROWS_TO_SPLIT, 2 * len(plan.classes))]
    pairs = [(rows, _random_quarter(plan, rows)) for rows in enough]
    if not (folds := [Fold(np.setdiff1d(rows, part), part) for rows, part in pairs if len(part)]):
        warning = "There are too few rows to calibrate this loss, so its probabilities or spreads may be far off."
        return _uncorrected(plan) or Correction(plan.plain_link, np.zeros(plan.margins)), [warning]
    fits = Fits(work, folds, recipe)
    margins = fits.held_margins(blended(fits, fits.boost(settings, work.progress, "calibrate"), work.progress))
    return _fit(plan, _Unseen(plan.data.take(fits.held), margins, fits.scale), adjust)[0], []


def _random_quarter(plan: Plan, rows: Indices) -> Indices:
    groups = None if plan.groups is None else plan.groups[rows]
    part = random_parts(Validation(fraction=0.25), plan.data.label[rows], groups, len(plan.classes), plan.spec.seed)
    return np.asarray(rows[part == 0])


def _uncorrected(plan: Plan) -> Correction | None:
    known = known_link(plan, plan.loss)
    return Correction(known, np.zeros(plan.margins)) if known else None


def _fit(plan: Plan, unseen: _Unseen, adjust: bool) -> tuple[Correction, Outcomes]:
    """Without `adjust`, only what cannot be done without is fitted."""
    known, adjust = known_link(plan, plan.loss), adjust and plan.spec.calibration == "auto" and not plan.exact
    shift = np.zeros(plan.margins)
    if adjust and plan.spec.booster.base_margin is None:
        shift = _intercept_shift(plan, unseen.data, unseen.margins, unseen.scale)
    rows = unseen.outcomes(plan, Correction(known or plan.plain_link, shift))
    link, predictions = (
        (known, rows.prediction) if known and not adjust else plan.task.calibrate(rows, known, plan.plain_link)
    )
    rows = (
        rows.predicting(predictions) if plan.refit else plan.task.judged(rows.predicting(link.apply(rows.margin)), link)
    )
    return Correction(link, shift), rows


def _threshold(plan: Plan, rows: Outcomes) -> tuple[ChosenThreshold | None, list[str]]:
    return choose_threshold(rows, plan.spec.threshold) if plan.spec.threshold else (None, [])


def _intercept_shift(plan: Plan, data: Labelled, margins: Floats, scale: Scale) -> Floats:
    """What to add to each output's sum so that the loss is least on these rows; 0 unless they clearly ask for it.

    Residuals on training rows are too small, so a lopsided loss learns too small a safety margin. And after a split
    by time, the trees may not have caught up with the latest level.
    """
    loss, link, shifts = plan.loss, plan.loss.definition.link, np.zeros(margins.shape[1])
    if plan.terrain and link != "logit":
        return _shift_by_search(plan, data, margins, scale)
    if not (link == "identity" or (link == "log" and plan.time)):
        return shifts
    weight, sums = np.ones(len(data)) if data.weight is None else data.weight, to_sums(scale, margins)
    balanced = balanced_loss(plan, loss, scale)
    reach = float(np.median(np.abs(margins - data.label[:, None]))) if link == "identity" and not balanced else 1.0

    def slopes(shift: float, output: int) -> Floats:
        moved = sums[:, output] + shift * reach
        if balanced:
            return weight * balanced.slopes(data.label, moved, data.columns, output)[0]
        return weight * loss.formula.slopes(data.label, moved, loss.arguments(data.label, data.columns, output))[0]

    for output in range(len(shifts)):
        now = slopes(0, output)
        reaches = (-float(np.sign(now.sum())) * 2**power for power in range(1, 6))
        if now.sum() ** 2 > cutoffs.EVIDENCE_TO_SHIFT**2 * (now**2).sum() and (
            far := next((far for far in reaches if slopes(far, output).sum() * far > 0), 0)
        ):
            found = optimize.brentq(lambda shift, k=output: slopes(shift, k).sum(), 0, far, xtol=1e-9, disp=False)
            shifts[output] = total_shift(data, margins) if loss.definition.keeps_total else reach * found
    return shifts


def _shift_by_search(plan: Plan, data: Labelled, margins: Floats, scale: Scale) -> Floats:
    """For all margins together. This is what widens a spread that was learnt from the training rows' small errors."""
    some = at_random(row_numbers(len(data)), SHARE_ROWS)
    surface = Surface(plan.loss, scale, data.take(some), plan.plain_link.calibration)
    sums = to_sums(scale, margins[some] - surface.added)
    shift = surface.best_shift(sums)
    # At a fitted minimum, the gain is about half as many standard errors as the shift itself.
    gain = Gain.between(surface.values(sums), surface.values(sums + shift), surface.data.weight)
    return shift * gain.beyond(cutoffs.EVIDENCE_TO_SHIFT / 2)


def carry_threshold(work: Workspace, calibrated: Calibrated, measured: Validated, refit: Fit) -> Calibrated:
    """A rule that asks for a share of the rows must survive the refit, whose scores spread a little differently.

    So the served threshold parts the training rows as the measured one parts them for the fits that it was chosen on.
    """
    plan, chosen = work.plan, calibrated.threshold
    if not (chosen and plan.refit) or (plan.spec.threshold and plan.spec.threshold.costs):
        return calibrated

    def scored(fit: Fit) -> Outcomes:
        positions = at_random(fit.rows, SHARE_ROWS)
        margins = replace(fit, design=fit.design.as_of_now()).margins(work.source, plan.data, positions)
        return _Unseen(plan.data.take(positions), margins, fit.scale).outcomes(plan, calibrated.served)

    shares = [np.average(rows.expected < chosen.value, weights=rows.weight) for rows in map(scored, measured.fits)]
    if not 0 < (share := float(np.mean(shares))) < 1:
        return calibrated
    carried, warnings = choose_threshold(scored(refit), Threshold(approval_rate=share))
    return replace(
        calibrated,
        threshold=chosen.model_copy(update={"value": carried.value}),
        warnings=calibrated.warnings or [TIED] * bool(warnings),
    )
