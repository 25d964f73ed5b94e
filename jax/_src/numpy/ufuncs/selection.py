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
    """Takes each element from `x` where `condition` holds, and otherwise from `y`.

    With a condition alone it is `nonzero`, which explains `size` and `fill_value`.

    >>> jnp.where(jnp.array([True, False]), 1.0, jnp.array([5.0, 6.0]))
    Array([1., 6.], dtype=float32)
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
    """The larger of each pair. NaN wins."""
    by_value.require_fit(1, x1, x2)
    return ops.max(*by_value.ordered("maximum", x1, x2))


@like_numpy
def minimum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The smaller of each pair. NaN wins."""
    by_value.require_fit(-1, x1, x2)
    return ops.min(*by_value.ordered("minimum", x1, x2))


@composite
def _better_number(x: Array, y: Array, *, is_better: Callable[[Array, Array], Array]) -> Array:
    return choose(ops.bitwise_or(is_better(x, y), ops.ne(y, y)), x, y)


def fmax(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The larger of each pair. NaN loses."""
    by_value.require_fit(1, x1, x2)
    return _better_number(*by_value.ordered("fmax", x1, x2), is_better=ops.gt)


def fmin(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The smaller of each pair. NaN loses."""
    by_value.require_fit(-1, x1, x2)
    return _better_number(*by_value.ordered("fmin", x1, x2), is_better=ops.lt)


def clip(arr: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """Raises elements to `min`, and then lowers them to `max`.

    An integer bound that the result's dtype cannot hold counts as the nearest that it can.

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
    """0 where `x1` is negative, 1 where it is positive, and `x2` where it is zero."""
    x, at_zero = elementwise("heaviside", x1, x2, adjust=dtypes.to_inexact)
    refuse_complex("heaviside", x, error=TypeError)
    return _step(x, at_zero)
