"""Repeating a whole array, or each of its elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from jax._src import ops
from jax._src.base import repetition
from jax._src.core.trace import Tracer
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy.index_values import saturated
from jax._src.numpy.manipulation import along_axis, pick, with_rank
from jax._src.numpy.operands import checked, contents, operand
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import as_dim, is_symbolic_dim


def tile(A: ArrayLike, reps: int | Sequence[int]) -> Array:  # noqa: N803
    """Repeats a whole array along each axis.

    To repeat each element in its place, use `repeat`.

    Args:
        A: the array to repeat.
        reps: the number of copies along each of the last axes. More numbers than `A` has axes add
            leading ones. Must be static under `jit`.

    Returns:
        An array with the dtype of `A`.

    Examples:
        >>> jnp.tile(jnp.array([1, 2]), 3)
        Array([1, 2, 1, 2, 1, 2], dtype=int32)
        >>> jnp.tile(jnp.array([1, 2]), (2, 1))
        Array([[1, 2],
               [1, 2]], dtype=int32)
    """
    counts = shapes.as_shape(reps)
    if any(count < 0 for count in counts):
        raise ValueError(f"tile needs nonnegative counts, got {reps}.")
    x = with_rank(operand("tile", A), len(counts))
    return ops.tile(x, (1,) * (x.ndim - len(counts)) + counts)


def repeat(
    a: ArrayLike,
    repeats: ArrayLike,
    axis: int | None = None,
    *,
    total_repeat_length: int | None = None,
    out_sharding: Any = None,
) -> Array:
    """Repeats each element of an array along an axis.

    The counts decide the shape, so under `jit` they must be static unless `total_repeat_length` is
    given.

    Args:
        a: the array whose elements are repeated.
        repeats: one count for all elements, or a count for each position along `axis`.
        axis: the axis to repeat along. By default, the array is flattened. Must be static under
            `jit`.
        total_repeat_length: the length of the result along `axis`. What goes beyond it is cut off,
            and what is missing is filled with the last element. Must be static under `jit`.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array whose length along `axis` is the sum of the counts, or `total_repeat_length`.

    Examples:
        >>> jnp.repeat(jnp.array([7, 8]), 2)
        Array([7, 7, 8, 8], dtype=int32)
        >>> jnp.repeat(jnp.array([7, 8]), jnp.array([1, 2]), total_repeat_length=4)
        Array([7, 8, 8, 8], dtype=int32)
    """
    x, axis = along_axis("repeat", with_rank(operand("repeat", a), 1), axis)
    extent = x.shape[axis]
    if is_symbolic_dim(repeats) and total_repeat_length is None:
        return ops.placed(_repeat_each(x, cast(int, repeats), axis), out_sharding)
    is_host = isinstance(repeats, np.ndarray | list | tuple)
    counts: Any = repeats if is_host else checked("repeat", repeats, 1)
    if total_repeat_length is None or not isinstance(counts, Tracer):
        counts = contents(counts, "Without `total_repeat_length`, `jnp.repeat`")
    else:
        repetition.refuse_recording()  # Concrete counts are checked.
    if dtypes.kind(dtypes.as_dtype(counts.dtype)) not in "biu":
        raise TypeError(f"repeat needs integer counts, got {counts.dtype}.")
    if counts.ndim > 1:
        counts = counts.reshape(-1)
    if counts.shape not in ((), (1,), (extent,)):
        raise ValueError(f"repeat needs one count or {extent}, got shape {counts.shape}.")
    if isinstance(counts, np.ndarray) and (counts < 0).any():
        raise ValueError(f"repeat needs nonnegative counts, got {counts.min()}.")
    if total_repeat_length is not None:
        total = as_dim(total_repeat_length)
        if total < 0 or (extent == 0 and total > 0):
            raise ValueError(f"repeat cannot make {total} elements from {extent}.")
        if isinstance(counts, np.ndarray) and not is_symbolic_dim(total):
            counts = np.minimum(counts.astype(np.uint64), total)
        to_integers = ops.convert if counts.dtype == dtypes.bool_ else saturated
        result = _repeat_to_length(
            x, to_integers(counts, dtypes.default("i")), axis=axis, total=total
        )
    elif counts.size == 1:
        result = _repeat_each(x, int(counts.item()), axis)
    else:
        result = pick(x, np.repeat(np.arange(extent), counts.astype(np.intp)), axis)
    return ops.placed(result, out_sharding)


def _repeat_each(x: Array, count: int, axis: int) -> Array:
    shape = shapes.inserted(x.shape, axis + 1, count)
    copies = ops.broadcast_in_dim(x, shape, shapes.other_axes(len(shape), [axis + 1]))
    return ops.reshape(copies, shapes.replaced(x.shape, axis, x.shape[axis] * count))


@composite
def _repeat_to_length(x: Array, counts: Array, *, axis: int, total: int) -> Array:
    if total == 0:
        return ops.slice_in_dim(x, 0, 0, axis=axis)
    counts = ops.min(ops.broadcast_to(counts, (x.shape[axis],)), ops.constant(counts, total))
    # A position takes the element whose index is the number of runs that have ended before it.
    ends = ops.expand_dims(ops.cumsum(counts), [1])
    marks = ops.scatter_add(
        ops.full(total, 0, counts.dtype),
        ends,
        ops.full(counts.shape, 1, counts.dtype),
        ops.ScatterDimensionNumbers((), (0,), (0,)),
        mode="drop",
    )
    return pick(x, ops.cumsum(marks), axis, mode="clip")
