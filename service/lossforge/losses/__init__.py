"""Losses: each written once as a formula, from which the derivatives, the kernel and the link all follow."""

from lossforge.losses.binding import bind, expand_saved, try_deriving
from lossforge.losses.bound import BoundLoss
from lossforge.losses.catalog import BUILT_IN
from lossforge.losses.registry import describe_built_ins, describe_saved, evaluate

__all__ = [
    "BUILT_IN",
    "BoundLoss",
    "bind",
    "describe_built_ins",
    "describe_saved",
    "evaluate",
    "expand_saved",
    "try_deriving",
]
