"""A loss on a log scale, with small rows counting as much as large ones.

The balanced loss has the true loss's gradient, divided by the size that gradients typically have at that prediction.
The divisor does not depend on the label, so each row's best prediction stays exactly where it was.
"""

import numpy as np

from lossforge.bundle.scales import stretch, to_margins, to_sums
from lossforge.losses import BoundLoss
from lossforge.losses.bound import Columns
from lossforge.runtime.arrays import Array, Floats
from lossforge.schemas.models import Scale

TYPICAL_ERROR = 0.25  # on the log scale
KNOTS, BEYOND_LABELS = 512, 2.0
POINTS, POINT_WEIGHTS = np.polynomial.legendre.leggauss(4)


class BalancedLoss:
    def __init__(self, loss: BoundLoss, scale: Scale, label: Array, columns: Columns) -> None:
        self.loss, self.scale = loss, scale
        ends = to_sums(scale, np.array([label.min(), label.max()], np.float64))
        self._low, self._high = ends[0] - BEYOND_LABELS, ends[1] + BEYOND_LABELS
        sums = np.linspace(self._low, self._high, KNOTS)
        margins, usual = to_margins(scale, sums), {name: np.abs(values).mean() for name, values in columns.items()}
        self._weights = []
        for output in range(len(loss.quantiles or [0])):
            labels = to_margins(scale, sums + np.array([[-TYPICAL_ERROR], [TYPICAL_ERROR]]))
            sizes = np.abs(loss.formula.slopes(labels, margins, loss.arguments(label, usual, output))[0])
            # The gentler side, since the other may be exponential.
            sizes = np.where(sizes > 0, sizes, np.inf).min(axis=0)
            known = np.isfinite(sizes)
            self._weights.append(1 / np.interp(sums, sums[known], sizes[known]) if known.any() else np.ones(KNOTS))

    def slopes(self, label: Array, sums: Floats, columns: Columns, output: int) -> tuple[Floats, Floats]:
        """The gradient in the sum, and the Hessian that it would have if the scale were straight there."""
        margins, weight = to_margins(self.scale, sums), self._weight(sums, output)
        gradient, hessian = self.loss.formula.slopes(label, margins, self.loss.arguments(label, columns, output))
        return np.where(margins == label, 0, gradient * weight), hessian * weight * stretch(self.scale, margins)

    def values(self, label: Floats, margins: Floats, columns: Columns) -> Floats:
        """Each row's, for margins [rows, outputs]: the gradient's integral from the label."""
        start, total = self.onto_scale(label), np.zeros(len(label))
        for output, margin in enumerate(margins.T):
            half = (self.onto_scale(margin) - start) / 2
            gradients, _ = self.slopes(label, start + half * (1 + POINTS[:, None]), columns, output)
            total += half * (POINT_WEIGHTS @ gradients)
        return np.asarray(total / margins.shape[1])

    def onto_scale(self, values: Array) -> Floats:
        """A value that the scale cannot reach, as another model may predict, counts as far below every label."""
        lowest = to_margins(self.scale, np.array(self._low)) if self.scale.kind == "exp" else -np.inf
        return to_sums(self.scale, np.maximum(values, lowest, dtype=np.float64))

    def _weight(self, sums: Floats, output: int) -> Floats:
        place = np.clip((sums - self._low) * ((KNOTS - 1) / (self._high - self._low)), 0, KNOTS - 1.001)
        knot, weights = place.astype(np.intp), self._weights[output]
        return np.asarray(weights[knot] + (place - knot) * np.diff(weights)[knot])


def log_scale_for(label: Floats) -> Scale:
    if label.min() > 0:
        return Scale(kind="exp", unit=float(np.median(label)))
    # It is straight over the smallest labels. Any steeper there, and crossing zero would look like a cliff.
    sizes = np.abs(label[label != 0])
    return Scale(kind="sinh", unit=float(np.quantile(sizes, 0.25)) if len(sizes) else 1.0)
