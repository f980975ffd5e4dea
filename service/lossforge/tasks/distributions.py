"""The whole distribution of a number. It serves the median, and is judged by its quantiles."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lossforge.bundle.distribution import Distribution
from lossforge.bundle.links import Calibration, Link
from lossforge.runtime.arrays import Array, Floats
from lossforge.schemas.models import ModelCard, Output
from lossforge.tasks.classes import CROSS_FITS
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.quantiles import Quantiles
from lossforge.tasks.shapes import fit_shapes

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss

LEVELS = [round(step / 20, 2) for step in range(1, 20)]


class Distributions(Quantiles):
    def __init__(self) -> None:
        super().__init__(LEVELS)

    def outputs(self, loss: "BoundLoss", target: str, classes: list[str]) -> list[Output]:
        return [Output(name=target, link="distribution")]

    def plain_calibration(self, loss: "BoundLoss", label: Floats) -> Calibration:
        return Calibration(distribution=Distribution(**loss.value_scale.model_dump()))

    def derived_link(self, loss: "BoundLoss", plain: Link) -> Link | None:
        return None

    def judged(self, rows: Outcomes, link: Link) -> Outcomes:
        return replace(rows, prediction=link.answers.quantiles(rows.margin, self.levels), levels=self.levels)

    def calibrate(self, rows: Outcomes, known: Link | None, plain: Link) -> tuple[Link, Floats]:
        def fitted_on(chosen: Array) -> Link:
            assert plain.calibration.distribution and rows.ends is not None
            shaped = fit_shapes(
                plain.calibration.distribution, rows.margin[chosen], rows.ends[chosen], rows.weights[chosen]
            )
            return replace(plain, calibration=Calibration(distribution=shaped))

        part, predictions = np.arange(len(rows)) % CROSS_FITS, rows.prediction.copy()
        for own in (part == number for number in range(CROSS_FITS if len(rows) > CROSS_FITS else 0)):
            predictions[own] = self.judged(rows, fitted_on(~own)).prediction[own]
        return fitted_on(part >= 0), predictions

    def actual_and_expected(self, rows: Outcomes) -> tuple[Floats, Floats]:
        """The median is in the middle, whether it is alone or among the other quantiles."""
        return rows.label, rows.prediction[:, rows.prediction.shape[1] // 2]

    def served(self, rows: Outcomes) -> Floats:
        return rows.expected[:, None]

    def describe(self, card: ModelCard) -> str:
        return f"the distribution of {card.target.name}"
