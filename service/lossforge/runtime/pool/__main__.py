"""The fork server, and the processes that it forks. Its arguments are the log level and the modules to preload.

A fork after polars or OpenMP has started threads hangs, so a preloaded module may not touch a frame.
`multiprocessing` has a fork server too, but it needs a temporary directory and a further process, imports from the
working directory, and cannot stop a child that is stuck in C when the parent is killed.
"""

import gc
import importlib
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from lossforge.runtime import logs
from lossforge.runtime.failures import as_error
from lossforge.runtime.pool import messages

# A task that took this long has probably left freed memory with the allocators.
_LARGE_SECONDS = 0.25


def _serve_forks(log_level: str, *preload: str) -> None:
    # A supervisor may signal every process. The API finishes its requests first, and then closes our input.
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGCHLD):
        signal.signal(number, signal.SIG_IGN)
    for module in preload:
        importlib.import_module(module)
    gc.freeze()  # A collection in a child would otherwise copy every page that holds an object.
    gc.set_threshold(100_000)  # Tasks make millions of lists that hold no cycles.
    orders = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(orders, 1, 1)[1]:
        with Connection(descriptors[0]) as pipe, suppress(OSError):
            if not os.fork():
                try:
                    orders.close()
                    _serve_tasks(pipe, log_level)
                finally:
                    os._exit(0)
    os.killpg(os.getpid(), signal.SIGKILL)


def _serve_tasks(pipe: Connection, log_level: str) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    logs.configure(log_level)
    with suppress(OSError):  # If memory runs out between two looks, Linux should kill this and not the API.
        Path("/proc/self/oom_score_adj").write_text("1000")
    from lossforge.runtime.memory import release_unused

    pipe.send(os.getpid())
    while pipe.poll(None):
        started = time.monotonic()
        messages.send(pipe, _perform(pipe))
        if time.monotonic() - started > _LARGE_SECONDS:
            release_unused()


def _perform(pipe: Connection) -> tuple[object, BaseException | None]:
    request_id, task = pipe.recv()
    logs.request_id.set(request_id)
    try:
        return task(), None
    except messages.Rerun as rerun:
        return None, rerun
    except MemoryError:
        return None, MemoryError()
    except BaseException as error:  # A panic in polars is no Exception.
        return None, as_error(error)
    finally:
        logs.flush()


if __name__ == "__main__":
    _serve_forks(*sys.argv[1:])
