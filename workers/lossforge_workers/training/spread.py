"""The margins that describe a centre's errors, such as a spread.

A fit's errors on its own training rows are too small, and most so where it has overfitted. So a hasty fit on three
folds first gives every row an error that is honest, and all later fits learn these margins from those.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from lossforge.bundle.scales import to_sums
from lossforge.planning.surface import Surface
from lossforge.runtime.arrays import Floats, Singles
from lossforge.schemas.models import Metrics
from lossforge.schemas.specs import Booster, Recipe, Validation
from lossforge.tasks.cutoffs import FEWEST_ROWS_TO_SPLIT
from lossforge_workers.backends import Watch
from lossforge_workers.training.choose_recipe import first_entrant, may_take_logs
from lossforge_workers.training.choose_settings import NEUTRAL, bins_for, round_limit
from lossforge_workers.training.fold_rows import lead_on_watched
from lossforge_workers.training.workspace import SpreadPlan, Workspace

FOLDS, PATIENCE, MOST_ROUNDS = 3, 12, 400
# The size of one error says little, so these trees are small and their leaves large.
SHAPE = {"learning_rate": 0.12, "max_depth": 4, "reg_lambda": 50, "min_child_weight": 20, "subsample": 0.8}


def with_spread_planned(work: Workspace) -> Workspace:
    plan = work.plan
    if (
        not plan.is_staged
        or (len(plan.data) if plan.groups is None else len(np.unique(plan.groups))) < FEWEST_ROWS_TO_SPLIT
    ):
        return work
    scales = ["linear", "log"] if may_take_logs(plan) else [plan.spec.recipe.scale or "linear"]
    tried = {scale: _plan_spread(work, Recipe.model_validate({"scale": scale})) for scale in scales}
    best = min(tried, key=lambda scale: tried[scale][1])
    recipe = plan.spec.recipe.model_copy(update={"scale": best})
    return replace(work, plan=plan.choosing(recipe=recipe), spread=tried[best][0])


def _plan_spread(work: Workspace, recipe: Recipe) -> tuple[SpreadPlan, float]:
    """Also gives the whole loss on held-out rows, by which the centre's scale is chosen."""
    plan = work.plan
    assert plan.terrain
    # What the spec says of the trees is left out, so that the resolved spec plans the same spread again.
    plain = replace(plan, held_table=plan.table, held_data=plan.data).choosing(booster=Booster(), recipe=recipe)
    pilot = first_entrant(replace(work, plan=plain), plain.split(Validation(folds=FOLDS), plan.spec.seed))
    fits, scale = pilot.fits, plan.terrain.scale
    centres = to_sums(scale.of(0), pilot.margins[:, 0] - plan.data.added)
    starts, watched = fits.spread_starts(centres), fits.watched_rows()
    rows = np.concatenate(watched)
    surface, units = Surface(plan.loss, scale, plan.data.take(rows)), [start.leaf_unit for start in starts]
    bases = np.repeat([start.base for start in starts], [len(each) for each in watched], axis=0)
    limits = {"rounds": min(MOST_ROUNDS, round_limit(plan)), "max_bin": bins_for(plain, work.source.width)}
    settings = Booster.model_validate(NEUTRAL | SHAPE | limits)

    def trial(additive: bool) -> tuple[SpreadPlan, float]:
        leads = fits.rows(pairs=False).leads(starts, "loss") if additive else []
        start = np.column_stack([centres[rows], bases + lead_on_watched(leads, starts)])
        watch = Watch(partial(_held_out_loss, surface, start, units), slice(0), "loss", PATIENCE)
        history = fits.boost_spread(starts, leads, settings, watch).history
        found = settings.model_copy(update={"rounds": history.best_round})
        return SpreadPlan(centres, found, additive), history.best_score

    return min(map(trial, [False] if plan.table.profile.sparse else [False, True]), key=lambda tried: tried[1])


def _held_out_loss(
    surface: Surface, start: Floats, units: list[float | Floats], trained: Singles, held: list[Singles]
) -> dict[str, Metrics]:
    sums = start.copy()
    sums[:, 1:] += np.concatenate([part * unit for part, unit in zip(held, units, strict=True)])
    return {"train": {}, "validation": {"loss": surface.mean(sums)}}
