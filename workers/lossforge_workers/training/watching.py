"""What is measured after each round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lossforge.bundle.links import Link
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Floats, Singles
from lossforge.schemas.models import Metrics
from lossforge_workers.evaluation.metrics import central, finite, measure, weighted_mean

CURVE_METRICS = {"regression": ("rmse", "mae"), "binary": ("log_loss", "error"), "multiclass": ("log_loss", "error")}
# The training curve is for the eye. On all rows it would cost as much as the round itself.
TRAINING_CURVE_ROWS = 10_000


@dataclass(frozen=True)
class Gauge:
    """Metrics, in the user's units, on rows whose sums arrive fold by fold."""

    loss: BoundLoss
    link: Link
    names: Sequence[str]
    data: Labelled
    start: Floats  # [rows, outputs]: the margins before any tree
    leaf_units: Sequence[float]

    def __call__(self, sums: Sequence[Singles]) -> Metrics:
        data = self.data
        scaled = [part.astype(np.float64) * unit for part, unit in zip(sums, self.leaf_units, strict=True)]
        margins = self.start + (scaled[0] if len(scaled) == 1 else np.concatenate(scaled))
        metrics: Metrics = {}
        if "loss" in self.names:
            metrics["loss"] = finite(weighted_mean(own_loss(self.loss, self.link, data, margins), data.weight))
        if others := [name for name in self.names if name != "loss"]:
            predictions = central(self.link.apply(margins), self.loss.quantiles)
            metrics |= {name: measure(name, data.label, margins, predictions, data.weight) for name in others}
        return metrics


def own_loss(loss: BoundLoss, link: Link, data: Labelled, margins: Floats) -> Floats:
    """Quantiles are judged as they are served: sorted."""
    return loss.values(data.label, link.apply(margins) if link.kind == "sorted" else margins, data.columns)


@dataclass(frozen=True)
class Gauges:
    """The `measure` of a `Watch`. The training curve follows evenly spaced rows of the first fold."""

    train: Gauge | None
    held: Gauge | None

    def __call__(self, trained: Singles, held: list[Singles]) -> dict[str, Metrics]:
        return {
            "train": self.train([trained]) if self.train else {},
            "validation": self.held(held) if self.held else {},
        }
