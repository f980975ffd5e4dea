"""Where the losses' compiled kernels are kept."""

import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def kernel_directory() -> Path:
    directory = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "lossforge" / "kernels"
    with suppress(OSError):
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    return directory if os.access(directory, os.W_OK) else Path(tempfile.mkdtemp(prefix="lossforge-kernels-"))
