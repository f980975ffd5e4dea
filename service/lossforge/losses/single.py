"""The primitives on float32 scalars, for kernels.

A call to libm would keep a kernel's loop scalar. These are polynomials and selects, which LLVM vectorises.
"""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

from lossforge.runtime.jit import inlined

real = np.float32
Real = Any

ZERO, HALF, ONE, TWO, INFINITY, NAN = map(real, (0, 0.5, 1, 2, np.inf, np.nan))
# ln 2 in two parts, the first short enough that its product with an exponent is exact.
LN2_HIGH = real(0.693145751953125)
LN2_LOW = real(np.log(2) - 0.693145751953125)
LN2, LOG2_E, TINY = real(np.log(2)), real(1 / np.log(2)), np.finfo(real).tiny
# Adding this rounds to a whole number, and leaves that number, biased by 127, in the low bits.
ROUNDER = real(1.5 * 2**23 + 127)
HALF_SQRT2_BITS = int(real(0.5**0.5).view(np.int32))


@intrinsic  # type: ignore[untyped-decorator]
def _from_bits(_: Any, bits: Any) -> Any:
    return numba.float32(numba.int32), lambda c, builder, s, args: builder.bitcast(
        *args, c.get_value_type(s.return_type)
    )


@intrinsic  # type: ignore[untyped-decorator]
def _to_bits(_: Any, value: Any) -> Any:
    return numba.int32(numba.float32), lambda c, builder, s, args: builder.bitcast(
        *args, c.get_value_type(s.return_type)
    )


# The polynomials' coefficients are minimax fits of relative error, which is 5e-7 for the first and 5e-9 for the second.
@inlined
def _expm1_near_zero(r: Real) -> Real:
    """For r within ln(2) / 2 of zero."""
    return r + (r * r) * (real(0.499994024) + r * (real(0.16666831) + r * (real(0.0418725977) + r * real(0.00833807))))


@inlined
def _log_ratio(s: Real) -> Real:
    """ln((1 + s) / (1 - s)), for s within a third of zero."""
    q = s * s
    return s * (
        TWO + q * (real(0.666664163) + q * (real(0.400215272) + q * (real(0.280018057) + q * real(0.28011985))))
    )


@inlined
def _exp_below_88(x: Real) -> Real:
    # Stopping at -60 keeps products of these clear of denormal numbers, which are slow.
    x = real(-60) if x < real(-60) else x
    shifted = x * LOG2_E + ROUNDER
    k, scale = shifted - ROUNDER, _from_bits(np.int32(_to_bits(shifted) << 23))
    return scale + scale * _expm1_near_zero(x - k * LN2_HIGH - k * LN2_LOW)


@inlined
def exp(x: Real) -> Real:
    result = _exp_below_88(x)
    return INFINITY if x > real(88) else result


@inlined
def expm1(x: Real) -> Real:
    near_zero, elsewhere = _expm1_near_zero(x), exp(x) - ONE
    return near_zero if abs(x) < real(0.34) else elsewhere


@inlined
def log(x: Real) -> Real:
    exponent = np.int32(np.int32(_to_bits(x) - HALF_SQRT2_BITS) >> 23)
    mantissa = _from_bits(np.int32(_to_bits(x) - (exponent << 23)))
    result = real(exponent) * LN2 + _log_ratio((mantissa - ONE) / (mantissa + ONE))
    result = result if x < INFINITY else x
    return result if x >= TINY else (-INFINITY if x >= ZERO else NAN)


@inlined
def log1p(x: Real) -> Real:
    near_zero, elsewhere = _log_ratio(x / (TWO + x)), log(ONE + x)
    return near_zero if abs(x) < HALF else elsewhere


@inlined
def sigmoid(x: Real) -> Real:
    small = _exp_below_88(-abs(x))
    return (ONE if x >= ZERO else small) * (ONE / (ONE + small))


@inlined
def softplus(x: Real) -> Real:
    small = _exp_below_88(-abs(x))
    return (x if x > ZERO else ZERO) + _log_ratio(small / (TWO + small))


@inlined
def tanh(x: Real) -> Real:
    twice = -TWO * abs(x)
    near_zero, elsewhere = _expm1_near_zero(twice), _exp_below_88(twice) - ONE
    drop = near_zero if twice > real(-0.25) else elsewhere
    return np.copysign(drop / (TWO + drop), x)


@inlined
def cosh(x: Real) -> Real:
    large = exp(abs(x))
    return HALF * (large + ONE / large)


@inlined
def log_cosh(x: Real) -> Real:
    slope = tanh(x)
    near_zero, elsewhere = -HALF * log1p(-slope * slope), abs(x) + softplus(-TWO * abs(x)) - LN2
    return near_zero if abs(x) < ONE else elsewhere


@inlined
def power(base: Real, exponent: Real) -> Real:
    size = exp(exponent * log(abs(base)))
    whole, even = np.floor(exponent) == exponent, np.floor(HALF * exponent) == HALF * exponent
    at_zero = ZERO if exponent > ZERO else (ONE if exponent == ZERO else INFINITY)
    below_zero = size if even else (-size if whole else NAN)
    return at_zero if base == ZERO else (below_zero if base < ZERO else size)


@inlined
def sqrt(x: Real) -> Real:
    return np.sqrt(x)


@inlined
def absolute(x: Real) -> Real:
    return abs(x)


@inlined
def sign(x: Real) -> Real:
    return ONE if x > ZERO else (-ONE if x < ZERO else ZERO)


@inlined
def less(a: Real, b: Real) -> Real:
    return ONE if a < b else ZERO


@inlined
def at_most(a: Real, b: Real) -> Real:
    return ONE if a <= b else ZERO


@inlined
def equal(a: Real, b: Real) -> Real:
    return ONE if a == b else ZERO


@inlined
def where(condition: Real, yes: Real, no: Real) -> Real:
    return yes if condition != ZERO else no
