"""Maxima and minima, and where they are."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import by_value, manipulation
from jax._src.numpy.operands import operand, refuse_out, strong
from jax._src.numpy.reductions.common import Axis, axes_of, is_linear, kept, masked, scalar_initial
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType


def _extreme(
    function: str,
    a: ArrayLike,
    axis: Axis,
    out: None,
    keepdims: bool,
    initial: Any,
    where: Any,
    *,
    largest: bool,
) -> Array:
    refuse_out(function, out)
    x = strong(operand(function, a))
    axes = axes_of(x, axis)
    if initial is None and where is not None:
        raise ValueError(f"{function} has no identity, so `where` needs an `initial` value.")
    if initial is None and 0 in shapes.take(x.shape, axes):
        raise ValueError(f"zero-size array to reduction operation {function} which has no identity")
    if where is not None:
        x = masked(x, where, worst(x.dtype, largest))
    if x.size == 0:
        x = ops.stop_gradient(x)  # No element could take a share of it.
    result = (ops.reduce_max if largest else ops.reduce_min)(x, axes)
    if initial is not None:
        by_value.require_fit(1 if largest else -1, initial)
        start = by_value.saturated(scalar_initial(initial), x.dtype)
        result = (ops.max if largest else ops.min)(start, result)
    return kept(result, axes, keepdims)


def worst(dtype: DType, largest: bool) -> Any:
    """What no element loses to, in a search for the largest or for the smallest."""
    return dtypes.lowest(dtype) if largest else dtypes.highest(dtype)


def max(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
    *,
    out_sharding: Any = None,
    reduction_order: str | None = None,
) -> Array:
    """Returns the largest element, over all axes or some.

    `jnp.amax` is the same function. Elements that tie share the gradient equally. To compare two
    arrays elementwise, use `maximum`.

    Args:
        a: the array to search.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that takes part like an element. `where` and empty axes need it.
        where: a boolean mask of the elements to include, which broadcasts to `a`.
        out_sharding: how the result is sharded over a mesh with explicit axes.
        reduction_order: None or "linear". It has no effect, since any order gives the same maximum.

    Returns:
        The maxima, with the dtype of `a`. One NaN makes its maximum NaN, which `nanmax` avoids.

    Examples:
        >>> jnp.max(jnp.array([[1, 5], [7, 2]]), axis=1)
        Array([5, 7], dtype=int32)
        >>> jax.grad(jnp.max)(jnp.array([1.0, 3.0, 3.0]))
        Array([0. , 0.5, 0.5], dtype=float32)
    """
    is_linear(reduction_order)  # Any order gives the same maximum.
    result = _extreme("max", a, axis, out, keepdims, initial, where, largest=True)
    return ops.placed(result, out_sharding)


def min(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """Returns the smallest element, over all axes or some.

    `jnp.amin` is the same function. Elements that tie share the gradient equally. To compare two
    arrays elementwise, use `minimum`.

    Args:
        a: the array to search.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that takes part like an element. `where` and empty axes need it.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        The minima, with the dtype of `a`. One NaN makes its minimum NaN, which `nanmin` avoids.

    Examples:
        >>> x = jnp.array([4.0, -1.0, 2.0])
        >>> jnp.min(x)
        Array(-1., dtype=float32)
        >>> jnp.min(x, where=x > 0, initial=jnp.inf)
        Array(2., dtype=float32)
    """
    return _extreme("min", a, axis, out, keepdims, initial, where, largest=False)


def minmax(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | tuple[ArrayLike, ArrayLike] | None = None,
    where: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """Returns the smallest and the largest element together.

    Args:
        a: the array to search.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that takes part like an element, or a pair with one for each result.
            `where` and empty axes need it.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        The pair of `min` and `max`.

    Examples:
        >>> jnp.minmax(jnp.array([4, -1, 2]))
        (Array(-1, dtype=int32), Array(4, dtype=int32))
    """
    starts = initial if isinstance(initial, tuple) else (initial, initial)
    if len(starts) != 2:
        raise ValueError(f"minmax takes one `initial` value or a pair, got {len(starts)}.")
    return (
        _extreme("minmax", a, axis, out, keepdims, starts[0], where, largest=False),
        _extreme("minmax", a, axis, out, keepdims, starts[1], where, largest=True),
    )


def ptp(a: ArrayLike, axis: Axis = None, out: None = None, keepdims: bool = False) -> Array:
    """Returns the range of the values from peak to peak: the maximum less the minimum.

    Args:
        a: the array to search.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        The ranges, with the dtype of `a`. That of signed integers wraps around if it does not fit.

    Examples:
        >>> jnp.ptp(jnp.array([[1, 5, 3], [7, 7, 7]]), axis=1)
        Array([4, 0], dtype=int32)
    """
    refuse_out("ptp", out)
    low, high = minmax(operand("ptp", a), axis, keepdims=keepdims)
    return ops.sub(high, low)


def _position(
    find: Callable[..., Array], a: ArrayLike, axis: int | None, out: None, keepdims: Any
) -> Array:
    refuse_out(find.__name__, out)
    x = operand(find.__name__, a)
    index = find(*manipulation.along_axis(find.__name__, x, axis), int)
    return kept(index, axes_of(x, axis), keepdims)


def argmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """Returns the index of the largest element along an axis.

    Args:
        a: the array to search.
        axis: the axis to search along. By default, the index is into the flattened array. Must be
            static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        Integer indices. In a tie the first wins, and so does the first NaN if there is one.

    Examples:
        >>> logits = jnp.array([[0.1, 2.0, 0.3], [4.0, 4.0, 1.0]])
        >>> jnp.argmax(logits, axis=-1)
        Array([1, 0], dtype=int32)
    """
    return _position(ops.argmax, a, axis, out, keepdims)


def argmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """Returns the index of the smallest element along an axis.

    Args:
        a: the array to search.
        axis: the axis to search along. By default, the index is into the flattened array. Must be
            static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        Integer indices. In a tie the first wins, and so does the first NaN if there is one.

    Examples:
        The position of the element that is nearest to 5:

        >>> jnp.argmin(jnp.abs(jnp.array([1, 4, 9]) - 5))
        Array(1, dtype=int32)
    """
    return _position(ops.argmin, a, axis, out, keepdims)
