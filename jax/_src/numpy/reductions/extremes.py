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
    """The maximum over `axis`. NaN wins, and elements that tie share the gradient.

    `initial` takes part like an element. `where` and empty axes need it.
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
    """The minimum over `axis`. The arguments are those of `max`."""
    return _extreme("min", a, axis, out, keepdims, initial, where, largest=False)


def minmax(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | tuple[ArrayLike, ArrayLike] | None = None,
    where: ArrayLike | None = None,
) -> tuple[Array, Array]:
    """`min` and `max` together. `initial` is one value for both, or a pair."""
    starts = initial if isinstance(initial, tuple) else (initial, initial)
    if len(starts) != 2:
        raise ValueError(f"minmax takes one `initial` value or a pair, got {len(starts)}.")
    return (
        _extreme("minmax", a, axis, out, keepdims, starts[0], where, largest=False),
        _extreme("minmax", a, axis, out, keepdims, starts[1], where, largest=True),
    )


def ptp(a: ArrayLike, axis: Axis = None, out: None = None, keepdims: bool = False) -> Array:
    """The maximum less the minimum."""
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
    """The index of the first maximum along `axis`, or in the flattened array."""
    return _position(ops.argmax, a, axis, out, keepdims)


def argmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """The index of the first minimum along `axis`, or in the flattened array."""
    return _position(ops.argmin, a, axis, out, keepdims)
