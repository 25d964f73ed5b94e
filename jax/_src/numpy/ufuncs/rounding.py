"""Rounding."""

from __future__ import annotations

import math

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy.operands import (
    floating,
    inexact,
    operand,
    refuse_out,
    static_integer,
    widened,
)
from jax._src.numpy.ufuncs.division import divmod
from jax._src.numpy.ufuncs.floats import copysign, isinf
from jax._src.numpy.ufuncs.selection import choose
from jax._src.numpy.ufuncs.shortcuts import like_numpy
from jax._src.types import dtypes


@like_numpy
def floor(x: ArrayLike, /) -> Array:
    """Rounds each element down to a whole number.

    Args:
        x: real numbers. Integers are returned as they are.

    Returns:
        An array with the dtype of `x`, so floats stay floats. Its derivative is zero everywhere.

    Examples:
        >>> jnp.floor(jnp.array([-1.5, 0.5, 2.0]))
        Array([-2.,  0.,  2.], dtype=float32)
    """
    array = operand("floor", x)
    return ops.floor(array) if dtypes.is_inexact(array.dtype) else array


@like_numpy
def ceil(x: ArrayLike, /) -> Array:
    """Rounds each element up to a whole number.

    Args:
        x: real numbers. Integers are returned as they are.

    Returns:
        An array with the dtype of `x`, so floats stay floats. Its derivative is zero everywhere.

    Examples:
        >>> jnp.ceil(jnp.array([-1.5, 0.5, 2.0]))
        Array([-1.,  1.,  2.], dtype=float32)
    """
    array = operand("ceil", x)
    return ops.ceil(array) if dtypes.is_inexact(array.dtype) else array


def trunc(x: ArrayLike) -> Array:
    """Rounds each element towards zero, by dropping its fraction.

    Args:
        x: real numbers. Integers are returned as they are.

    Returns:
        An array with the dtype of `x`.

    Examples:
        >>> jnp.trunc(jnp.array([-1.75, 1.75]))
        Array([-1.,  1.], dtype=float32)
    """
    array = operand("trunc", x)
    if not dtypes.is_inexact(array.dtype):
        return array
    return choose(ops.lt(array, ops.constant(array, 0)), ops.ceil(array), ops.floor(array))


def rint(x: ArrayLike, /) -> Array:
    """Rounds each element to the nearest whole number, and in a tie to the even one.

    Args:
        x: real or complex numbers.

    Returns:
        Whole numbers, which unlike those of `round` are floating also for integers.

    Examples:
        >>> jnp.rint(jnp.array([0.5, 1.5, 2.5, 2.6]))
        Array([0., 2., 2., 3.], dtype=float32)
    """
    return round(floating("rint", x))


@composite
def _modf(x: Array) -> tuple[Array, Array]:
    whole = trunc(x)
    return copysign(choose(isinf(x), 0, ops.sub(x, whole)), x), whole


def modf(x: ArrayLike, /, out: None = None) -> tuple[Array, Array]:
    """Splits each element into its fractional and its whole part.

    Args:
        x: real numbers.
        out: must be None, since arrays are immutable.

    Returns:
        The fractions and the whole parts. Both are floats with the sign of `x`.

    Examples:
        >>> fraction, whole = jnp.modf(jnp.array([2.5, -1.25]))
        >>> fraction
        Array([ 0.5 , -0.25], dtype=float32)
        >>> whole
        Array([ 2., -1.], dtype=float32)
    """
    refuse_out("modf", out)
    return _modf(inexact("modf", x))


def _to_even(x: Array) -> Array:
    return ops.round(x, ops.RoundingMethod.TO_NEAREST_EVEN)


@composite
def _round_floats(x: Array, scale: Array, *, enlarge: bool) -> Array:
    there, back = (ops.mul, ops.div) if enlarge else (ops.div, ops.mul)
    scaled = _to_even(there(widened(x), scale))
    rounded = choose(ops.eq(scaled, ops.constant(scaled, 0)), scaled, back(scaled, scale))
    # What overflows when it is scaled has no digits that far down.
    return choose(ops.is_finite(scaled), ops.convert_like(rounded, x), ops.stop_gradient(x))


@composite
def _round_integers(x: Array, *, unit: int) -> Array:
    if unit > dtypes.highest(x.dtype):
        return ops.filled(x.aval, 0)
    quotient, rest = divmod(x, ops.constant(x, unit))
    # One more decides a tie, and nothing else, in favour of an even quotient.
    rest = ops.add(rest, ops.bitwise_and(quotient, ops.constant(x, 1)))
    goes_up = ops.gt(rest, ops.constant(x, unit // 2))
    return ops.mul(ops.add(quotient, ops.convert_like(goes_up, x)), ops.constant(x, unit))


def round(a: ArrayLike, decimals: int = 0, out: None = None) -> Array:
    """Rounds to a number of decimals, with ties going to the even neighbour.

    `jnp.around` is the same function. The derivative is zero everywhere.

    Args:
        a: the numbers to round. The parts of a complex one are rounded separately.
        decimals: the digits to keep after the point. A negative number rounds to tens, hundreds and
            so on. Must be static under `jit`.
        out: must be None, since arrays are immutable.

    Returns:
        An array with the dtype of `a`.

    Examples:
        >>> jnp.round(jnp.array([0.5, 1.5, 2.25]))
        Array([0., 2., 2.], dtype=float32)
        >>> jnp.round(jnp.array([149, 150, 250]), -2)
        Array([100, 200, 200], dtype=int32)
    """
    refuse_out("round", out)
    x, decimals = operand("round", a), static_integer(decimals, "The `decimals` of `jnp.round`")
    if dtypes.kind(x.dtype) == "c":
        return ops.make_complex(round(ops.real(x), decimals), round(ops.imag(x), decimals))
    if not dtypes.is_inexact(x.dtype):
        return x if decimals >= 0 else _round_integers(x, unit=10 ** min(-decimals, 20))
    if decimals == 0:
        return _to_even(x)
    working = dtypes.accumulator(x.dtype)
    in_range = abs(decimals) <= math.log10(dtypes.finfo(working).max)
    scale = ops.convert(10.0 ** abs(decimals) if in_range else np.inf, working, True)
    return _round_floats(x, scale, enlarge=decimals > 0)
