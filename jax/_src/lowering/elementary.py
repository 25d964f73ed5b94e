"""Elementary functions of large real arrays, written out as arithmetic that XLA vectorizes.

Its own forms call the C library for each element, which also keeps what is fused with them from
vectorizing. Each formula here is within 4 units in the last place.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src.core.primitive import Primitive
from jax._src.ops import casting, transcendental, trigonometric
from jax._src.ops.special import fits, normal
from jax._src.ops.special.dual import Real
from jax._src.ops.special.emitted import Emitted, corrected_log1p
from jax._src.ops.special.language import INF, NAN, PI, first_of, is_single, polynomial, signed
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType

# For fewer, the longer compilation would not pay.
_FEWEST_ELEMENTS = 1 << 8

_LOG_2 = math.log(2)
# Beyond this, adding one changes nothing. Its square is still in range.
_HUGE = 2.0**60


def _reinterpreted(x: Emitted, dtype: DType) -> Emitted:
    value = x.out.op("stablehlo.bitcast_convert", x.value, type=x.value.type.update(dtype=dtype))
    return Emitted(x.out, value, dtype)


def _bits(x: Emitted) -> Emitted:
    return _reinterpreted(x, dtypes.int32 if is_single(x) else dtypes.int64)


def _has_minus_sign(x: Real) -> Real:
    return _bits(x) < 0


def _log(x: Real) -> Real:
    """XLA vectorizes that of float32 by itself."""
    if is_single(x):
        return np.log(x)
    root_of_half = int(np.sqrt(0.5).view(np.int64))
    shifted = _bits(x) - root_of_half
    # Processors convert only 32-bit integers several at a time.
    exponent = (shifted >> 52).with_precision(dtypes.int32).with_precision(dtypes.float64)
    excess = _reinterpreted((shifted & (2**52 - 1)) + root_of_half, dtypes.float64) - 1
    # With s = excess / (2 + excess), log1p(excess) is 2 atanh(s), and 2 s is excess - s excess.
    s = excess / (2 + excess)
    square = s * s
    value = exponent * _LOG_2 + (excess - s * (excess - 2 * square * fits.ATANH_REMAINDER(square)))
    return first_of(((x > 0) & (x < INF), value), (x == 0, -INF), (x < 0, NAN), otherwise=x)


def _log1p(x: Real) -> Real:
    return corrected_log1p(x, _log)


def _half_of_exponentials(size: Real, sign: int) -> Real:
    """`(exp(size) + sign * exp(-size)) / 2`."""
    # The exponential overflows before the result does, so a large one is taken as a square.
    is_large = size > (88 if is_single(size) else 709)
    grown = np.exp(np.where(is_large, 0.5 * size, size))
    return np.where(is_large, 0.5 * grown, 0.5) * np.where(is_large, grown, grown + sign / grown)


def _sinh(x: Real) -> Real:
    size, square = np.abs(x), x * x
    taylor = [1 / math.factorial(n) for n in range(3, 12 if is_single(x) else 20, 2)]
    near = x + x * square * polynomial(square, taylor)
    return np.where(size < 1, near, signed(x < 0, _half_of_exponentials(size, -1)))


def _cosh(x: Real) -> Real:
    return _half_of_exponentials(np.abs(x), 1)


def _asinh(x: Real) -> Real:
    size, square = np.abs(x), x * x
    is_huge = size > _HUGE
    value = _log1p(size + np.where(is_huge, 0, square / (1 + np.sqrt(1 + square))))
    return signed(_has_minus_sign(x), value + np.where(is_huge, _LOG_2, 0))


def _acosh(x: Real) -> Real:
    excess, is_huge = x - 1, x > _HUGE
    value = _log1p(excess + np.where(is_huge, 0, np.sqrt(excess * (x + 1))))
    return np.where(x < 1, NAN, value + np.where(is_huge, _LOG_2, 0))


def _atanh(x: Real) -> Real:
    size = np.abs(x)
    return signed(_has_minus_sign(x), 0.5 * _log1p((size + size) / (1 - size)))


def _small_angle(ratio: Real) -> Real:
    square = ratio * ratio
    return ratio + ratio * square * fits.ATAN_REMAINDER(square)


def _atan(x: Real) -> Real:
    size = np.abs(x)
    angle = _small_angle(np.minimum(size, 1 / size))
    return signed(_has_minus_sign(x), np.where(size > 1, PI / 2 - angle, angle))


def _atan2(y: Real, x: Real) -> Real:
    height, width = np.abs(y), np.abs(x)
    low, high = np.minimum(height, width), np.maximum(height, width)
    angle = _small_angle(first_of((high == 0, 0), (low == high, 1), otherwise=low / high))
    angle = np.where(height > width, PI / 2 - angle, angle)
    return signed(_has_minus_sign(y), np.where(_has_minus_sign(x), PI - angle, angle))


def _folded_asin(x: Real) -> tuple[Real, Real]:
    """Whether `abs(x)` is over a half, and `asin(abs(x))` if not, or else `acos(abs(x)) / 2`."""
    size = np.abs(x)
    is_far = size > 0.5
    square = np.where(is_far, 0.5 * (1 - size), x * x)
    root = np.where(is_far, np.sqrt(square), size)
    return is_far, root + root * square * fits.ASIN_REMAINDER(square)


def _asin(x: Real) -> Real:
    is_far, angle = _folded_asin(x)
    return signed(_has_minus_sign(x), np.where(is_far, PI / 2 - 2 * angle, angle))


def _acos(x: Real) -> Real:
    is_far, angle = _folded_asin(x)
    far = np.where(x < 0, PI - 2 * angle, 2 * angle)
    return np.where(is_far, far, PI / 2 - signed(x < 0, angle))


FORMULAS: dict[Primitive, Callable[..., Real]] = {
    transcendental.log_p: _log,
    transcendental.log1p_p: _log1p,
    transcendental.erf_inv_p: normal.erfinv,
    trigonometric.sinh_p: _sinh,
    trigonometric.cosh_p: _cosh,
    trigonometric.asinh_p: _asinh,
    trigonometric.acosh_p: _acosh,
    trigonometric.atanh_p: _atanh,
    trigonometric.asin_p: _asin,
    trigonometric.acos_p: _acos,
    trigonometric.atan_p: _atan,
    trigonometric.atan2_p: _atan2,
}


def applies(*types: ArrayType, accuracy: Any = None) -> bool:
    is_large = max(x.size for x in types) >= _FEWEST_ELEMENTS
    return is_large and dtypes.kind(types[0].dtype) == "f" and accuracy is None


def lower(formula: Callable[..., Real], out: Builder, *operands: Value) -> Value:
    wanted = out.result_type
    numbers = [Emitted(out, casting.widen(out, x), dtypes.working(wanted.dtype)) for x in operands]
    return casting.cast(out, formula(*numbers).value, wanted.dtype)
