"""Integrals of sampled functions."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.matrices import choose
from jax._src.numpy import creation, operands
from jax._src.types import dtypes, shapes


def _samples(function: str, y: Any, x: Any, dx: Any, axis: int) -> tuple[Array, Array, int]:
    """`y`, the widths of its intervals or one scalar for all, and the axis."""
    y = creation.asarray(y)
    axis = shapes.as_axis(axis, y.ndim)
    if y.shape[axis] < 1:
        raise ValueError(f"{function} needs at least one sample, got the shape {y.shape}.")
    if x is None:
        y, dx = matrices.inexact(function, y, dx)
        if dx.ndim:
            raise ValueError(f"{function} needs a scalar `dx`, got {dx.shape}. Pass `x` instead.")
        return y, dx, axis
    x = given = creation.asarray(x)
    if x.ndim == 1:
        x = ops.expand_dims(x, shapes.other_axes(y.ndim, [axis]))
    fits = x.ndim == y.ndim and x.shape[axis] == y.shape[axis]
    if not fits or shapes.try_broadcast([x.shape, y.shape]) is None:
        raise ValueError(
            f"{function} needs `x` to be a vector of {y.shape[axis]} points, or shaped like `y`, "
            f"which is {y.shape}. It got {given.shape}."
        )
    y, widths = matrices.inexact(function, y, _widths(x, axis=axis))
    return y, widths, axis


@composite
def _widths(x: Array, *, axis: int) -> Array:
    """Integers, such as timestamps, are subtracted before they are rounded."""
    left, right = ops.slice_in_dim(x, 0, -1, axis=axis), ops.slice_in_dim(x, 1, None, axis=axis)
    if not dtypes.is_integer(x.dtype):
        return right - left
    left, right, is_rising = ops.min(left, right), ops.max(left, right), left <= right
    distance = (right - left).view(f"uint{8 * x.dtype.itemsize}")
    width = ops.convert(distance, dtypes.default("f"), True)
    return choose(is_rising, width, -width)


def cumulative_trapezoid(
    y: ArrayLike,
    x: ArrayLike | None = None,
    dx: ArrayLike = 1.0,
    axis: int = -1,
    initial: float | None = None,
) -> Array:
    """The running integral of the samples `y` along `axis`, by the trapezoidal rule.

    Args:
      y: the samples.
      x: the points, as a vector or shaped like `y`. Without it, they are `dx` apart.
      dx: the distance between two points, if `x` is None.
      axis: the axis to integrate along.
      initial: 0 puts a zero first, so that the result is as long as `y`.

    >>> jax.scipy.integrate.cumulative_trapezoid(jnp.array([1.0, 3.0, 5.0]), initial=0)
    Array([0., 2., 6.], dtype=float32)
    """
    matrices.check_choice("cumulative_trapezoid", "initial", initial, (None, 0))
    y, widths, axis = _samples("cumulative_trapezoid", y, x, dx, axis)
    return _running(y, widths, axis=axis, from_zero=initial is not None)


@composite
def _running(y: Array, widths: Array, *, axis: int, from_zero: bool) -> Array:
    wide = operands.widened(y)
    sums = ops.slice_in_dim(wide, 0, -1, axis=axis) + ops.slice_in_dim(wide, 1, None, axis=axis)
    result = ops.convert(ops.cumsum(sums * (operands.widened(widths) / 2), axis), y.dtype)
    padding = shapes.replaced([(0, 0, 0)] * y.ndim, axis, (1, 0, 0))
    return ops.pad(result, ops.constant(result, 0), padding) if from_zero else result


def simpson(
    y: ArrayLike, x: ArrayLike | None = None, *, dx: ArrayLike = 1.0, axis: int = -1
) -> Array:
    """The integral of the samples `y` along `axis`, by a parabola over each two intervals.

    An interval that is left over at the end gets the parabola through the last three samples.

    Args:
      y: the samples.
      x: the points, as a vector or shaped like `y`. Without it, they are `dx` apart.
      dx: the distance between two points, if `x` is None.
      axis: the axis to integrate along.

    >>> jax.scipy.integrate.simpson(jnp.array([0.0, 9.0, 36.0]), dx=3.0)
    Array(72., dtype=float32)
    """
    y, widths, axis = _samples("simpson", y, x, dx, axis)
    return _simpson(y, widths, axis=axis)


def _ratio(x: Array, y: Array) -> Array:
    """Zero where repeated points leave it open."""
    return choose(y == 0, 0, x / choose(y == 0, 1, y))


def _parabolas(y: Array, widths: Array, end: int, axis: int) -> Array:
    """The integral over the first `end` intervals, an even number."""
    if widths.ndim == 0:
        inner = ops.slice_in_dim(y, 1, end, axis=axis)
        is_middle = (matrices.positions(inner, axis) & 1) == 0
        first, last = (ops.index_in_dim(y, i, axis, keepdims=False) for i in (0, end))
        return (first + choose(is_middle, 4 * inner, 2 * inner).sum(axis) + last) * (widths / 3)
    first, middle, last = (ops.slice_in_dim(y, i, end - 1 + i, 2, axis) for i in range(3))
    left, right = (ops.slice_in_dim(widths, i, end - 1 + i, 2, axis) for i in range(2))
    both = left + right
    weighted = (
        first * (2 - _ratio(right, left))
        + middle * (_ratio(both, left) * _ratio(both, right))
        + last * (2 - _ratio(left, right))
    )
    return (weighted * (both / 6)).sum(axis)


@composite
def _simpson(y: Array, widths: Array, *, axis: int) -> Array:
    dtype, count = y.dtype, y.shape[axis]
    y, widths = operands.widened(y), operands.widened(widths)

    def one(x: Array, index: int) -> Array:
        return ops.index_in_dim(x, index, axis, keepdims=False) if x.ndim else x

    if count <= 2:
        width = widths.sum(axis) if widths.ndim else widths * (count - 1)
        return ops.convert(width * (one(y, 0) + one(y, -1)) / 2, dtype)
    total = _parabolas(y, widths, count - 1 - (count % 2 == 0), axis)
    if count % 2 == 0:
        left, right = one(widths, -2), one(widths, -1)
        share, growth = _ratio(right, left + right), _ratio(right, left)
        weighted = (
            one(y, -1) * (3 - share) + one(y, -2) * (3 + growth) - one(y, -3) * (share * growth)
        )
        total += weighted * (right / 6)
    return ops.convert(total, dtype)
