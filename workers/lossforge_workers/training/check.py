"""Every fit is held against the best constant and against plain boosting, and tried another way if it falls short."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from lossforge.bundle.scales import to_margins
from lossforge.errors import InvalidInput
from lossforge.planning import Fold, Plan
from lossforge.planning.surface import Surface
from lossforge.runtime.arrays import Floats, at_random
from lossforge.schemas.report import Checks
from lossforge.schemas.specs import Booster, Recipe
from lossforge.tasks import cutoffs
from lossforge_workers.evaluation.scoring import own_loss
from lossforge_workers.progress import Progress
from lossforge_workers.training.choose_settings import MOST_ROUNDS, NEUTRAL, TEXTBOOK, bins_for
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.gains import Gain
from lossforge_workers.training.validate import Validated, validate
from lossforge_workers.training.workspace import Workspace

Fault = Literal[
    "is worse than a constant", "loses to plain boosting", "ran out of rounds", "is no better than a constant"
]

MOST_RETRIES = 4
REFERENCE_ROWS, REFERENCE_PATIENCE = 30_000, 10
ALONE: dict[str, Any] = {"additive": False, "pairs": False, "blend": []}
PLAIN = ALONE | {"scale": "linear", "categories": "plain", "centre": 0}
NO_LEAVES = {"reg_alpha": 1e9}
CAUTIOUS = {"learning_rate": 0.02, "max_depth": 2, "min_child_weight": 20, "reg_lambda": 100}


class FailedCheck(InvalidInput):
    code = "failed_check"


@dataclass(frozen=True)
class Marks:
    """Each held-out row's loss under what a model has to beat."""

    plan: Plan
    constant: Floats
    reference: Floats

    def losses(self, validated: Validated) -> Floats:
        return own_loss(self.plan.loss, self.plan.plain_link, validated.held, validated.margins)

    def fault(self, validated: Validated) -> Fault | None:
        losses, weight = self.losses(validated), validated.held.weight
        behind = Gain.between(losses, self.constant, weight)
        if behind.beyond(cutoffs.CLEARLY, cutoffs.WORSE_THAN_CONSTANT * abs(behind.before - behind.size)):
            return "is worse than a constant"
        reference = Gain.between(self.constant, self.reference, weight)
        # On a log scale the few largest rows, which make up this loss, are not all that counts.
        level = abs(reference.before - reference.size) if validated.recipe.scale == "linear" else np.inf
        matters = cutoffs.WORSE_THAN_REFERENCE * min(level, abs(reference.size))
        if reference.beyond(cutoffs.PROBABLY) and Gain.between(losses, self.reference, weight).beyond(
            cutoffs.PROBABLY, matters
        ):
            return "loses to plain boosting"
        if _still_learning(validated):
            return "ran out of rounds"
        return (
            None
            if Gain.between(self.constant, losses, weight).beyond(cutoffs.CLEARLY)
            else "is no better than a constant"
        )


def check(work: Workspace, first: Validated) -> tuple[Validated, Checks]:
    """The best fit that was found. Raises FailedCheck if even that is clearly worse than a constant."""
    marks, best, retries = _marks(work, first), first, list[str]()
    tried = [(first.recipe, first.settings)]
    while fault := marks.fault(best):
        ways = (way for way in _other_ways(work, best, fault) if way[1:] not in tried)
        if (way := next(ways, None)) is None or len(retries) == MOST_RETRIES:
            break
        words, recipe, settings = way
        tried.append((recipe, settings))
        other = validate(Fits(work, work.plan.folds, recipe), settings, work.progress, "retry", patient=True)
        better = Gain.between(marks.losses(best), marks.losses(other), best.held.weight).beyond(cutoffs.PROBABLY)
        retries.append(f"The fit {fault}. {words} {'did better' if better else 'did no better'}.")
        best = other if better else best
    each = (marks.losses(best), marks.constant, marks.reference)
    model, constant, reference = (float(np.average(losses, weights=best.held.weight)) for losses in each)
    rows = f"{len(best.held):,} held-out rows, before calibration"
    checks = Checks(rows=rows, model=model, constant=constant, reference=reference, retries=retries)
    return replace(best, warnings=[*best.warnings, *_verdict(work.plan, marks, best, fault, checks)]), checks


def _marks(work: Workspace, validated: Validated) -> Marks:
    """The reference shares as little as it can with the fit that it checks."""
    plan, spec = work.plan, work.plan.spec
    assert spec.validation is not None
    plain = plan.choosing(
        objective=spec.objective.model_copy(update={"curvature": "safe"}),
        booster=Booster(monotone=spec.booster.monotone, max_bin=spec.booster.max_bin),
        validation=spec.validation.model_copy(update={"patience": REFERENCE_PATIENCE}),
    )
    folds = [Fold(at_random(fold.train, REFERENCE_ROWS), fold.held) for fold in plan.folds]
    fits = Fits(replace(work, plan=plain), folds, validated.recipe.model_copy(update=PLAIN))
    settings = Booster.model_validate(NEUTRAL | TEXTBOOK | {"max_bin": bins_for(plain, work.source.width)})
    reference = validate(fits, settings, Progress(), "check", curves=False)
    held, constants = validated.held, np.empty_like(validated.margins)
    for fold, start in zip(folds, fits.starts, strict=True):
        constants[np.searchsorted(validated.positions, fold.held)] = _best_constant(plan, fold, start.base)
    margins = (constants + held.added[:, None] * fits.offset_shares, reference.margins)
    return Marks(plan, *(own_loss(plan.loss, plan.plain_link, held, each) for each in margins))


def _best_constant(plan: Plan, fold: Fold, intercept: Floats) -> Floats:
    if not plan.terrain:
        return intercept
    surface = Surface(plan.loss, plan.terrain.scale, plan.data.take(fold.train)).sample()
    return to_margins(surface.scale, surface.best_constant(plan.terrain.constant))


def _still_learning(validated: Validated) -> bool:
    curves = validated.curves
    scores = np.array(curves.validation[curves.metric], np.float64)
    if len(scores) < (validated.settings.rounds or 0) or curves.best_round <= 0.9 * len(scores):
        return False
    best, earlier = scores[curves.best_round - 1], scores[int(0.9 * len(scores)) - 1]
    return bool(abs(earlier - best) > cutoffs.STILL_LEARNING * abs(scores[0] - best))


def _other_ways(work: Workspace, failed: Validated, fault: Fault) -> Iterator[tuple[str, Recipe, Booster]]:
    """Whatever the user has set stays as it is. Exact curvature asks for XGBoost's own defaults."""
    plan, given, learning = work.plan, work.plan.spec.booster, _still_learning(failed)
    if plan.exact or (learning and given.rounds and given.learning_rate):
        return
    ranked = all(codes <= cutoffs.FEW_LEVELS + 2 for codes in work.source.categories.values())
    plain = PLAIN | {"categories": failed.recipe.categories} if ranked else PLAIN

    def way(words: str, settings: dict[str, Any], recipe: dict[str, Any] | None = None) -> tuple[str, Recipe, Booster]:
        choices = failed.recipe.model_dump() | (recipe or {}) | plan.spec.recipe.model_dump(exclude_none=True)
        booster = failed.settings.model_dump() | settings | given.model_dump(exclude_none=True)
        return words, Recipe.model_validate(choices), Booster.model_validate(booster)

    textbook = NEUTRAL | TEXTBOOK | {"rounds": MOST_ROUNDS}
    if learning:
        yield way("A faster rate", {"learning_rate": max(0.3, failed.settings.learning_rate or 0)})
        yield way("More rounds", {"rounds": 5 * MOST_ROUNDS})
    if fault == "ran out of rounds":
        return
    if fault == "is worse than a constant" and plan.is_rough:
        yield way("The constant itself", NO_LEAVES, ALONE | {"scale": "linear", "centre": 0, "blur": 0})
    if fault == "is worse than a constant":
        yield way("Small trees", CAUTIOUS, ALONE)
    yield way("Textbook trees", textbook | {"learning_rate": 0.1}, ALONE)
    if fault == "is no better than a constant":
        return
    yield way("Plain boosting at a slow rate", textbook | {"learning_rate": 0.1}, plain)
    yield way("Plain boosting", textbook, plain)


def _verdict(plan: Plan, marks: Marks, best: Validated, fault: Fault | None, checks: Checks) -> list[str]:
    given = [f"booster.{name}" for name in plan.spec.booster.model_dump(exclude_defaults=True)]
    given += ["objective.curvature"] * plan.exact
    advice = (
        f"Try leaving out {', '.join(given)}." if given else "The held-out rows may follow another rule than the rest."
    )
    figures = f"On held-out rows the model's loss is {_brief(checks.model)}"
    if fault == "is worse than a constant":
        message = f"{figures}, and the best constant's is {_brief(checks.constant)}, so it is not published."
        raise FailedCheck(" ".join([message, *checks.retries, advice]), "booster" if given else "objective")
    if fault == "loses to plain boosting":
        return [
            f"{figures}, where plain boosting reaches {_brief(checks.reference)}. {advice if given else ''}".strip()
        ]
    if fault == "ran out of rounds":
        return [f"The model was still improving when it reached its limit of {best.settings.rounds:,} rounds."]
    if fault == "is no better than a constant":
        return [f"{figures}, which is within chance of a constant's {_brief(checks.constant)}."]
    return []


def _brief(value: float | None) -> str:
    return "not finite" if value is None else f"{value:.5g}"
