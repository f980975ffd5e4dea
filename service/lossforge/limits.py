"""The sizes past which input is refused, read from `LOSSFORGE_MAX_*` environment variables."""

from pydantic_settings import BaseSettings, SettingsConfigDict


class Limits(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOSSFORGE_MAX_", env_ignore_empty=True)

    upload_bytes: int = 20 * 2**30
    online_bytes: int = 64 * 2**20
