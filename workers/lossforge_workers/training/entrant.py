"""One way to train, tried in haste on the folds, so that held-out rows can choose among several."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from lossforge.bundle import Forest
from lossforge.runtime.arrays import Floats
from lossforge.schemas.specs import Booster
from lossforge_workers.backends import Boosted, History
from lossforge_workers.progress import Progress, RoundsOnly
from lossforge_workers.training.choose_settings import Shape, default_patience, hasty_settings, is_large
from lossforge_workers.training.fits import Fits
from lossforge_workers.training.gains import Gain
from lossforge_workers.training.watch import CENTRE_LOSS, gradual_loss


@dataclass(frozen=True)
class Entrant:
    """Its trial is run only once something asks how it did."""

    fits: Fits
    shape: Shape | None = None  # of its trees; by default the likeliest

    @cached_property
    def settings(self) -> Booster:
        return hasty_settings(self.fits.plan, self.fits.work.source.width, self.shape, self.fits.recipe.centre or 0)

    def _boost(self, metric: str) -> Boosted:
        fits = self.fits
        # Only a long race is worth following.
        progress = RoundsOnly(fits.work.progress) if is_large(fits.plan) else Progress()
        patience = default_patience(self.settings, 6)
        return fits.boost(self.settings, progress, "choose", fits.stopping_metric(metric), patience)

    @cached_property
    def _trial(self) -> tuple[History, list[Forest]]:
        boosted = self._boost("loss")
        return boosted.history, boosted.forests()

    @property
    def history(self) -> History:
        return self._trial[0]

    @property
    def forests(self) -> list[Forest]:
        return self._trial[1]

    @cached_property
    def sums(self) -> Floats:
        """Of the held-out rows, with a staged loss's later margins as they start."""
        return self.fits.held_sums(self.fits.finish(self.forests, spread=False))

    @cached_property
    def margins(self) -> Floats:
        fits = self.fits
        return fits.held_margins(fits.finish(self.forests)) if fits.work.spread else fits.margins_of(self.sums)

    def changed(self, **choices: object) -> "Entrant":
        fits = self.fits
        recipe = fits.recipe.model_copy(update=choices)
        return Entrant(Fits(fits.work, fits.folds, recipe, fits.lookups if recipe.scale == fits.recipe.scale else ()))

    def variant(self, **choices: object) -> Self:
        return replace(self, fits=self.fits.variant(**choices))

    def centred(self) -> Self:
        """Heading for the target's centre first, for as long as that comes nearer."""
        rounds = self.variant(centre=0, additive=False)._boost(CENTRE_LOSS).history.best_round
        return self.variant(centre=round(rounds * (self.settings.learning_rate or 1), 2))

    def gain(self, before: Floats, after: Floats, balanced: bool = True) -> Gain:
        """From held-out margins. On a log scale, and unless `balanced` is off, it is by the balanced loss."""
        plan = self.fits.plan
        data, loss = plan.held_data.take(self.fits.held), self.fits.balanced(plan.loss) if balanced else None

        def losses(margins: Floats) -> Floats:
            if loss:
                return loss.values(data.label, plan.plain_link.apply(margins), data.columns)
            return gradual_loss(plan.loss, plan.plain_link, data, margins)

        return Gain.between(losses(before), losses(after), data.weight)

    def gain_over(self, other: "Entrant", balanced: bool = True) -> Gain:
        return self.gain(other.margins, self.margins, balanced)
