"""Rewrites a contraction as a product of two matrices, where reshaping alone can do that.

XLA's CPU compiler copies an operand into another layout when several axes are contracted, as in
the gradient of every dense layer over a batch of sequences. A matrix it multiplies where it lies.
"""

from __future__ import annotations

import math
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops.products import DimensionNumbers, Roles, roles
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType


def _is_flat(axes: Roles) -> bool:
    """Whether the contracted axes are in order, and all before or all after the others."""
    everything = tuple(range(len(axes.free) + len(axes.contracting)))
    return everything in (axes.free + axes.contracting, axes.contracting + axes.free)


def applies(x: ArrayType, y: ArrayType, *, dimension_numbers: DimensionNumbers, **_: Any) -> bool:
    both = roles(dimension_numbers, x.ndim, y.ndim)
    return max(x.ndim, y.ndim) > 2 and all(not axes.batch and _is_flat(axes) for axes in both)


def as_matrix_product(
    x: Array, y: Array, *, dimension_numbers: DimensionNumbers, **params: Any
) -> Array:
    left, right = roles(dimension_numbers, x.ndim, y.ndim)

    def flattened(array: Array, axes: Roles) -> tuple[Array, int]:
        free, contracted = (
            math.prod(shapes.take(array.shape, g)) for g in (axes.free, axes.contracting)
        )
        if 0 in axes.contracting:
            return ops.reshape(array, (contracted, free)), 0
        return ops.reshape(array, (free, contracted)), 1

    (a, a_axis), (b, b_axis) = flattened(x, left), flattened(y, right)
    product = ops.dot_general_p.bind(
        a, b, dimension_numbers=(((a_axis,), (b_axis,)), ((), ())), **params
    )
    return ops.reshape(product, shapes.take(x.shape, left.free) + shapes.take(y.shape, right.free))
