"""Contractions and convolutions in which an operand, or the result, is sparse."""

from __future__ import annotations

import math
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.ops.products import DimensionNumbers, Roles
from jax._src.sparse import matching, matrix_products, ordering, structure
from jax._src.sparse.entries import (
    Entries,
    all_entries,
    as_bcoo,
    densified,
    entries_of,
    lowered,
    read_at,
    stretched,
    summed,
)
from jax._src.sparse.formats import BCOO
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Axes, Shape


def _product(x: Array, y: Array, dtype: DType) -> Array:
    """The products in the dtype that they are summed in."""
    x, y = (ops.convert(z, dtypes.accumulator(dtype)) for z in (x, y))
    return ops.bitwise_and(x, y) if dtype == dtypes.bool_ else ops.mul(x, y)


def dot_general(
    lhs: Any,
    rhs: Any,
    *,
    dimension_numbers: DimensionNumbers,
    preferred_element_type: DType | None,
    **_: Any,
) -> BCOO | Array:
    dtype = lhs.dtype if preferred_element_type is None else preferred_element_type
    left, right = ops.roles(dimension_numbers, lhs.ndim, rhs.ndim)
    if not (isinstance(lhs, BCOO) and isinstance(rhs, BCOO)):
        return _mixed_dot(lhs, rhs, left=left, right=right, dtype=dtype)
    # The result's leading axes are batch axes for as long as they are those of the operands.
    leading = [
        *(
            a < lhs.n_batch and b < rhs.n_batch
            for a, b in zip(left.batch, right.batch, strict=True)
        ),
        *(axis < lhs.n_batch for axis in left.free),
        *(axis < rhs.n_batch for axis in right.free),
    ]
    n_batch = [*leading, False].index(False)
    sides = _dot_sides(lhs, rhs, left=left, right=right, n_batch=n_batch)
    n_paired = max(len(left.batch) - n_batch, 0)
    first, second = matching.pairs(*sides, n_paired + len(left.contracting))[:2]
    return _dot_of_pairs(
        first, second, n_paired=n_paired, n_summed=len(left.contracting), dtype=dtype
    )


@composite
def _mixed_dot(lhs: Any, rhs: Any, *, left: Roles, right: Roles, dtype: DType) -> Array:
    is_swapped = isinstance(rhs, BCOO)
    mat, x, own, other = (rhs, lhs, right, left) if is_swapped else (lhs, rhs, left, right)
    x = ops.transpose(x, other.batch + other.contracting + other.free)
    multiply = matrix_products.multiply if matrix_products.applies(mat, own, dtype) else _by_entries
    result = multiply(mat, x, own, dtype)
    if is_swapped:
        first, second = len(own.batch), len(own.batch + own.free)
        result = ops.transpose(
            result, [*range(first), *range(second, result.ndim), *range(first, second)]
        )
    return ops.convert(result, dtype)


def _by_entries(mat: BCOO, x: Array, own: Roles, dtype: DType) -> Array:
    entries = lowered(entries_of(mat))
    rows = read_at(entries.along(own.batch + own.contracting), x)
    factors = ops.expand_dims(entries.values(), range(1, rows.ndim))
    terms, kept = _product(factors, rows, dtype), own.batch + own.free
    if kept == tuple(range(mat.n_batch)) and mat.size:
        # Each list of entries is summed whole, which is quicker than scattering it.
        outer = mat.shape[: mat.n_batch]
        lists = ops.reshape(terms, (*outer, entries.nse // math.prod(outer), *rows.shape[1:]))
        return summed(lists, [mat.n_batch])
    return densified(entries.along(kept).replace(data=terms))


@composite
def _dot_sides(
    lhs: BCOO, rhs: BCOO, *, left: Roles, right: Roles, n_batch: int
) -> tuple[Entries, Entries]:
    """Both operands with the result's batch axes, then the axes to agree on, then the rest."""
    paired, free = len(left.batch), len(left.free)
    shape = shapes.take(lhs.shape, left.batch + left.free) + shapes.take(rhs.shape, right.free)

    def side(mat: BCOO, roles: Roles, free_from: int) -> Entries:
        places = [*range(paired), *range(free_from, free_from + len(roles.free))]
        places = [place for place in places if place < n_batch]
        outer = (roles.batch + roles.free)[: len(places)]
        inner = [a for a in roles.batch + roles.contracting + roles.free if a not in outer]
        entries = entries_of(mat)
        if outer:  # Among themselves, batch axes can be moved without becoming sparse.
            order = outer + shapes.other_axes(mat.ndim, outer)
            entries, inner = structure.transposed(entries, order), list(map(order.index, inner))
        entries = lowered(entries, len(outer)).along([axis - len(outer) for axis in inner])
        places += range(n_batch, n_batch + len(inner))
        entries = structure.with_unit_axes(entries, n_batch + len(inner), places)
        return stretched(entries, shape[:n_batch] + entries.extents)

    return side(lhs, left, paired), side(rhs, right, paired + free)


@composite
def _dot_of_pairs(
    left: Entries, right: Entries, *, n_paired: int, n_summed: int, dtype: DType
) -> BCOO:
    shared = n_paired + n_summed
    left = left.along([*range(n_paired), *range(shared, len(left.extents))])
    entries = left.replace(data=_product(left.data, right.data, dtype)).with_axes(
        left.coordinates + right.coordinates[shared:], left.extents + right.extents[shared:]
    )
    return _merged(entries, dtype)


def _merged(products: Entries, dtype: DType) -> BCOO:
    entries = ordering.merged(products)
    return as_bcoo(entries.replace(data=ops.convert(entries.data, dtype)))


@composite
def sampled_dot(pattern: BCOO, lhs: Array, rhs: Array, *, numbers: DimensionNumbers) -> Array:
    """The data that `pattern` would extract from the product of two dense arrays."""
    entries = lowered(entries_of(pattern), 0, pattern.n_dense)
    left, right = ops.roles(numbers, lhs.ndim, rhs.ndim)
    indexed, paired = len(entries.extents), len(left.batch)

    def sampled(x: Array, roles: Roles, free_from: int) -> Array:
        places = [*range(paired), *range(free_from, free_from + len(roles.free))]
        x = ops.transpose(x, roles.batch + roles.free + roles.contracting)
        return read_at(entries.along([place for place in places if place < indexed]), x)

    x, y = sampled(lhs, left, paired), sampled(rhs, right, paired + len(left.free))
    batch, count = range(1 + max(paired - indexed, 0)), len(left.contracting)
    contracted = [range(z.ndim - count, z.ndim) for z in (x, y)]
    return ops.reshape(ops.dot_general(x, y, (contracted, (batch, batch))), pattern.data.shape)


def convolution(
    lhs: Any,
    rhs: Any,
    *,
    dimension_numbers: Any,
    feature_group_count: int,
    batch_group_count: int,
    preferred_element_type: DType | None,
    precision: Any,
    **window: Any,
) -> BCOO:
    lhs_axes, rhs_axes, result_axes = map(tuple, dimension_numbers)
    groups = (feature_group_count, batch_group_count)
    sides = _convolution_sides(lhs, rhs, lhs_axes=lhs_axes, rhs_axes=rhs_axes, groups=groups)
    left, right, _ = matching.pairs(*sides, 2)
    names = ("window_strides", "padding", "lhs_dilation", "rhs_dilation")
    return _convolution_of_pairs(
        left,
        right,
        sliding=tuple(zip(*(window[name] for name in names), strict=True)),
        result_axes=result_axes,
        dtype=lhs.dtype if preferred_element_type is None else preferred_element_type,
    )


@composite
def _convolution_sides(
    lhs: Any, rhs: Any, *, lhs_axes: Axes, rhs_axes: Axes, groups: Shape
) -> tuple[Entries, Entries]:
    """Coordinates (group, feature in the group, example or result's feature, *place)."""
    left, right = (
        (lowered(entries_of(x)) if isinstance(x, BCOO) else all_entries(x)).along(axes)
        for x, axes in [(lhs, lhs_axes), (rhs, rhs_axes)]
    )
    (example, feature, *place), (produced, consumed, *offset) = left.coordinates, right.coordinates
    count, examples, features = math.prod(groups), left.extents[0] // groups[1], right.extents[1]
    # One of the two kinds of group is always the only one of its kind.
    group, feature = divmod(feature, max(features, 1))
    example_group, example = divmod(example, max(examples, 1))
    left = left.with_axes(
        [group + example_group, feature, example, *place],
        [count, features, examples, *left.extents[2:]],
    )
    return left, right.with_axes(
        [produced // max(right.extents[0] // count, 1), consumed, produced, *offset],
        [count, features, right.extents[0], *right.extents[2:]],
    )


@composite
def _convolution_of_pairs(
    left: Entries, right: Entries, *, sliding: Any, result_axes: Axes, dtype: DType
) -> BCOO:
    coordinates = [left.coordinates[2], right.coordinates[2]]
    extents = [left.extents[2], right.extents[2]]
    for axis, (stride, (before, after), spacing, reach) in enumerate(sliding, 3):
        length = ops.dilated(left.extents[axis], spacing - 1) + before + after
        extents.append(max((length - ops.dilated(right.extents[axis], reach - 1)) // stride + 1, 0))
        coordinates.append(
            left.coordinates[axis] * spacing + before - right.coordinates[axis] * reach
        )
    products = left.replace(data=_product(left.data, right.data, dtype))
    steps = [1, 1, *(stride for stride, *_ in sliding)]
    entries = structure.windowed(
        products.with_axes(coordinates, extents), [0] * len(extents), extents, steps
    )
    return _merged(entries.along(shapes.inverse_permutation(result_axes)), dtype)
