"""A forest's sums to margins, and back. On a log scale the trees' effects multiply; `sinh` also reaches 0 and below."""

import numpy as np

from lossforge.runtime.arrays import Floats
from lossforge.schemas.models import Scale

SUM_LIMIT = 300.0  # far past any label, and well short of an overflow


def to_margins(scale: Scale, sums: Floats) -> Floats:
    if scale.kind == "linear":
        return sums
    sums = np.clip(sums, -SUM_LIMIT, SUM_LIMIT)
    return scale.unit * (np.exp(sums) if scale.kind == "exp" else np.sinh(sums))


def to_sums(scale: Scale, margins: Floats) -> Floats:
    """Under `exp`, the margins must be above 0."""
    if scale.kind == "linear":
        return margins
    return np.log(margins / scale.unit) if scale.kind == "exp" else np.arcsinh(margins / scale.unit)


def stretch(scale: Scale, margins: Floats) -> Floats:
    """How far each margin moves for a unit of the sum."""
    if scale.kind == "linear":
        return np.ones_like(margins)
    return margins if scale.kind == "exp" else np.hypot(margins, scale.unit)
