"""Classes with an order. Each is a stretch of one hidden scale, on which a row has a centre and a spread."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import scipy

from lossforge.bundle.links import LOGIT_LIMIT, Calibration, Link
from lossforge.errors import InvalidInput
from lossforge.features import level_codes
from lossforge.runtime.arrays import Floats, evenly
from lossforge.schemas.base import FEWEST_ORDERED
from lossforge.schemas.models import ModelCard, Output
from lossforge.schemas.tables import Field
from lossforge.tasks.classes import by_value, cross_fitted, list_classes
from lossforge.tasks.metrics import log_losses
from lossforge.tasks.outcomes import Outcomes, sum_by
from lossforge.tasks.several_classes import SeveralClasses

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss
    from lossforge.losses.bound import Columns

ORDER = "objective.params.order"
MOST_ROWS = 50_000
FURTHEST_CHANGE = 5


class OrderedClasses(SeveralClasses):
    stopping_metrics = ("loss", "log_loss", "brier", "error", "ranked_probability", "classes_off")
    segment_metrics = ("classes_off", "error", "log_loss")

    def __init__(self, given_order: list[str] | None) -> None:
        self.given_order = given_order

    def order(self, counts: dict[str, int], field: Field, positive: str | None, warnings: list[str]) -> list[str]:
        """As given, or by value. Words are never put in order by a guess."""
        found = super().order(counts, field, positive, warnings)
        if len(found) < FEWEST_ORDERED:
            raise InvalidInput(f"The target {field.name!r} has two classes. Choose a loss such as logistic.", "target")
        if (given := self.given_order) is None:
            if by_value(found) is None:
                message = f"The classes of {field.name!r} are not all numbers: {list_classes(counts)}."
                raise InvalidInput(f"{message} List them in `order`, from the lowest to the highest.", ORDER)
            return found
        places = level_codes(pl.Series(found), field, given)
        if unlisted := {name: counts[name] for name, place in zip(found, places, strict=True) if np.isnan(place)}:
            raise InvalidInput(f"`order` leaves out classes of {field.name!r}: {list_classes(unlisted)}.", ORDER)
        if absent := [repr(name) for place, name in enumerate(given) if place not in places]:
            warnings.append(f"No row has the class {', '.join(absent[:8])} of `order`, so it is never predicted.")
        return [found[index] for index in np.argsort(places)]

    def outputs(self, loss: "BoundLoss", target: str, classes: list[str]) -> list[Output]:
        return [Output(name=name, link="ordered") for name in classes]

    def plain_calibration(self, loss: "BoundLoss", label: Floats) -> Calibration:
        return Calibration.model_validate({"cuts": loss.params["cuts"]})

    def derived_link(self, loss: "BoundLoss", plain: Link) -> Link | None:
        return None

    def calibrate(self, rows: Outcomes, known: Link | None, plain: Link) -> tuple[Link, Floats]:
        fit = partial(_fit_cuts, plain)
        return fit(rows.label, rows.margin, rows.weight), cross_fitted(fit, rows.label, rows.margin, rows.weight)

    def losses_for(self, loss: "BoundLoss", rows: Outcomes, columns: "Columns") -> Floats:
        return log_losses(rows)

    def headline(self, rows: Outcomes) -> list[str]:
        return ["classes_off", "ranked_probability", *super().headline(rows)]

    def describe(self, card: ModelCard) -> str:
        return f"which of {len(card.outputs)} ordered classes {card.target.name} takes"


def _fit_cuts(plain: Link, label: Floats, margins: Floats, weight: Floats | None) -> Link:
    """The likeliest cuts and scale. The trees' cuts came from the classes' shares alone."""
    some = evenly(len(label), MOST_ROWS)
    number, centre = label[some].astype(np.intp), margins[some, 0]
    steepness = np.exp(-np.clip(margins[some, 1], -LOGIT_LIMIT, LOGIT_LIMIT))
    weights = np.ones(len(number)) if weight is None else weight[some] / weight[some].mean()
    first, widths = plain.calibration.cuts[0], np.diff(plain.calibration.cuts)

    def changed(changes: Floats) -> tuple[float, Floats]:
        """The changes are the logarithm of the scale, a move of the first cut, and that of a factor for each width."""
        return float(np.exp(changes[0])), first + changes[1] + np.append(0, (widths * np.exp(changes[2:])).cumsum())

    @np.errstate(over="ignore")
    def cost_and_slopes(changes: Floats) -> tuple[float, Floats]:
        scale, cuts = changed(changes)
        ends, per_cut = np.array([-np.inf, *cuts, np.inf]), scale * steepness
        low, high = (ends[number] - centre) * per_cut, (ends[number + 1] - centre) * per_cut
        costs = np.logaddexp(0, low) + np.logaddexp(0, -high) - np.log(-np.expm1(low - high))
        narrow = 1 / np.expm1(high - low)
        by_low, by_high = (
            weights * (scipy.special.expit(low) + narrow),
            -weights * (scipy.special.expit(-high) + narrow),
        )
        by_end = sum_by(number, by_low * per_cut, len(ends)) + sum_by(number + 1, by_high * per_cut, len(ends))
        with_higher_cuts = by_end[-2:0:-1].cumsum()[::-1]
        by_scale = by_low @ np.where(np.isinf(low), 0, low) + by_high @ np.where(np.isinf(high), 0, high)
        slopes = np.array([by_scale, *(with_higher_cuts * np.append(1, np.diff(cuts)))])
        # A weak pull towards no change keeps a class with no held-out row from vanishing.
        return float(weights @ costs + changes @ changes / 2), slopes + changes

    start = np.zeros(len(widths) + 2)
    bounds = [(-FURTHEST_CHANGE, FURTHEST_CHANGE)] * len(start)
    scale, cuts = changed(scipy.optimize.minimize(cost_and_slopes, start, jac=True, bounds=bounds).x)
    return replace(plain, calibration=Calibration(scale=scale, cuts=tuple(cuts.tolist())))
