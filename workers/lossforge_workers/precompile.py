"""Compiling every built-in loss once for a machine, in the background, so that no later job waits for one."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

from lossforge.kernel_cache import kernel_directory
from lossforge.lifeline import signal_after


def _marker() -> Path:
    python = ".".join(map(str, sys.version_info[:2]))
    return kernel_directory() / f"compiled-{version('lossforge')}-{version('numba')}-{python}"


def is_done() -> bool:
    return _marker().exists()


def start() -> "subprocess.Popen[bytes] | None":
    """Keep the result: the process stops when its input closes, so that it cannot outlive the worker."""
    return None if is_done() else subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE)


if __name__ == "__main__":
    os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal_after(lambda: os.read(0, 1), signal.SIGKILL)
    from lossforge_workers.boosting import preload

    preload(kernels=True)
    _marker().touch()
