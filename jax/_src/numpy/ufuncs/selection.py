"""Choosing between elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import by_value
from jax._src.numpy.operands import (
    checked,
    elementwise,
    operand,
    promote,
    refuse_complex,
)
from jax._src.numpy.ufuncs.shortcuts import like_numpy
from jax._src.types import dtypes, shapes


def choose(condition: Array, x: Array | complex, y: Array | complex) -> Array:
    """`where` for arrays of one dtype, whose ranks need no check. One case may be a number."""
    if not isinstance(x, Array):
        assert isinstance(y, Array)
        x = ops.constant(y, x)
    if not isinstance(y, Array):
        y = ops.constant(x, y)
    shape = shapes.broadcast_shapes(condition.shape, x.shape, y.shape)
    if condition.shape:
        condition = ops.broadcast_to(condition, shape)
    return ops.select(condition, ops.broadcast_to(x, shape), ops.broadcast_to(y, shape))


def where(
    condition: ArrayLike,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    /,
    *,
    size: int | None = None,
    fill_value: Any = None,
) -> Any:
    """Takes each element from `x` where a condition holds, and otherwise from `y`.

    This replaces a Python `if` on values under `jit`. Both `x` and `y` are computed in full, so an
    infinite or NaN derivative on the side that is not chosen still makes the gradient NaN. Guard
    the input of that side with a second `where`.

    With a condition alone, this is `nonzero`.

    Args:
        condition: truth values. They broadcast with `x` and `y`.
        x: the values where the condition holds.
        y: the values where it does not.
        size: with a condition alone, the static number of indices to return, which `jit` needs.
        fill_value: with a condition alone, the index that pads them, by default 0.

    Returns:
        An array in the common dtype of `x` and `y`, or without them a tuple of index vectors.

    Examples:
        >>> jnp.where(jnp.array([True, False]), 1.0, jnp.array([5.0, 6.0]))
        Array([1., 6.], dtype=float32)

        A square root that is zero, with a gradient of zero, where `x` is not positive:

        >>> def safe_sqrt(x):
        ...     return jnp.where(x > 0, jnp.sqrt(jnp.where(x > 0, x, 1.0)), 0.0)
        >>> print(jax.grad(safe_sqrt)(0.0))
        0.0
    """
    if x is None and y is None:
        from jax._src.numpy import searching  # It is built on these functions.

        return searching.nonzero(operand("where", condition), size=size, fill_value=fill_value)
    if size is not None or fill_value is not None:
        raise ValueError("where takes `size` and `fill_value` only with a condition alone.")
    return _where(operand("where", condition), checked("where", x, 1), checked("where", y, 2))


@composite
def _where(condition: Array, x: ArrayLike, y: ArrayLike) -> Array:
    mask = ops.convert(condition, dtypes.bool_)
    return choose(mask, *promote("where", x, y))


@like_numpy
def maximum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Returns the larger of each pair of elements.

    Where the two are equal, each gets half of the gradient. For the largest element of one array,
    use `max`.

    Args:
        x1: the first of each pair.
        x2: the second of each pair, which broadcasts with `x1`.

    Returns:
        The larger elements, or NaN where either is NaN. `fmax` ignores NaN.

    Examples:
        >>> jnp.maximum(jnp.array([-1.0, 2.0, jnp.nan]), 0.0)
        Array([ 0.,  2., nan], dtype=float32)
    """
    by_value.require_fit(1, x1, x2)
    return ops.max(*by_value.ordered("maximum", x1, x2))


@like_numpy
def minimum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Returns the smaller of each pair of elements.

    Where the two are equal, each gets half of the gradient. For the smallest element of one array,
    use `min`.

    Args:
        x1: the first of each pair.
        x2: the second of each pair, which broadcasts with `x1`.

    Returns:
        The smaller elements, or NaN where either is NaN. `fmin` ignores NaN.

    Examples:
        >>> jnp.minimum(jnp.array([1, 5, 3]), jnp.array([4, 2, 3]))
        Array([1, 2, 3], dtype=int32)
    """
    by_value.require_fit(-1, x1, x2)
    return ops.min(*by_value.ordered("minimum", x1, x2))


@composite
def _better_number(x: Array, y: Array, *, is_better: Callable[[Array, Array], Array]) -> Array:
    return choose(ops.bitwise_or(is_better(x, y), ops.ne(y, y)), x, y)


def fmax(x1: ArrayLike, x2: ArrayLike) -> Array:
    """Returns the larger of each pair of elements, and ignores NaN.

    Args:
        x1: the first of each pair.
        x2: the second of each pair, which broadcasts with `x1`.

    Returns:
        The larger elements. The result is NaN only where both are.

    Examples:
        >>> jnp.fmax(jnp.array([-1.0, 2.0, jnp.nan]), 0.0)
        Array([0., 2., 0.], dtype=float32)
    """
    by_value.require_fit(1, x1, x2)
    return _better_number(*by_value.ordered("fmax", x1, x2), is_better=ops.gt)


def fmin(x1: ArrayLike, x2: ArrayLike) -> Array:
    """Returns the smaller of each pair of elements, and ignores NaN.

    Args:
        x1: the first of each pair.
        x2: the second of each pair, which broadcasts with `x1`.

    Returns:
        The smaller elements. The result is NaN only where both are.

    Examples:
        >>> jnp.fmin(jnp.array([-1.0, 2.0, jnp.nan]), 0.0)
        Array([-1.,  0.,  0.], dtype=float32)
    """
    by_value.require_fit(-1, x1, x2)
    return _better_number(*by_value.ordered("fmin", x1, x2), is_better=ops.lt)


def clip(arr: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """Limits the elements of an array to an interval.

    The derivative by `arr` is 1 inside the interval, 0 outside it, and 0.5 exactly at a bound. An
    integer bound that the result's dtype cannot hold counts as the nearest that it can.

    Args:
        arr: real numbers. NaN stays NaN.
        min: the lower bound, which broadcasts with `arr`, or None for no bound.
        max: the upper bound, or None. It is applied last, so it wins where it is below `min`.

    Returns:
        `minimum(maximum(arr, min), max)`.

    Examples:
        >>> jnp.clip(jnp.array([-2.0, 0.5, 3.0]), 0, 1)
        Array([0. , 0.5, 1. ], dtype=float32)
        >>> jnp.clip(jnp.array([0, 200], jnp.uint8), 5, 300)
        Array([  5, 200], dtype=uint8)
    """
    bounds = [
        (limit, bound) for limit, bound in [(ops.max, min), (ops.min, max)] if bound is not None
    ]
    by_value.require_fit(1, arr, min)
    by_value.require_fit(-1, arr, max)
    x, *values = by_value.ordered("clip", arr, *[bound for _, bound in bounds])
    refuse_complex("clip", x)
    for (limit, _), value in zip(bounds, values, strict=True):
        x = limit(value, x)
    return x


@composite
def _step(x: Array, at_zero: Array) -> Array:
    zero = ops.constant(x, 0)
    away = choose(ops.ne(x, x), np.nan, ops.convert(ops.gt(x, zero), x.dtype))
    return choose(ops.eq(x, zero), at_zero, away)


def heaviside(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes the step function, which is 0 for negative numbers and 1 for positive ones.

    Args:
        x1: real numbers. NaN stays NaN.
        x2: the value where `x1` is zero.

    Returns:
        The steps, as floats.

    Examples:
        >>> jnp.heaviside(jnp.array([-3.0, 0.0, 2.0]), 0.5)
        Array([0. , 0.5, 1. ], dtype=float32)
    """
    x, at_zero = elementwise("heaviside", x1, x2, adjust=dtypes.to_inexact)
    refuse_complex("heaviside", x, error=TypeError)
    return _step(x, at_zero)
