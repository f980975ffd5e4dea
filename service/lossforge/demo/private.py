"""A service that nothing else can reach, and that leaves nothing behind."""

import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lossforge.client import Client
from lossforge.errors import Unavailable

# The service stops when its standard input closes, so it cannot outlive the demo even if that is killed.
_SERVE = """
import os, signal
from lossforge.cli.serve import serve
from lossforge.runtime.lifeline import signal_after
signal_after(lambda: os.read(0, 1), signal.SIGTERM)
serve(port=0)
"""
STOP_SECONDS = 10


@contextmanager
def private_service() -> Iterator[tuple[Client, Path]]:
    """A client of it, and a directory for files."""
    with tempfile.TemporaryDirectory(prefix="lossforge-demo-") as name:
        directory, key = Path(name), secrets.token_hex(32)
        log = directory / "serve.log"
        # The user's settings may name a real database, queue or bucket.
        environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("LOSSFORGE_")}
        environment |= {"LOSSFORGE_DATA_DIR": str(directory / "data"), "LOSSFORGE_ADMIN_KEY": key}
        with log.open("wb") as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE],
                env=environment | {"LOSSFORGE_DRAIN_SECONDS": "0"},
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            with Client(_address(process, log), key) as client:
                yield client, directory
        finally:
            _stop(process)


def _address(process: "subprocess.Popen[bytes]", log: Path) -> str:
    """The system picks the port, and the log tells which."""
    while process.poll() is None:
        lines = [json.loads(line) for line in log.read_text().split("\n")[:-1] if line.startswith("{")]
        events = {line.get("event"): line for line in lines}
        if "ready" in events:
            return str(events["starting"]["url"])
        time.sleep(0.05)
    raise Unavailable(f"The demo's service could not start: {log.read_text()[-2000:]}")


def _stop(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(STOP_SECONDS)
    finally:
        # Whatever is left of its own session, also after a second Ctrl-C.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
