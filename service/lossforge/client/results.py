"""Answers that have no type among the service's own schemas."""

from typing import Protocol, Self

from pydantic import BaseModel

from lossforge.schemas.jobs import Job
from lossforge.schemas.models import Metrics


class Versioned(Protocol):
    @property
    def model(self) -> str: ...
    @property
    def version(self) -> int: ...


Ref = str | Versioned


def spell(ref: Ref) -> str:
    return ref if isinstance(ref, str) else f"{ref.model}@{ref.version}"


class _FromVersion(BaseModel):
    model: str
    version: int
    warnings: list[str] = []

    @property
    def ref(self) -> str:
        return spell(self)


class Trained(_FromVersion):
    metrics: Metrics
    job: str
    dataset: str

    @classmethod
    def of(cls, job: Job) -> Self:
        """From a training job that has succeeded."""
        known = {"job": job.id, "dataset": job.spec["dataset"], "warnings": job.warnings}
        return cls.model_validate({**(job.result or {}), **known})


class Scored(_FromVersion):
    rows: int


class Reason(BaseModel):
    column: str
    contribution: float


class Predictions(_FromVersion):
    predictions: list[float] | list[list[float]]
    outputs: list[str] | None = None
    labels: list[str] | None = None
    reasons: list[list[Reason]] | None = None


class Explanation(_FromVersion):
    """For each row, `base` and the contributions add up to its margin."""

    base: list[float] | list[list[float]]
    contributions: dict[str, list[float] | list[list[float]]]
