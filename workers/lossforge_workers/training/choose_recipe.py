"""How the target and the features reach the trees. Wherever that is in doubt, held-out rows decide."""

from collections.abc import Callable, Sequence

import numpy as np

from lossforge.planning import Fold, Plan
from lossforge.planning.options import allows_log_scale, is_plain_amount
from lossforge.runtime.arrays import evenly
from lossforge.schemas.specs import Recipe
from lossforge.tasks import cutoffs
from lossforge_workers.gradients.centre import is_lopsided
from lossforge_workers.training.entrant import Entrant
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.recent import same_season_before
from lossforge_workers.training.workspace import Workspace

USUAL_BLUR, NARROWER_BLURS, WIDER_BLURS = 0.5, (0.25, 0.0), (1.0,)


def first_entrant(work: Workspace, folds: Sequence[Fold]) -> Entrant:
    categories = "all" if work.plan.spec.effort == "fast" else "proven"
    # After a split by time, a month that was seen once stands for that stretch of time, and would bring it back.
    first = filled_in(work.plan, categories=categories, months=work.plan.time is None)
    entrant = Entrant(Fits(work, folds, first))
    from_centre = needs_centre(work.plan, first) and work.plan.spec.recipe.centre is None
    return entrant.centred() if from_centre else _past_rough_ground(entrant)


def choose_recipe(work: Workspace, folds: Sequence[Fold]) -> Entrant:
    best = first_entrant(work, folds)
    steps: list[Callable[[Entrant], Entrant]] = [
        choose_scale,
        _choose_categories,
        _choose_months,
        _choose_centre,
        _choose_blur,
    ]
    for step in steps:
        best = step(best)
    return best


def filled_in(plan: Plan, **first: object) -> Recipe:
    usual: dict[str, object] = {"scale": "linear", "centre": 0, "blur": USUAL_BLUR if plan.is_rough else None}
    # A fast job holds no race, and these win most.
    likeliest = plan.spec.effort == "fast" and may_add_trees(plan)
    usual |= {"additive": likeliest, "pairs": likeliest, "blend": []}
    return Recipe.model_validate(usual | first | plan.spec.recipe.model_dump(exclude_none=True))


def needs_centre(plan: Plan, recipe: Recipe) -> bool:
    """Under one spread for all rows, only the largest would count. So on a log scale, the centre comes first."""
    return plan.is_staged and recipe.scale == "log"


def may_add_trees(plan: Plan) -> bool:
    """Whether curves and pairs are open to choice."""
    return not (plan.is_hand_set or plan.table.profile.sparse)


def may_take_logs(plan: Plan) -> bool:
    if plan.spec.recipe.scale or not allows_log_scale(plan.spec, plan.loss):
        return False
    if terrain := plan.terrain:
        can_bend = terrain.staged or (plan.is_rough and plan.margins == 1)
        if not can_bend or terrain.scale.of(0).kind != "linear":
            return False
    label = plan.data.label[evenly(len(plan.data), 100_000)]
    if not label.any():
        return False
    low, high = np.quantile(np.abs(label[label != 0]), [0.1, 0.99])
    ratio = cutoffs.WIDE_RATIO_OF_BOTH_SIGNS if label.min() < -low and label.max() > low else cutoffs.WIDE_RATIO
    return bool(high >= ratio * low)


def choose_scale(linear: Entrant) -> Entrant:
    if not may_take_logs(linear.fits.plan):
        return linear
    log = _past_rough_ground(linear.changed(scale="log"))
    gains = log.gain_over(linear), log.gain_over(linear, balanced=False)
    if not any(gain.beyond(cutoffs.CLEARLY, cutoffs.LOG_SCALE_GAIN * abs(gain.before)) for gain in gains):
        return linear
    # A few huge rows decide the plain loss. What they lose must be weighed against what all the others gain.
    balanced, plain = gains
    allowed = max(cutoffs.LOG_SCALE_GAIN, balanced.size / abs(balanced.before or 1)) * abs(plain.before)

    def fails_the_largest(entrant: Entrant) -> bool:
        return linear.gain_over(entrant, balanced=False).beyond(cutoffs.CLEARLY, allowed)

    if fails_the_largest(log):  # they have furthest to go, and may get there only from the centre
        log = _choose_centre(log)
    return linear if fails_the_largest(log) else log


def _choose_categories(proven: Entrant) -> Entrant:
    fits = proven.fits
    doubtful = any(not each.proven for lookups in fits.lookups for found in lookups.values() for each in found)
    if fits.plan.spec.recipe.categories or fits.recipe.categories == "all" or not doubtful:
        return proven
    every = proven.changed(categories="all")
    return every if every.gain_over(proven).beyond(cutoffs.PROBABLY) else proven


def _choose_months(without: Entrant) -> Entrant:
    plan = without.fits.plan
    if without.fits.recipe.months or plan.spec.recipe.months is not None or "date" not in plan.features.values():
        return without
    seasonal = without.changed(months=True)
    helps = seasonal.gain_over(without).beyond(cutoffs.CLEARLY)
    return seasonal if helps and _months_repeat(without.fits) else without


def _months_repeat(fits: Fits) -> bool:
    """A change of level in the latest period can pass for a season. A real one also holds a year earlier."""
    plan = fits.plan
    if plan.time is None or plan.features.get(plan.time) != "date":
        return True
    if (fold := same_season_before(plan, plan.time)) is None:
        return False
    without = Entrant(Fits(fits.work, [fold], fits.recipe))
    return without.changed(months=True).gain_over(without).beyond(cutoffs.PROBABLY)


def _past_rough_ground(direct: Entrant) -> Entrant:
    """Far from its label, a row with a step or a cap has no useful slope. So the fit finds the centre first."""
    plan = direct.fits.plan
    return direct.centred() if plan.is_rough and plan.spec.recipe.centre is None and direct.fits.has_centre else direct


def _choose_centre(direct: Entrant) -> Entrant:
    plan, linear = direct.fits.plan, direct.fits.recipe.scale == "linear"
    if plan.spec.recipe.centre is not None or plan.is_rough or direct.fits.recipe.centre:
        return direct
    if plan.spec.tune and plan.spec.tune.params:  # every trial would stop at the centre, whatever its loss
        return direct
    if plan.terrain:
        worth_trying = direct.fits.has_centre and not plan.is_staged
    else:
        worth_trying = is_plain_amount(plan.spec, plan.loss) and (not linear or is_lopsided(plan.loss, plan.data))
    if not worth_trying:
        return direct
    centred = direct.centred()
    return centred if centred.gain_over(direct).beyond(cutoffs.PROBABLY) else direct


def _choose_blur(usual: Entrant) -> Entrant:
    """A wide blur lets more rows say which way to go, and a narrow one ends nearer the true best."""
    plan, best = usual.fits.plan, usual
    if not plan.is_rough or plan.spec.recipe.blur is not None:
        return usual
    for blurs in NARROWER_BLURS, WIDER_BLURS:
        for blur in blurs if best is usual else ():
            if not (other := best.changed(blur=blur)).gain_over(best).beyond(cutoffs.PROBABLY):
                break
            best = other
    return best
