"""The fit that is served."""

from lossforge.planning import Fold
from lossforge.runtime.arrays import row_numbers
from lossforge.schemas.models import Curves
from lossforge.schemas.specs import Booster
from lossforge_workers.training.fits import Fit, Fits
from lossforge_workers.training.validate import make_curves
from lossforge_workers.training.workspace import Workspace


def fit_all_rows(work: Workspace, settings: Booster, stage: str) -> tuple[Fit, Curves]:
    """For exactly `settings.rounds` rounds."""
    rows = row_numbers(len(work.plan.data))
    fits = Fits(work, [Fold(rows, rows[:0])])
    boosted = fits.boost(settings, work.progress, stage, curves=stage == "train")
    return fits.finish(boosted)[0], make_curves(boosted.history, "loss")
