"""A time that, on some rows, was still running. No figure takes such a time for an end."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lossforge.bundle.links import Link
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import ModelCard
from lossforge.tasks.censoring import horizons, kaplan_meier
from lossforge.tasks.distributions import Distributions
from lossforge.tasks.outcomes import Outcomes

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss
    from lossforge.losses.bound import Columns

MOST_KNOTS, ENDS_A_KNOT, LATEST = 20, 25, 0.98


class Survival(Distributions):
    """Its outcomes predict the median, the expected number of ends, and the chance of lasting past each horizon."""

    neutral_metrics = ()
    stopping_metrics = ("loss",)
    sections = frozenset({"survival"})
    segment_metrics = ("concordance", "censored_brier")
    hidden_metrics = ()
    band_titles = ("Ended", "Expected to", "A / E")

    def with_baseline(self, loss: "BoundLoss", label: Floats, weight: Floats | None, columns: "Columns") -> "BoundLoss":
        """Kaplan-Meier's estimate, at times that part the ends evenly, and at the longest."""
        if loss.params["baseline"] != "auto":
            return loss
        ended, weights = columns["event"] != 0, np.ones(len(label)) if weight is None else weight / weight.mean()
        knots = min(MOST_KNOTS, int(ended.sum()) // ENDS_A_KNOT)
        times = np.unique([*np.quantile(label[ended], (np.arange(knots) + 0.5) / (knots or 1), method="lower")])
        latest = np.quantile(label, LATEST, method="lower")
        if knots and latest > times[-1]:  # the curve may have levelled off long before
            times = np.append(times, latest)
        shares = 1 - kaplan_meier(label, ended, weights, times)
        known = {repr(float(time)): float(share) for time, share in zip(times, shares, strict=True) if 0 < share < 1}
        return loss.with_params({"baseline": known})

    def judged(self, rows: Outcomes, link: Link) -> Outcomes:
        answers, times = link.answers, horizons(rows.label, rows.ended)
        lasting = [answers.above(rows.margin, time) for time in times]
        return replace(
            rows,
            prediction=np.column_stack([answers.medians(rows.margin), _expected_ends(rows, link), *lasting]),
            levels=times,
        )

    def actual_and_expected(self, rows: Outcomes) -> tuple[Floats, Floats]:
        return 1.0 * rows.ended, rows.prediction[:, 1]

    def served(self, rows: Outcomes) -> Floats:
        return rows.prediction[:, :1]

    def metrics(self, rows: Outcomes) -> list[str]:
        return ["loss", *self.headline(rows)]

    def headline(self, rows: Outcomes) -> list[str]:
        return ["concordance", "censored_brier", "actual_to_expected", "share_ended"]

    def describe(self, card: ModelCard) -> str:
        return f"the time {card.target.name}, which may still be running"


def _expected_ends(rows: Outcomes, link: Link) -> Floats:
    """The hazard that each row ran, added up over its time. Over many rows, it matches the number of ends."""
    assert link.calibration.distribution
    outlasting = np.maximum(link.answers.above(rows.margin, rows.label), 1e-12)
    if not link.calibration.distribution.whole:
        return -np.log(outlasting)
    # An end came somewhere within its last whole period, so on average it ran only part of that period's hazard.
    reaching = np.maximum(link.answers.above(rows.margin, rows.label - 1), 1e-12)
    return -np.log(np.where(rows.ended, (reaching + outlasting) / 2, outlasting))
