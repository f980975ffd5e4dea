"""The routes' work that runs in the pool: whatever grows with a body, a file or a stored row.

Each function takes the process's own `Store` first. What it returns is pickled, so it returns finished JSON and not
objects. The API imports these modules to name the functions, so they import sympy only when they run.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from lossforge.settings import read_settings
from lossforge.store import Store
from lossforge.web.replies import Reply

Result = TypeVar("Result")


def with_store(work: Callable[..., Result], *arguments: Any, **options: Any) -> Result:
    result = work(_store(), *arguments, **options)
    return result.spilled(_store().settings.scratch_dir) if isinstance(result, Reply) else result  # type: ignore[return-value]


def as_json(content: BaseModel, status: int = 200, headers: Mapping[str, str] = {}) -> Reply:
    return Reply(content.__pydantic_serializer__.to_json(content), headers=headers, status=status)


@cache
def _store() -> Store:
    return Store(read_settings())
