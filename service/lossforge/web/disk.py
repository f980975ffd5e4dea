"""Threads for the files of requests and answers. FastAPI's own may all be waiting for a database that hangs."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

Arguments = TypeVarTuple("Arguments")
Result = TypeVar("Result")

_threads = ThreadPoolExecutor(8, "disk")


async def on_disk_thread(function: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    # Shielded, since closing and removing must happen even for a request that is being cancelled.
    return await asyncio.shield(asyncio.get_running_loop().run_in_executor(_threads, function, *arguments))
