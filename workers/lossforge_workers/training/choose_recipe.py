"""How the target and the features reach the trees. Wherever that is in doubt, held-out rows decide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lossforge.planning import Fold, Plan
from lossforge.planning.options import allows_log_scale
from lossforge.runtime.arrays import Floats, evenly
from lossforge.schemas.specs import Recipe, Validation
from lossforge.tasks import cutoffs
from lossforge_workers.backends import History
from lossforge_workers.evaluation.scoring import own_loss
from lossforge_workers.training.choose_settings import trial
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.gains import Gain
from lossforge_workers.training.workspace import Workspace


@dataclass
class Entrant:
    """Fits, whose trial is run only if a rival turns up."""

    fits: Fits
    history: History | None = None

    @cached_property
    def margins(self) -> Floats:
        boosted = trial(self.fits)
        self.history = boosted.history
        return self.fits.held_margins(self.fits.finish(boosted))

    def changed(self, **choices: object) -> "Entrant":
        fits = self.fits
        recipe = fits.recipe.model_copy(update=choices)
        return Entrant(Fits(fits.work, fits.folds, recipe, fits.lookups if recipe.scale == fits.recipe.scale else ()))

    def gain_over(self, other: "Entrant", balanced: bool = True) -> Gain:
        """On a log scale, and unless `balanced` is off, by the balanced loss."""
        plan = self.fits.plan
        data, loss = plan.held_data.take(self.fits.held), self.fits.balanced(plan.loss) if balanced else None

        def losses(margins: Floats) -> Floats:
            if loss:
                return loss.values(data.label, plan.plain_link.apply(margins), data.columns)
            return own_loss(plan.loss, plan.plain_link, data, margins)

        return Gain.between(losses(other.margins), losses(self.margins), data.weight)


def choose_recipe(work: Workspace, folds: Sequence[Fold]) -> Entrant:
    # After a split by time, a month that was seen once stands for that stretch of time, and would bring it back.
    first = _filled_in(work.plan.spec.recipe, categories="proven", months=work.plan.time is None)
    best = Entrant(Fits(work, folds, first))
    steps: list[Callable[[Entrant], Entrant]] = [_choose_scale, _choose_categories, _choose_months]
    for step in steps:
        best = step(best)
    return best


def recipe_without_validation(work: Workspace) -> Recipe:
    """Every column is used. Rows are set aside only to choose a scale."""
    plan = work.plan
    recipe = _filled_in(plan.spec.recipe, categories="all", months=True)
    if not _may_take_logs(plan) or len(plan.data) < 2 * cutoffs.FEWEST_ROWS_TO_SPLIT:
        return recipe
    return _choose_scale(Entrant(Fits(work, plan.split(Validation(fraction=0.25), plan.spec.seed), recipe))).fits.recipe


def _filled_in(given: Recipe, **first: object) -> Recipe:
    return Recipe.model_validate({"scale": "linear", **first, **given.model_dump(exclude_none=True)})


def _may_take_logs(plan: Plan) -> bool:
    if plan.spec.recipe.scale or not allows_log_scale(plan.spec, plan.loss):
        return False
    label = plan.data.label[evenly(len(plan.data), 100_000)]
    if not label.any():
        return False
    low, high = np.quantile(np.abs(label[label != 0]), [0.1, 0.99])
    ratio = cutoffs.WIDE_RATIO_OF_BOTH_SIGNS if label.min() < -low and label.max() > low else cutoffs.WIDE_RATIO
    return bool(high >= ratio * low)


def _choose_scale(linear: Entrant) -> Entrant:
    if not _may_take_logs(linear.fits.plan):
        return linear
    log = linear.changed(scale="log")
    balanced, plain = log.gain_over(linear), log.gain_over(linear, balanced=False)
    helps = any(gain.beyond(cutoffs.CLEARLY, cutoffs.LOG_SCALE_GAIN * abs(gain.before)) for gain in (balanced, plain))
    harms = linear.gain_over(log, balanced=False).beyond(cutoffs.CLEARLY, cutoffs.LOG_SCALE_GAIN * abs(plain.before))
    return log if helps and not harms else linear


def _choose_categories(proven: Entrant) -> Entrant:
    fits = proven.fits
    doubtful = any(not each.proven for lookups in fits.lookups for found in lookups.values() for each in found)
    if fits.plan.spec.recipe.categories or not doubtful:
        return proven
    every = proven.changed(categories="all")
    return every if every.gain_over(proven).beyond(cutoffs.PROBABLY) else proven


def _choose_months(without: Entrant) -> Entrant:
    plan = without.fits.plan
    if without.fits.recipe.months or plan.spec.recipe.months is not None or "date" not in plan.features.values():
        return without
    seasonal = without.changed(months=True)
    return seasonal if seasonal.gain_over(without).beyond(cutoffs.CLEARLY) else without
