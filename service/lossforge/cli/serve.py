"""Starting the service: API processes, and local workers beside them."""

import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lossforge.cli.supervisor import Supervisor
from lossforge.errors import Unavailable
from lossforge.runtime import logs
from lossforge.runtime.cpu import set_up_pools
from lossforge.runtime.scratch import scratch
from lossforge.settings import Settings, find_or_make_admin_key, read_settings

if TYPE_CHECKING:
    from lossforge.serving.protocols.dialects import Dialect


def admin_key(data_dir: Path | None = None) -> str:
    """LOSSFORGE_ADMIN_KEY, or else the key kept in the data directory, which is made if there is none."""
    return find_or_make_admin_key(_settings(data_dir))


def serve(
    host: str = "127.0.0.1", port: int = 8000, data_dir: Path | None = None, processes: int = 1, workers: int = 1
) -> None:
    """Run until SIGTERM or Ctrl-C. A port in use, a bad setting or an absent database raises LossforgeError."""
    settings = _settings(data_dir)
    worker_environment = os.environ | _share(settings, workers)
    with _prepared(host, port, settings, processes) as listener:
        find_or_make_admin_key(settings)
        _announce(listener, settings)
        Supervisor(listener, settings.drain_seconds).run(processes, workers, worker_environment)


def serve_bundle(
    path: Path,
    host: str = "127.0.0.1",
    port: int = 8000,
    data_dir: Path | None = None,
    processes: int = 1,
    dialect: "Dialect | None" = None,
    no_auth: bool = False,
) -> None:
    """As `serve`, for one exported model."""
    settings = _settings(data_dir)
    with _prepared(host, port, settings, processes) as listener:
        bundle = {"path": path, "key": None if no_auth else find_or_make_admin_key(settings), "dialect": dialect}
        _announce(listener, settings)
        Supervisor(listener, settings.drain_seconds, bundle).run(processes)


def _share(settings: Settings, processes: int) -> dict[str, str]:
    """The environment of one of several like processes, which divide the cores unless LOSSFORGE_THREADS is set."""
    among = 1 if "threads" in settings.model_fields_set else max(1, processes)
    return {"LOSSFORGE_DATA_DIR": str(settings.data_dir), "LOSSFORGE_THREADS": str(max(1, settings.threads // among))}


@contextmanager
def _prepared(host: str, port: int, settings: Settings, processes: int) -> Iterator[socket.socket]:
    """The socket and the environment that API processes inherit."""
    logs.configure(settings.log_level)
    os.environ.update(_share(settings, processes))
    set_up_pools(int(os.environ["LOSSFORGE_THREADS"]))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _bind(host, port) as listener, ExitStack() as stack:
        try:
            if processes > 1:
                os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(stack.enter_context(scratch(settings.scratch_dir)))
            yield listener
        except PermissionError as error:
            raise Unavailable(f"Cannot write {error.filename}. Choose another --data-dir.") from None


def _settings(data_dir: Path | None) -> Settings:
    settings = read_settings()
    return settings if data_dir is None else settings.model_copy(update={"data_dir": data_dir.expanduser().absolute()})


def _bind(host: str, port: int) -> socket.socket:
    """Bound but not listening, so that callers are refused until the service is ready."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, OverflowError) as error:
        listener.close()
        raise Unavailable(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None
    return listener


def _announce(listener: socket.socket, settings: Settings) -> None:
    host, port = listener.getsockname()[:2]
    url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    if sys.stdout.isatty():
        print(f"Lossforge is starting at {url}, with its data in {settings.data_dir}. `lossforge key` prints its key.")
    logs.note("starting", url=url, data_dir=str(settings.data_dir))
