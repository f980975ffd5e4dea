"""The sizes past which input is refused, read from `LOSSFORGE_MAX_*` environment variables."""

from typing import Self

from pydantic import PositiveInt
from pydantic_settings import BaseSettings, SettingsConfigDict


class Limits(BaseSettings):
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
