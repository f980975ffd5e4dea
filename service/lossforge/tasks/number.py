"""A target that is a number: an amount as it is, or a count or cost under a log link."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from lossforge.runtime.arrays import Array, Floats
from lossforge.schemas.models import ModelCard, Output
from lossforge.schemas.tables import Field
from lossforge.tasks.outcomes import Outcomes
from lossforge.tasks.task import Task

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss
    from lossforge.losses.bound import Columns


class Number(Task):
    name = "regression"
    target_type = "numeric"
    plain_loss = "squared"
    neutral_metrics: tuple[str, ...] = ("mae", "rmse")
    stopping_metrics: tuple[str, ...] = ("loss", "mae", "rmse", "mape", "r2")
    sections = frozenset({"deciles", "lorenz", "residuals"})
    segment_metrics: tuple[str, ...] = ("mae", "mape", "share_late", "mean_late")

    def labels(
        self, values: pl.Series, field: Field, loss: "BoundLoss", classes: list[str]
    ) -> tuple[Floats, Array, str]:
        label, definition = values.to_numpy(), loss.definition
        expected = f"a label that the loss {definition.name} takes: {definition.domain.words}"
        return label, ~definition.domain.outside(label, loss.params), expected

    def outputs(self, loss: "BoundLoss", target: str, classes: list[str]) -> list[Output]:
        return [Output(name=target, link=loss.definition.inverse_link)]

    def margins_for(self, loss: "BoundLoss", rows: Outcomes, columns: "Columns") -> Floats:
        return rows.prediction

    def metrics(self, rows: Outcomes) -> list[str]:
        shares = ["gini", "actual_to_expected"] if rows.has_shares else []
        return ["loss", "mae", "rmse", "mape", "r2", "bias", "share_late", "mean_late", *shares]

    def headline(self, rows: Outcomes) -> list[str]:
        return ["loss", "mae", "mape", "bias", "share_late", "r2"]

    def describe(self, card: ModelCard) -> str:
        return card.target.name


class Rate(Number):
    segment_metrics = ("deviance", "gini")

    def margins_for(self, loss: "BoundLoss", rows: Outcomes, columns: "Columns") -> Floats:
        # Squared error can predict below zero, where a user would put a small floor.
        return np.asarray(np.log(np.maximum(rows.prediction, np.abs(rows.label).mean() / 1000 or 1e-30)))

    def metrics(self, rows: Outcomes) -> list[str]:
        return [*super().metrics(rows), "deviance", "deviance_explained"]

    def headline(self, rows: Outcomes) -> list[str]:
        if not rows.has_shares:
            return super().headline(rows)
        return ["deviance", "deviance_explained", "gini", "actual_to_expected"]
