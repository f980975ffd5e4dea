"""What tasks with classes share: finding the classes, and calibrating their probabilities."""

from abc import abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import scipy

from lossforge.bundle.links import Calibration, Link
from lossforge.errors import InvalidInput
from lossforge.features import count_levels, level_codes
from lossforge.runtime.arrays import Array, Floats
from lossforge.schemas.tables import Field
from lossforge.tasks.cutoffs import GAIN_TO_ADJUST, ROWS_TO_ADJUST
from lossforge.tasks.metrics import measure
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.task import Task

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss

CROSS_FITS = 4


class Classes(Task):
    target_type = "categorical"
    neutral_metrics = ("log_loss", "error")

    def find_classes(self, values: pl.Series, field: Field, positive: str | None, warnings: list[str]) -> list[str]:
        """Spelled as in the file."""
        counts = count_levels(values, field)
        if len(counts) < 2:
            message = f"The target {field.name!r} has only one class: {list_classes(counts)}. Training needs two."
            raise InvalidInput(message, "target")
        return self.order(counts, field, positive, warnings)

    @abstractmethod
    def order(self, counts: dict[str, int], field: Field, positive: str | None, warnings: list[str]) -> list[str]: ...

    def labels(
        self, values: pl.Series, field: Field, loss: "BoundLoss", classes: list[str]
    ) -> tuple[Floats, Array, str]:
        label = level_codes(values, field, classes)
        return label, ~np.isnan(label), f"one of the classes {', '.join(classes[:20])}"

    def calibrate(self, rows: Outcomes, known: Link | None, plain: Link) -> tuple[Link, Floats]:
        """A derived link is right for the loss's exact minimiser.

        Trees overfit, a heavily weighted class first, which biases it. So it is corrected where that clearly shows.
        """
        label, weight = rows.label, rows.weight
        if known is None:
            return self._fit(label, rows.margin, weight), cross_fitted(self._fit, label, rows.margin, weight)
        if np.unique(label, return_counts=True)[1].min() < ROWS_TO_ADJUST or np.ptp(label) == 0:
            return known, rows.prediction
        logits = self.logits(rows, known)
        adjusted = cross_fitted(self._fit, label, logits, weight)
        before, after = (measure(each, ["log_loss"])["log_loss"] or 0.0 for each in (rows, rows.predicting(adjusted)))
        if (before - after) * len(label) < GAIN_TO_ADJUST:
            return known, rows.prediction
        return Link(known.kinds, self.rescaled(known.calibration, *self._platt(label, logits, weight))), adjusted

    @abstractmethod
    def logits(self, rows: Outcomes, link: Link) -> Floats:
        """The margins after the link's calibration, and before its sigmoid or softmax."""

    @abstractmethod
    def rescaled(self, calibration: Calibration, slope: float, bias: Floats) -> Calibration:
        """The calibration whose logits are slope * its logits + bias."""

    def _link(self, slope: float, bias: Floats) -> Link:
        kinds = ("softmax",) * len(bias) if len(bias) > 1 else ("sigmoid",)
        return Link(kinds, self.rescaled(Calibration(), slope, bias))  # type: ignore[arg-type]

    def _fit(self, label: Floats, margins: Floats, weight: Floats | None) -> Link:
        return self._link(*self._platt(label, margins, weight))

    def _platt(self, label: Floats, margins: Floats, weight: Floats | None) -> tuple[float, Floats]:
        """One slope, and a bias for each output. The slope stays positive, so any monotone constraint survives."""
        rows, outputs = margins.shape
        weight = np.ones(rows) if weight is None else weight / weight.mean()
        truth = label[:, None] == (1 if outputs == 1 else np.arange(outputs))

        def cost_and_slope(numbers: Floats) -> tuple[float, Floats]:
            probability = self._link(float(np.exp(numbers[0])), numbers[1:]).apply(margins)
            of_truth = np.where(truth, probability, 1 - probability)[:, 0] if outputs == 1 else probability[truth]
            error = weight[:, None] * (probability - truth)
            slopes = np.array([np.exp(numbers[0]) * (error * margins).sum(), *error.sum(axis=0)])
            # A weak pull towards no change keeps separable or very few rows from giving certainty.
            pull = np.array([1.0, *[0.1] * outputs]) * numbers
            return float(pull @ numbers / 2 - (weight * np.log(of_truth)).sum()), slopes + pull

        bounds = [(-6, 4), *[(-30, 30)] * outputs]
        best = scipy.optimize.minimize(cost_and_slope, np.zeros(1 + outputs), jac=True, bounds=bounds).x
        return float(np.exp(best[0])), best[1:]


def cross_fitted(
    fit: Callable[[Floats, Floats, Floats | None], Link], label: Floats, margins: Floats, weight: Floats | None
) -> Floats:
    """Each row's prediction by a link fitted without it, so that held-out figures stay held out."""
    part = np.empty(len(label), np.intp)
    part[np.argsort(label, kind="stable")] = np.arange(len(label)) % CROSS_FITS
    predictions = []
    for own in (part == k for k in range(min(CROSS_FITS, len(label)))):
        rest = ~own if len(label) > 1 else own
        link = fit(label[rest], margins[rest], None if weight is None else weight[rest])
        predictions.append(link.apply(margins[own]))
    return np.concatenate(predictions)[np.argsort(np.argsort(part, kind="stable"))]


def by_value(names: list[str]) -> list[str] | None:
    """In rising order, if all are numbers."""
    numbers = pl.Series(names, dtype=pl.String).cast(pl.Float64, strict=False)
    return None if numbers.has_nulls() else [names[index] for index in numbers.arg_sort()]


def list_classes(counts: dict[str, int]) -> str:
    rarest = sorted(counts, key=counts.__getitem__)[:8]
    return ", ".join(f"{name[:40]!r} ({counts[name]:,} rows)" for name in rarest) + (", …" if len(counts) > 8 else "")
