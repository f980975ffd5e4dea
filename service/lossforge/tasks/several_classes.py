"""A target with any number of classes, and an output for each."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lossforge.bundle.links import Calibration, Link
from lossforge.errors import InvalidInput
from lossforge.runtime.arrays import Floats
from lossforge.schemas.base import MAX_CLASSES
from lossforge.schemas.models import ModelCard, Output
from lossforge.schemas.tables import Field
from lossforge.tasks.classes import Classes, by_value
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.two_classes import derived_calibration

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss
    from lossforge.losses.bound import Columns


class SeveralClasses(Classes):
    name = "multiclass"
    plain_loss = "softmax"
    stopping_metrics: tuple[str, ...] = ("loss", "log_loss", "brier", "error")
    sections = frozenset({"confusion", "calibration"})
    segment_metrics = ("error", "macro_f1", "log_loss")
    band_titles = ("Right", "Confidence")
    charts_title = "Calibration"

    def order(self, counts: dict[str, int], field: Field, positive: str | None, warnings: list[str]) -> list[str]:
        """By value or by name."""
        if len(counts) > MAX_CLASSES:
            message = f"The target {field.name!r} has {len(counts):,} classes, and the limit is {MAX_CLASSES}."
            raise InvalidInput(f"{message} If it is a quantity, choose a regression loss.", "target")
        return by_value(list(counts)) or list(counts)

    def outputs(self, loss: "BoundLoss", target: str, classes: list[str]) -> list[Output]:
        return [Output(name=name, link="softmax") for name in classes]

    def derived_link(self, loss: "BoundLoss", plain: Link) -> Link | None:
        """Only cross-entropy has one: it undoes the class weights."""
        unweighted = loss.with_params(dict.fromkeys(loss.named("class_weights"), 1.0))
        binary = replace(loss.definition, task="binary", link="logit")
        as_two = derived_calibration(replace(unweighted, definition=binary))
        if as_two is None or len(as_two.logits) > 2 or not np.allclose(as_two.logits, (0, 1)):
            return None
        return Link(plain.kinds, Calibration(bias=tuple(-np.log(loss.class_weights))))

    def logits(self, rows: Outcomes, link: Link) -> Floats:
        return rows.margin + (link.calibration.bias or 0.0)

    def rescaled(self, calibration: Calibration, slope: float, bias: Floats) -> Calibration:
        return Calibration(scale=slope, bias=tuple(slope * np.array(calibration.bias or 0.0) + bias))

    def margins_for(self, loss: "BoundLoss", rows: Outcomes, columns: "Columns") -> Floats:
        return np.asarray(np.log(rows.prediction * loss.class_weights))

    def actual_and_expected(self, rows: Outcomes) -> tuple[Floats, Floats]:
        """Whether the likeliest class is the true one, and its probability."""
        return np.asarray(rows.prediction.argmax(axis=1) == rows.label, np.float64), rows.prediction.max(axis=1)

    def has_shares(self, rows: Outcomes) -> bool:
        return False

    def metrics(self, rows: Outcomes) -> list[str]:
        return ["loss", *self.headline(rows)]

    def headline(self, rows: Outcomes) -> list[str]:
        return ["error", "balanced_accuracy", "macro_f1", "log_loss", "brier"]

    def describe(self, card: ModelCard) -> str:
        return f"which of {len(card.outputs)} classes {card.target.name} takes"
