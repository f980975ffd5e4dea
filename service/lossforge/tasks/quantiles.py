"""One or more quantiles of a number."""

from typing import TYPE_CHECKING

import numpy as np

from lossforge.bundle.links import Calibration
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import LinkKind, ModelCard, Output
from lossforge.tasks.number import Number
from lossforge.tasks.outcomes import Outcomes

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss
    from lossforge.losses.bound import Columns


class Quantiles(Number):
    sections = Number.sections | {"quantiles"}
    segment_metrics: tuple[str, ...] = ("coverage", "pinball", "mae")
    hidden_metrics: tuple[str, ...] = ("gini", "actual_to_expected")

    def __init__(self, levels: list[float]) -> None:
        self.levels = levels

    def outputs(self, loss: "BoundLoss", target: str, classes: list[str]) -> list[Output]:
        link: LinkKind = "sorted" if len(self.levels) > 1 else "identity"
        return [Output(name=str(level), link=link) for level in self.levels]

    def plain_calibration(self, loss: "BoundLoss", label: Floats) -> Calibration:
        return Calibration(floor=0.0 if label.min() >= 0 else None)

    def margins_for(self, loss: "BoundLoss", rows: Outcomes, columns: "Columns") -> Floats:
        return np.broadcast_to(rows.prediction, (len(rows), len(self.levels)))

    def actual_and_expected(self, rows: Outcomes) -> tuple[Floats, Floats]:
        """The quantile nearest the median stands for them all."""
        return rows.label, rows.prediction[:, np.abs(np.array(self.levels) - 0.5).argmin()]

    def metrics(self, rows: Outcomes) -> list[str]:
        by_level = [f"{name}_{level}" for level in self.levels for name in ("coverage", "pinball")]
        return [*super().metrics(rows), "pinball", "coverage", *["interval_width"] * (len(self.levels) > 1), *by_level]

    def headline(self, rows: Outcomes) -> list[str]:
        return ["pinball", "coverage", "interval_width" if len(self.levels) > 1 else "mean_late", "mae", "bias"]

    def describe(self, card: ModelCard) -> str:
        return f"quantiles of {card.target.name}"
