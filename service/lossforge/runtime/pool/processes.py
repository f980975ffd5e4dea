"""The API's handles on the fork server and on the processes that it forks."""

import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from time import monotonic

import psutil

# About what a process copies of the fork server's pages, which its resident size does not show.
_COPIED_BYTES = 32 * 2**20
_DYING_SECONDS = 2


class PoolProcess:
    def __init__(self, pipe: Connection) -> None:
        self.pipe = pipe
        self._process = psutil.Process(pipe.recv())
        self._inherited = self._resident() - _COPIED_BYTES
        self.memory = _COPIED_BYTES
        self.last_used = monotonic()

    def measure(self) -> int:
        """The bytes that it holds beyond what it shares with the fork server."""
        with suppress(psutil.Error):
            self.memory = self._resident() - self._inherited
        return self.memory

    def has_ended(self) -> bool:
        """While idle. It then sends nothing, but a killed one's pipe stays open until its last thread has gone."""
        try:
            return self.pipe.poll() or self._process.status() == psutil.STATUS_ZOMBIE
        except psutil.Error:
            return True

    def cpu_seconds(self) -> float:
        with suppress(psutil.Error):
            times = self._process.cpu_times()
            return float(times.user + times.system)
        return 0.0

    def kill(self) -> None:
        with suppress(psutil.Error):
            self._process.kill()
        self.pipe.close()

    def _resident(self) -> int:
        """Less the pages of mapped files, which the system can take back."""
        used = self._process.memory_info()
        return int(used.rss - getattr(used, "shared", 0))


class ForkServer:
    """It ends, and kills what it has forked, when this object or this process does."""

    def __init__(self, preload: Sequence[str], log_level: str) -> None:
        self._command = [sys.executable, "-P", "-m", __package__, log_level, *preload]
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._lock = threading.Lock()

    def start(self) -> socket.socket:
        """Start it unless it is running. It loads its libraries in the background."""
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                ours, theirs = socket.socketpair()
                with theirs:
                    server = subprocess.Popen(self._command, stdin=theirs.fileno(), start_new_session=True)
                self._running = server, ours
                weakref.finalize(self, ours.close)
            return self._running[1]

    def fork(self) -> PoolProcess:
        try:
            return self._fork()
        except (EOFError, OSError):
            # A killed server looks alive until the last of its threads has gone.
            with suppress(subprocess.TimeoutExpired):
                if self._running:
                    self._running[0].wait(_DYING_SECONDS)
            return self._fork()

    def _fork(self) -> PoolProcess:
        ours, theirs = Pipe()
        with theirs:
            socket.send_fds(self.start(), [b"."], [theirs.fileno()])
        return PoolProcess(ours)
