"""Keeping `serve`'s processes running. It loads no large library, so it costs little time or memory.

uvicorn's own supervisor stops every process when a replacement cannot start, as it cannot in a database outage.
"""

import logging
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing import Pipe
from time import monotonic
from typing import Any

from lossforge.api.process import CHECKED, SERVING
from lossforge.errors import Unavailable
from lossforge.runtime import logs

_LOOK_SECONDS = 0.05
_SILENT_SECONDS = 20
# Past the drain, for a worker to hand its job back.
_EXIT_SECONDS = 10
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.25, 8
_PYTHON = [sys.executable, "-P", "-m"]


class _Slot:
    """A process, and each that replaces it."""

    name: str
    process: "subprocess.Popen[bytes]"
    fault: str | None = None

    def __init__(self) -> None:
        self._pause = _FIRST_PAUSE_SECONDS
        self._replace_at: float | None = None
        self._started = monotonic()
        self.start()

    def start(self) -> None:
        raise NotImplementedError

    def look(self) -> bool:
        """Whether it runs."""
        return self.process.poll() is None

    def keep_running(self) -> None:
        if self._replace_at is None and not self.look():
            # One that dies as it starts is tried less and less often.
            settled = monotonic() - self._started > 2 * _LONGEST_PAUSE_SECONDS
            self._pause = _FIRST_PAUSE_SECONDS if settled else min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
            self._replace_at = monotonic() + self._pause
            cause = {"status": self.process.returncode, "cause": self.fault}
            logs.note(f"{self.name} stopped; starting another", logging.WARNING, None, **cause)
        if self._replace_at is not None and monotonic() >= self._replace_at:
            self._replace_at, self._started, self.fault = None, monotonic(), None
            try:
                self.start()
            except OSError as error:  # Out of memory or of processes. The next look finds the old one dead again.
                self.fault = str(error)


class _Worker(_Slot):
    name = "a local worker"

    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self._environment = environment
        super().__init__()

    def start(self) -> None:
        command = [*_PYTHON, "lossforge_workers", "--stop-with-stdin"]
        self.process = subprocess.Popen(command, env=self._environment, stdin=subprocess.PIPE)


class _Api(_Slot):
    name = "an API process"

    def __init__(self, listener: socket.socket, bundle: dict[str, Any] | None) -> None:
        self._listener, self._bundle = listener, bundle
        self.has_checked = self.has_served = False
        super().__init__()

    def start(self) -> None:
        # Counted in looks, so that a suspended machine does not wake to find every process silent.
        self._silent_looks: int | None = None
        self._pipe, theirs = Pipe()
        self._pipe.send(self._bundle)
        with theirs:
            shared = [self._listener.fileno(), theirs.fileno()]
            command = [*_PYTHON, "lossforge.api.process", *map(str, shared)]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=shared)

    def look(self) -> bool:
        runs = super().look()  # First, so that its last words are heard.
        with suppress(EOFError, ConnectionError):
            while self._pipe.poll():
                self._hear(self._pipe.recv())
        if runs and self._silent_looks is not None:
            self._silent_looks += 1
            if self._silent_looks * _LOOK_SECONDS > _SILENT_SECONDS:
                self.fault = f"It answered nothing for {_SILENT_SECONDS} s."
                self.process.kill()
        return runs

    def _hear(self, message: str) -> None:
        if message == CHECKED:
            self.has_checked = True
        elif message == SERVING:
            self.has_served, self._silent_looks = True, 0
        else:
            self.fault = message


class Supervisor:
    """With `bundle`, the options of `bundle_server.configure`, API processes serve that one model."""

    def __init__(self, listener: socket.socket, drain_seconds: float, bundle: dict[str, Any] | None = None) -> None:
        self._listener, self._drain_seconds, self._bundle = listener, drain_seconds, bundle
        self._slots: list[_Slot] = []
        self._signal: int | None = None

    def run(self, processes: int, workers: int = 0, worker_environment: Mapping[str, str] | None = None) -> None:
        """Until SIGTERM or Ctrl-C. Raises Unavailable if the first API process cannot start."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._on_signal)
        try:
            first = _Api(self._listener, self._bundle)
            self._slots.append(first)
            # It migrates, and shows a fault in the settings once and plainly, before the others start.
            while not first.has_checked and self._goes_on():
                self._require(first)
            if self._signal is None:
                self._slots += [_Api(self._listener, self._bundle) for _ in range(processes - 1)]
                self._slots += [_Worker(worker_environment) for _ in range(workers)]
            while not first.has_served and self._goes_on():
                self._require(first)
            while self._goes_on():
                for slot in self._slots:
                    slot.keep_running()
        finally:
            self._stop()

    def _on_signal(self, number: int, _: object) -> None:
        self._signal = number

    def _goes_on(self) -> bool:
        time.sleep(_LOOK_SECONDS)
        return self._signal is None

    def _require(self, first: _Api) -> None:
        if not first.look() and self._signal is None:
            status = first.process.returncode
            raise Unavailable(first.fault or f"The service could not start (status {status}). Its log is above.")

    def _stop(self) -> None:
        self._listener.close()  # Or new callers would wait in its backlog, when they could try another machine.
        for slot in self._slots:
            # A terminal has sent Ctrl-C to them all, and uvicorn takes a second one as an order not to drain.
            hurry = self._signal == signal.SIGINT and isinstance(slot, _Worker)
            slot.process.send_signal(signal.SIGINT if hurry else signal.SIGTERM)
        deadline = monotonic() + self._drain_seconds + _EXIT_SECONDS
        for slot in self._slots:
            try:
                slot.process.wait(max(0, deadline - monotonic()))
            except subprocess.TimeoutExpired:
                logs.note(f"{slot.name} did not stop in time, and was killed", logging.WARNING)
                slot.process.kill()
                slot.process.wait()
