"""NumPy's shorthands for flipping and turning an array."""

from __future__ import annotations

import operator
from collections.abc import Sequence

from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.manipulation import flip, moveaxis, swapaxes
from jax._src.numpy.operands import operand, whole_number
from jax._src.types import shapes


def flipud(m: ArrayLike) -> Array:
    """Turns an array upside down, by reversing its first axis.

    Args:
        m: an array with at least one axis.

    Returns:
        `m[::-1]`.

    Examples:
        >>> jnp.flipud(jnp.array([[1, 2], [3, 4]]))
        Array([[3, 4],
               [1, 2]], dtype=int32)
    """
    return flip(operand("flipud", m), 0)


def fliplr(m: ArrayLike) -> Array:
    """Mirrors an array from left to right, by reversing its second axis.

    Args:
        m: an array with at least two axes.

    Returns:
        `m[:, ::-1]`.

    Examples:
        >>> jnp.fliplr(jnp.array([[1, 2], [3, 4]]))
        Array([[2, 1],
               [4, 3]], dtype=int32)
    """
    return flip(operand("fliplr", m), 1)


def rot90(m: ArrayLike, k: int = 1, axes: Sequence[int] = (0, 1)) -> Array:
    """Turns an array by right angles, by default counterclockwise as it is printed.

    Args:
        m: an array with at least two axes.
        k: the number of quarter turns, which may be negative. Must be static under `jit`.
        axes: the plane to turn in, from the first of the two axes towards the second. Must be
            static under `jit`.

    Returns:
        The turned array. For an odd `k`, the two axes have exchanged their lengths.

    Examples:
        >>> jnp.rot90(jnp.array([[1, 2], [3, 4]]))
        Array([[2, 4],
               [1, 3]], dtype=int32)
    """
    x = operand("rot90", m)
    if len(axes) != 2:
        raise ValueError(f"rot90 needs two axes, got {axes}.")
    first, second = shapes.as_axes(axes, x.ndim)
    turns = whole_number(k, "The `k` of `jnp.rot90`") % 4
    if turns % 2:
        return swapaxes(flip(x, second if turns == 1 else first), first, second)
    return flip(x, (first, second)) if turns else x


def rollaxis(a: ArrayLike, axis: int, start: int = 0) -> Array:
    """Moves one axis so that it lies before another. `moveaxis` is easier to use.

    Args:
        a: the array whose axis is moved.
        axis: the axis to move.
        start: the present position of the axis that it is to precede.

    Returns:
        An array with the elements of `a` and its axes reordered.

    Examples:
        >>> jnp.rollaxis(jnp.zeros((2, 3, 4)), 2).shape
        (4, 2, 3)
    """
    x = operand("rollaxis", a)
    axis, start = shapes.as_axis(axis, x.ndim), operator.index(start)
    if not -x.ndim <= start <= x.ndim:
        raise ValueError(f"rollaxis needs a start between {-x.ndim} and {x.ndim}, got {start}.")
    start += x.ndim * (start < 0)
    return moveaxis(x, axis, start - (start > axis))
