"""A parent that is killed outright cannot stop its children, so they watch for that themselves."""

import multiprocessing
import os
import threading
from collections.abc import Callable


def stop_with_parent(signal_number: int) -> None:
    """For a process that `multiprocessing` started; in any other it does nothing."""
    if parent := multiprocessing.parent_process():
        signal_after(parent.join, signal_number)


def signal_after(wait: Callable[[], object], signal_number: int) -> None:
    """Send this process a signal once `wait` returns."""

    def watch() -> None:
        wait()
        os.kill(os.getpid(), signal_number)

    threading.Thread(target=watch, name="lifeline", daemon=True).start()
