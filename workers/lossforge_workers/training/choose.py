"""Every choice that a spec leaves open, in order: the recipe, the kind of trees, the blend, and the learning rate."""

from collections.abc import Sequence
from typing import NamedTuple

from lossforge.planning import Fold
from lossforge.schemas.specs import Booster, Recipe, Validation
from lossforge.tasks import cutoffs
from lossforge_workers.training.blend import choose_blend
from lossforge_workers.training.choose_recipe import choose_recipe, choose_scale, filled_in, may_take_logs, needs_centre
from lossforge_workers.training.choose_settings import choose_settings, haste, likeliest
from lossforge_workers.training.entrant import Entrant
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.race import race
from lossforge_workers.training.trial_folds import more_folds, sampled_folds
from lossforge_workers.training.workspace import Workspace

UNMEASURED_CENTRE = 2  # on too few rows to set any aside


class Chosen(NamedTuple):
    fits: Fits
    settings: Booster


def choose(work: Workspace) -> Chosen:
    """For the plan's own folds."""
    plan = work.plan
    samples = sampled_folds(plan)
    folds = samples or more_folds(plan) or plan.folds
    # A companion costs a large table a whole further fit.
    fits, settings = _choose_on(work, folds, may_blend=not samples or plan.spec.effort == "best")
    return Chosen(fits if folds is plan.folds else Fits(work, plan.folds, fits.recipe), settings)


def choose_without_validation(work: Workspace) -> tuple[Recipe, Booster]:
    """Rows are set aside only for what the spec leaves open. With a learning rate given, that is the scale alone."""
    plan, width = work.plan, work.source.width
    from_centre = plan.is_rough or needs_centre(plan, plan.spec.recipe)
    recipe = filled_in(plan, categories="all", months=True, centre=UNMEASURED_CENTRE * from_centre)
    paced = (plan.spec.booster.learning_rate is not None and not plan.is_rough) or plan.exact
    if (paced and not may_take_logs(plan)) or len(plan.data) < cutoffs.FEWEST_ROWS_TO_SET_ASIDE:
        return recipe, choose_settings(plan, width)
    part = Validation(fraction=min(0.25, cutoffs.MOST_HELD_OUT / len(plan.data)))
    # A quarter of a small table would leave the learning rate to luck.
    few = len(plan.data) < cutoffs.SMALL_ROWS and not paced and plan.groups is None
    folds = plan.split(Validation(folds=4) if few else part, plan.spec.seed)
    if paced:
        return choose_scale(Entrant(Fits(work, folds, recipe))).fits.recipe, choose_settings(plan, width)
    fits, settings = _choose_on(work, folds, may_blend=False)
    return fits.recipe, settings


def _choose_on(work: Workspace, folds: Sequence[Fold], may_blend: bool) -> Chosen:
    plan, width = work.plan, work.source.width
    best = choose_recipe(work, folds)
    races = plan.spec.booster.max_depth is None and plan.spec.effort != "fast"
    if plan.exact or (plan.spec.validation and not races):
        return Chosen(best.fits, choose_settings(plan, width))
    best, *others = race(best) if races else [best]
    # More rows bear more detail, so a fit on all of them goes further than one on a sample.
    further = (len(plan.folds[-1].train) / len(folds[-1].train)) ** 0.5 if plan.folds else 1
    distance = best.history.best_round * haste(plan) * further
    settings = choose_settings(plan, width, best.shape or likeliest(plan), distance)
    if may_blend and plan.spec.recipe.blend is None and not plan.is_hand_set:
        return Chosen(best.fits.variant(blend=choose_blend(best, others)), settings)
    return Chosen(best.fits, settings)
