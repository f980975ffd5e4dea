"""The evidence about a model. Each section's `rows` says which rows its figures came from, and which model."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from lossforge.schemas.base import Strict, TaskName
from lossforge.schemas.models import Count, Curves, Provenance


def _null_unless_finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


Figure = Annotated[float | None, BeforeValidator(_null_unless_finite)]
Figures = dict[str, Figure]
Outcome = Literal["better", "worse", "unclear"]


class Section(Strict):
    rows: str


class Summary(Section):
    metrics: Figures


class Line(Strict):
    x: list[Figure]
    y: list[Figure]


class Curve(Section, Line):
    pass


class Lorenz(Curve):
    """Share of the exposure (x) against share of the actual total (y), from the lowest predicted rate up."""

    plain: Line | None = None


class Band(Strict):
    """Some rows' actual and expected values, for each row or, with exposure, for each unit of it."""

    label: str
    count: Count
    size: Figure = Field(description="The sum of weight times exposure.")
    actual: Figure
    standard_error: Figure = Field(description="Of `actual`. Null where the rows are all alike.")
    expected: Figure
    actual_to_expected: Figure


class Decile(Band):
    lowest: Figure
    highest: Figure
    lift: Figure
    captured: Figure = Field(description="The share of the actual total in this band and those above it.")


class Deciles(Section):
    bands: list[Decile]


class Reliability(Section):
    bands: list[Band]
    mean_gap: Figure


class Segment(Band):
    metrics: Figures


class Segments(Section):
    column: str
    bands: list[Segment]


class ClassFigures(Strict):
    label: str
    count: Count
    share: Figure
    mean_probability: Figure
    precision: Figure
    recall: Figure
    f1: Figure


class Confusion(Section):
    matrix: list[list[Figure]] = Field(description="Summed weight, by actual class and then by served label.")
    classes: list[ClassFigures]


class ChosenThreshold(Section):
    value: float
    rule: str
    break_even: Figure = Field(None, description="What the costs imply for exact probabilities.")


class Residuals(Section):
    """Actual minus predicted, so that late is positive."""

    percentiles: Figures
    edges: list[Figure]
    shares: list[Figure]


class QuantileFigures(Strict):
    level: float
    coverage: Figure
    pinball: Figure


class Quantiles(Section):
    levels: list[QuantileFigures]


class SurvivalBand(Strict):
    count: Count
    expected: Figure = Field(description="The mean predicted chance of lasting past the horizon.")
    actual: Figure = Field(description="Kaplan-Meier's estimate of it.")


class Horizon(Strict):
    time: float
    brier: Figure
    bands: list[SurvivalBand] = Field(description="Fifths of the rows, from the likeliest to last down.")


class Survival(Section):
    horizons: list[Horizon]


class Difference(Strict):
    model: Figure
    plain: Figure
    difference: Figure
    low: Figure
    high: Figure
    outcome: Outcome | None = Field(description="Null where neither direction is better, or a figure is undefined.")


class LiftBand(Band):
    plain: Figure


class Comparison(Section):
    plain_loss: str
    helped: bool
    verdict: str
    decided_by: str | None
    method: str
    differences: dict[str, Difference]
    double_lift: list[LiftBand] = []


class FeatureImportance(Strict):
    feature: str
    share: Figure
    mean_contribution: Figure = Field(description="Mean absolute TreeSHAP contribution to the margin.")
    gain_share: Figure
    splits: Count


class Importance(Section):
    features: list[FeatureImportance]


class Leak(Section):
    feature: str
    explained: float
    message: str


class Histogram(Strict):
    """Numbers fall in (edge, next edge]; `levels` are followed by all other levels. The last share is for missing."""

    name: str
    edges: list[float] = []
    levels: list[str] = []
    shares: list[float]
    held_out_shares: list[float] | None = None


class DriftReference(Section):
    count: Count = Field(gt=0)
    features: list[Histogram]
    scores: list[Histogram]

    @model_validator(mode="after")
    def _a_share_for_each_bin(self) -> Self:
        for each in (*self.features, *self.scores):
            if {len(each.shares), len(each.held_out_shares or each.shares)} != {len(each.edges) + len(each.levels) + 2}:
                raise ValueError("a histogram has not one share for each bin")
        return self


class DriftBin(Strict):
    label: str
    training: float
    current: float


class Shift(Strict):
    name: str
    psi: float
    held_out_psi: float | None = Field(description="For the score: against the held-out predictions.")
    noise: float = Field(description="The PSI that chance alone passes one time in a hundred.")
    level: Literal["stable", "moderate", "large"]
    bins: list[DriftBin]


class Drift(Section):
    reference_rows: str
    score: Shift
    features: list[Shift]
    warnings: list[str] = []


class Candidate(Strict):
    value: Figure
    booster: dict[str, Count | float]
    params: dict[str, Count | float]


class Trial(Candidate):
    number: int
    state: str
    rounds: int | None = None


class Tuning(Section):
    metric: str
    best: Candidate
    confirmed: bool | None = Field(None, description="If false, the leader lost its rematch, and `best` is trial 0.")
    trials: list[Trial]


class Checks(Section):
    """The job's own loss, for the model and for what it had to beat."""

    model: Figure
    constant: Figure
    reference: Figure = Field(description="Plain boosting, with textbook settings.")
    retries: list[str] = Field(description="Each fault that was found, and what was tried for it.")


class Evaluation(Summary):
    """What can be said from labelled rows. A section that does not apply is null."""

    task: TaskName
    target: str
    count: Count
    weighted: bool | None = Field(None, description="Whether `columns.weight` weighs every figure.")
    deviance_power: float | None = Field(None, description="1 for Poisson, 2 for gamma, and between for Tweedie.")
    headline: list[str] = Field(description="The metrics to read first.")
    confusion: Confusion | None = None
    roc: Curve | None = None
    precision_recall: Curve | None = None
    calibration: Reliability | None = None
    deciles: Deciles | None = None
    lorenz: Lorenz | None = None
    residuals: Residuals | None = None
    quantiles: Quantiles | None = None
    survival: Survival | None = None
    segments: list[Segments] = []
    warnings: list[str] = []


class EvaluationResult(Evaluation):
    data_sha256: str
    drift: Drift | None


class Report(Evaluation):
    held_out: bool
    training: Summary
    threshold: ChosenThreshold | None
    checks: Checks | None = None
    comparison: Comparison | None
    importance: Importance
    leaks: list[Leak]
    curves: Curves | None
    tuning: Tuning | None
    provenance: Provenance
    spec: dict[str, Any]
    drift_reference: DriftReference
