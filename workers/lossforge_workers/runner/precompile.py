"""Compiling every built-in loss once for a machine, in the background, so that no later job waits for one."""

import hashlib
import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import lossforge
from lossforge.runtime.kernel_cache import kernel_directory
from lossforge.runtime.lifeline import signal_after


def _marker() -> Path:
    """Named by all that would make numba compile again."""
    sources = [*Path(lossforge.__file__).parent.glob("losses/*.py"), *Path(__file__).parents[1].glob("boosting/*.py")]
    state = sys.version, version("numba"), [(path, path.stat().st_mtime) for path in sorted(sources)]
    return kernel_directory() / f"compiled-{hashlib.sha256(repr(state).encode()).hexdigest()[:16]}"


def is_done() -> bool:
    return _marker().exists()


def start() -> "subprocess.Popen[bytes] | None":
    """Keep the result: the process stops when its input closes, so that it cannot outlive the worker."""
    return None if is_done() else subprocess.Popen([sys.executable, "-P", "-m", __name__], stdin=subprocess.PIPE)


if __name__ == "__main__":
    os.nice(19)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal_after(lambda: os.read(0, 1), signal.SIGKILL)
    from lossforge_workers.boosting import compile_rare_kernels, load_kernels

    load_kernels()
    compile_rare_kernels()
    _marker().touch()
