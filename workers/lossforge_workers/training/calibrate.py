"""The link that a model is served with, and the last move of its intercept."""

import numpy as np
from scipy import optimize

from lossforge.bundle.links import Link
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled, Plan
from lossforge.planning.splits import FEWEST_ROWS_TO_SPLIT, make_folds
from lossforge.runtime.arrays import Floats
from lossforge.schemas.specs import Booster, Validation
from lossforge.tasks import Outcomes
from lossforge_workers.evaluation.scoring import outcomes_of
from lossforge_workers.training.fits import Fits, known_link
from lossforge_workers.training.validate import Validated, describe_held_out
from lossforge_workers.training.workspace import Workspace

EVIDENCE_TO_SHIFT = 3.0  # standard errors of the mean gradient


def calibrate(plan: Plan, validated: Validated) -> tuple[Link, Outcomes]:
    """The link to serve, and the held-out rows' outcomes."""
    known, source = known_link(plan, plan.loss), describe_held_out(plan, len(validated.held))
    held_out = outcomes_of(plan.loss, known or plan.plain_link, validated.held, validated.margins, source)
    # Without a refit, the held-out figures are the served model's own, and must stay true of it.
    refit = plan.spec.validation and plan.spec.validation.refit
    if known and not (refit and plan.spec.calibration == "auto" and not plan.exact):
        return known, held_out
    link, predictions = plan.task.calibrate(held_out, known)
    return link, held_out.predicting(predictions)


def calibrate_aside(work: Workspace, settings: Booster) -> tuple[Link, list[str]]:
    """A link fitted on training rows would be overconfident, so a model trained only for this holds some out."""
    plan = work.plan
    if known := known_link(plan, plan.loss):
        return known, []
    if len(plan.data) < max(FEWEST_ROWS_TO_SPLIT, 2 * len(plan.classes)):
        return plan.plain_link, [
            "There are too few rows to calibrate this loss, so its outputs are not true probabilities."
        ]
    fits = Fits(work, make_folds(Validation(fraction=0.25), plan.table, plan.data, len(plan.classes), plan.spec.seed))
    margins = fits.held_margins(fits.finish(fits.boost(settings, work.progress, "calibrate", curves=False)))
    return plan.task.calibrate(outcomes_of(plan.loss, plan.plain_link, plan.data.take(fits.held), margins), None)[0], []


def intercept_shifts(plan: Plan, validated: Validated) -> Floats | float:
    """Not after a split by time, where the held-out bias is drift that the refit has already seen."""
    spec = plan.spec
    asked = spec.calibration == "auto" and not plan.exact and spec.booster.base_margin is None
    if asked and plan.loss.definition.link == "identity" and not (spec.validation and spec.validation.time):
        return _best_shifts(plan.loss, validated.held, validated.margins)
    return 0.0


def _best_shifts(loss: BoundLoss, data: Labelled, margins: Floats) -> Floats:
    """What to add to each output so that the loss is least on held-out rows; 0 unless they clearly ask for it.

    Residuals on training rows are too small, so a lopsided loss learns too small a safety margin.
    """
    weight = np.ones(len(data)) if data.weight is None else data.weight / data.weight.mean()
    shifts, reach = np.zeros(margins.shape[1]), float(np.abs(margins - data.label[:, None]).mean())
    for k, margin in enumerate(margins.T):

        def slopes(shift: float, k: int = k, margin: Floats = margin) -> Floats:
            arguments = loss.arguments(data.label, data.columns, k)
            return weight * loss.formula.slopes(data.label, margin + shift * reach, arguments)[0]

        now = slopes(0)
        far = -float(np.sign(now.sum()))
        if now.sum() ** 2 > EVIDENCE_TO_SHIFT**2 * (now**2).sum() and slopes(far).sum() * far > 0:
            shifts[k] = reach * optimize.brentq(lambda shift: slopes(shift).sum(), 0, far, xtol=1e-9, disp=False)
    return shifts
