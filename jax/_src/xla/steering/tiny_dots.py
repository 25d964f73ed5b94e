"""Rewrites products of tiny matrices as sums of elementwise products.

XLA's CPU compiler makes a library call for each pair of matrices, which costs far more than the
arithmetic.
"""

from __future__ import annotations

import functools
import math
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops.products import DimensionNumbers, Roles, roles
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Shape

_FEWEST_PRODUCTS = 16
_MOST_TERMS = 16
_SHORTEST_CALLED = 8
_MOST_WORK_PER_PRODUCT = 1 << 11


def _sides(shape: Shape, axes: Roles) -> list[int]:
    """The extents of (batch, free, contracting)."""
    return [math.prod(shapes.take(shape, g)) for g in (axes.batch, axes.free, axes.contracting)]


def _extents(
    x: ArrayType,
    y: ArrayType,
    *,
    dimension_numbers: DimensionNumbers,
    preferred_element_type: Any,
    **_: Any,
) -> tuple[int, ...] | None:
    """(batch, m, n, k), if the matrices are tiny."""
    if x.dtype not in (dtypes.float32, dtypes.float64) or y.dtype != x.dtype:
        return None
    if preferred_element_type is not None and preferred_element_type != x.dtype:
        return None
    left, right = roles(dimension_numbers, x.ndim, y.ndim)
    (count, m, k), n = _sides(x.shape, left), _sides(y.shape, right)[1]
    return (
        (count, m, n, k) if k <= _MOST_TERMS and 0 < m * n * k <= _MOST_WORK_PER_PRODUCT else None
    )


def are_many(x: ArrayType, y: ArrayType, **params: Any) -> bool:
    extents = _extents(x, y, **params)
    return extents is not None and extents[0] >= _FEWEST_PRODUCTS


def would_be_calls(x: ArrayType, y: ArrayType, **params: Any) -> bool:
    """One call would keep a small loop from becoming one kernel."""
    extents = _extents(x, y, **params)
    return extents is not None and min(extents[1:]) > 1 and max(extents[1:]) >= _SHORTEST_CALLED


def as_sum(x: Array, y: Array, *, dimension_numbers: DimensionNumbers, **_: Any) -> Array:
    left, right = roles(dimension_numbers, x.ndim, y.ndim)
    (count, m, k), n = _sides(x.shape, left), _sides(y.shape, right)[1]
    a = ops.reshape(x, (count, m, k), left.batch + left.free + left.contracting)
    b = ops.reshape(y, (count, k, n), right.batch + right.contracting + right.free)
    terms = (
        ops.mul(ops.slice_in_dim(a, i, i + 1, axis=2), ops.slice_in_dim(b, i, i + 1, axis=1))
        for i in range(k)
    )
    shape = shapes.take(x.shape, left.batch + left.free) + shapes.take(y.shape, right.free)
    return ops.reshape(functools.reduce(ops.add, terms), shape)
