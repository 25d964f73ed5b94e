"""The sign, exponent and class of floating numbers."""

from __future__ import annotations

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import by_value
from jax._src.numpy.operands import (
    checked,
    elementwise,
    inexact,
    operand,
    refuse_complex,
    refuse_out,
    same_rank,
    strong,
    widened,
)
from jax._src.numpy.ufuncs.selection import choose
from jax._src.numpy.ufuncs.shortcuts import like_numpy
from jax._src.types import dtypes, promotion
from jax._src.types.dtypes import DType


@like_numpy
def isnan(x: ArrayLike, /) -> Array:
    """Whether each element is NaN."""
    array = operand("isnan", x)
    return ops.ne(array, array)


def isinf(x: ArrayLike, /) -> Array:
    """Whether each element is infinite."""
    array = operand("isinf", x)
    if dtypes.kind(array.dtype) == "c":
        return ops.bitwise_or(isinf(ops.real(array)), isinf(ops.imag(array)))
    return ops.bitwise_not(ops.bitwise_or(isfinite(array), isnan(array)))


@like_numpy
def isfinite(x: ArrayLike, /) -> Array:
    """Whether each element is neither infinite nor NaN."""
    array = operand("isfinite", x)
    if dtypes.kind(array.dtype) == "c":
        return ops.bitwise_and(isfinite(ops.real(array)), isfinite(ops.imag(array)))
    return ops.is_finite(array) if dtypes.is_inexact(array.dtype) else ops.full(array.shape, True)


def _is_infinity(function: str, x: ArrayLike, out: None, infinity: float) -> Array:
    refuse_out(function, out)
    array = widened(inexact(function, x))
    refuse_complex(function, array)
    return ops.eq(array, ops.constant(array, infinity))


def isposinf(x: ArrayLike, /, out: None = None) -> Array:
    """Whether each element is positive infinity."""
    return _is_infinity("isposinf", x, out, np.inf)


def isneginf(x: ArrayLike, /, out: None = None) -> Array:
    """Whether each element is negative infinity."""
    return _is_infinity("isneginf", x, out, -np.inf)


@composite
def _replace_specials(x: Array, nan: Array, posinf: Array, neginf: Array) -> Array:
    return choose(isnan(x), nan, choose(isposinf(x), posinf, choose(isneginf(x), neginf, x)))


def nan_to_num(
    x: ArrayLike,
    copy: bool = True,
    nan: ArrayLike = 0.0,
    posinf: ArrayLike | None = None,
    neginf: ArrayLike | None = None,
) -> Array:
    """Replaces NaN and the infinities, the latter by default with the extreme finite numbers.

    `copy` has no effect, since arrays are immutable.
    """
    array = operand("nan_to_num", x)
    if dtypes.kind(array.dtype) == "c":
        parts = ops.real(array), ops.imag(array)
        return ops.make_complex(*[nan_to_num(part, copy, nan, posinf, neginf) for part in parts])
    if not dtypes.is_inexact(array.dtype):
        return array
    largest = float(dtypes.finfo(array.dtype).max)
    given = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
    values = [ops.convert(checked("nan_to_num", value), array.dtype) for value in given]
    return _replace_specials(*same_rank("nan_to_num", [array, *values]))


def _bits(x: Array) -> Array:
    return ops.bitcast_convert_type(x, dtypes.of_kind("i", dtypes.bits(x.dtype)))


def signbit(x: ArrayLike, /) -> Array:
    """Whether each element has a minus sign, as -0.0 does."""
    array = operand("signbit", x)
    refuse_complex("signbit", array)
    if dtypes.is_inexact(array.dtype):
        array = _bits(widened(array))
    return ops.lt(array, ops.constant(array, 0))


@composite
def _copysign(x: Array, y: Array) -> Array:
    return choose(ops.ne(signbit(x), signbit(y)), ops.neg(x), x)


def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The magnitude of `x1` with the sign of `x2`."""
    x, y = elementwise("copysign", x1, x2, adjust=dtypes.to_inexact)
    refuse_complex("copysign", x, error=TypeError)
    return _copysign(x, y)


def nextafter(x: ArrayLike, y: ArrayLike, /) -> Array:
    """The floating number next to `x` in the direction of `y`."""
    return ops.nextafter(*elementwise("nextafter", x, y, adjust=dtypes.to_inexact))


@composite
def _spacing(x: Array) -> Array:
    far = ops.filled(x.aval, dtypes.highest(x.dtype))
    outwards = choose(ops.lt(x, ops.constant(x, 0)), ops.neg(far), far)
    return strong(ops.sub(ops.nextafter(x, outwards), x))


def spacing(x: ArrayLike, /) -> Array:
    """The step from `x` to the next floating number that is further from zero."""
    array = inexact("spacing", x)
    refuse_complex("spacing", array)
    return _spacing(ops.stop_gradient(array))


def _power_of_two(exponent: Array, dtype: DType) -> Array:
    """Exact, for the exponents of normal numbers."""
    info = dtypes.finfo(dtype)
    exponent = ops.convert(exponent, dtypes.of_kind("i", info.bits))
    biased = ops.add(exponent, ops.constant(exponent, info.maxexp - 1))
    return ops.bitcast_convert_type(ops.shift_left(biased, ops.constant(biased, info.nmant)), dtype)


@composite
def _scaled(x: Array, exponent: Array) -> Array:
    """In three factors, since one cannot span the range. Only the last can cause rounding."""
    result = widened(x)
    info = dtypes.finfo(result.dtype)
    low, high = (ops.constant(exponent, bound) for bound in (info.minexp, info.maxexp - 1))
    for _ in range(2):
        step = choose(ops.gt(exponent, high), high, 0)
        step = choose(ops.lt(exponent, low), info.minexp + info.nmant + 1, step)
        result = ops.mul(result, _power_of_two(step, result.dtype))
        exponent = ops.sub(exponent, step)
    last = _power_of_two(ops.clamp(low, exponent, high), result.dtype)
    return ops.convert(ops.mul(result, last), x.dtype)


def ldexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 * 2**x2` for an integer `x2`, rounded once.

    >>> jnp.ldexp(0.75, 3)
    Array(6., dtype=float32)
    """
    x, exponent = by_value.taken("ldexp", x1, x2)
    x = inexact("ldexp", x)
    refuse_complex("ldexp", x)
    if dtypes.is_inexact(dtype := promotion.element_type(exponent).dtype):
        raise ValueError(f"The exponent of ldexp must be an integer, got {dtype}.")
    return _scaled(*same_rank("ldexp", [x, by_value.saturated(exponent, dtypes.int32)]))


@composite
def _frexp(x: Array) -> tuple[Array, Array]:
    wide = widened(x)
    info = dtypes.finfo(wide.dtype)
    is_subnormal = ops.lt(ops.abs(wide), ops.constant(wide, float(info.tiny)))
    normal = choose(is_subnormal, ops.mul(wide, ops.constant(wide, 2.0**info.nmant)), wide)
    bits = _bits(ops.abs(normal))
    field = ops.convert(ops.shift_right_logical(bits, ops.constant(bits, info.nmant)), dtypes.int32)
    bias = choose(is_subnormal, info.maxexp - 2 + info.nmant, ops.constant(field, info.maxexp - 2))
    is_ordinary = ops.bitwise_and(ops.is_finite(wide), ops.ne(wide, ops.constant(wide, 0)))
    exponent = choose(is_ordinary, ops.sub(field, bias), 0)
    return _scaled(x, ops.neg(exponent)), exponent


def frexp(x: ArrayLike, /) -> tuple[Array, Array]:
    """The inverse of `ldexp`: a mantissa whose magnitude is from 0.5 up to 1, and an exponent."""
    array = inexact("frexp", x)
    refuse_complex("frexp", array, error=TypeError)
    return _frexp(array)
