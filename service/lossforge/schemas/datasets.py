"""Stored data sets."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from lossforge.schemas.tables import TableProfile


class DatasetSummary(BaseModel):
    id: str = Field(examples=["ds_6412f0a9c3b2e81d77a04c5f"])
    filename: str | None = Field(examples=["flights.csv"])
    rows: int
    column_count: int
    bytes: int = Field(description="Size of the file as it was sent.")
    created_at: datetime
    created_by: str = Field(description="The name of the key that sent it.")


class Dataset(TableProfile, DatasetSummary):
    model_config = ConfigDict(extra="ignore")
