"""Labels as intervals, which is how `distribution`, `survival` and `ordinal` learn them.

A whole number stands for everything that rounds to it. A label on a bound, such as a claim of 0, stands for everything
beyond it, and so does a time that was still running. An ordered class stands for the stretch between two cuts.
"""

from collections.abc import Mapping

import numpy as np
import scipy

from lossforge.expressions.value_scale import ValueScale
from lossforge.runtime.arrays import Floats, evenly
from lossforge.schemas.losses import ParamValue

NO_BOUND = 1e30
# The least or the greatest label is a bound if this share of the rows, and this many, are exactly on it.
HEAPED_SHARE, HEAPED_ROWS = 0.005, 3
HEAVY_KURTOSIS = 6  # in excess of a bell curve's
LEAST_SLOPE = 0.01  # over the whole of a baseline, which may lie flat

# The negative log-likelihood of an interval under a logistic law with the centre m and the scale exp(s).
LIKELIHOOD = (
    "has_low * softplus((low - m) * exp(-s)) + has_high * softplus((m - high) * exp(-s))"
    " + has_low * has_high * where(high > low, -log(-expm1((low - high) * exp(-s))), s)"
)
# That, as a function of one margin z while the other is 0. Where every error is exactly 0, a scale would shrink until
# it overflowed, so it is held above exp(-25).
BY_CENTRE = "has_low * softplus(low - z) + has_high * softplus(z - high)"
_SCALE = "max(z, -25)"
BY_SCALE = (
    f"has_low * softplus(low * exp(-{_SCALE})) + has_high * softplus(-high * exp(-{_SCALE}))"
    f" + has_low * has_high * where(width > 0, -log(-expm1(-width * exp(-{_SCALE}))), {_SCALE})"
)


def describe_amounts(label: Floats) -> dict[str, float]:
    least, most = float(label.min()), float(label.max())

    def is_heaped(value: float) -> bool:
        return bool((label == value).sum() >= max(HEAPED_ROWS, HEAPED_SHARE * len(label)))

    found = describe_times(label)
    found["floor"] = least if is_heaped(least) else 0.0 if least >= 0 else -NO_BOUND
    found["ceiling"] = most if is_heaped(most) and most > least else 1.0 if least >= 0 and most < 1 else NO_BOUND
    some = label[evenly(len(label), 100_000)]
    found["logs"] = float(least >= 0 and _skew(np.log(some + found["shift"])) < _skew(some))
    if least < 0:
        found |= _tail_taming(some, found["floor"])
    return found


def _tail_taming(label: Floats, floor: float) -> dict[str, float]:
    """For labels of both signs and many powers of ten: the shift under which their tails are most like a bell's."""
    shifts = [
        float(shift) for shift in np.quantile(np.abs(label[label != 0]), [0.1, 0.25, 0.5, 0.75]) if shift < -floor
    ]
    if not (shifts and np.ptp(label) and scipy.stats.kurtosis(label) > HEAVY_KURTOSIS):
        return {}
    return {"logs": 1.0, "shift": min(shifts, key=lambda shift: abs(scipy.stats.kurtosis(np.arcsinh(label / shift))))}


def describe_times(label: Floats) -> dict[str, float]:
    """The more zeros there are, the further their logarithm is kept from minus infinity."""
    positive, zeros = label[label > 0], float((label == 0).mean())
    shift = (float(np.quantile(positive, zeros / 2)) if len(positive) else 1.0) if zeros else 0.0
    whole = float((label == np.round(label)).all())
    return {"floor": 0.0, "ceiling": NO_BOUND, "whole": whole, "logs": 1.0, "shift": shift}


def cuts_between(label: Floats, classes: int, weight: Floats | None) -> list[float]:
    """They give each class its share of a normal law, which is about what many small effects add up to."""
    rows = np.bincount(label.astype(np.intp), None if weight is None else weight / weight.mean(), classes) + 0.5
    return [float(cut) for cut in scipy.special.ndtri(rows.cumsum()[:-1] / rows.sum())]


def class_intervals(label: Floats, cuts: Floats) -> Mapping[str, Floats]:
    """As `as_intervals`, for the numbers of ordered classes."""
    number = label.astype(np.intp)
    low, high = cuts[np.maximum(number - 1, 0)], cuts[np.minimum(number, len(cuts) - 1)]
    has_low, has_high = np.array([number > 0, number < len(cuts)], np.float64)
    return {"low": low, "high": high, "has_low": has_low, "has_high": has_high}


def _skew(values: Floats) -> float:
    return abs(float(scipy.stats.skew(values))) if np.ptp(values) > 1e-9 * np.abs(values).max() else 0.0


def value_scale(params: Mapping[str, ParamValue]) -> ValueScale:
    """Its scale is bent to the log-odds of any `baseline`, so that a row's centre multiplies its odds of having ended.

    On the logarithm of time alone, ends that come early or never would leave every row's chances wrong.
    """
    plain = ValueScale.model_validate({name: params[name] for name in ("floor", "ceiling", "whole", "logs", "shift")})
    if not isinstance(baseline := params.get("baseline"), dict) or not baseline:
        return plain
    times, shares = np.array(sorted((float(time), share) for time, share in baseline.items())).T
    bends, first = np.unique(plain.onto_scale(times + plain.whole / 2), return_index=True)
    bent = scipy.special.logit(shares[first]) + LEAST_SLOPE * (bends - bends[0]) / (np.ptp(bends) or 1)
    return plain.model_copy(update={"bends": tuple(bends.tolist()), "bent": tuple(bent.tolist())})


def as_intervals(label: Floats, ended: float | Floats, plain: ValueScale) -> Mapping[str, Floats]:
    """On the model's own scale. Where an interval is open on one side, `low` and `high` are both its other end."""
    over, label, half = np.asarray(ended) != 0, np.clip(label, plain.floor, plain.ceiling), plain.whole / 2
    has_low, has_high = (label > plain.floor) | ~over, (label < plain.ceiling) & over
    low, high = np.where(has_low & over, label - half, label + half), label + half
    low, high = plain.onto_scale(low), plain.onto_scale(np.where(has_high, high, low))
    return {"low": low, "high": high, "has_low": 1.0 * has_low, "has_high": 1.0 * has_high}
