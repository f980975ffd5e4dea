"""A target with two classes. The one output is the probability of the positive class, which is class 1."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import scipy

from lossforge.bundle.links import Calibration, Link
from lossforge.errors import InvalidInput
from lossforge.features import level_codes
from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import ModelCard, Output
from lossforge.schemas.tables import Field
from lossforge.tasks.classes import Classes, by_value, list_classes
from lossforge.tasks.outcomes import Outcomes

if TYPE_CHECKING:
    from lossforge.losses import BoundLoss
    from lossforge.losses.bound import Columns

NEGATIVE_WORDS = {"no", "n", "false", "f", "negative", "neg", "none", "good", "ok", "normal", "nein", "non", "-"}
POSITIVE_WORDS = {"yes", "y", "true", "t", "positive", "pos", "bad", "default", "fraud", "churn", "late", "ja", "+"}
# The margins at which a derived link is tabulated.
REACH, STEP = 24.0, 1 / 32


class TwoClasses(Classes):
    name = "binary"
    plain_loss = "logistic"
    stopping_metrics = ("loss", "auc", "pr_auc", "log_loss", "brier", "error")
    sections = frozenset({"deciles", "confusion", "calibration", "roc"})
    takes_threshold = True
    segment_metrics = ("auc", "log_loss", "approval_rate", "recall")
    charts_title = "Ranking and calibration"

    def order(self, counts: dict[str, int], field: Field, positive: str | None, warnings: list[str]) -> list[str]:
        """The positive class comes last."""
        name, listed = field.name, list_classes(counts)
        if len(counts) > 2:
            raise InvalidInput(
                f"The target {name!r} has {len(counts):,} values, rarest first: {listed}. This loss needs two classes. "
                "Correct the labels, or choose `softmax` or a regression loss.",
                "target",
            )
        classes = list(counts)
        if positive is not None:
            code = level_codes(pl.Series([positive.strip()]), field, classes)[0]
            if np.isnan(code):
                raise InvalidInput(f"{positive!r} is no class of {name!r}, which has {listed}.", "objective.positive")
            return classes if code else classes[::-1]
        if numbers := by_value(classes):
            return numbers
        leaning = {c: (c.casefold() in POSITIVE_WORDS) - (c.casefold() in NEGATIVE_WORDS) for c in classes}
        negative, rarer = sorted(classes, key=lambda c: (leaning[c], -counts[c]))
        if leaning[negative] == leaning[rarer]:
            warnings.append(f"The rarer class, {rarer!r}, is the positive one. Set objective.positive to change that.")
        return [negative, rarer]

    def outputs(self, loss: "BoundLoss", target: str, classes: list[str]) -> list[Output]:
        return [Output(name=classes[1], link="sigmoid")]

    def derived_link(self, loss: "BoundLoss", plain: Link) -> Link | None:
        calibration = None if loss.column_names else derived_calibration(loss)
        return Link(plain.kinds, calibration) if calibration else None

    def logits(self, rows: Outcomes, link: Link) -> Floats:
        return np.asarray(scipy.special.logit(rows.prediction))

    def rescaled(self, calibration: Calibration, slope: float, bias: Floats) -> Calibration:
        logits = bias[0] + slope * np.array(calibration.logits)
        return calibration.model_copy(update={"logits": tuple(logits.tolist())})

    def margins_for(self, loss: "BoundLoss", rows: Outcomes, columns: "Columns") -> Floats:
        """Those at which each row's expected loss is least, since anyone could move there without retraining.

        The loss's columns are not known at scoring, so no model may use more of them than their means.
        """
        usual = {name: np.asarray(np.average(values, weights=rows.weight)) for name, values in columns.items()}
        margins, step = np.zeros((len(rows), 1)), REACH / 2
        while step > 1e-5:
            g0, g1 = (loss.slopes(np.full(len(margins), y), margins, usual)[0] for y in (0.0, 1.0))
            margins -= step * np.sign(g0 + rows.prediction * (g1 - g0))
            step /= 2
        return margins

    def curve_axes(self, rows: Outcomes) -> tuple[Floats, Floats]:
        """Of the ROC curve."""
        positives = rows.weights * rows.label
        return rows.weights - positives, positives

    def metrics(self, rows: Outcomes) -> list[str]:
        of_scores = ["loss", "auc", "pr_auc", "gini", "ks", "log_loss", "brier", "actual_to_expected"]
        return [*of_scores, "error", "precision", "recall", "f1", "approval_rate", *["cost"] * _is_priced(rows)]

    def headline(self, rows: Outcomes) -> list[str]:
        decided = ["cost", "approval_rate"] if _is_priced(rows) else ["recall", "approval_rate"] if rows.rule else []
        return ["auc", "gini", "ks", *(decided or ["pr_auc", "brier"]), "log_loss"]

    def describe(self, card: ModelCard) -> str:
        return f"the probability that {card.target.name} is {card.outputs[0].name}"


def _is_priced(rows: Outcomes) -> bool:
    return rows.costs is not None or rows.mistake_cost is not None


def derived_calibration(loss: "BoundLoss") -> Calibration | None:
    """With gradients g0 at y = 0 and g1 at y = 1, a margin is optimal for the probability g0 / (g0 - g1).

    None if that does not rise with the margin.
    """
    margins = np.arange(-REACH, REACH + STEP, STEP)
    g0, g1 = (loss.slopes(np.full(len(margins), y), margins[:, None], {})[0][:, 0] for y in (0.0, 1.0))
    with np.errstate(all="ignore"):
        logits = np.log(g0) - np.log(-g1)
        if not (np.isfinite(logits).all() and (np.diff(logits) > 0).all()):
            return None
    if np.abs(np.diff(logits, 2)).max() < 1e-11:
        return Calibration(logits=tuple(np.round(np.interp([0, 1], margins, logits), 12) + 0.0))
    return Calibration(start=-REACH, step=STEP, logits=tuple(logits))
