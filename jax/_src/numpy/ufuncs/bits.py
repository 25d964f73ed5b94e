"""Operations on bits and on truth values."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import by_value
from jax._src.numpy.operands import elementwise, operand, promote, same_rank, to_number
from jax._src.numpy.ufuncs.selection import choose
from jax._src.numpy.ufuncs.shortcuts import like_numpy
from jax._src.types import dtypes


@like_numpy
def bitwise_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes the bitwise "and" of each pair of elements, as `x1 & x2` does.

    Args:
        x1: integers or booleans.
        x2: integers or booleans that broadcast with `x1`.

    Returns:
        The bits that are set in both, in the common dtype.

    Examples:
        >>> jnp.bitwise_and(jnp.array([0b1100, 0b0111]), 0b0110)
        Array([4, 6], dtype=int32)
    """
    return ops.bitwise_and(*elementwise("bitwise_and", x1, x2))


@like_numpy
def bitwise_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes the bitwise "or" of each pair of elements, as `x1 | x2` does.

    Args:
        x1: integers or booleans.
        x2: integers or booleans that broadcast with `x1`.

    Returns:
        The bits that are set in either, in the common dtype.

    Examples:
        >>> jnp.bitwise_or(jnp.array([0b100, 0b101]), 0b001)
        Array([5, 5], dtype=int32)
    """
    return ops.bitwise_or(*elementwise("bitwise_or", x1, x2))


@like_numpy
def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes the bitwise "exclusive or" of each pair of elements, as `x1 ^ x2` does.

    Args:
        x1: integers or booleans.
        x2: integers or booleans that broadcast with `x1`.

    Returns:
        The bits in which the two differ, in the common dtype.

    Examples:
        >>> jnp.bitwise_xor(jnp.array([0b100, 0b101]), 0b001)
        Array([5, 4], dtype=int32)
    """
    return ops.bitwise_xor(*elementwise("bitwise_xor", x1, x2))


@like_numpy
def invert(x: ArrayLike, /) -> Array:
    """Flips every bit of each element, as `~x` does.

    `jnp.bitwise_not` and `jnp.bitwise_invert` are the same function.

    Args:
        x: integers or booleans.

    Returns:
        An array with the dtype of `x`. For a signed integer, it is `-x - 1`.

    Examples:
        >>> jnp.invert(jnp.array([True, False]))
        Array([False,  True], dtype=bool)
        >>> jnp.invert(jnp.array([0, 5]))
        Array([-1, -6], dtype=int32)
    """
    return ops.bitwise_not(operand("invert", x))


def _shift(
    function: str, x1: ArrayLike, x2: ArrayLike, shift: Callable[[Array, Array], Array]
) -> Array:
    given = by_value.taken(function, x1, x2)
    if not by_value.would_wrap(given):
        return shift(*elementwise(function, *given, adjust=to_number))
    common, x = by_value.common_type(given), by_value.exact_array(given[0])
    if dtypes.bits(x.dtype) < dtypes.bits(common.dtype) or not dtypes.is_integer(common.dtype):
        x = ops.convert(x, common.dtype)
    # A negative amount shifts all bits out, as a large one does.
    ((is_negative, amount),) = by_value.signs_and_magnitudes(function, given[1])
    amount = choose(is_negative, dtypes.bits(x.dtype), by_value.saturated(amount, x.dtype))
    return ops.convert(shift(*same_rank(function, [x, amount])), *common)


def left_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Shifts the bits of each integer to the left, as `x1 << x2` does.

    Args:
        x1: the integers to shift.
        x2: the number of places. One that is negative, or at least the width, shifts all bits out.

    Returns:
        `x1 * 2**x2`, without the bits that overflow.

    Examples:
        >>> jnp.left_shift(1, jnp.arange(4))
        Array([1, 2, 4, 8], dtype=int32)
    """
    return _shift("left_shift", x1, x2, ops.shift_left)


def _shift_right(x: Array, amount: Array) -> Array:
    is_signed = dtypes.kind(x.dtype) != "u"
    return (ops.shift_right_arithmetic if is_signed else ops.shift_right_logical)(x, amount)


def right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Shifts the bits of each integer to the right, as `x1 >> x2` does.

    Args:
        x1: the integers to shift.
        x2: the number of places. One that is negative, or at least the width, shifts all bits out.

    Returns:
        `x1 // 2**x2`. A signed integer keeps its sign.

    Examples:
        >>> jnp.right_shift(jnp.array([20, -20, -1]), 2)
        Array([ 5, -5, -1], dtype=int32)
    """
    return _shift("right_shift", x1, x2, _shift_right)


def bitwise_count(x: ArrayLike, /) -> Array:
    """Counts the bits that are set in the magnitude of each integer.

    Args:
        x: integers or booleans.

    Returns:
        The counts, as uint8.

    Examples:
        >>> jnp.bitwise_count(jnp.array([0, 7, -8]))
        Array([0, 3, 1], dtype=uint8)
    """
    (array,) = promote("bitwise_count", x, adjust=to_number)
    magnitude = ops.abs(array) if dtypes.kind(array.dtype) == "i" else array
    return ops.convert(ops.population_count(magnitude), np.dtype(np.uint8))


def _truths(function: str, *values: ArrayLike) -> Any:
    return same_rank(function, [ops.convert(operand(function, x), dtypes.bool_) for x in values])


@like_numpy
def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether both operands are true.

    Use this or `&` in place of Python's `and`, which works neither elementwise nor under `jit`.

    Args:
        x1: truth values. Any number other than zero counts as true.
        x2: truth values that broadcast with `x1`.

    Returns:
        Booleans, whatever the dtypes of the operands.

    Examples:
        >>> x = jnp.arange(4)
        >>> jnp.logical_and(x > 0, x < 3)
        Array([False,  True,  True, False], dtype=bool)
    """
    return ops.bitwise_and(*_truths("logical_and", x1, x2))


@like_numpy
def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether at least one operand is true.

    Use this or `|` in place of Python's `or`, which works neither elementwise nor under `jit`.

    Args:
        x1: truth values. Any number other than zero counts as true.
        x2: truth values that broadcast with `x1`.

    Returns:
        Booleans, whatever the dtypes of the operands.

    Examples:
        >>> x = jnp.arange(4)
        >>> jnp.logical_or(x < 1, x > 2)
        Array([ True, False, False,  True], dtype=bool)
    """
    return ops.bitwise_or(*_truths("logical_or", x1, x2))


def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Tests elementwise whether exactly one operand is true.

    Args:
        x1: truth values. Any number other than zero counts as true.
        x2: truth values that broadcast with `x1`.

    Returns:
        Booleans, whatever the dtypes of the operands.

    Examples:
        >>> jnp.logical_xor(jnp.array([0, 0, 5]), jnp.array([0, 1, 2]))
        Array([False,  True, False], dtype=bool)
    """
    return ops.bitwise_xor(*_truths("logical_xor", x1, x2))


@like_numpy
def logical_not(x: ArrayLike, /) -> Array:
    """Tests whether each element is false or zero.

    Args:
        x: truth values or numbers. Unlike `~x`, this does not flip the bits of an integer.

    Returns:
        Booleans in the shape of `x`.

    Examples:
        >>> jnp.logical_not(jnp.array([0, 1, 2]))
        Array([ True, False, False], dtype=bool)
    """
    return ops.bitwise_not(*_truths("logical_not", x))
