"""Losses as callers name, write and read them."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from lossforge.schemas.base import NAME_PATTERN, Strict, TaskName

LinkName = Literal["identity", "log", "logit", "softmax"]
ParamValue = bool | float | str | list[float] | dict[str, float]
Points = Annotated[list[float], Field(max_length=100_000)]


class Objective(Strict):
    """A loss from the registry, or a formula of the caller's own."""

    loss: str | None = Field(None, max_length=100, examples=["focal"])
    formula: str | None = Field(None, description="In `y` (label), `z` (margin), `p`, parameters and columns.")
    task: TaskName | None = Field(None, description="What a formula predicts: `regression` or `binary`.")
    link: LinkName | None = Field(None, description="A formula's link. Left out, it is read from the formula.")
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
        if self.loss is not None and (self.task or self.link):
            raise ValueError("`task` and `link` go with `formula`; a named loss has its own")
        return self


class SavedLoss(Strict):
    """A formula kept under a name. Its `params` are the defaults."""

    name: str = Field(pattern=NAME_PATTERN, examples=["late_is_worse"])
    formula: str = Field(examples=["where(y > z, k, 1) * abs(y - z)**1.5"])
    task: Literal["regression", "binary"]
    link: LinkName | None = None
    params: dict[str, float] = Field({}, max_length=32, examples=[{"k": 4}])
    description: str = Field("", max_length=2000)


class ParamInfo(Strict):
    name: str
    kind: Literal["number", "flag", "width", "levels", "number_or_column", "class_weights"]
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
    gradient: str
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
