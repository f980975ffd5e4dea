"""One trained forest, and what turns its sums into predictions."""

from dataclasses import dataclass, replace

import numpy as np

from lossforge.bundle import Forest
from lossforge.bundle.links import Link
from lossforge.bundle.scales import to_margins
from lossforge.losses import BoundLoss
from lossforge.planning import Labelled, Plan
from lossforge.runtime.arrays import Floats, Indices
from lossforge.schemas.models import Scale
from lossforge.schemas.specs import Recipe
from lossforge_workers.gradients.balance import BalancedLoss, log_scale_for
from lossforge_workers.matrix.design import Design
from lossforge_workers.matrix.source import Source


def known_link(plan: Plan, loss: BoundLoss) -> Link | None:
    """None where the link has to be fitted on held-out rows."""
    plain = replace(plan.plain_link, program=loss.predictor)
    return plan.task.derived_link(loss, plain) if plan.spec.calibration == "auto" else plain


def balanced_loss(plan: Plan, loss: BoundLoss, scale: Scale) -> BalancedLoss | None:
    """On a log scale. It is made of the gradient, so only a loss that a kernel trains has one."""
    if scale.kind == "linear" or plan.terrain:
        return None
    return BalancedLoss(loss, scale, plan.data.label, plan.data.columns)


def scale_for(plan: Plan, recipe: Recipe) -> Scale:
    """Of several margins, only the first can have a log scale."""
    own = plan.terrain.scale if plan.terrain else Scale()
    if recipe.scale != "log":
        return own
    log, others = log_scale_for(plan.data.label), [own.of(k) for k in range(1, len(plan.loss.definition.margins))]
    return Scale(kind="by_margin", margins=[log, *others]) if others else log


@dataclass(frozen=True)
class Fit:
    design: Design
    forest: Forest
    scale: Scale
    rows: Indices  # those that it was trained on
    offset_shares: Floats

    def shifted(self, shift: Floats) -> "Fit":
        return replace(self, forest=replace(self.forest, base=self.forest.base + shift))

    def sums(self, source: Source, positions: Indices, held: bool = False) -> Floats:
        """From the production scorer. With `held`, positions count the held-out table's rows."""
        return source.sums(self.forest, source.rows(self.design, positions, held=held))

    def margins(self, source: Source, data: Labelled, positions: Indices) -> Floats:
        return to_margins(self.scale, self.sums(source, positions)) + data.added[positions, None] * self.offset_shares


def total_shift(data: Labelled, margins: Floats) -> float:
    """What to add to these logarithms so that the predicted total is the actual one."""
    actual, expected = (np.average(values, weights=data.weight) for values in (data.label, np.exp(margins[:, 0])))
    return float(np.log(actual / expected)) if actual > 0 else 0.0
