"""Losses as callers name, write and read them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from lossforge.schemas.base import NAME_PATTERN, Strict, TaskName

LinkName = Literal["identity", "log", "logit", "softmax", "formula", "distribution", "ordered"]
ParamValue = bool | float | str | list[float] | list[str] | dict[str, float]
OutputName = Annotated[str, Field(pattern=r"^\w{1,40}$")]
MarginName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]{0,39}$")]
# An expression in the margins and parameters, or several by name.
Predict = Annotated[str, Field(min_length=1)] | Annotated[dict[OutputName, str], Field(min_length=1, max_length=20)]
Margins = Annotated[list[MarginName], Field(min_length=1, max_length=8)]
Points = Annotated[list[float], Field(max_length=100_000)]


class Objective(Strict):
    """A loss from the registry, or a formula of the caller's own."""

    loss: str | None = Field(None, max_length=100, examples=["focal"])
    formula: str | None = Field(None, description="In `y` (label), `z` (margin), `p`, parameters and columns.")
    task: TaskName | None = Field(None, description="What a formula predicts: `regression` or `binary`.")
    link: LinkName | None = Field(None, description="A formula's link. Left out, it is read from the formula.")
    margins: Margins | None = Field(None, description="Names for a formula's margins, in place of `z`.")
    predict: Predict | None = Field(None, description="What is served. Left out, it is read from the formula.")
    params: dict[str, ParamValue] = Field({}, max_length=32)
    curvature: Literal["safe", "exact"] = "safe"
    positive: str | None = Field(None, description="The positive class, as the file spells it.")

    @field_validator("positive", mode="before")
    @classmethod
    def _spell_class(cls, value: Any) -> Any:
        return str(value).lower() if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.loss is None) == (self.formula is None):
            raise ValueError("give either `loss` (a name from /v1/losses) or `formula`")
        if self.formula is not None and self.task not in ("regression", "binary"):
            raise ValueError("a formula needs `task`: `regression` or `binary`")
        if self.loss is not None and (self.task or self.link or self.margins or self.predict):
            raise ValueError("`task`, `link`, `margins` and `predict` go with `formula`; a named loss has its own")
        _check_margins(self)
        return self


class SavedLoss(Strict):
    """A formula kept under a name. Its `params` are the defaults."""

    name: str = Field(pattern=NAME_PATTERN, examples=["late_is_worse"])
    formula: str = Field(examples=["where(y > z, k, 1) * abs(y - z)**1.5"])
    task: Literal["regression", "binary"]
    link: LinkName | None = None
    margins: Margins | None = None
    predict: Predict | None = None
    params: dict[str, float] = Field({}, max_length=32, examples=[{"k": 4}])
    description: str = Field("", max_length=2000)

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        _check_margins(self)
        return self


def _check_margins(loss: Objective | SavedLoss) -> None:
    margins = loss.margins or []
    if loss.task == "binary" and (margins or loss.predict):
        raise ValueError("a `binary` formula predicts a probability from z; leave out `margins` and `predict`")
    if len(set(margins)) < len(margins) or {"y", "p", "pt"} & set(margins):
        raise ValueError("`margins` must all differ, and none can be y, p or pt")
    if loss.link and (loss.predict or len(margins) > 1):
        raise ValueError("`link` goes with one margin and no `predict`")


class ParamInfo(Strict):
    name: str
    kind: Literal[
        "number", "flag", "width", "fitted", "levels", "number_or_column", "class_weights", "order", "cuts", "baseline"
    ]
    default: ParamValue
    description: str
    minimum: float | None = None
    maximum: float | None = None
    exclusive: bool = Field(False, description="Whether the bounds themselves are out of range.")


class LossInfo(Strict):
    name: str
    task: TaskName
    link: LinkName
    formula: str
    margins: list[str] = ["z"]
    predict: Predict | None = Field(None, description="Under the link `formula`. Null if a job has to give it.")
    gradient: str = Field(description="With several margins, a list in their order.")
    hessian: str
    params: list[ParamInfo]
    labels: str = Field(description="The labels that the loss accepts.")
    use: str = Field(description="When to choose it.")
    punishes: str = Field(description="Which error it punishes more.")
    built_in: bool


class LossQuery(Strict):
    objective: Objective
    label: Points = Field(examples=[[0, 1]])
    margin: Points | Annotated[list[Points], Field(max_length=100_000)] = Field(examples=[[-1.5, 0.3]])
    columns: dict[str, Points] = Field({}, description="Values of the columns that the loss names.")


class LossValues(Strict):
    """True values, unscaled. Null where a value is undefined."""

    loss: list[float | None]
    gradient: list[float | None] | list[list[float | None]]
    hessian: list[float | None] | list[list[float | None]]
