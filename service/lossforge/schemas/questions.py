"""What a caller may ask of a model of a whole distribution."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, field_validator, model_validator

MOST_LEVELS = 200


class Question(BaseModel):
    """With neither, the answer is the median."""

    quantiles: list[Annotated[float, Field(gt=0, lt=1)]] | None = Field(
        None,
        min_length=1,
        max_length=MOST_LEVELS,
        description="Of a `distribution` or `survival` model, as in 0.1,0.9.",
    )
    above: float | None = Field(None, allow_inf_nan=False, description="Of such a model: the chance of passing this.")

    @field_validator("quantiles", mode="before")
    @classmethod
    def _split_levels(cls, given: Any) -> Any:
        parts = [given] if isinstance(given, str | float) else given
        if not isinstance(parts, list | tuple):
            return given
        return [level for part in parts for level in (part.split(",") if isinstance(part, str) else [part])]

    @model_validator(mode="after")
    def _one_question(self) -> Self:
        if self.quantiles and self.above is not None:
            raise ValueError("ask for either `quantiles` or `above`")
        if self.quantiles and len(set(self.quantiles)) < len(self.quantiles):
            raise ValueError("`quantiles` must all differ")
        return self

    @property
    def is_asked(self) -> bool:
        return bool(self.quantiles) or self.above is not None
