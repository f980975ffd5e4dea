"""Whether a kernel can train a loss on some data, decided before a job is queued."""

import numpy as np

from lossforge.errors import InvalidInput
from lossforge.losses.bound import BoundLoss, Columns
from lossforge.losses.definition import spread
from lossforge.runtime.arrays import Floats

SAMPLE_ROWS = 2000
# Kernels work in float32, and add up many rows.
LARGEST_SLOPE = 1e32


def check_trainable(loss: BoundLoss, label: Floats, columns: Columns, exact: bool) -> None:
    if loss.definition.task == "multiclass":
        return
    with np.errstate(all="ignore"):
        centre = _typical_margin(loss, label)
        if loss.definition.name != "formula" and not columns:
            # A built-in loss can only overflow at the extremes.
            label = np.array([label.min(), label.max(), label[np.abs(label).argmin()]])
        rows = _Rows(loss, label, columns)
        rows.check_finite(centre)
        if len(label) > SAMPLE_ROWS:
            chosen = np.argsort(label)[np.linspace(0, len(label) - 1, SAMPLE_ROWS).astype(np.intp)]
            rows = _Rows(loss, label[chosen], {name: values[chosen] for name, values in columns.items()})
        if exact and loss.formula.unscaled[1] == 0:
            message = "This loss has no second derivative to train on. Use the curvature `safe`."
            raise InvalidInput(message, "objective.curvature")
        if loss.definition.name == "formula":
            rows.check_formula(centre)


def untrainable(loss: BoundLoss, reason: str) -> InvalidInput:
    param = "objective.formula" if loss.definition.name == "formula" else "objective.params"
    return InvalidInput(f"This loss cannot be trained on this data: {reason}.", param)


def _typical_margin(loss: BoundLoss, label: Floats) -> float:
    if loss.definition.link == "log":
        if label.mean() <= 0:
            raise InvalidInput("With the log link, the target's mean must be above 0.", "objective.link")
        return float(np.log(label.mean()))
    return float(np.median(label)) if loss.definition.link == "identity" else 0.0


class _Rows:
    def __init__(self, loss: BoundLoss, label: Floats, columns: Columns) -> None:
        self.loss, self.label, self.columns = loss, label, columns
        self.identity = loss.definition.link == "identity"

    def slopes(self, margin: float | Floats) -> tuple[Floats, Floats]:
        return self.loss.formula.slopes(self.label, np.asarray(margin), self.loss.arguments(self.label, self.columns))

    def values(self, margin: float) -> Floats:
        return self.loss.formula.value(self.label, np.asarray(margin), self.loss.arguments(self.label, self.columns))

    def check_finite(self, margin: float) -> None:
        # At z = y a kink may give 0/0, which kernels read as a slope of zero.
        slope = np.where(self.identity & (self.label == margin), 0.0, self.slopes(margin)[0])
        for what, bad in ("value", ~np.isfinite(self.values(margin))), ("gradient", ~(np.abs(slope) < LARGEST_SLOPE)):
            if bad.any():
                place = f"y = {self.label[bad.argmax()]:g}, z = {margin:g}"
                raise untrainable(self.loss, f"its {what} is not finite, or overflows, at {place}")

    def check_formula(self, centre: float) -> None:
        unit = spread(self.label) if self.identity else 1.0
        usual = (
            np.quantile(self.label, [0.05, 0.25, 0.75, 0.95]) if self.identity else centre + np.array([-4, -1, 1, 4])
        )
        for margin in usual:
            self.check_finite(margin)
        if self.identity:
            near, far = (np.abs(self.slopes(self.label + unit * step)[0]).mean() for step in (1e-9, 1e-3))
            if near > 3 * far:
                raise untrainable(self.loss, "its gradient is not finite where z = y; use an exponent of at least 1")
        reach = unit * 2.0 ** np.arange(-2, 31 if self.identity else 6)
        margins = np.unique([*(centre - reach), centre, *usual, *(centre + reach)])
        means = np.array([self.values(margin).mean() for margin in margins])
        means = means[~np.isnan(means)]
        # The loss must rise again on both sides of its lowest point.
        lowest = means.min() + 1e-12 * abs(means.min())
        if not np.isfinite(lowest) or means[0] <= lowest or means[-1] <= lowest:
            side = "falls" if means[0] <= means[-1] else "rises"
            raise untrainable(self.loss, f"it has no minimum, since it keeps falling or stays flat as z {side}")
