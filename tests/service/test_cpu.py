import os

import pytest

from lossforge.runtime.cpu import usable_cpus, usable_memory


@pytest.mark.parametrize(
    ("membership", "files", "cpus"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "250000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 16),
        ("0::/pod/app", {"pod/cpu.max": "300000 100000", "pod/app/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/docker/a", {"cpu/cpu.cfs_quota_us": "400000", "cpu/cpu.cfs_period_us": "100000"}, 4),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 16),
        ("", {}, 16),
    ],
)
def test_cores_under_a_quota(tmp_path, monkeypatch, membership, files, cpus):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_cpus(tmp_path, tmp_path / "membership") == cpus


def test_memory_under_a_limit(tmp_path):
    (tmp_path / "membership").write_text("0::/\n")
    (tmp_path / "memory.max").write_text("1048576\n")
    assert usable_memory(tmp_path, tmp_path / "membership") == 2**20
    (tmp_path / "memory.max").write_text("max\n")
    assert usable_memory(tmp_path, tmp_path / "membership") > 2**20
