"""Slices, gathers, scatters and updates that XLA gets wrong."""

from __future__ import annotations

import numpy as np

from jax._src import ops
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node, source
from jax._src.ops.indices import Windows
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below, min_dim
from jax._src.xla.passes.rewriting import for_each, may_use, repeat


@for_each("scatter")
def scatter_without_scalars(out: Builder, node: Node) -> Node | None:
    """XLA transposes the operands, and without `algsimp` crashes on the transpose of a scalar."""
    x, indices, updates = node.operands
    if not updates.shape:
        indices, updates = (out.reshape(y, (1, *y.shape)) for y in (indices, updates))
    if x.shape:
        node.operands = x, _widened(out, indices, x), updates
        return None
    zeros, vector = out.full(0, indices.type.update((*updates.shape, 1))), out.reshape(x, (1,))
    numbers = ops.ScatterDimensionNumbers((), (0,), (0,))
    result = repeat(out, node, vector, zeros, updates, type=vector.type, dimension_numbers=numbers)
    return out.reshape(result, ())


@for_each("slice")
def fill_empty_slices(out: Builder, node: Node) -> Node | None:
    """XLA's CUDA compiler aborts on an empty slice of a concatenation."""
    if 0 not in node.shape:
        return None
    zero = out.constant(np.zeros((), node.type.physical().dtype), ArrayType((), node.dtype))
    return out.broadcast(zero, node.shape)


def _widened(out: Builder, indices: Node, x: Node) -> Node:
    """XLA computes with 32-bit indices as signed numbers, so those of a huge `x` are widened."""
    is_narrow = is_known_below(2**31 - 1, x.type.size) and dtypes.bits(indices.dtype) < 64
    return out.convert(indices, dtypes.int64) if is_narrow else indices


@for_each("dynamic_slice", "dynamic_update_slice", "gather")
def clamp_starts(out: Builder, node: Node) -> None:
    """XLA merges nested slices, and gathers of one window, without clamping each one's start."""
    x, *others = node.operands

    def clamped(start: Node, high: Node) -> Node:
        return out.op("clamp", out.scalar(0, start.dtype), start, high, type=start.type)

    if node.operation == "gather":
        indices, attributes = _widened(out, others[0], x), node.attributes
        windows = Windows(x.shape, attributes["slice_sizes"], attributes["dimension_numbers"])
        limits = windows.limits(indices.type)
        row = indices.type.update((1,) * (len(indices.shape) - 1) + (len(limits),))
        node.operands = x, clamped(indices, out.broadcast(out.integers(limits, row), indices.shape))
        return
    update = [others.pop(0)] if node.operation == "dynamic_update_slice" else []
    starts = []
    for start, extent, size in zip(others, x.shape, (*update, node)[0].shape, strict=True):
        start = _widened(out, start, x)
        high = out.scalar(min_dim(extent - size, dtypes.highest(start.dtype)), start.dtype)
        starts.append(clamped(start, high))
    node.operands = x, *update, *starts


@for_each("dynamic_update_slice")
def read_before_writing(out: Builder, node: Node) -> None:
    """Stores the update first, if it may read the array that it changes.

    XLA computes the update in the loop that writes it. It sees the conflict in that only if both
    use the very same value, and misses it if one of them uses a reshape.
    """
    x, update, *starts = node.operands
    target = source(x)

    def may_share_memory(other: Node) -> bool:
        """Any array but an argument may turn out to be the same as another of its size."""
        return other is target if target.operation == "argument" else other.type.size == x.type.size

    if update.type.size > 1 and may_use(update, may_share_memory):
        node.operands = x, out.op("store", update), *starts
