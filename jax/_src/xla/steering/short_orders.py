"""Rewrites short sorts and searches for extremes in a loop as comparisons that vectorize.

A sort is a call, which would keep the loop from becoming one kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops.searching import sorts_before
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Axes
from jax._src.xla.steering.storing import computed_once

# Each element is compared with all those of its row.
_MOST_COMPARISONS = 1 << 10
# XLA reduces a longer axis in stages.
_LONGEST_SEARCH = 32
# More are better read once than twice.
_MOST_SEARCHED = 1 << 12
_DTYPES = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.uint32, dtypes.uint64)


def _stable_order(keys: Sequence[Array], axis: int) -> Array:
    """The positions that sort by `keys`. An element's rank is how many others precede it."""
    shape = keys[0].shape
    pairs, rest = (shape[axis], *shape), tuple(range(1, len(shape) + 1))

    def of_self(x: Array) -> Array:
        return ops.broadcast_in_dim(x, pairs, rest)

    def of_other(x: Array) -> Array:
        return ops.transpose(of_self(x), (axis + 1, *shapes.replaced(rest, axis, 0)))

    own, other = (ops.broadcasted_iota(dtypes.int32, pairs, a) for a in (axis + 1, 0))
    precedes = ops.lt(other, own)
    for key in reversed(keys):
        x, y = of_other(key), of_self(key)
        wins_tie = ops.bitwise_and(ops.bitwise_not(sorts_before(y, x)), precedes)
        precedes = ops.bitwise_or(sorts_before(x, y), wins_tie)
    ranks = ops.reduce_sum(ops.convert(precedes, dtypes.int32), [0])
    return ops.reduce_sum(ops.zero_unless(ops.eq(of_other(ranks), own), other), [0])


def sort_applies(*types: ArrayType, dimension: int, num_keys: int) -> bool:
    comparisons = types[0].size * types[0].shape[dimension]
    return 0 < comparisons <= _MOST_COMPARISONS and all(x.dtype in _DTYPES for x in types)


def sort(*operands: Array, dimension: int, num_keys: int) -> list[Array]:
    order = _stable_order([computed_once(key) for key in operands[:num_keys]], dimension)
    return [ops.gather_along(x, order, dimension) for x in operands]


def position_applies(x: ArrayType, *, axes: Axes, **_: Any) -> bool:
    is_short = x.shape[axes[0]] <= _LONGEST_SEARCH and x.size <= _MOST_SEARCHED
    return is_short and x.dtype in (dtypes.float32, dtypes.float64)


def position(extreme: Callable[..., Array], x: Array, *, axes: Axes, index_dtype: DType) -> Array:
    """The first element that is NaN or equals the extreme, which is NaN if any element is."""
    x = computed_once(x)
    best = ops.broadcast_in_dim(extreme(x, axes), x.shape, shapes.other_axes(x.ndim, axes))
    positions = ops.broadcasted_iota(dtypes.int32, x.shape, axes[0])
    is_best = ops.bitwise_or(ops.eq(x, best), ops.ne(x, x))
    found = ops.select(is_best, positions, ops.full_like(positions, x.shape[axes[0]] - 1))
    return ops.convert(ops.reduce_min(found, axes), index_dtype)
