"""Models, their versions and their aliases."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from lossforge.schemas.base import Strict, TaskName
from lossforge.schemas.models import Metrics, ModelCard

# An alias starts with a letter, so `name@3` can only mean a version.
ALIAS_PATTERN = r"^[A-Za-z][A-Za-z0-9_.-]{0,99}$"
MAX_VERSION = 2**31 - 1


class VersionSummary(BaseModel):
    model: str = Field(examples=["eta"])
    version: int = Field(examples=[3])
    aliases: list[str] = Field(examples=[["production"]])
    task: TaskName
    loss: str | None = Field(description="Null for a formula.", examples=["asymmetric_squared"])
    metrics: Metrics
    sha256: str = Field(description="Of the bundle.")
    bytes: int = Field(description="Size of the bundle.")
    job: str | None = Field(description="The job that trained it. Null if it was imported.")
    created_at: datetime
    created_by: str


class Version(ModelCard, VersionSummary):
    model_config = ConfigDict(extra="ignore")


class Model(BaseModel):
    name: str = Field(examples=["eta"])
    versions: int = Field(description="How many it has.")
    aliases: dict[str, int] = Field(examples=[{"production": 2}])
    latest: VersionSummary


class AliasMove(Strict):
    version: int = Field(ge=1, le=MAX_VERSION, strict=True, examples=[3])


class Alias(BaseModel):
    model: str
    alias: str
    version: int
    updated_at: datetime
    updated_by: str
