"""Ids leave the features, and copies of a row are kept on one side of every split."""

from dataclasses import replace

import numpy as np

from lossforge.errors import InvalidInput
from lossforge.planning import Labelled, Plan
from lossforge.planning.splits import resolve_validation
from lossforge.tasks.cutoffs import FEWEST_ROWS_TO_SPLIT
from lossforge_workers.training.copies import find_copies
from lossforge_workers.training.ids import find_ids

WORTH_A_WARNING = 0.01  # share of the rows; nearly every large table has a few copies


def screen(given: Plan) -> Plan:
    plan = _without_ids(given, given.data)
    validation = plan.spec.validation
    matters = validation is not None or "categorical" in plan.features.values()
    if not matters or plan.groups is not None or plan.spec.recipe.split_copies or plan.table.profile.sparse:
        return plan
    found = find_copies(plan)
    if found is None or len(distinct := np.unique(found.originals)) < 2 * FEWEST_ROWS_TO_SPLIT:
        return plan
    copies = len(plan.data) - len(distinct)
    but = f", but for {', '.join(map(repr, found.differing[:5]))}{', …' * (len(found.differing) > 5)}" * bool(
        found.differing
    )
    warning = f"{copies:,} rows are copies of other rows{but}. Every split keeps them with those."
    warnings = [*plan.warnings, *[warning] * (copies >= WORTH_A_WARNING * len(plan.data))]
    plan = replace(plan, groups=found.originals, repeats=len(plan.data) / len(distinct), warnings=warnings)
    # An id that was copied with its row is seen only now.
    plan = _without_ids(plan, originals := plan.data.take(distinct))
    if not validation or validation.dataset:
        return plan
    validation = resolve_validation(plan.asked_validation, plan.spec.effort, originals.label, None) or validation
    return replace(plan, folds=plan.split(validation, plan.spec.seed)).choosing(validation=validation)


def _without_ids(plan: Plan, data: Labelled) -> Plan:
    ids = find_ids(plan, data)
    warnings = [
        f"Column {name!r} holds ids, so it is not a feature. List it in columns.{plan.features[name]} to use it."
        for name in ids
    ]
    features = {name: kind for name, kind in plan.features.items() if name not in ids}
    if not features:
        raise InvalidInput(f"No column is left to be a feature. {' '.join(warnings[-3:])}", "columns")
    return replace(plan, features=features, ids=[*plan.ids, *ids], warnings=[*plan.warnings, *warnings])
