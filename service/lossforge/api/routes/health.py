"""What probes and Prometheus ask."""

import asyncio
from collections.abc import Callable, Iterator
from typing import Literal, get_args

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from prometheus_client.core import GaugeMetricFamily
from pydantic import BaseModel, Field

from lossforge.api.access import OUTAGE_SECONDS
from lossforge.api.parts import Parts
from lossforge.api.routing import READ, Service
from lossforge.errors import LossforgeError, Unavailable
from lossforge.runtime.scratch import scratch
from lossforge.schemas.jobs import JobState
from lossforge.store import Store
from lossforge.web.metrics import exposition

router = APIRouter(tags=["operations"])

# Kubernetes gives a probe one second.
_PATIENCE_SECONDS = 0.7


class Liveness(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="`degraded`: it can score, but a check is failing.")
    checks: dict[str, bool] = Field(examples=[{"database": True, "blobs": True, "disk": True, "workers": True}])


@router.get("/healthz")
async def check_liveness() -> Liveness:
    """200 while the process runs."""
    return Liveness()


@router.get("/readyz")
async def check_readiness(parts: Service) -> Readiness:
    """200 while loaded models can answer, and `degraded` if a check fails.

    503 once the database has been away for so long that keys are no longer trusted.
    """
    store = parts.store
    probes: dict[str, Callable[[], object]] = {
        "database": store.database.check,
        "blobs": store.blobs.check,
        "disk": lambda: _write_to_disk(parts),
        "workers": lambda: bool(store.workers.alive()),
        **({"redis": parts.queue.reachable} if parts.settings.redis_url else {}),
    }
    passed = await asyncio.gather(*(_passes(parts, name, probe) for name, probe in probes.items()))
    checks = dict(zip(probes, passed, strict=True))
    if not checks["database"] and (seconds := store.database.seconds_away()) > OUTAGE_SECONDS:
        raise Unavailable(f"Not ready. The database has been away for {seconds:.0f} s, so keys cannot be checked.")
    return Readiness(status="ok" if all(passed) else "degraded", checks=checks)


@router.get("/metrics", dependencies=[READ], response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(parts: Service) -> Response:
    """For Prometheus. Requests are summed over this service's API processes; jobs and workers come from SQL."""
    try:
        gauges = list(_gauges(parts.store))
    except Unavailable:
        gauges = []
    gauges.append(GaugeMetricFamily("lossforge_database_up", "Whether the database answered.", bool(gauges)))
    return Response(exposition(gauges), media_type=CONTENT_TYPE_PLAIN_0_0_4)


async def _passes(parts: Parts, name: str, probe: Callable[[], object]) -> bool:
    def run() -> bool:
        try:
            return probe() is not False
        except (LossforgeError, OSError):
            return False

    # This route needs no key, so callers share a probe that is under way and cannot pile threads up behind it.
    if name not in parts.probes or parts.probes[name].done():
        parts.probes[name] = asyncio.create_task(asyncio.to_thread(run))
    done, _ = await asyncio.wait([parts.probes[name]], timeout=_PATIENCE_SECONDS)
    return any(task.result() for task in done)


def _write_to_disk(parts: Parts) -> None:
    with scratch(parts.settings.scratch_dir) as directory:
        (directory / "probe").write_bytes(bytes(2**16))


def _gauges(store: Store) -> Iterator[GaugeMetricFamily]:
    census = store.jobs.census()
    jobs = GaugeMetricFamily("lossforge_jobs", "Jobs in each state.", labels=["state"])
    for state in get_args(JobState):
        jobs.add_metric([state], census.get(state, (0, 0))[0])
    yield jobs
    yield GaugeMetricFamily(
        "lossforge_oldest_queued_job_seconds", "Age of the oldest queued job.", census.get("queued", (0, 0))[1]
    )
    yield GaugeMetricFamily("lossforge_workers", "Workers that have shown life lately.", len(store.workers.alive()))
