"""Kinds of model race on the held-out rows, at a high learning rate.

No rule on a table's size tells a noisy target, which wants curves and shallow trees, from a clean one, which wants
deep trees. The race starts from the likeliest kind, and goes on only in a direction that helps.
"""

from dataclasses import replace

from lossforge.tasks.cutoffs import CLEARLY, FAR_AHEAD, LARGE_ROWS, SMALL_ROWS
from lossforge_workers.training.choose_recipe import may_add_trees, needs_centre
from lossforge_workers.training.choose_settings import (
    DEEP,
    DEEPER,
    LOOSE,
    MEDIUM,
    RANDOM,
    SHALLOW,
    SHALLOWER,
    STEADY,
    Shape,
    haste,
    is_large,
    likeliest,
)
from lossforge_workers.training.entrant import Entrant

FAR = 5  # rounds times their rate


def race(plain: Entrant) -> list[Entrant]:
    """All that ran, the best first."""
    field, plan = _Field(plain), plain.fits.plan
    asked, is_open = plan.spec.recipe, may_add_trees(plan)
    paired = plain.variant(pairs=True) if is_open and asked.pairs is None and _has_pairs(plain) else plain
    curved = _race_curves(field, paired) if is_open and asked.additive is None else None

    if not (curved and is_large(plan) and _is_far_ahead(curved, plain)):
        field.enter(paired)
    best = field.best
    _race_shapes(field, best)
    # For a blend, unlike models are worth more than good ones.
    if _goes_far(best) and best is not plain and not is_large(plan):
        field.reshaped(plain, DEEP | LOOSE)
    if plan.spec.effort == "best":
        field.reshaped(plain, RANDOM)
        field.reshaped(paired, DEEP | LOOSE)
        field.reshaped(paired, SHALLOW)
        if curved:
            field.reshaped(curved, SHALLOW)
            field.reshaped(plain.variant(additive=True), RANDOM)
    return sorted(field.entrants, key=lambda entrant: entrant.history.best_score)


class _Field:
    def __init__(self, first: Entrant) -> None:
        self.entrants = [first]

    @property
    def best(self) -> Entrant:
        return min(self.entrants, key=lambda entrant: entrant.history.best_score)

    def enter(self, entrant: Entrant) -> Entrant:
        """The same model runs only once."""
        for other in self.entrants:
            if (other.fits.recipe, other.settings) == (entrant.fits.recipe, entrant.settings):
                return other
        self.entrants.append(entrant)
        return entrant

    def reshaped(self, entrant: Entrant, change: Shape) -> Entrant:
        return self.enter(replace(entrant, shape=(entrant.shape or likeliest(entrant.fits.plan)) | change))


def _has_pairs(entrant: Entrant) -> bool:
    return entrant.fits.rows(pairs=True) is not entrant.fits.rows(pairs=False)


def _race_curves(field: _Field, trees: Entrant) -> Entrant:
    """Where the trees head for the centre first, the curves may too, or may follow the loss itself."""
    curved, plan, recipe = field.enter(trees.variant(additive=True)), trees.fits.plan, trees.fits.recipe
    # With neither centre nor blur a fit starts elsewhere, and so could not join these in a blend.
    if not recipe.centre or recipe.blur == 0 or plan.spec.recipe.centre is not None or needs_centre(plan, recipe):
        return curved
    direct = field.enter(curved.variant(centre=0))
    return direct if _beats(direct, curved) else curved


def _beats(one: Entrant, other: Entrant) -> bool:
    return one.history.best_score < other.history.best_score


def _is_far_ahead(one: Entrant, other: Entrant) -> bool:
    gain = one.gain(one.fits.margins_of(other.sums), one.fits.margins_of(one.sums))
    return gain.beyond(CLEARLY, FAR_AHEAD * abs(gain.before))


def _goes_far(entrant: Entrant) -> bool:
    """Trees that soon had nothing left to learn would gain nothing by more depth."""
    return entrant.history.best_round * haste(entrant.fits.plan) >= FAR


def _race_shapes(field: _Field, best: Entrant) -> None:
    rows = len(best.fits.plan.data)

    def improved(change: Shape) -> bool:
        nonlocal best
        if better := _beats(tried := field.reshaped(best, change), best):
            best = tried
        return better

    if rows >= LARGE_ROWS:
        if not (_goes_far(best) and improved(DEEPER)) and improved(MEDIUM):
            improved(SHALLOW)
        return
    kept = STEADY if not best.fits.recipe.additive and improved(STEADY) else {}
    deep = DEEP | LOOSE | {"min_child_weight": 1} | ({"colsample_bynode": 1} if kept else {})
    if not (rows >= SMALL_ROWS and _goes_far(best) and improved(deep)) and improved(SHALLOW | kept):
        improved(SHALLOWER)
