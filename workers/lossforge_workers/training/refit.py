"""The fit that is served."""

from lossforge.planning import Fold
from lossforge.runtime.arrays import Floats, row_numbers
from lossforge.schemas.models import Curves
from lossforge.schemas.specs import Booster, Recipe
from lossforge_workers.training.blend import blended
from lossforge_workers.training.fit import Fit
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.validate import Validated, make_curves
from lossforge_workers.training.workspace import Workspace


def served_fit(work: Workspace, validated: Validated, shift: Floats) -> Fit:
    fit = fit_all_rows(work, validated.recipe, validated.found, "refit")[0] if work.plan.refit else validated.fits[0]
    return fit.shifted(shift)


def fit_all_rows(work: Workspace, recipe: Recipe, settings: Booster, stage: str) -> tuple[Fit, Curves]:
    """For exactly `settings.rounds` rounds."""
    rows = row_numbers(len(work.plan.data))
    fits = Fits(work, [Fold(rows, rows[:0])], recipe)
    boosted = fits.boost(settings, work.progress, stage, curves=stage == "train")
    return blended(fits, boosted, work.progress)[0], make_curves(boosted.history, "loss")
