"""Chores that the API and the workers do in the background. Any number of processes may do them at once."""

import logging
import threading
from collections.abc import Callable

from lossforge.errors import LossforgeError
from lossforge.runtime import logs
from lossforge.runtime.scratch import sweep_scratch
from lossforge.store import Store


def sweep(store: Store) -> None:
    """Remove what crashed processes left."""
    sweep_scratch(store.settings.scratch_dir)
    store.blobs.tidy()
    store.loose.sweep()


def free_storage(store: Store) -> None:
    """Delete now the blobs that have just lost their owner. If that fails, a later sweep does it."""
    try:
        store.loose.sweep()
    except (LossforgeError, OSError) as error:
        logs.note("some blobs could not be deleted yet", logging.WARNING, error)


def repeat(name: str, chore: Callable[[], None], seconds: float, stop: threading.Event) -> None:
    """Do `chore` on a thread of its own, now and every `seconds`, whatever it raises."""

    def run() -> None:
        failing = False
        while not stop.is_set():
            try:
                chore()
                failing = False
            except Exception as error:
                if not failing:
                    logs.note(f"{name} failed, and will be tried again", logging.WARNING, error)
                failing = True
            stop.wait(seconds)

    threading.Thread(target=run, name=name, daemon=True).start()
