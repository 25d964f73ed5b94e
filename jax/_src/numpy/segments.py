"""Reducing the rows of an array by segment: `jax.ops`."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import indexing
from jax._src.numpy.index_values import index_array
from jax._src.numpy.indexing import Mode
from jax._src.numpy.operands import operand, static_integer
from jax._src.types import dtypes
from jax._src.types.dimensions import is_known_below
from jax._src.types.dtypes import DType


class _Reduction(NamedTuple):
    update: str
    identity: Callable[[DType], Any]
    reduce: Callable[..., Array]


_REDUCTIONS = {
    "sum": _Reduction("add", lambda _: 0, ops.reduce_sum),
    "prod": _Reduction("multiply", lambda _: 1, ops.reduce_prod),
    "max": _Reduction("max", dtypes.lowest, ops.reduce_max),
    "min": _Reduction("min", dtypes.highest, ops.reduce_min),
}


def _count_segments(name: str, ids: Array, num_segments: Any) -> int:
    if num_segments is None:
        values = np.asarray(concrete(ids, f"Without a static `num_segments`, `{name}`"))
        return max(int(values.max()) + 1, 0) if values.size else 0
    count = static_integer(num_segments, f"The `num_segments` of `{name}`")
    if count < 0:
        raise ValueError(f"{name} needs a non-negative num_segments, got {count}.")
    return count


def _reduce(
    kind: str,
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None,
    unique_indices: bool,
    bucket_size: Any,
    mode: Mode,
) -> Array:
    name = f"segment_{kind}"
    reduction = _REDUCTIONS[kind]
    rows, ids = operand(name, data), index_array(name, segment_ids)
    is_arithmetic = reduction.update in ("add", "multiply")
    if rows.dtype == dtypes.bool_ and is_arithmetic:
        rows = ops.convert(rows, dtypes.default("i"))
    shape = (_count_segments(name, ids, num_segments), *rows.shape[ids.ndim :])
    index: Any = ids
    dtype = rows.dtype
    if bucket_size is not None and operator.index(bucket_size) < 1:
        raise ValueError(f"{name} needs a positive bucket_size, got {bucket_size}.")
    if is_bucketed := bucket_size is not None and not is_known_below(ids.size, bucket_size + 1):
        places = ops.reshape(ops.iota(int, ids.size), ids.shape)
        index = ops.div(places, ops.constant(places, bucket_size)), ids
        shape, dtype = (-(-ids.size // bucket_size), *shape), dtypes.accumulator(dtype)
    result = indexing.update(
        ops.full(shape, reduction.identity(dtype), dtype),
        index,
        reduction.update,
        ops.convert(rows, dtype),
        mode or "drop",
        unique_indices,
        wraps=False,
    )
    result = reduction.reduce(result, [0]) if is_bucketed else result
    return ops.convert(result, rows.dtype)


def segment_sum(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Mode = None,
    out_sharding: Any = None,
) -> Array:
    """Adds up the rows of an array that belong to the same segment.

    Args:
        data: the values, with a row for each entry of `segment_ids`.
        segment_ids: the segment of each row, in any order. A row whose segment is negative or too
            large is dropped.
        num_segments: the length of the result, by default one more than the largest of
            `segment_ids`. `jit` and `vmap` need it, as a static integer.
        indices_are_sorted: a hint, which has no effect.
        unique_indices: a promise that no segment has two rows.
        bucket_size: if given, so many rows are summed at a time and then the buckets, which rounds
            less.
        mode: with "clip", a row whose segment is out of range goes to the nearest one.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array with a row for each segment. That of an empty segment is 0.

    Examples:
        >>> jax.ops.segment_sum(jnp.array([1, 2, 4]), jnp.array([0, 2, 0]))
        Array([5, 0, 2], dtype=int32)
    """
    result = _reduce("sum", data, segment_ids, num_segments, unique_indices, bucket_size, mode)
    return ops.placed(result, out_sharding)


def segment_prod(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Mode = None,
    out_sharding: Any = None,
) -> Array:
    """Multiplies the rows of an array that belong to the same segment.

    Args:
        data: the values, with a row for each entry of `segment_ids`.
        segment_ids: the segment of each row, in any order. A row whose segment is negative or too
            large is dropped.
        num_segments: the length of the result, by default one more than the largest of
            `segment_ids`. `jit` and `vmap` need it, as a static integer.
        indices_are_sorted: a hint, which has no effect.
        unique_indices: a promise that no segment has two rows.
        bucket_size: if given, so many rows are reduced at a time, and then the buckets.
        mode: with "clip", a row whose segment is out of range goes to the nearest one.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array with a row for each segment. That of an empty segment is 1.

    Examples:
        >>> jax.ops.segment_prod(jnp.array([2, 3, 4]), jnp.array([0, 0, 1]), num_segments=3)
        Array([6, 4, 1], dtype=int32)
    """
    result = _reduce("prod", data, segment_ids, num_segments, unique_indices, bucket_size, mode)
    return ops.placed(result, out_sharding)


def segment_max(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Mode = None,
    out_sharding: Any = None,
) -> Array:
    """Finds the elementwise maximum of the rows that belong to the same segment.

    Args:
        data: the values, with a row for each entry of `segment_ids`.
        segment_ids: the segment of each row, in any order. A row whose segment is negative or too
            large is dropped.
        num_segments: the length of the result, by default one more than the largest of
            `segment_ids`. `jit` and `vmap` need it, as a static integer.
        indices_are_sorted: a hint, which has no effect.
        unique_indices: a promise that no segment has two rows.
        bucket_size: if given, so many rows are reduced at a time, and then the buckets.
        mode: with "clip", a row whose segment is out of range goes to the nearest one.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array with a row for each segment. An empty segment gets the dtype's lowest value, which
        for floats is `-inf`.

    Examples:
        >>> jax.ops.segment_max(jnp.array([1.0, 2.0, 4.0]), jnp.array([0, 2, 0]))
        Array([  4., -inf,   2.], dtype=float32)
    """
    result = _reduce("max", data, segment_ids, num_segments, unique_indices, bucket_size, mode)
    return ops.placed(result, out_sharding)


def segment_min(
    data: ArrayLike,
    segment_ids: ArrayLike,
    num_segments: int | None = None,
    indices_are_sorted: bool = False,
    unique_indices: bool = False,
    bucket_size: int | None = None,
    mode: Mode = None,
    out_sharding: Any = None,
) -> Array:
    """Finds the elementwise minimum of the rows that belong to the same segment.

    Args:
        data: the values, with a row for each entry of `segment_ids`.
        segment_ids: the segment of each row, in any order. A row whose segment is negative or too
            large is dropped.
        num_segments: the length of the result, by default one more than the largest of
            `segment_ids`. `jit` and `vmap` need it, as a static integer.
        indices_are_sorted: a hint, which has no effect.
        unique_indices: a promise that no segment has two rows.
        bucket_size: if given, so many rows are reduced at a time, and then the buckets.
        mode: with "clip", a row whose segment is out of range goes to the nearest one.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array with a row for each segment. An empty segment gets the dtype's highest value, which
        for floats is `inf`.

    Examples:
        >>> jax.ops.segment_min(jnp.array([1.0, 2.0, 4.0]), jnp.array([0, 2, 0]))
        Array([ 1., inf,  2.], dtype=float32)
    """
    result = _reduce("min", data, segment_ids, num_segments, unique_indices, bucket_size, mode)
    return ops.placed(result, out_sharding)
