"""A forest's sums to margins, and back.

On a log scale the trees' effects multiply; `sinh` also reaches 0 and below. `exp` and `sigmoid` keep a margin inside
the part of the line on which its formula is defined.
"""

from collections.abc import Callable

import numpy as np

from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import Scale

SUM_LIMIT = 300.0  # far past any label, and well short of an overflow
BOUNDED_SUM_LIMIT = 25.0  # much further, and a margin would round onto a bound that is not 0


def sum_limit(scale: Scale) -> float:
    return BOUNDED_SUM_LIMIT if scale.kind == "sigmoid" or scale.origin else SUM_LIMIT


def to_margins(scale: Scale, sums: Floats) -> Floats:
    if scale.kind == "linear":
        return sums
    if scale.kind == "by_margin":
        return _by_margin(to_margins, scale, sums)
    sums = np.clip(sums, -sum_limit(scale), sum_limit(scale))
    bent = np.exp(sums) if scale.kind == "exp" else np.sinh(sums) if scale.kind == "sinh" else 1 / (1 + np.exp(-sums))
    return np.asarray(scale.origin + scale.unit * bent)


def to_sums(scale: Scale, margins: Floats) -> Floats:
    """Not finite for a margin that the scale cannot reach."""
    if scale.kind == "linear":
        return margins
    if scale.kind == "by_margin":
        return _by_margin(to_sums, scale, margins)
    bent = (margins - scale.origin) / scale.unit
    return np.arcsinh(bent) if scale.kind == "sinh" else np.log(bent if scale.kind == "exp" else bent / (1 - bent))


def within_reach(scale: Scale, margins: Floats, gap: float) -> Floats:
    """Moved, where they have to be, to `gap` inside the bounds of the scale."""
    low = scale.origin + gap if scale.kind in ("exp", "sigmoid") else -np.inf
    return np.clip(margins, low, scale.origin + scale.unit - gap if scale.kind == "sigmoid" else np.inf)


def stretch(scale: Scale, margins: Floats) -> Floats:
    """How far each margin moves for a unit of the sum."""
    if scale.kind == "linear":
        return np.ones_like(margins)
    if scale.kind == "by_margin":
        return _by_margin(stretch, scale, margins)
    risen = margins - scale.origin
    if scale.kind == "sinh":
        return np.hypot(risen, scale.unit)
    return risen if scale.kind == "exp" else risen * (1 - risen / scale.unit)


def _by_margin(convert: Callable[[Scale, Floats], Floats], scale: Scale, values: Floats) -> Floats:
    """The last axis has the margins."""
    return np.stack([convert(each, values[..., k]) for k, each in enumerate(scale.margins)], axis=-1)


def offset_shares(named_margins: int) -> Floats:
    """How much of an exposure or an offset each margin takes: of several named ones, the first takes it all."""
    return np.eye(1, max(named_margins, 1)).ravel()
