"""Jobs as callers see them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from lossforge.schemas.models import Metrics
from lossforge.schemas.pages import ErrorInfo

JobKind = Literal["train", "score", "evaluate", "drift"]
JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]
ACTIVE_STATES = ("queued", "running")


class Progress(BaseModel):
    """The end of one round. It is also the data of a `round` event."""

    stage: str = Field(examples=["train"])
    round: int = Field(examples=[42])
    total: int = Field(description="The most rounds that this stage will take.", examples=[300])
    metrics: dict[str, Metrics] = Field(examples=[{"train": {"loss": 0.31}, "validation": {"loss": 0.35}}])


class Job(BaseModel):
    id: str = Field(examples=["job_6412f0b1d94a7c20e5f3318b"])
    kind: JobKind
    state: JobState
    attempt: int = Field(description="How many times a worker has started it.")
    progress: Progress | None
    result: dict[str, Any] | None = Field(examples=[{"model": "eta", "version": 3, "metrics": {"mae": 7.1}}])
    error: ErrorInfo | None
    warnings: list[str]
    spec: dict[str, Any] = Field(description="As sent, with the model's name or version and any saved loss filled in.")
    created_at: datetime
    created_by: str
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def ended(self) -> bool:
        return self.state not in ACTIVE_STATES
