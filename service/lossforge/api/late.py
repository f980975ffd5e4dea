"""The operations that need sympy. They load after the service is ready, since scoring does not wait for them."""

import threading
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lossforge.operations import registry as registry
    from lossforge.operations import submit as submit

_loading = threading.Lock()


def load() -> None:
    # Two threads that enter one tangle of imports at different points can each be given half a module.
    with _loading:
        from lossforge.operations import registry, submit

        globals().update(registry=registry, submit=submit)


def __getattr__(name: str) -> object:
    if name not in ("registry", "submit"):
        raise AttributeError(name)
    load()
    return globals()[name]
