"""The scoring routes' query parameters, and their answers as OpenAPI shows them."""

import csv
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from lossforge.schemas.questions import Question
from lossforge.schemas.tables import ReadOptions
from lossforge.scoring.explain import MAX_REASONS, Direction
from lossforge.scoring.files import Answer


class TableQuery(ReadOptions):
    model_config = ConfigDict(extra="forbid")

    filename: str | None = Field(None, max_length=1000, description="Its ending tells the body's format.")

    @cached_property
    def options(self) -> ReadOptions:
        return ReadOptions(**self.model_dump(include=set(ReadOptions.model_fields), exclude_none=True))

    @cached_property
    def overrides(self) -> bool:
        return self.options != ReadOptions()


class PredictQuery(TableQuery, Question):
    output: Answer = Field("prediction", description="`margin` gives the values before the link.")
    reasons: int = Field(0, ge=0, le=MAX_REASONS, description="How many top reasons to give for each row.")
    direction: Direction = Field("any", description="Only reasons that push the margin `up`, or `down`.")


class BatchQuery(PredictQuery):
    keep: list[str] = Field([], description="Columns to copy into the answer. Quote a name that holds a comma.")

    @field_validator("keep")
    @classmethod
    def _split(cls, lists: list[str]) -> list[str]:
        try:
            names = [name.strip() for line in lists for name in next(csv.reader([line], skipinitialspace=True), [])]
        except csv.Error:
            raise ValueError("give column names on one line, with commas between them") from None
        return list(filter(None, names))


class Reason(BaseModel):
    column: str
    contribution: float


class Predictions(BaseModel):
    model: str = Field(examples=["default-risk"])
    version: int = Field(examples=[3])
    predictions: list[float] | list[list[float]] = Field(examples=[[0.07, 0.81]])
    outputs: list[str] | None = Field(None, description="The names in each row's list, where the loss gives them.")
    labels: list[str] | None = Field(None, description="For classes.", examples=[["no", "yes"]])
    reasons: list[list[Reason]] | None = Field(None, description="When asked for.")
    warnings: list[str]


class Explanation(BaseModel):
    model: str = Field(examples=["default-risk"])
    version: int = Field(examples=[3])
    base: list[float] | list[list[float]] = Field(examples=[[-1.4]])
    contributions: dict[str, list[float] | list[list[float]]] = Field(examples=[{"age": [-0.9], "region": [0.2]}])
    warnings: list[str]


def request_body(json_schema: dict[str, Any], example: object, *files: str) -> dict[str, Any]:
    """For a route that reads its own body."""
    content = {media_type: {"schema": {"type": "string", "format": "binary"}} for media_type in files}
    json_body = {"application/json": {"schema": json_schema, "example": example}}
    return {"requestBody": {"required": True, "content": json_body | content}}


TABLE_BODY = request_body(
    {
        "type": "object",
        "properties": {
            "rows": {"type": "array", "items": {"type": "object"}},
            "columns": {"type": "object", "additionalProperties": {"type": "array", "items": {}}},
        },
    },
    {"rows": [{"age": 41, "region": "north"}, {"age": None, "region": "east"}]},
    "text/csv",
    "application/vnd.apache.parquet",
    "application/vnd.apache.arrow.stream",
    "application/octet-stream",
)
