"""What a caller can ask a worker to do."""

from typing import Annotated, Any, Literal, Self

from pydantic import Discriminator, Field, StringConstraints, Tag, model_validator

from lossforge.schemas.base import NAME_PATTERN, Strict
from lossforge.schemas.losses import Objective
from lossforge.schemas.questions import Question

Effort = Literal["fast", "balanced", "best"]
MetricName = Annotated[str, StringConstraints(to_lower=True, max_length=100)]


class Columns(Strict):
    ignore: list[str] = []
    id: list[str] = Field([], description="Not features; copied into batch output.")
    known: list[str] = Field([], description="Columns of the loss that are known at scoring, and so are features too.")
    numeric: list[str] = []
    categorical: list[str] = []
    date: list[str] = []
    weight: str | None = None
    exposure: str | None = Field(None, description="Its logarithm adds to the margin. Required at scoring.")
    event: str | None = Field(None, description="For `survival`: 1 where the time ended, 0 where it was still running.")
    offset: str | None = Field(None, description="Adds to the margin. Required at scoring.")


class Validation(Strict):
    fraction: float | None = Field(None, gt=0, lt=1)
    dataset: str | None = None
    folds: int | None = Field(None, ge=2, le=20)
    time: str | None = Field(None, description="Hold out the latest rows by this column.")
    group: str | None = Field(None, description="Keep rows that share this column's value on one side.")
    metric: MetricName = Field("loss", description="What early stopping watches: a metric of the report, by name.")
    patience: int | None = Field(None, ge=1, le=100_000)
    refit: bool | None = Field(
        None, description="Train again on all rows. Default true, but for a very large table or `dataset`."
    )

    @model_validator(mode="after")
    def _one_scheme(self) -> Self:
        if sum(value is not None for value in (self.fraction, self.dataset, self.folds)) > 1:
            raise ValueError("give only one of `fraction`, `dataset` and `folds`")
        if sum(value is not None for value in (self.time, self.group, self.dataset)) > 1:
            raise ValueError("give only one of `time`, `group` and `dataset`")
        return self


class Booster(Strict):
    """Settings left out are chosen from the data."""

    rounds: int | None = Field(None, ge=1, le=20_000)
    learning_rate: float | None = Field(None, ge=1e-6, le=1)
    max_depth: int | None = Field(None, ge=1, le=20)
    min_child_weight: float | None = Field(None, ge=0, le=1e12)
    reg_lambda: float | None = Field(None, ge=0, le=1e12)
    reg_alpha: float | None = Field(None, ge=0, le=1e12)
    gamma: float | None = Field(None, ge=0, le=1e12)
    subsample: float | None = Field(None, ge=1e-3, le=1)
    colsample_bytree: float | None = Field(None, ge=1e-3, le=1)
    colsample_bynode: float | None = Field(None, ge=1e-3, le=1)
    max_bin: int | None = Field(None, ge=2, le=4096)
    base_margin: float | None = Field(None, ge=-1e30, le=1e30, description="In place of the fitted intercept.")
    monotone: dict[str, Literal[1, -1]] = {}


class Companion(Strict):
    """A further model in a blend. Its trees join the main model's, in one forest."""

    share: float = Field(gt=0, lt=1, description="Its weight. The main model has what is left of 1.")
    additive: bool = False
    pairs: bool = False
    centre: float = Field(0, ge=0, le=1000)
    booster: Booster = Field(description="It runs for exactly `rounds` rounds.")

    @model_validator(mode="after")
    def _settings_suit(self) -> Self:
        booster = self.booster
        if booster.rounds is None or booster.learning_rate is None:
            raise ValueError("its `booster` needs `rounds` and `learning_rate`")
        if booster.monotone or booster.max_bin or booster.base_margin is not None:
            raise ValueError("`monotone`, `max_bin` and `base_margin` are the job's own, and hold for every companion")
        return self


class Recipe(Strict):
    """Choices that held-out rows make, where they are left out."""

    scale: Literal["linear", "log"] | None = Field(None, description="Whether the trees' effects add or multiply.")
    categories: Literal["proven", "all", "plain"] | None = Field(
        None,
        description="For those with many levels. `proven`: only where levels are seen to matter. `all`: every one. "
        "`plain`: every one, by its levels' ranks alone.",
    )
    months: bool | None = Field(None, description="Whether a date's month is a feature.")
    centre: float | None = Field(
        None, ge=0, le=1000, description="How far, as rounds times the learning rate, to fit the target's mean first."
    )
    blur: float | None = Field(
        None, ge=0, le=10, description="For a loss with steps or caps: over how many usual errors it is averaged."
    )
    additive: bool | None = Field(None, description="Whether the trees start from a smooth curve for each column.")
    pairs: bool | None = Field(None, description="Whether sums, products and ratios of two columns are features too.")
    blend: list[Companion] | None = Field(None, max_length=8, description="Other models to average with this one.")
    keep_wild: bool = Field(False, description="Train on a wild label even if it alone would decide the model.")
    split_copies: bool = Field(False, description="Let copies of one row fall on both sides of a split.")

    @model_validator(mode="after")
    def _main_has_a_share(self) -> Self:
        if sum(companion.share for companion in self.blend or ()) >= 1:
            raise ValueError("the shares in `blend` must add up to less than 1")
        return self


Range = tuple[float, float]


class Tune(Strict):
    trials: int = Field(40, ge=1, le=1000)
    seconds: float | None = Field(None, gt=0, le=604_800, description="Start no trial after this long.")
    metric: MetricName | None = Field(None, description="What trials are compared on. Default: the validation metric.")
    booster: dict[str, Range] = Field({}, description="`[low, high]` for a booster setting.")
    params: dict[str, Range] = Field({}, description="`[low, high]` for a parameter of the loss.")


class Costs(Strict):
    false_negative: float = Field(gt=0, le=1e15, description="Cost of a missed positive.")
    false_positive: float = Field(gt=0, le=1e15, description="Cost of a false alarm.")


class Threshold(Strict):
    """How to choose, on held-out rows, the probability from which a row is labelled positive."""

    costs: Costs | None = None
    approval_rate: float | None = Field(None, gt=0, lt=1, description="Share of rows to label negative.")
    recall: float | None = Field(None, gt=0, le=1, description="Share of positives to catch.")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if sum(value is not None for value in (self.costs, self.approval_rate, self.recall)) != 1:
            raise ValueError("give exactly one of `costs`, `approval_rate` and `recall`")
        return self


Segments = Annotated[list[str], Field(max_length=20, description="Columns to break the report down by.")]


class _Spec(Strict):
    webhook: str | None = Field(None, max_length=2000, description="A URL to call when the job ends.")


class TrainSpec(_Spec):
    kind: Literal["train"] = "train"
    dataset: str
    target: str
    model: str | None = Field(None, pattern=NAME_PATTERN, description="Default: a name made from the target.")
    objective: Objective
    columns: Columns = Columns()
    validation: Validation | None = Field(Validation(), description="Null: all rows, exactly `rounds` rounds.")
    effort: Effort = Field("balanced", description="How much time to spend on accuracy.")
    booster: Booster = Booster()
    recipe: Recipe = Recipe()
    calibration: Literal["auto", "none"] = "auto"
    threshold: Threshold | None = None
    compare: bool = Field(False, description="Also train the plain loss, and report the differences.")
    tune: Tune | None = None
    segments: Segments = []
    seed: int = Field(0, ge=0, lt=2**31)

    @model_validator(mode="after")
    def _event_from_params(self) -> Self:
        """The registry lists `event` among the loss's parameters, so it may also be named there."""
        event = self.objective.params.get("event")
        if self.objective.loss == "survival" and self.columns.event is None and isinstance(event, str):
            self.columns = self.columns.model_copy(update={"event": event})
        return self


class ScoreSpec(_Spec, Question):
    kind: Literal["score"]
    model: str
    dataset: str
    keep: list[str] = []
    reasons: int = Field(0, ge=0, le=20, description="How many top reasons to add to each row.")
    direction: Literal["any", "up", "down"] = Field("any", description="Which way the reasons push the margin.")
    format: Literal["csv", "parquet", "arrow"] = "csv"


class EvaluateSpec(_Spec):
    kind: Literal["evaluate"]
    model: str
    dataset: str
    segments: Segments = []


class DriftSpec(_Spec):
    kind: Literal["drift"]
    model: str
    dataset: str


def _kind(spec: Any) -> Any:
    return spec.get("kind", "train") if isinstance(spec, dict) else getattr(spec, "kind", "train")


JobSpec = Annotated[
    Annotated[TrainSpec, Tag("train")]
    | Annotated[ScoreSpec, Tag("score")]
    | Annotated[EvaluateSpec, Tag("evaluate")]
    | Annotated[DriftSpec, Tag("drift")],
    Discriminator(_kind),
]
