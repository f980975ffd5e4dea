"""Train XGBoost models on the loss a business really has, and serve them."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lossforge.client import Client, JobFailed, ServiceError, ServiceWarning, Unreachable
    from lossforge.errors import LossforgeError
    from lossforge.local import load

__all__ = ["Client", "JobFailed", "LossforgeError", "ServiceError", "ServiceWarning", "Unreachable", "load"]


def __getattr__(name: str) -> object:
    """Every module of the service passes through this one, so it loads nothing until a name is used."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = {"load": "local", "LossforgeError": "errors"}.get(name, "client")
    return getattr(import_module(f"lossforge.{home}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
