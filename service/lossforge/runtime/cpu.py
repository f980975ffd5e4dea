"""How much of the machine this process may use. A container sees every core of its host, but may be held to few."""

import os
from collections.abc import Iterator
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cpus(cgroups: Path = CGROUPS, membership: Path = MEMBERSHIP) -> int:
    """Whole cores, under the affinity mask and every enclosing cgroup's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _enclosing_groups("cpu", cgroups, membership):
        quota = _words(group / "cpu.max") or _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        if len(quota) == 2 and quota[0].isdigit():
            cpus = min(cpus, int(quota[0]) // int(quota[1]))
    return max(1, cpus)


def usable_memory(cgroups: Path = CGROUPS, membership: Path = MEMBERSHIP) -> int:
    """Bytes, under every enclosing cgroup's limit."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    for group in _enclosing_groups("memory", cgroups, membership):
        limit = _words(group / "memory.max") or _words(group / "memory.limit_in_bytes")
        if limit and limit[0].isdigit():
            memory = min(memory, int(limit[0]))
    return memory


def set_up_pools(threads: int) -> None:
    """Set up the libraries' pools. They read these once, so call this before importing them."""
    for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ.setdefault(variable, str(threads))
    # A BLAS pool would spin beside XGBoost's, and its sums would change with the number of threads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to what its finished threads have freed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _enclosing_groups(controller: str, cgroups: Path, membership: Path) -> Iterator[Path]:
    for line in _words(membership):
        controllers, _, path = line.partition(":")[2].partition(":")
        # Version 2 has one tree, and names no controller; version 1 has a tree for each.
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                yield cgroups / (controllers and controller) / group


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
