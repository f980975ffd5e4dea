"""API keys."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from lossforge.schemas.base import Strict

KeyScope = Literal["read", "predict", "train", "admin"]


class KeySpec(Strict):
    name: str = Field(min_length=1, max_length=100, description="Who or what holds it.", examples=["checkout"])
    scopes: list[KeyScope] = Field(min_length=1, max_length=4, examples=[["predict"]])
    requests_per_second: float | None = Field(None, ge=0.01, le=1e9, description="In each API process.")
    queued_jobs: int | None = Field(None, ge=1, le=10**9, description="The most jobs that it may have waiting.")


class Key(BaseModel):
    """A limit that is null follows the service's setting."""

    id: str = Field(examples=["key_6412f0c77e01b94d2a6f80c3"])
    name: str
    scopes: list[KeyScope]
    requests_per_second: float | None = None
    queued_jobs: int | None = None
    created_at: datetime


class NewKey(Key):
    key: str = Field(description="The secret. Only its hash is kept, so it is shown this once.")
