"""Products whose operands come in groups of rows, or in blocks that each have a scale."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.ops.precision import PrecisionLike
from jax._src.ops.products import DotDimensionNumbers, roles, stacked_matrices
from jax._src.ops.reduction import check_reduction_order
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Axes, Shape


class RaggedDotDimensionNumbers(NamedTuple):
    """The axes of a `ragged_dot_general`.

    Attributes:
      dot_dimension_numbers: as for `dot_general`.
      lhs_ragged_dimensions: the one axis of the left operand that is cut into groups.
      rhs_group_dimensions: if that axis is neither contracted nor a batch axis, the one axis of
        the right operand that runs over the groups.
    """

    dot_dimension_numbers: DotDimensionNumbers
    lhs_ragged_dimensions: Sequence[int]
    rhs_group_dimensions: Sequence[int]


def ragged_dot(
    lhs: ArrayLike,
    rhs: ArrayLike,
    group_sizes: ArrayLike,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
    group_offset: Array | None = None,
    out_sharding: Any = None,
    *,
    reduction_order: Any = None,
) -> Array:
    """Multiplies each group of consecutive rows of `lhs[m, k]` by its matrix in `rhs[g, k, n]`.

    Rows after the last group give zeros.
    """
    return ragged_dot_general(
        lhs,
        rhs,
        group_sizes,
        RaggedDotDimensionNumbers((((1,), (1,)), ((), ())), (0,), (0,)),
        precision,
        preferred_element_type,
        group_offset,
        out_sharding,
        reduction_order=reduction_order,
    )


def ragged_dot_general(
    lhs: ArrayLike,
    rhs: ArrayLike,
    group_sizes: ArrayLike,
    ragged_dot_dimension_numbers: RaggedDotDimensionNumbers,
    precision: PrecisionLike = None,
    preferred_element_type: DTypeLike | None = None,
    group_offset: Array | None = None,
    out_sharding: Any = None,
    *,
    reduction_order: Any = None,
) -> Array:
    """A `dot_general` in which one axis of `lhs` is cut into consecutive groups.

    If it is a free axis, each group meets its own part of `rhs`. If it is contracted, each group is
    summed apart, and the result has a first axis for them. A batch axis makes a plain product.

    Args:
      lhs, rhs: the factors.
      group_sizes: has a last axis for the groups. Before that it may have the batch axes, and the
        axes of the ragged one's role that precede it.
      ragged_dot_dimension_numbers: those of the product, with the ragged axis of `lhs` and the
        group axis of `rhs`.
      precision, preferred_element_type, out_sharding: as for `dot_general`.
      group_offset, reduction_order: must be None.
    """
    check_reduction_order(reduction_order)
    if group_offset is not None:
        raise NotImplementedError("A ragged dot takes no group_offset. Slice the groups instead.")
    x, y, sizes = as_array(lhs), as_array(rhs), ops.as_index(as_array(group_sizes))
    pairs, ragged, grouped = ragged_dot_dimension_numbers
    numbers: Any = tuple(tuple(map(shapes.integers, pair)) for pair in pairs)
    left, right = roles(numbers, x.ndim, y.ndim)
    if (
        len(ragged) != 1
        or ragged[0] not in range(x.ndim)
        or len(grouped) != (ragged[0] in left.free)
        or not set(grouped) <= set(right.free)
    ):
        raise TypeError(
            "A ragged dot needs one ragged axis of lhs and, just if that is free, one free axis of "
            f"rhs for the groups, got {ragged_dot_dimension_numbers} for {x.shape} and {y.shape}."
        )
    role = next(axes for axes in left if ragged[0] in axes)
    axes = (left.batch if role != left.batch else ()) + role[: role.index(ragged[0]) + 1]
    members = _memberships(sizes, shapes.take(x.shape, axes))
    options = {"precision": precision, "preferred_element_type": preferred_element_type}
    if role == left.batch:
        result = ops.dot_general(x, y, numbers, **options)
    elif role == left.free:
        if y.shape[grouped[0]] != sizes.shape[-1]:
            raise TypeError(f"rhs has {y.shape[grouped[0]]} groups, and group_sizes {sizes.shape}.")
        products = ops.dot_general(x, y, numbers, **options)
        group_axis = len(left.batch + left.free) + right.free.index(grouped[0])
        products = ops.move_axis(products, group_axis, 0)
        kept = _kept(members, products, tuple(range(len(axes))))
        result = ops.reduce_or(kept, [0]) if kept.dtype == dtypes.bool_ else ops.total(kept, [0])
    else:
        partners = (right.batch + right.contracting)[: len(axes)]
        x, y = (
            _kept(members, ops.broadcast(z, sizes.shape[-1:]), z_axes)
            for z, z_axes in [(x, axes), (y, partners)]
        )
        contracting, batch = ([[axis + 1 for axis in side] for side in pair] for pair in numbers)
        result = ops.dot_general(x, y, (contracting, [[0, *side] for side in batch]), **options)
    return ops.placed(result, out_sharding)


def _memberships(sizes: Array, shape: Shape) -> Array:
    """For each group, and each position in `shape`, whether the last axis is then in the group."""
    if sizes.ndim == 0 or sizes.shape[:-1] not in ((), shape[:-1]):
        raise TypeError(
            f"group_sizes must have shape [groups] or {[*shape[:-1], 'groups']}, got {sizes.shape}."
        )
    sizes = ops.move_axis(sizes, sizes.ndim - 1, 0)
    ends, full = ops.cumsum(sizes), (sizes.shape[0], *shape)
    low, high = (
        ops.broadcast_in_dim(bound, full, range(sizes.ndim))
        for bound in (ops.sub(ends, sizes), ends)
    )
    position = ops.broadcasted_iota(sizes.dtype, full, len(shape))
    return ops.bitwise_and(ops.le(low, position), ops.lt(position, high))


def _kept(members: Array, x: Array, axes: Axes) -> Array:
    """Clears what is not in the group that the first axis runs over. `axes` count after that."""
    targets = (0, *[axis + 1 for axis in axes])
    members = ops.transpose(members, shapes.inverse_permutation(targets))
    return ops.zero_unless(ops.broadcast_in_dim(members, x.shape, sorted(targets)), x)


def scaled_dot(
    lhs: ArrayLike,
    rhs: ArrayLike,
    *,
    lhs_scale: ArrayLike | None = None,
    rhs_scale: ArrayLike | None = None,
    dimension_numbers: DotDimensionNumbers | None = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """A `dot_general` of quantized operands, which are first scaled in bfloat16.

    A scale has its operand's shape, but one element for each block along a contracted axis. By
    default the operands are stacks of matrices, and the result is bfloat16.
    """
    x, y = as_array(lhs), as_array(rhs)
    numbers = dimension_numbers or stacked_matrices("scaled_dot", x, y)
    x, y = map(_dequantized, (x, y), (lhs_scale, rhs_scale), numbers[0])
    return ops.dot_general(x, y, numbers, preferred_element_type=preferred_element_type)


def _dequantized(x: Array, scale: ArrayLike | None, contracting: Sequence[int]) -> Array:
    x = ops.convert(x, dtypes.bfloat16)
    if scale is None:
        return x
    scale = ops.convert(scale, dtypes.bfloat16)
    blocks = [extent // max(count, 1) for extent, count in zip(x.shape, scale.shape, strict=False)]
    if scale.ndim != x.ndim or any(
        blocks[i] < 2 or blocks[i] * scale.shape[i] != n
        if i in contracting
        else scale.shape[i] != n
        for i, n in enumerate(x.shape)
    ):
        raise TypeError(
            f"scaled_dot cannot scale shape {x.shape} by {scale.shape}. The shapes must match, "
            f"except that the axes {tuple(contracting)} are cut into equal blocks of at least 2."
        )
    shape = [extent for pair in zip(scale.shape, blocks, strict=True) for extent in pair]
    spread = ops.broadcast_in_dim(scale, shape, range(0, len(shape), 2))
    return ops.mul(x, ops.reshape(spread, x.shape))
