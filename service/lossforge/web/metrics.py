"""Prometheus figures on requests. With PROMETHEUS_MULTIPROC_DIR set, they are the sum over every API process."""

import os
from collections.abc import Iterable
from functools import cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, Metric, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

_REQUESTS = Counter("lossforge_http_requests", "Requests answered.", ["method", "route", "status"])
_SECONDS = Histogram(
    "lossforge_http_request_seconds",
    "Time from a request's first byte to its answer's last.",
    ["method", "route"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600),
)


def count_request(method: str, route: str, status: int, seconds: float) -> None:
    requests, histogram = _series(method, route, status)
    requests.inc()
    histogram.observe(seconds)


def exposition(others: Iterable[Metric] = ()) -> bytes:
    """The text that Prometheus scrapes."""
    shared = "PROMETHEUS_MULTIPROC_DIR" in os.environ
    own = MultiProcessCollector(CollectorRegistry()) if shared else REGISTRY  # type: ignore[no-untyped-call]
    return generate_latest(_Fixed([*own.collect(), *others]))


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, str(status)), _SECONDS.labels(method, route)


class _Fixed(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics
