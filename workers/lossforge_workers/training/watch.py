"""What is measured after each round."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lossforge.bundle.links import Link
from lossforge.bundle.scales import to_margins
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Floats, Singles
from lossforge.schemas.models import Metrics, Scale
from lossforge.tasks import Outcomes, task_of_loss
from lossforge.tasks.metrics import measure
from lossforge_workers.evaluation.scoring import own_loss
from lossforge_workers.gradients.balance import BalancedLoss

# On a log scale it stands in for the loss, which the few largest rows would decide.
BALANCED_LOSS = "balanced_loss"
CENTRE_LOSS = "centre_loss"  # squared error on the fit's scale, for finding how far the centre is


@dataclass(frozen=True)
class WatchedRows:
    """Rows whose trees' sums arrive fold by fold."""

    loss: BoundLoss
    scale: Scale
    balanced: BalancedLoss | None
    link: Link
    names: Sequence[str]
    data: Labelled
    start: Floats  # [rows, outputs]: the sums before any tree, with exposure and offset
    leaf_units: Sequence[float | Floats]
    centres: Floats | None = None  # the labels as sums of the first margin, to watch only the distance from those

    def metrics(self, sums: Sequence[Singles]) -> Metrics:
        """In the user's units. This runs every round, so it works out only what the metrics need."""
        data, loss, names = self.data, self.loss, [name for name in self.names if name != BALANCED_LOSS]
        scaled = [part.astype(np.float64) * unit for part, unit in zip(sums, self.leaf_units, strict=True)]
        margins = self.start + (scaled[0] if len(scaled) == 1 else np.concatenate(scaled))
        if self.centres is not None:
            return {CENTRE_LOSS: float(np.average((margins[:, 0] - self.centres) ** 2, weights=data.weight))}
        margins = to_margins(self.scale, margins)
        predictions = margins if names == ["loss"] else self.link.apply(margins)
        losses = gradual_loss(loss, self.link, data, margins) if "loss" in names else None
        rows = Outcomes(task_of_loss(loss), data.label, margins, predictions, data.weight, loss=losses)
        metrics = measure(rows, names)
        if self.balanced and BALANCED_LOSS in self.names:
            rows = replace(rows, loss=self.balanced.values(data.label, predictions, data.columns))
            metrics[BALANCED_LOSS] = measure(rows, ["loss"])["loss"]
        return metrics


def gradual_loss(loss: BoundLoss, link: Link, data: Labelled, margins: Floats) -> Floats:
    """A rounded loss stands still until a row passes a step, which would stop the fit. So it is joined up by lines."""
    if not (to := link.calibration.rounding):
        return own_loss(loss, link, data, margins)
    below, above = (own_loss(loss, link, data, margins + side * to.step) for side in (-0.5, 0.5))
    return below + (margins[:, 0] / to.step + to.lift - 0.5) % 1 * (above - below)


def measure_round(
    train: WatchedRows | None, held: WatchedRows | None, trained: Singles, held_sums: list[Singles]
) -> dict[str, Metrics]:
    return {"train": train.metrics([trained]) if train else {}, "validation": held.metrics(held_sums) if held else {}}
