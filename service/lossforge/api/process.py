"""One API process, as `lossforge serve` runs it. The supervisor is at the other end of a socket.

Nothing large is imported at the top: the supervisor imports this too, and must stay small.
"""

import os
import select
import signal
import socket
import sys
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from lossforge.errors import LossforgeError, explain_os_error
from lossforge.runtime import logs
from lossforge.runtime.lifeline import signal_after
from lossforge.settings import Settings, read_settings

# What it tells the supervisor. Anything else is the reason why it cannot start.
CHECKED, SERVING = "checked", "serving"


def main(listener: socket.socket, supervisor: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    bundle: dict[str, Any] | None = supervisor.recv()
    # The supervisor sends nothing more, so its socket becomes readable only when it dies.
    signal_after(lambda: select.select([supervisor], [], []), signal.SIGTERM)
    settings = read_settings()
    logs.configure(settings.log_level)

    def tell(message: str) -> None:
        with suppress(ConnectionError):
            supervisor.send(message)

    async def show_life() -> None:
        tell(SERVING)

    try:
        factory = _check_service(settings) if bundle is None else _check_bundle(**bundle)
    except LossforgeError as error:
        return tell(error.message)
    except OSError as error:
        return tell(explain_os_error(error))
    tell(CHECKED)

    import uvicorn

    config = uvicorn.Config(
        factory,
        factory=True,
        lifespan="on",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=75,  # Longer than load balancers keep theirs, so that this side never closes first.
        timeout_graceful_shutdown=max(1, int(settings.drain_seconds)),
        callback_notify=show_life,
        timeout_notify=0,  # Once a second.
    )
    return uvicorn.Server(config).run(sockets=[listener])


def _check_service(settings: Settings) -> str:
    from lossforge.store.set_up import set_up_store

    set_up_store(settings)
    return "lossforge.api.app:create_app"


def _check_bundle(path: Path, **options: Any) -> str:
    from lossforge.serving.bundle_server import configure

    configure(path, **options)
    return "lossforge.serving.bundle_server:create_app"


if __name__ == "__main__":
    descriptors = [int(word) for word in sys.argv[1:]]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    main(socket.socket(fileno=descriptors[0]), Connection(descriptors[1]))
