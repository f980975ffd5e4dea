"""What every task must say about its kind of target."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Literal

import polars as pl

from lossforge.bundle.links import Calibration, Link
from lossforge.runtime.arrays import Array, Floats
from lossforge.schemas.base import TaskName
from lossforge.schemas.models import ModelCard, Output
from lossforge.schemas.tables import ColumnType, Field

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss
    from lossforge.losses.bound import Columns
    from lossforge.tasks.outcomes import Outcomes

Section = Literal["deciles", "confusion", "calibration", "roc", "lorenz", "residuals", "quantiles", "survival"]


class Task(ABC):
    name: TaskName
    target_type: ColumnType
    plain_loss: str  # what a special loss is compared with
    # These mean the same whatever the loss. Curves follow them, and the first judges between different losses.
    neutral_metrics: tuple[str, ...]
    stopping_metrics: tuple[str, ...]  # what early stopping and tuning may watch
    sections: frozenset[Section]
    takes_threshold = False

    def find_classes(self, values: pl.Series, field: Field, positive: str | None, warnings: list[str]) -> list[str]:
        return []

    @abstractmethod
    def labels(
        self, values: pl.Series, field: Field, loss: "BoundLoss", classes: list[str]
    ) -> tuple[Floats, Array, str]:
        """Each row's label; which of them the loss accepts; and, in words, what it does accept."""

    @abstractmethod
    def outputs(self, loss: "BoundLoss", target: str, classes: list[str]) -> list[Output]: ...

    def with_baseline(self, loss: "BoundLoss", label: Floats, weight: Floats | None, columns: "Columns") -> "BoundLoss":
        """With any parameter filled in that takes more than the labels to find."""
        return loss

    def plain_calibration(self, loss: "BoundLoss", label: Floats) -> Calibration:
        """What the link needs before anything is fitted on held-out rows."""
        return Calibration()

    def derived_link(self, loss: "BoundLoss", plain: Link) -> Link | None:
        """The link that follows from the loss alone. None where it has to be fitted on held-out rows."""
        return plain

    def judged(self, rows: "Outcomes", link: Link) -> "Outcomes":
        """With the predictions that its metrics need, where those are more than the link serves."""
        return rows

    def served(self, rows: "Outcomes") -> Floats:
        """Of those, the ones that are served."""
        return rows.prediction

    def calibrate(self, rows: "Outcomes", known: Link | None, plain: Link) -> tuple[Link, Floats]:
        """The link that held-out rows support, and their predictions by a link that was fitted without them."""
        assert known is not None
        return known, rows.prediction

    @abstractmethod
    def margins_for(self, loss: "BoundLoss", rows: "Outcomes", columns: "Columns") -> Floats:
        """The margins that stand for another model's predictions under this loss."""

    def losses_for(self, loss: "BoundLoss", rows: "Outcomes", columns: "Columns") -> Floats:
        """What another model's predictions cost under this loss."""
        return loss.values(rows.label, self.margins_for(loss, rows, columns), columns)

    def actual_and_expected(self, rows: "Outcomes") -> tuple[Floats, Floats]:
        """One number a row, and what the model expects it to be: for deciles, segments and most metrics."""
        return rows.label, rows.prediction[:, 0]

    def has_shares(self, rows: "Outcomes") -> bool:
        """Whether "a share of the actual total" means anything, as lift and the Gini index need."""
        return bool(rows.label.min() >= 0)

    def curve_axes(self, rows: "Outcomes") -> tuple[Floats, Floats]:
        """What each row adds to x and to y of the curve that ranks them: here, the Lorenz curve."""
        return rows.size, rows.weights * rows.actual

    @abstractmethod
    def metrics(self, rows: "Outcomes") -> list[str]:
        """All that are reported for these rows."""

    @abstractmethod
    def headline(self, rows: "Outcomes") -> list[str]:
        """The metrics to read first."""

    # For the report's page.
    segment_metrics: tuple[str, ...]  # the few that fit beside a segment's actual and expected values
    hidden_metrics: tuple[str, ...] = ()  # those that say little here
    band_titles: tuple[str, ...] = ("Actual", "Expected", "A / E")
    charts_title = "Fit"

    @abstractmethod
    def describe(self, card: ModelCard) -> str:
        """What the model predicts, in words."""
