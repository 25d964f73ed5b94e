"""Lining up the mapped axes of batched operands."""

from __future__ import annotations

from collections.abc import Sequence

from jax._src import ops
from jax._src.core.primitive import Axis, Batched
from jax._src.core.values import Array
from jax._src.types import shapes


def batched_at(x: Batched, dim: int, axis: Axis) -> Array:
    """The values of `x` stacked along `dim`, repeated if they are shared."""
    if x.dim is not None:
        return ops.move_axis(x.value, x.dim, dim)
    shape = shapes.inserted(x.value.shape, dim, axis.size)
    repeated = ops.broadcast_in_dim(x.value, shape, shapes.other_axes(len(shape), [dim]))
    return laid_out(repeated, dim, axis) if axis.mesh_axes else repeated


def laid_out(stack: Array, dim: int, axis: Axis) -> Array:
    """`stack`, whose axis `dim` lies on the mesh as the mapped axis does."""
    wanted = axis.laid_out(stack.aval, dim)
    return ops.cut_as(ops.vary(stack, wanted.manual_axes), wanted)


def align(operands: Sequence[Batched], axis: Axis) -> tuple[list[Array], int]:
    """Operands of one rank, all stacked along the same dimension, and that dimension."""
    dim = next(x.dim for x in operands if x.dim is not None)
    return [batched_at(x, dim, axis) for x in operands], dim


def align_for_broadcasting(operands: Sequence[Batched]) -> tuple[list[Array], int]:
    """Like `align`, for a primitive that stretches scalars and axes of extent 1 by itself."""
    rank = max(len(x.shape) for x in operands)
    dim = next((x.dim for x in operands if x.dim is not None and len(x.shape) == rank), 0)

    def aligned(x: Batched) -> Array:
        if x.dim is None:
            return ops.expand_dims(x.value, [dim]) if x.shape else x.value
        if x.shape:
            return ops.move_axis(x.value, x.dim, dim)
        return ops.expand_dims(x.value, shapes.other_axes(rank + 1, [dim]))

    return [aligned(x) for x in operands], dim
