"""Elementary functions as arithmetic that vectorizes, each within 4 units in the last place."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from jax._src.graph.formulas import Emitted
from jax._src.ops.special import fits, normal
from jax._src.ops.special.dual import Real
from jax._src.ops.special.language import NAN, PI, first_of, is_single, polynomial, signed
from jax._src.types import dtypes

_LOG_2 = math.log(2)
# Beyond this, adding one changes nothing. Its square is still in range.
_HUGE = 2.0**60


def _bits(x: Emitted) -> Emitted:
    return x.view(dtypes.int32 if is_single(x) else dtypes.int64)


def _has_minus_sign(x: Real) -> Real:
    return _bits(x) < 0


def _half_of_exponentials(size: Real, sign: int) -> Real:
    """`(exp(size) + sign * exp(-size)) / 2`."""
    # The exponential overflows before the result does, so a large one is taken in two factors.
    is_large = size > 64
    grown = np.exp(np.where(is_large, size - 32, size))
    return np.where(is_large, grown * (math.exp(32) / 2), 0.5 * (grown + sign / grown))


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
    value = np.log1p(size + np.where(is_huge, 0, square / (1 + np.sqrt(1 + square))))
    return signed(_has_minus_sign(x), value + np.where(is_huge, _LOG_2, 0))


def _acosh(x: Real) -> Real:
    excess, is_huge = x - 1, x > _HUGE
    value = np.log1p(excess + np.where(is_huge, 0, np.sqrt(excess * (x + 1))))
    return np.where(x < 1, NAN, value + np.where(is_huge, _LOG_2, 0))


def _atanh(x: Real) -> Real:
    size = np.abs(x)
    return signed(_has_minus_sign(x), 0.5 * np.log1p((size + size) / (1 - size)))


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


def corrected_log1p(x: Real) -> Real:
    """The logarithm of the rounded `1 + x`, corrected by what the rounding lost."""
    rounded = x + 1
    correction = (x - (rounded - 1)) / rounded
    value = np.log(rounded) + np.where(correction == correction, correction, 0)
    return np.where(rounded == 1, x, value)


def complex_wave(operation: str, z: Real) -> Real:
    """A sine or cosine, circular or hyperbolic, that keeps a small part beside a large one."""
    angle, height = (
        (np.imag(z), np.real(z)) if operation.endswith("h") else (np.real(z), np.imag(z))
    )
    sine, cosine, odd, even = np.sin(angle), np.cos(angle), np.sinh(height), np.cosh(height)
    terms = {
        "sine": [(sine, even), (cosine, odd)],
        "cosine": [(cosine, even), (-sine, odd)],
        "sinh": [(cosine, odd), (sine, even)],
        "cosh": [(cosine, even), (sine, odd)],
    }
    real, imag = (np.where(wave == 0, wave, wave * growth) for wave, growth in terms[operation])
    return real.with_imag(imag)


FORMULAS: dict[str, Callable[..., Real]] = {
    "erf_inv": normal.erfinv,
    "sinh": _sinh,
    "cosh": _cosh,
    "asinh": _asinh,
    "acosh": _acosh,
    "atanh": _atanh,
    "asin": _asin,
    "acos": _acos,
    "atan": _atan,
    "atan2": _atan2,
}
"""For real operands, by the graph's operation."""
