"""A number whose predictions are expressions in the margins, such as expm1(z), or a mean and a spread."""

from typing import TYPE_CHECKING

import numpy as np

from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import ModelCard, Output
from lossforge.tasks.number import Number
from lossforge.tasks.outcomes import Outcomes

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss
    from lossforge.losses.bound import Columns

CENTRES = ("mean", "median")
SEARCHED_MARGINS = np.sinh(np.linspace(-35, 35, 70_001)) / 1000


class Expressions(Number):
    def __init__(self, names: list[str]) -> None:
        self.names = names
        # The output that is set against the target in every figure.
        self.centre = next((names.index(name) for name in CENTRES if name in names), 0)

    def outputs(self, loss: "BoundLoss", target: str, classes: list[str]) -> list[Output]:
        return [Output(name=name or target, link="formula") for name in self.names]

    def actual_and_expected(self, rows: Outcomes) -> tuple[Floats, Floats]:
        return rows.label, rows.prediction[:, self.centre]

    @np.errstate(all="ignore")
    def margins_for(self, loss: "BoundLoss", rows: Outcomes, columns: "Columns") -> Floats:
        """For one margin. A prediction that it cannot give counts as one just inside its range."""
        assert loss.predictor
        given = loss.predictor.run([SEARCHED_MARGINS])[self.centre]
        usual = np.abs(rows.label).mean() / 1000
        ends = np.nanmin(given) + usual, np.nanmax(given) - usual
        # Where two margins give one prediction, as under z**2, the positive one is meant.
        known, first = np.unique(given[np.isfinite(given)][::-1], return_index=True)
        margins = SEARCHED_MARGINS[np.isfinite(given)][::-1][first]
        return np.asarray(np.interp(np.clip(rows.prediction, *ends), known, margins))

    def describe(self, card: ModelCard) -> str:
        return f"{', '.join(self.names)} of {card.target.name}" if card.named_outputs else card.target.name
