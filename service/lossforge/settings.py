"""Settings, read from `LOSSFORGE_*` environment variables."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from lossforge.limits import Limits


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOSSFORGE_", env_ignore_empty=True)

    data_dir: Path = Path.home() / ".lossforge"
    database_url: str | None = None
    redis_url: str | None = None
    blob_url: str | None = None
    dask_url: str | None = None
    admin_key: str | None = None
    limits: Limits = Field(default_factory=Limits)
