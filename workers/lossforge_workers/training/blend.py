"""The average of unlike models. Their errors partly cancel, and their trees are served as one forest."""

from collections.abc import Sequence
from functools import reduce

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Floats
from lossforge.schemas.specs import Companion
from lossforge_workers.backends import Boosted
from lossforge_workers.progress import Progress
from lossforge_workers.training.choose_settings import bins_for
from lossforge_workers.training.entrant import Entrant
from lossforge_workers.training.fit import Fit
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.gains import Gain

# For each effort: the most companions, and the standard errors by which each must help.
LIMITS = {"fast": (0, 0.0), "balanced": (2, 1.0), "best": (5, 0.0)}
SHARES = (1 / 2, 1 / 3, 1 / 5)


def choose_blend(main: Entrant, others: Sequence[Entrant]) -> list[Companion]:
    """One at a time, whichever helps the held-out rows most."""
    if not others:
        return []
    fits, sums, shares = main.fits, main.sums, dict[int, float]()
    most, evidence = LIMITS[fits.plan.spec.effort]

    def with_share(number: int, share: float) -> Floats:
        return sums + share * (others[number].sums - sums)

    def gain(choice: tuple[int, float]) -> Gain:
        return main.gain(fits.margins_of(sums), fits.margins_of(with_share(*choice)))

    for _ in range(min(most, len(others))):
        choices = [(number, share) for number in range(len(others)) if number not in shares for share in SHARES]
        number, share = max(choices, key=lambda choice: gain(choice).size)
        if not gain((number, share)).beyond(evidence):
            break
        sums = with_share(number, share)
        shares = {earlier: own * (1 - share) for earlier, own in shares.items()} | {number: share}
    return [_as_companion(others[number], round(share, 3)) for number, share in shares.items()]


def _as_companion(entrant: Entrant, share: float) -> Companion:
    """Its trial's trees are kept, since on these folds it would grow them again."""
    found: dict[str, object] = {"rounds": entrant.history.best_round, "max_bin": None, "monotone": {}}
    kind = entrant.fits.recipe.model_dump(include={"additive", "pairs", "centre"})
    companion = Companion(share=share, booster=entrant.settings.model_copy(update=found), **kind)
    entrant.fits.grown[repr(companion)] = entrant.forests
    return companion


def blended(fits: Fits, main: Boosted, progress: Progress) -> list[Fit]:
    """Each fold's fit as it would be served, with the companions that its recipe has."""
    if not (companions := fits.recipe.blend):
        return fits.finish(main.forests())
    shares = [1 - sum(each.share for each in companions), *(each.share for each in companions)]
    models = [main.forests(), *(fits.grown.get(repr(each)) or _grow(fits, each, progress) for each in companions)]
    return fits.finish([reduce(Forest.plus, map(Forest.weighted, own, shares)) for own in zip(*models, strict=True)])


def _grow(fits: Fits, companion: Companion, progress: Progress) -> list[Forest]:
    own = fits.variant(**companion.model_dump(include={"additive", "pairs", "centre"}))
    settings = companion.booster.model_copy(update={"max_bin": bins_for(fits.plan, fits.work.source.width)})
    return own.boost(settings, progress, "blend").forests()
