"""Elementwise operations and reductions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Primitive
from jax._src.core.trace import root_trace, using
from jax._src.core.values import Array, ArrayImpl, scalar
from jax._src.eager.composite import composite
from jax._src.ops import arithmetic, complex_parts, conversion, logic
from jax._src.sparse import matching, ordering, structure
from jax._src.sparse.conversion import to_dense
from jax._src.sparse.entries import (
    Entries,
    as_bcoo,
    chained,
    densified,
    entries_of,
    in_one_layout,
    lowered,
    per_batch,
    read_broadcast,
    stretched,
    summed,
)
from jax._src.sparse.formats import BCOO, replaced
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Axes, Shape


def refuse_dense(operation: str) -> NoReturn:
    raise NotImplementedError(
        f"{operation} does not keep zeros, so its result on a sparse array would be dense. "
        "If that is what you want, convert the operand with `sparse.todense` first."
    )


def is_known_zero(x: Any) -> bool:
    return isinstance(x, ArrayImpl) and not x.shape and bool(np.asarray(x) == 0)


def apply(primitive: Primitive, shape: Shape, operands: Sequence[Any], params: Any) -> Any:
    """Applies an elementwise primitive. Operands broadcast to `shape`, and some are sparse."""
    is_sparse = [isinstance(x, BCOO) for x in operands]
    if primitive is arithmetic.mul_p and all(is_sparse):
        return multiply(*operands, shape=shape)
    if primitive is arithmetic.mul_p or (primitive is arithmetic.div_p and not is_sparse[1]):
        mat, factor = operands if is_sparse[0] else operands[::-1]
        if primitive is arithmetic.mul_p or dtypes.is_inexact(mat.dtype):
            return _scaled(mat, factor, primitive=primitive, shape=shape)
    if primitive in (arithmetic.add_p, arithmetic.sub_p):
        if all(is_sparse):
            return _sum(*operands, primitive=primitive, shape=shape)
        if any(x.shape == shape for x in operands if not isinstance(x, BCOO)):
            return _dense_sum(*operands, primitive=primitive)
    elif _is_linear(primitive, operands[0], params):
        return replaced(operands[0], data=primitive.bind(operands[0].data, **params))
    if _keeps_zeros(primitive, operands, params):
        return _on_union(operands, primitive=primitive, shape=shape, params=(*params.items(),))
    if any(x.shape for x in operands if isinstance(x, BCOO)):
        refuse_dense(primitive.name)
    # A sparse scalar takes no more room when it is dense.
    return primitive.bind(*[to_dense(x) if isinstance(x, BCOO) else x for x in operands], **params)


def _is_linear(primitive: Primitive, x: Any, params: dict[str, Any]) -> bool:
    """Whether it may be applied to duplicates one by one."""
    if primitive is conversion.convert_element_type_p:
        dtype = params["new_dtype"]
        return dtype == x.dtype or (dtypes.is_inexact(dtype) and x.dtype != dtypes.bool_)
    return primitive in (arithmetic.neg_p, complex_parts.real_p, complex_parts.imag_p)


def _keeps_zeros(primitive: Primitive, operands: Sequence[Any], params: dict[str, Any]) -> bool:
    """Whether the result is sure to be zero wherever all sparse operands are."""
    if primitive is logic.select_n_p:
        cases = operands[1:2] if isinstance(operands[0], BCOO) else operands[1:]
        return all(isinstance(x, BCOO) or is_known_zero(x) for x in cases)
    if primitive is arithmetic.div_p:
        return not isinstance(operands[1], BCOO)
    if primitive.name == "and" and operands[0].dtype == dtypes.bool_:
        return True
    values = [scalar(0, x.dtype) if isinstance(x, BCOO) else x for x in operands]
    if not all(isinstance(x, ArrayImpl) and not x.shape for x in values):
        return False
    with using(root_trace()):
        return is_known_zero(primitive.bind(*values, **params))


def _in_rank(mat: BCOO, rank: int) -> Entries:
    return structure.with_unit_axes(entries_of(mat), rank, range(rank - mat.ndim, rank))


def _aligned(operands: Sequence[BCOO], shape: Shape) -> list[Entries]:
    return in_one_layout([stretched(_in_rank(x, len(shape)), shape) for x in operands])


@composite
def _scaled(mat: BCOO, factor: Array, *, primitive: Primitive, shape: Shape) -> BCOO:
    if mat.shape != shape:
        mat = as_bcoo(*_aligned([mat], shape))
    entries = entries_of(mat)
    factors = read_broadcast(entries, factor, padding=1)
    return replaced(mat, data=primitive.bind(entries.values(), factors))


@composite
def _sum(lhs: BCOO, rhs: BCOO, *, primitive: Primitive, shape: Shape) -> BCOO:
    left, right = _aligned([lhs, rhs], shape)
    if primitive is arithmetic.sub_p:
        right = right.replace(data=ops.sub(ops.constant(right.data, 0), right.data))
    return as_bcoo(chained([left, right], left.n_batch))


@composite
def _dense_sum(lhs: Any, rhs: Any, *, primitive: Primitive) -> Array:
    return primitive.bind(*[to_dense(x) if isinstance(x, BCOO) else x for x in (lhs, rhs)])


@composite
def _on_union(operands: Sequence[Any], *, primitive: Primitive, shape: Shape, params: Any) -> BCOO:
    """Applies `primitive` to the totals at the coordinates that any sparse operand has."""
    mats = [x for x in operands if isinstance(x, BCOO)]
    parts = _aligned(mats, shape)
    is_plain = len(mats) == 1 and mats[0].unique_indices and mats[0].shape == shape
    if is_plain:
        union, totals = parts[0], [parts[0].values()]
    elif len(parts) == 1:
        union = ordering.merged(parts[0])
        totals = [union.data]
    else:
        places = [x.replace(data=ops.full(x.data.shape, False)) for x in parts]
        union = ordering.merged(chained(places, parts[0].n_batch))
        totals = [matching.partner_values(union, x) for x in parts]
    remaining = iter(totals)
    values = [
        next(remaining) if isinstance(x, BCOO) else read_broadcast(union, x, 1) for x in operands
    ]
    result = union.replace(data=primitive.bind(*values, **dict(params)))
    return as_bcoo(result, is_sorted=not is_plain or mats[0].indices_sorted, is_unique=True)


def multiply(lhs: BCOO, rhs: BCOO, *, shape: Shape) -> BCOO:
    """The product of two sparse arrays. Neither is repeated along a sparse axis to broadcast."""
    left, right = _factors(lhs, rhs, shape=shape)
    common = tuple(i for i, extent in enumerate(left.extents) if extent == right.extents[i])
    order = common + shapes.other_axes(len(left.extents), common)
    left, right, _ = matching.pairs(left.along(order), right.along(order), len(common))
    return _multiplied(left, right, order=order)


@composite
def _factors(lhs: BCOO, rhs: BCOO, *, shape: Shape) -> list[Entries]:
    return [
        stretched(x, shape[: x.n_batch] + x.extents + shape[x.sparse_axes.stop :])
        for x in in_one_layout([_in_rank(mat, len(shape)) for mat in (lhs, rhs)])
    ]


@composite
def _multiplied(left: Entries, right: Entries, *, order: Axes) -> BCOO:
    longer = [
        (i, right if left.extents[i] == 1 else left) for i in shapes.inverse_permutation(order)
    ]
    product = left.replace(data=ops.mul(left.data, right.data))
    return as_bcoo(
        product.with_axes([x.coordinates[i] for i, x in longer], [x.extents[i] for i, x in longer])
    )


@composite
def reduce_sum(mat: BCOO, *, axes: Axes) -> BCOO:
    entries = entries_of(mat)
    within = [a - mat.n_sparse + 1 for a in axes if a >= entries.sparse_axes.stop]
    if within:
        entries = entries.replace(data=summed(entries.data, within))
    kept = shapes.other_axes(mat.n_batch, axes)
    gone = shapes.other_axes(mat.n_batch, kept)
    order = (*kept, *gone, *range(mat.n_batch, len(entries.shape)))
    entries = lowered(structure.transposed(entries, order), len(kept), entries.n_dense)
    sparse = range(mat.n_batch, mat.n_batch + mat.n_sparse)
    return as_bcoo(entries.along([i for i, a in enumerate(sparse, len(gone)) if a not in axes]))


@composite
def reduce_extreme(mat: BCOO, *, axes: Axes, is_maximum: bool) -> BCOO:
    kept = shapes.other_axes(mat.ndim, axes)
    entries = ordering.merged(lowered(entries_of(mat), min(axes, default=mat.ndim)))
    entries = entries.along([axis - entries.n_batch for axis in kept[entries.n_batch :]])
    count = math.prod(shapes.take(mat.shape, axes))
    return as_bcoo(_extremes(entries, count=count, is_maximum=is_maximum))


@per_batch
def _extremes(entries: Entries, *, count: int, is_maximum: bool) -> Entries:
    """The extreme of the entries at each place, and of zero where there are fewer than `count`."""
    nse = min(entries.nse, math.prod(entries.extents))
    if nse == 0:
        return ordering.merged(entries)
    firsts, members = ordering.grouped(entries, nse=nse)
    sizes = densified(members.replace(data=ops.full((members.nse,), 1, dtypes.int32)))
    neutral = (dtypes.lowest if is_maximum else dtypes.highest)(entries.data.dtype)
    start = ops.zero_unless(
        sizes >= min(count, entries.nse + 1), ops.filled(firsts.data.aval, neutral)
    )
    scatter = ops.scatter_max if is_maximum else ops.scatter_min
    numbers = ops.ScatterDimensionNumbers((), (0,), (0,))
    return firsts.replace(
        data=scatter(start, members.indices(), members.data, numbers, mode="drop")
    )
