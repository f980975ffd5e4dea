"""Working directories that do not outlive their owner, even one that is killed.

The owner holds a lock on the directory. The system drops it when the owner dies, which is how `sweep_scratch` tells
leavings from work in hand, across processes and across containers that share the volume.
"""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    directory, lock = _make_locked(parent)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        os.close(lock)


def sweep_scratch(parent: Path) -> None:
    for directory in parent.glob("*/"):
        with suppress(OSError):
            lock = os.open(directory, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(directory)
            finally:
                os.close(lock)


def _make_locked(parent: Path) -> tuple[Path, int]:
    parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    parent.mkdir(exist_ok=True)
    while True:  # A sweep can take the directory in the instant before it is locked.
        directory = Path(tempfile.mkdtemp(dir=parent))
        with suppress(FileNotFoundError):
            lock = os.open(directory, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_EX)
            if directory.exists():
                return directory, lock
            os.close(lock)
