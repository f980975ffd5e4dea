import asyncio
import os
import signal
from functools import partial

import psutil
import pytest

from lossforge.errors import Internal, StorageFull, Unavailable
from lossforge.runtime.pool import Allowance, OutOfMemory, OverAllowance, ProcessPool
from lossforge.runtime.pool import pool as pool_module
from tests.support.servers import eventually

MIB = 2**20
pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="module")
def pool():
    return ProcessPool(["lossforge.runtime.memory"], 400 * MIB)


def program(text):
    """A task that the pool can unpickle, since it cannot import the tests."""
    return partial(exec, f"import os, time\n{text}", {})


def holding(mebibytes, seconds=600):
    return program(f"held = b'x' * {mebibytes * MIB}; time.sleep({seconds}); del held")


async def is_replaced(pool, pid):
    eventually(lambda: not psutil.pid_exists(pid))
    return await pool.run(os.getpid) != pid


async def test_a_process_is_used_again_and_hands_over_open_files(pool, tmp_path):
    (tmp_path / "answer").write_bytes(b"whole")
    assert await pool.run(os.getpid) == await pool.run(os.getpid) != os.getpid()
    with await pool.run(partial(open, tmp_path / "answer", "rb")) as file:
        (tmp_path / "answer").unlink()
        assert file.read() == b"whole"


@pytest.mark.parametrize(
    ("text", "error"),
    [("raise OSError(28, os.strerror(28))", StorageFull), ("1 / 0", Internal), ("raise MemoryError", OutOfMemory)],
)
async def test_a_failure_comes_back_as_an_error_for_the_caller(pool, text, error):
    with pytest.raises(error) as raised:
        await pool.run(program(text))
    assert raised.value.message == str(raised.value)


@pytest.mark.parametrize(
    ("task", "allowance", "error"),
    [
        (program("n = 9; n**n**n**n"), Allowance(cpu_seconds=0.05), OverAllowance),
        (holding(100), Allowance(memory_bytes=50 * MIB), OverAllowance),
        (holding(450), Allowance(), OutOfMemory),
        (program("os.kill(os.getpid(), 9)"), Allowance(), Unavailable),
    ],
)
async def test_a_task_that_runs_away_or_crashes_takes_only_its_process(pool, task, allowance, error):
    pid = await pool.run(os.getpid)
    with pytest.raises(error):
        await pool.run(task, allowance)
    assert await is_replaced(pool, pid)


async def test_when_memory_runs_short_only_the_largest_is_stopped_and_may_try_again(pool):
    smaller = asyncio.ensure_future(pool.run(holding(100)))
    with pytest.raises(Unavailable, match="Try again"):
        await pool.run(holding(280))
    await pool.run(holding(1, 0.1))
    assert smaller.cancel()
    await asyncio.wait([smaller])
    await pool.run(holding(280, 0.1))


async def test_cancelling_kills_the_process(pool):
    pid = await pool.run(os.getpid)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(pool.run(holding(1)), 0.1)
    assert await is_replaced(pool, pid)


async def test_it_recovers_from_the_loss_of_every_process(pool):
    server = psutil.Process(await pool.run(os.getppid))
    family = server.children()
    os.killpg(server.pid, signal.SIGKILL)
    eventually(lambda: server.status() == psutil.STATUS_ZOMBIE and not any(map(is_alive, family)))
    assert await pool.run(os.getppid) != server.pid


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_idle_processes_end_but_for_one(monkeypatch):
    monkeypatch.setattr(pool_module, "IDLE_SECONDS", 0.05)
    pool = ProcessPool([], 2**30)
    await asyncio.gather(*(pool.run(holding(1, 0.2)) for _ in range(3)))
    server = psutil.Process(await pool.run(os.getppid))
    async with asyncio.timeout(60):
        while len(server.children()) > 1:
            await asyncio.sleep(0.02)
    assert [child.pid for child in server.children()] == [await pool.run(os.getpid)]
