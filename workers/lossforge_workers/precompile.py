"""Compiling every built-in loss once for a machine, in the background, so that no later job waits for one."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from lossforge.kernel_cache import kernel_directory


def _marker() -> Path:
    python = ".".join(map(str, sys.version_info[:2]))
    return kernel_directory() / f"compiled-{version('lossforge')}-{version('numba')}-{python}"


def is_done() -> bool:
    return _marker().exists()


def start() -> None:
    if not is_done():
        subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    os.nice(19)
    from lossforge_workers.boosting import preload

    preload(kernels=True)
    _marker().touch()
