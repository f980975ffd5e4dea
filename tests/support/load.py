"""Steady scoring in the background, while a test does harm elsewhere."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.deliveries import ROW
from tests.support.service import ok


@contextmanager
def steady_scoring(service, ref, key=None):
    """Fails on leaving if any prediction failed or changed meanwhile."""
    stop = threading.Event()
    with service.client(key or service.key) as client, ThreadPoolExecutor(1) as pool:

        def predict():
            return ok(client.post(f"/v1/models/{ref}/predict", json={"rows": [ROW]}))

        def keep_scoring(expected):
            answered = 0
            while not stop.wait(0.02):
                assert predict() == expected
                answered += 1
            return answered

        scoring = pool.submit(keep_scoring, predict())
        try:
            yield
        finally:
            stop.set()
        assert scoring.result() > 0
