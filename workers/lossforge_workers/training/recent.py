"""After a split by time, the refit sees the latest period, which no validated fit has. These fits stand in for it."""

import numpy as np

from lossforge.planning import Fold, Plan
from lossforge.planning.splits import read_times
from lossforge.runtime.arrays import row_numbers
from lossforge.tasks import cutoffs
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.validate import Validated, validate
from lossforge_workers.training.workspace import Workspace

PARTS, STRETCHES = 3, 30
YEAR_SECONDS = 365.25 * 86_400


def validate_recent(work: Workspace, validated: Validated) -> Validated | None:
    """None where the validated fits are already like the served one.

    These also find the refit's rounds: out of time, a shift in level can stop a fit long before it has learnt the rest.
    """
    plan = work.plan
    if not (plan.time and plan.refit) or len(plan.folds[-1].held) < cutoffs.FEWEST_ROWS_TO_SPLIT:
        return None
    fits = Fits(work, _recent_folds(plan, plan.time), validated.recipe)
    return validate(fits, validated.settings, work.progress, "calibrate", curves=False)


def _recent_folds(plan: Plan, time: str) -> list[Fold]:
    """Each holds out short stretches of the latest period, since rows of the same day share its accidents."""
    recent, everything = plan.folds[-1].held, row_numbers(len(plan.data))
    shuffled = np.random.default_rng(plan.spec.seed).permutation(len(everything))
    ties = shuffled[recent if plan.groups is None else plan.groups[recent]]
    in_order = recent[np.lexsort((ties, read_times(time, plan.table, plan.data)[recent]))]
    part = np.arange(len(recent)) * min(STRETCHES, len(recent)) // len(recent) % PARTS
    count = PARTS if len(recent) < cutoffs.FOLDS_BELOW_ROWS[plan.spec.effort] else 1
    held = [np.sort(in_order[part == number]) for number in range(count)]
    return [Fold(np.setdiff1d(everything, rows), rows) for rows in held]


def same_season_before(plan: Plan, date: str) -> Fold | None:
    """Holds out the latest period's months in the year before it. None if the table does not reach back so far."""
    times = read_times(date, plan.table, plan.data)
    first, last = times[plan.folds[-1].held].min(), times.max()
    earlier = (times >= first - YEAR_SECONDS) & (times < min(first, last - YEAR_SECONDS))
    if earlier.sum() < cutoffs.FEWEST_ROWS_TO_SET_ASIDE:
        return None
    return Fold(np.flatnonzero(~earlier), np.flatnonzero(earlier))
