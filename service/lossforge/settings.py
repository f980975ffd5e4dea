"""Settings and limits, read from `LOSSFORGE_*` environment variables, and the key that an installation starts with."""

import base64
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from lossforge.errors import InvalidInput
from lossforge.runtime.cpu import usable_cpus


class Limits(BaseSettings):
    """The sizes past which input is refused."""

    model_config = SettingsConfigDict(env_prefix="LOSSFORGE_MAX_", env_ignore_empty=True)

    upload_bytes: PositiveInt = 20 * 2**30
    online_bytes: PositiveInt = 64 * 2**20
    unpacked_bytes: PositiveInt = 100 * 2**30
    expansion: PositiveInt = 200
    memory_bytes: PositiveInt = 2**30
    line_bytes: PositiveInt = 16 * 2**20
    cell_bytes: PositiveInt = 2**20
    columns: PositiveInt = 20_000
    libsvm_index: PositiveInt = 2**24
    json_depth: PositiveInt = 64

    def online(self) -> Self:
        """For a request that is answered from memory, where a small packed body must not become a large one."""
        return self.model_copy(update={"unpacked_bytes": min(self.unpacked_bytes, 4 * self.online_bytes)})

    def unpacked(self, packed_bytes: int) -> int:
        """What a file of this size may unpack to. Small results are harmless however well they were packed."""
        return min(self.unpacked_bytes, max(256 * 2**20, self.expansion * packed_bytes))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="LOSSFORGE_", env_ignore_empty=True, hide_input_in_errors=True)

    data_dir: Path = Path.home() / ".lossforge"
    database_url: str | None = Field(None, repr=False)
    redis_url: str | None = Field(None, repr=False)
    blob_url: str | None = None
    dask_url: str | None = None
    dask_min_rows: int = Field(50_000, ge=0)
    admin_key: str | None = Field(None, repr=False)
    limits: Limits = Field(default_factory=Limits)

    threads: int = Field(default_factory=usable_cpus, ge=1)
    scorer_cache_bytes: int = Field(2**30, ge=1)
    pool_memory_bytes: int | None = Field(None, ge=2**26)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    key_requests_per_second: float = Field(50_000, gt=0)
    key_queued_jobs: int = Field(1000, ge=1)

    lease_seconds: float = Field(8, ge=1)
    checkpoint_seconds: float = Field(20, gt=0)
    drain_seconds: float = Field(25, ge=0)
    sweep_seconds: float = Field(60, gt=0)
    job_attempts: int = Field(3, ge=1)
    job_seconds: float = Field(24 * 3600, gt=0)
    job_memory_bytes: int | None = Field(None, ge=1)

    webhook_hosts: Annotated[list[str], NoDecode] = []
    webhook_secret: str | None = Field(None, repr=False)
    webhook_retry_seconds: float = Field(5, gt=0)

    @property
    def scratch_dir(self) -> Path:
        return self.data_dir / "scratch"

    @property
    def pool_budget(self) -> int:
        """Unless it is set, it rises with the limits on input, so that raising one of them is enough."""
        return self.pool_memory_bytes or max(2 * 2**30, 2 * self.limits.memory_bytes, 32 * self.limits.online_bytes)

    @property
    def large_at_once(self) -> int:
        """How many large requests of one kind the pool takes at a time: one for each GiB, and each thread."""
        return max(2, min(self.pool_budget // 2**30, self.threads))

    @property
    def webhook_key(self) -> bytes:
        return base64.b64decode((self.webhook_secret or "").removeprefix("whsec_"), validate=True)

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("webhook_hosts", mode="before")
    @classmethod
    def _split(cls, hosts: Any) -> Any:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @model_validator(mode="after")
    def _webhooks_are_signed(self) -> Self:
        try:
            usable = len(self.webhook_key) >= 24
        except ValueError:
            usable = False
        if self.webhook_hosts and not usable:
            raise ValueError(
                "LOSSFORGE_WEBHOOK_HOSTS needs LOSSFORGE_WEBHOOK_SECRET: `whsec_` and then at least 24 random bytes "
                "in base64, such as `openssl rand -base64 32` prints"
            )
        return self


def read_settings() -> Settings:
    """The environment's settings, or an error that names the variable at fault."""
    try:
        return Settings()
    except ValidationError as error:
        first = error.errors()[0]
        prefix = "LOSSFORGE_MAX_" if error.title == Limits.__name__ else "LOSSFORGE_"
        where = f"{prefix}{str(first['loc'][0]).upper()}: " if first["loc"] else ""
        raise InvalidInput(where + first["msg"].removeprefix("Value error, ")) from None


def admin_key_file(data_dir: Path) -> Path:
    return data_dir / "admin.key"


def find_or_make_admin_key(settings: Settings) -> str:
    if key := (settings.admin_key or "").strip():
        return key
    path = admin_key_file(settings.data_dir)
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The file has mode 0600 from the start, appears whole, and the first of several racing processes wins.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(f"lf_{secrets.token_hex(32)}", file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    if key := path.read_text().strip():
        return key
    raise InvalidInput(f"{path} is empty. Delete it, and a new admin key will be made.")
