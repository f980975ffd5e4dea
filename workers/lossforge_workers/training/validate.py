"""Boosting on the folds, until their held-out rows say stop."""

from dataclasses import dataclass

import numpy as np

from lossforge.planning import Labelled, Plan
from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.models import Curves
from lossforge.schemas.specs import Booster, Recipe
from lossforge_workers.backends import History
from lossforge_workers.progress import Progress
from lossforge_workers.training.blend import blended
from lossforge_workers.training.choose_settings import default_patience
from lossforge_workers.training.fit import Fit
from lossforge_workers.training.fits import Fits


@dataclass(frozen=True)
class Validated:
    recipe: Recipe
    settings: Booster
    patience: int
    curves: Curves
    fits: list[Fit]
    positions: Indices  # of the held-out rows, rising
    held: Labelled
    margins: Floats  # of each, by the fit that did not see it
    warnings: list[str]

    @property
    def found(self) -> Booster:
        """The settings, with the number of rounds that was best."""
        return self.settings.model_copy(update={"rounds": self.curves.best_round})

    def fill_in(self, plan: Plan) -> Plan:
        """The plan whose spec gives this fit again."""
        assert plan.spec.validation is not None
        validation = plan.spec.validation.model_copy(update={"patience": self.patience})
        return plan.choosing(recipe=self.recipe, booster=self.settings, validation=validation, tune=None)


def validate(
    fits: Fits, settings: Booster, progress: Progress, stage: str, curves: bool = True, patient: bool = False
) -> Validated:
    """A `patient` fit waits longer, since columns that matter only together can take many rounds to be found."""
    plan, validation = fits.plan, fits.plan.spec.validation
    assert validation is not None
    wanted, warnings = watched_metric(plan, validation.metric)
    least = 100 if patient else 10 if plan.spec.effort == "fast" else 30
    metric, patience = fits.stopping_metric(wanted), validation.patience or default_patience(settings, least)
    boosted = fits.boost(settings, progress, stage, metric, patience, curves)
    finished, held = blended(fits, boosted, progress), plan.held_data.take(fits.held)
    drawn, margins = make_curves(boosted.history, metric), fits.held_margins(finished)
    return Validated(fits.recipe, settings, patience, drawn, finished, fits.held, held, margins, warnings)


def watched_metric(plan: Plan, wanted: str) -> tuple[str, list[str]]:
    """The loss stands in for a metric that the held-out rows leave undefined. Also gives warnings."""
    label = plan.held_data.label[np.concatenate([fold.held for fold in plan.folds])]
    constant, warnings = label.min() == label.max(), []
    if constant and plan.classes:
        warnings.append("The held-out rows have only one class, so AUC and PR AUC are undefined on them.")
    if (constant and wanted in ("auc", "pr_auc", "r2")) or (wanted == "mape" and not label.any()):
        warnings.append(f"{wanted} is undefined on the held-out rows, so early stopping watched the loss instead.")
        return "loss", warnings
    return wanted, warnings


def make_curves(history: History, metric: str) -> Curves:
    train, validation = (
        {name: [metrics[rows][name] for metrics in history.rounds] for name in history.rounds[0][rows]}
        for rows in ("train", "validation")
    )
    return Curves(metric=metric, best_round=history.best_round, train=train, validation=validation)


def describe_held_out(plan: Plan, count: int) -> str:
    validation = plan.spec.validation
    assert validation is not None
    if validation.dataset:
        rows = f"{count:,} rows of the validation data set"
    elif validation.time:
        rows = f"the latest {count:,} rows by {validation.time}, held out"
    else:
        rows = f"{count:,} held-out rows" + (f" in whole groups of {validation.group}" if validation.group else "")
    if validation.folds:
        return f"{rows}, each scored by the one of {validation.folds} fold models that did not see it, before the refit"
    return f"{rows}, scored by the {'model before the refit' if validation.refit else 'served model'}"
