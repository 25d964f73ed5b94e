"""Sorting along an axis."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy.manipulation import along_axis, unstack
from jax._src.numpy.operands import operand, static_integer
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_known_below
from jax._src.types.dtypes import DType, DTypeLike


def _refuse_numpy_options(function: str, kind: Any, order: Any) -> None:
    if kind is not None:
        raise TypeError(f"{function} takes no `kind`. Use `stable=True` or `stable=False`.")
    if order is not None:
        raise TypeError(f"{function} takes no `order`, since arrays have no fields.")


def sort(
    a: ArrayLike,
    axis: int | None = -1,
    *,
    kind: None = None,
    order: None = None,
    stable: bool = True,
    descending: bool = False,
) -> Array:
    """Returns the elements of an array in sorted order along an axis.

    NaN counts as the largest. Complex numbers are ordered by their real parts, and then by their
    imaginary ones. Unlike in NumPy, the method `x.sort()` also returns a new array.

    Args:
        a: the array to sort.
        axis: the axis to sort along, or None for the flattened array. Must be static under `jit`.
        kind: must be None. Use `stable` in its place.
        order: must be None, since arrays have no named fields.
        stable: whether elements that compare equal keep their order.
        descending: whether the largest comes first.

    Returns:
        A sorted array with the dtype of `a`.

    Examples:
        >>> x = jnp.array([3.0, jnp.nan, 1.0])
        >>> jnp.sort(x)
        Array([ 1.,  3., nan], dtype=float32)
        >>> jnp.sort(x, descending=True)
        Array([nan,  3.,  1.], dtype=float32)
    """
    _refuse_numpy_options("sort", kind, order)
    x, axis = along_axis("sort", a, axis)
    result = ops.sort(x, axis, stable)
    return ops.rev(result, [axis]) if descending else result


def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    *,
    kind: None = None,
    order: None = None,
    stable: bool = True,
    descending: bool = False,
    dtype: DTypeLike | None = None,
) -> Array:
    """Returns the indices that would sort an array along an axis.

    Equal elements keep their order, also with `descending`. NaN counts as the largest.

    Args:
        a: the array whose order is wanted.
        axis: the axis to sort along, or None for the flattened array. Must be static under `jit`.
        kind: must be None. Use `stable` in its place.
        order: must be None, since arrays have no named fields.
        stable: has no effect, since this sort is always stable.
        descending: whether the index of the largest comes first.
        dtype: the integer dtype of the result.

    Returns:
        Indices for `take_along_axis`, or for a vector for plain indexing.

    Examples:
        >>> x = jnp.array([30, 10, 20])
        >>> jnp.argsort(x)
        Array([1, 2, 0], dtype=int32)
        >>> x[jnp.argsort(x)]
        Array([10, 20, 30], dtype=int32)
    """
    _refuse_numpy_options("argsort", kind, order)
    x, axis = along_axis("argsort", a, axis)
    dtype = dtypes.default("i") if dtype is None else dtypes.requested(dtype, "argsort")
    if not dtypes.is_integer(dtype) or is_known_below(dtypes.highest(dtype), x.shape[axis] - 1):
        raise ValueError(f"argsort: {dtype} cannot hold the indices of {x.shape[axis]} elements.")
    return _argsort(x, axis=axis, dtype=dtype, descending=bool(descending))


@composite
def _argsort(x: Array, *, axis: int, dtype: DType, descending: bool) -> Array:
    positions = ops.broadcasted_iota(dtype, x.shape, axis)
    if not descending:
        return ops.sort_key_val(x, positions, axis)[1]
    backwards = ops.sort_key_val(ops.rev(x, [axis]), ops.rev(positions, [axis]), axis)
    return ops.rev(backwards[1], [axis])


def sort_complex(a: ArrayLike) -> Array:
    """Sorts along the last axis, by real and then imaginary part, into a complex array."""
    x = sort(operand("sort_complex", a))
    is_wide = dtypes.to_real(dtypes.to_inexact(x.dtype)) == dtypes.float64
    return ops.convert(x, dtypes.complex128 if is_wide else dtypes.complex64)


def lexsort(keys: Sequence[ArrayLike] | Array, axis: int = -1, *, batch_size: int = 16) -> Array:
    """Returns the indices that sort by several keys, of which the last counts most.

    Args:
        keys: arrays of one shape. Ties in the last are decided by the one before it, and so on.
        axis: the axis to sort along. Must be static under `jit`.
        batch_size: how many keys each pass compares. It does not affect the result.

    Returns:
        Indices in the shape of one key.

    Examples:
        >>> day, month = jnp.array([2, 1, 0]), jnp.array([5, 5, 9])
        >>> jnp.lexsort([day, month])
        Array([1, 0, 2], dtype=int32)
    """
    is_stacked = isinstance(keys, Array | np.ndarray) or hasattr(keys, "__jax_array__")
    arrays = [operand("lexsort", key) for key in (unstack(keys) if is_stacked else keys)]  # type: ignore[arg-type]
    if not arrays:
        raise TypeError("lexsort needs at least one key.")
    if len({key.shape for key in arrays}) > 1:
        raise ValueError(f"lexsort needs keys of one shape, got {[key.shape for key in arrays]}.")
    if (batch_size := operator.index(batch_size)) < 1:
        raise ValueError(f"lexsort needs a positive batch_size, got {batch_size}.")
    if arrays[0].ndim == 0:
        return ops.full((), 0, int)
    return _lexsort(arrays, axis=shapes.as_axis(axis, arrays[0].ndim), batch_size=batch_size)


@composite
def _lexsort(arrays: list[Array], *, axis: int, batch_size: int) -> Array:
    order = ops.broadcasted_iota(int, arrays[0].shape, axis)
    for start in range(0, len(arrays) if order.size else 0, batch_size):
        batch = [ops.stop_gradient(key) for key in arrays[start : start + batch_size][::-1]]
        if start:
            batch = [ops.gather_along(key, order, axis) for key in batch]
        order = ops.sort([*batch, order], axis, num_keys=len(batch))[-1]
    return order


def _split_after(x: Array, kth: Any, axis: int) -> list[Array]:
    if isinstance(kth, Sequence) or np.ndim(kth):
        raise TypeError("A partition takes one integer as `kth`. For several, sort the array.")
    extent, kth = x.shape[axis], static_integer(kth, "The `kth` of a partition")
    if not -extent <= kth < extent:
        raise ValueError(f"kth {kth} is out of bounds for an axis of extent {extent}.")
    return ops.split(x, [kth % extent + 1, extent - kth % extent - 1], axis)


def partition(a: ArrayLike, kth: int, axis: int | None = -1) -> Array:
    """Moves the smallest elements of an array to the front.

    Args:
        a: the array to partition.
        kth: the position that gets its sorted element. Unlike in NumPy, it is a single integer.
            Must be static under `jit`.
        axis: the axis to partition along, or None for the flattened array. Must be static under
            `jit`.

    Returns:
        An array whose element `kth` is where sorting would put it, with no larger one before it and
        no smaller one after it. The order on each side may differ from NumPy's.

    Examples:
        >>> jnp.partition(jnp.array([7, 1, 9, 3, 5]), 2)[2]
        Array(5, dtype=int32)
    """
    x, axis = along_axis("partition", a, axis)
    smaller, larger = _split_after(ops.sort(x, axis), kth, axis)
    return ops.concatenate([smaller, ops.rev(larger, [axis])], axis)


def argpartition(a: ArrayLike, kth: int, axis: int | None = -1) -> Array:
    """Returns the indices that would move the smallest elements of an array to the front.

    Args:
        a: the array whose order is wanted.
        kth: the position that gets its sorted element. Unlike in NumPy, it is a single integer.
            Must be static under `jit`.
        axis: the axis to partition along, or None for the flattened array. Must be static under
            `jit`.

    Returns:
        int32 indices that put element `kth` where sorting would, with no larger one before it and
        no smaller one after it.

    Examples:
        >>> jnp.argpartition(jnp.array([7, 1, 9, 3, 5]), 1)[:2]
        Array([1, 3], dtype=int32)
    """
    x, axis = along_axis("argpartition", a, axis)
    smaller, larger = _split_after(argsort(x, axis, dtype=dtypes.int32), kth, axis)
    return ops.concatenate([smaller, ops.sort(larger, axis)], axis)


def top_k(
    a: ArrayLike, k: int, /, *, axis: int = -1, mode: str = "largest", sorted: bool = True
) -> tuple[Array, Array]:
    """Returns the largest or smallest elements along an axis, and their indices.

    Args:
        a: the array to search. NaN counts as the largest.
        k: how many elements to return. Must be static under `jit`.
        axis: the axis to search along. Must be static under `jit`.
        mode: "largest" or "smallest".
        sorted: has no effect. The most extreme element always comes first.

    Returns:
        The values and their indices, each of length `k` along `axis`.

    Examples:
        >>> jnp.top_k(jnp.array([3, 9, 1]), 2)
        (Array([9, 3], dtype=int32), Array([1, 0], dtype=int32))
        >>> jnp.top_k(jnp.array([3, 9, 1]), 2, mode="smallest")
        (Array([1, 3], dtype=int32), Array([2, 0], dtype=int32))
    """
    x = operand("top_k", a)
    if mode not in ("largest", "smallest"):
        raise ValueError(f"top_k takes the mode 'largest' or 'smallest', got {mode!r}.")
    k, axis = static_integer(k, "The `k` of `jnp.top_k`"), shapes.as_axis(axis, x.ndim)
    return _top_k(x, k=k, axis=axis, smallest=mode == "smallest")


@composite
def _top_k(x: Array, *, k: int, axis: int, smallest: bool) -> tuple[Array, Array]:
    keys = ops.stop_gradient(x)
    if dtypes.kind(x.dtype) == "f":  # The primitive orders NaN by its sign.
        nans = ops.filled(x.aval, -np.nan if smallest else np.nan)
        keys = ops.select(ops.ne(keys, keys), nans, ops.neg(keys) if smallest else keys)
    elif smallest:
        keys = ops.bitwise_not(keys)
    values, positions = ops.top_k(keys, k, axis=axis)
    if values.size:
        values = ops.gather_along(x, positions, axis, unique_indices=True)
    return values, positions
