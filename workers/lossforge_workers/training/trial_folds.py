"""The rows that trials run on, where the plan's own folds are too small or too large. Otherwise both give none."""

import numpy as np

from lossforge.planning import Fold, Plan
from lossforge.planning.splits import count_unusual, random_parts
from lossforge.runtime.arrays import at_random
from lossforge.schemas.specs import Validation
from lossforge.tasks import cutoffs
from lossforge_workers.training.choose_recipe import may_take_logs

FOLDS = 4


def more_folds(plan: Plan) -> list[Fold]:
    """Where the plan's one split holds out so few rows that they would choose by luck."""
    (fold, *others), is_noisy = plan.folds, plan.is_rough or may_take_logs(plan)
    enough = cutoffs.FEWEST_NOISY_ROWS_TO_CHOOSE if is_noisy else cutoffs.FEWEST_ROWS_TO_CHOOSE
    few = not others and len(fold.held) < min(enough, len(fold.train))
    if not few or plan.time or plan.holds_out_apart or plan.is_hand_set or plan.spec.effort == "fast":
        return []
    # The held-out rows stay out, so that they judge a model which they did not choose.
    rows, label = fold.train, plan.data.label
    groups = None if plan.groups is None else plan.groups[rows]
    part = random_parts(Validation(folds=FOLDS), label[rows], groups, len(plan.classes), plan.spec.seed)
    folds = [Fold(rows[part != number], rows[part == number]) for number in range(FOLDS)]
    usable = all(len(each.held) and len(each.train) and np.ptp(label[each.train]) for each in folds)
    return folds if usable else []


def sampled_folds(plan: Plan) -> list[Fold]:
    """Where the folds are so large that a sample will do. A rare event's rows cannot be spared."""
    most = max(cutoffs.RACE_ROWS[plan.spec.effort] // plan.margins, cutoffs.FEWEST_RACE_ROWS)
    most = max(most, round(cutoffs.UNUSUAL_RACE_ROWS * len(plan.data) / max(count_unusual(plan.data.label), 1)))
    if max(len(fold.train) for fold in plan.folds) < 2 * most:
        return []
    return [Fold(at_random(fold.train, most), at_random(fold.held, most // 2)) for fold in plan.folds]
