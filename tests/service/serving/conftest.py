import socket
import threading
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
import uvicorn

from lossforge.runtime.pool import ProcessPool
from lossforge.serving.bundle_server import PRELOAD, bundle_app
from lossforge.settings import Settings
from tests.support.bundles import make_bundle


@pytest.fixture(scope="session")
def front():
    """One HTTP server in this process, for whichever app a test puts behind it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        front = SimpleNamespace(app=None, url=f"http://127.0.0.1:{listener.getsockname()[1]}")

        async def forward(scope, receive, send):
            await front.app(scope, receive, send)

        server = uvicorn.Server(uvicorn.Config(forward, lifespan="off", ws="none", log_config=None, access_log=False))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        yield front
        server.should_exit = True
        thread.join()


@pytest.fixture(scope="session")
def pool():
    """Shared, since one takes seconds to start."""
    return ProcessPool(PRELOAD, 2**31, "debug")


@pytest.fixture
def serve(front, pool, tmp_path):
    """Makes a bundle, and a client of the bundle server for it. The model answers to `model`."""
    with ExitStack() as stack:

        def start(*arguments, dialect=None, key=None, settings=None, **options):
            bundle, path = make_bundle(*arguments, **options), tmp_path / "exported.lossforge"
            path.write_bytes(bundle.to_bytes())
            settings = Settings(data_dir=tmp_path, **settings or {})
            front.app = bundle_app(path, settings, key=key, dialect=dialect, pool=pool)
            return bundle, stack.enter_context(httpx.Client(base_url=front.url, timeout=120, trust_env=False))

        yield start
