"""What is measured after each round."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lossforge.bundle.links import Link
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled
from lossforge.runtime.arrays import Floats, Singles
from lossforge.schemas.models import Metrics
from lossforge.tasks import Outcomes, task_of_loss
from lossforge.tasks.metrics import measure
from lossforge_workers.evaluation.scoring import own_loss


@dataclass(frozen=True)
class WatchedRows:
    """Rows whose trees' sums arrive fold by fold."""

    loss: BoundLoss
    link: Link
    names: Sequence[str]
    data: Labelled
    start: Floats  # [rows, outputs]: the margins before any tree
    leaf_units: Sequence[float]

    def metrics(self, sums: Sequence[Singles]) -> Metrics:
        """In the user's units. This runs every round, so it works out only what the metrics need."""
        data, loss, names = self.data, self.loss, self.names
        scaled = [part.astype(np.float64) * unit for part, unit in zip(sums, self.leaf_units, strict=True)]
        margins = self.start + (scaled[0] if len(scaled) == 1 else np.concatenate(scaled))
        predictions = margins if names == ["loss"] else self.link.apply(margins)
        losses = own_loss(loss, self.link, data, margins) if "loss" in names else None
        return measure(Outcomes(task_of_loss(loss), data.label, margins, predictions, data.weight, loss=losses), names)


def measure_round(
    train: WatchedRows | None, held: WatchedRows | None, trained: Singles, held_sums: list[Singles]
) -> dict[str, Metrics]:
    return {"train": train.metrics([trained]) if train else {}, "validation": held.metrics(held_sums) if held else {}}
