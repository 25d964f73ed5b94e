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
    """Tests whether each element is NaN, which `x == jnp.nan` cannot do.

    Args:
        x: numbers of any dtype. A complex one is NaN if either part is.

    Returns:
        Booleans in the shape of `x`.

    Examples:
        >>> jnp.isnan(jnp.array([1.0, jnp.inf, jnp.nan]))
        Array([False, False,  True], dtype=bool)
    """
    array = operand("isnan", x)
    return ops.ne(array, array)


def isinf(x: ArrayLike, /) -> Array:
    """Tests whether each element is positive or negative infinity.

    Args:
        x: numbers of any dtype. A complex one is infinite if either part is.

    Returns:
        Booleans in the shape of `x`, which are false for NaN.

    Examples:
        >>> jnp.isinf(jnp.array([1.0, -jnp.inf, jnp.nan]))
        Array([False,  True, False], dtype=bool)
    """
    array = operand("isinf", x)
    if dtypes.kind(array.dtype) == "c":
        return ops.bitwise_or(isinf(ops.real(array)), isinf(ops.imag(array)))
    return ops.bitwise_not(ops.bitwise_or(isfinite(array), isnan(array)))


@like_numpy
def isfinite(x: ArrayLike, /) -> Array:
    """Tests whether each element is neither infinite nor NaN.

    Args:
        x: numbers of any dtype. Integers are always finite, and a complex number is if both parts
            are.

    Returns:
        Booleans in the shape of `x`.

    Examples:
        >>> jnp.isfinite(jnp.array([1.0, jnp.inf, jnp.nan]))
        Array([ True, False, False], dtype=bool)
    """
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
    """Tests whether each element of a real array is positive infinity."""
    return _is_infinity("isposinf", x, out, np.inf)


def isneginf(x: ArrayLike, /, out: None = None) -> Array:
    """Tests whether each element of a real array is negative infinity."""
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
    """Replaces NaN and the infinities with finite numbers.

    Args:
        x: the array to clean. The parts of a complex number are treated separately.
        copy: has no effect, since arrays are immutable.
        nan: what replaces NaN.
        posinf: what replaces `inf`, by default the largest finite number of the dtype.
        neginf: what replaces `-inf`, by default the most negative finite number.

    Returns:
        An array with the dtype of `x`.

    Examples:
        >>> jnp.nan_to_num(jnp.array([1.0, jnp.nan, jnp.inf]), posinf=99)
        Array([ 1.,  0., 99.], dtype=float32)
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
    """Tests whether each element has a minus sign, which unlike in `x < 0` includes -0.0.

    Args:
        x: real numbers.

    Returns:
        Booleans in the shape of `x`.

    Examples:
        >>> jnp.signbit(jnp.array([-1.0, -0.0, 0.0]))
        Array([ True,  True, False], dtype=bool)
    """
    array = operand("signbit", x)
    refuse_complex("signbit", array)
    if dtypes.is_inexact(array.dtype):
        array = _bits(widened(array))
    return ops.lt(array, ops.constant(array, 0))


@composite
def _copysign(x: Array, y: Array) -> Array:
    return choose(ops.ne(signbit(x), signbit(y)), ops.neg(x), x)


def copysign(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Gives each element of one array the sign of the matching element of another.

    Args:
        x1: real numbers that supply the magnitudes.
        x2: real numbers that supply the signs. -0.0 counts as negative.

    Returns:
        Floats in the common shape of the two.

    Examples:
        >>> jnp.copysign(jnp.array([1, -2, 3]), jnp.array([-5.0, 5.0, -0.0]))
        Array([-1.,  2., -3.], dtype=float32)
    """
    x, y = elementwise("copysign", x1, x2, adjust=dtypes.to_inexact)
    refuse_complex("copysign", x, error=TypeError)
    return _copysign(x, y)


def nextafter(x: ArrayLike, y: ArrayLike, /) -> Array:
    """Returns the float that follows each element in a given direction.

    Args:
        x: the real numbers to start from.
        y: the numbers to step towards, which broadcast with `x`.

    Returns:
        The neighbours of `x` in the common floating dtype, or `y` where the two are equal.

    Examples:
        >>> int(jnp.nextafter(jnp.float32(2**24), jnp.inf)) - 2**24
        2
    """
    return ops.nextafter(*elementwise("nextafter", x, y, adjust=dtypes.to_inexact))


@composite
def _spacing(x: Array) -> Array:
    far = ops.filled(x.aval, dtypes.highest(x.dtype))
    outwards = choose(ops.lt(x, ops.constant(x, 0)), ops.neg(far), far)
    return strong(ops.sub(ops.nextafter(x, outwards), x))


def spacing(x: ArrayLike, /) -> Array:
    """Returns the step from each element to the next float that is further from zero."""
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
    """Computes `x1 * 2**x2`, rounded once. This is the inverse of `frexp`.

    Args:
        x1: the real mantissas.
        x2: the integer exponents, which broadcast with `x1`.

    Returns:
        Floats, which overflow only if the product itself does.

    Examples:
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
    """Splits each element into a mantissa and a power of two. This is the inverse of `ldexp`.

    Args:
        x: real numbers.

    Returns:
        Mantissas whose magnitude is from 0.5 up to but without 1, and int32 exponents. Zero,
        infinity and NaN are their own mantissas, with the exponent 0.

    Examples:
        >>> jnp.frexp(6.0)
        (Array(0.75, dtype=float32), Array(3, dtype=int32))
    """
    array = inexact("frexp", x)
    refuse_complex("frexp", array, error=TypeError)
    return _frexp(array)
