"""Reading many windows of an array at once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import LARGE, Axis, Batched, Linear, Offers, Tangent, usual
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops import checked
from jax._src.ops.families import LinearPrimitive
from jax._src.ops.indices import (
    GatherDimensionNumbers,
    GatherScatterMode,
    ScatterDimensionNumbers,
    Windows,
    as_index,
    with_leading_axis,
)
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import min_dim
from jax._src.types.shapes import Shape


def gather(
    operand: ArrayLike,
    start_indices: ArrayLike,
    dimension_numbers: GatherDimensionNumbers,
    slice_sizes: Sequence[int],
    *,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    mode: str | GatherScatterMode | None = None,
    fill_value: Any = None,
    out_sharding: Any = None,
) -> Array:
    """Stacks the windows of shape `slice_sizes` that start at `start_indices`.

    This is StableHLO's general form. NumPy's indexing and `jnp.take` are easier to use.

    Args:
      operand: the array to read.
      start_indices: integers whose last axis holds the start of one window.
      dimension_numbers: a `GatherDimensionNumbers`, which relates their axes to the result's.
      slice_sizes: the extent of a window along each axis of `operand`. It is static.
      unique_indices: a promise that no two windows overlap, which makes the gradient cheaper.
      indices_are_sorted: a hint, which has no effect.
      mode: see `GatherScatterMode`. The default is to promise that the windows are in bounds.
      fill_value: for the mode 'fill'. The default is NaN, True, or an integer's most extreme value.
      out_sharding: the result's sharding on explicit mesh axes.
    """
    x, indices = as_array(operand), as_index(as_array(start_indices))
    numbers = GatherDimensionNumbers(*map(shapes.integers, dimension_numbers))
    sizes = shapes.as_shape(slice_sizes)
    handling = GatherScatterMode.from_any(mode or "promise_in_bounds")
    # Clipping can make distinct windows overlap.
    is_unique = unique_indices and handling is GatherScatterMode.PROMISE_IN_BOUNDS
    result = gather_p.bind(
        x, indices, dimension_numbers=numbers, slice_sizes=sizes, unique_indices=is_unique
    )
    windows = Windows(x.shape, sizes, numbers)
    if mode is None:
        checked.require_windows_fit(windows, indices)
    if handling is GatherScatterMode.ONE_HOT:
        fill_value = 0
    elif handling is not GatherScatterMode.FILL_OR_DROP:
        return ops.placed(result, out_sharding)
    fits = windows.fit(indices, result.shape)
    return ops.placed(ops.select(fits, result, fill_for(result.aval, fill_value)), out_sharding)


def fill_for(aval: ArrayType, fill_value: Any) -> Array:
    """What reading out of bounds gives."""
    if fill_value is not None:
        return ops.full(aval.shape, ops.convert(fill_value, aval.dtype, aval.weak_type))
    stored = aval.physical().dtype
    if dtypes.is_inexact(stored):
        return ops.filled(aval, np.nan)
    return ops.filled(
        aval, dtypes.lowest(stored) if dtypes.kind(stored) == "i" else dtypes.highest(stored)
    )


def gather_along(x: Array, indices: Array, axis: int, **options: Any) -> Array:
    """`np.take_along_axis`, for indices whose other axes have the extents of `x`."""
    others = shapes.other_axes(x.ndim, [axis])
    numbers = GatherDimensionNumbers((), (axis,), (axis,), others, others)
    sizes = [min_dim(extent, 1) for extent in x.shape]
    return gather(x, ops.expand_dims(indices, [x.ndim]), numbers, sizes, **options)


def index_take(src: ArrayLike, idxs: Sequence[ArrayLike], axes: Sequence[int]) -> Array:
    """For each `i`, the part of `src` at position `idxs[j][i]` of each axis `axes[j]`.

    The result's first axis runs over `i`. Positions wrap around.
    """
    x, indices = as_array(src), as_index(ops.stack(idxs, 1))
    axes = shapes.as_axes(tuple(axes), x.ndim)
    extents = ops.convert(np.array([shapes.take(x.shape, axes)]), indices.dtype)
    indices = ops.rem(ops.add(ops.rem(indices, extents), extents), extents)
    within = tuple(range(1, x.ndim - len(axes) + 1))
    sizes = [1 if axis in axes else extent for axis, extent in enumerate(x.shape)]
    return gather(x, indices, GatherDimensionNumbers(within, tuple(sorted(axes)), axes), sizes)


class Gather(LinearPrimitive):
    """Windows are clipped. The other modes are built on that."""

    defaults = usual(fill_value=None, mode=GatherScatterMode.CLIP, out_sharding=None)
    hints = usual(indices_are_sorted=False)
    structural = True

    def with_options(self, x: Array, indices: Array, **params: Any) -> Array:
        return gather(x, indices, **{**self.defaults, **params})

    def infer(
        self,
        x: ArrayType,
        indices: ArrayType,
        *,
        dimension_numbers: GatherDimensionNumbers,
        slice_sizes: Shape,
        unique_indices: bool,
    ) -> ArrayType:
        windows = Windows(x.shape, slice_sizes, dimension_numbers)
        return x.update(windows.gathered_shape(self, x, indices))

    def eager(
        self,
        x: np.ndarray,
        indices: np.ndarray,
        *,
        dimension_numbers: GatherDimensionNumbers,
        slice_sizes: Shape,
        unique_indices: bool,
    ) -> np.ndarray:
        windows = Windows(x.shape, slice_sizes, dimension_numbers)
        starts, spanned, batch = windows.starts(indices), windows.spanned_axes, indices.shape[:-1]
        sizes = shapes.take(slice_sizes, spanned)
        order = shapes.inverse_permutation(windows.layout(len(batch)))
        if 0 in batch + sizes:
            return np.empty(batch + sizes, x.dtype).transpose(order)
        # A view with an axis for each component of a start, then those within a window.
        x = np.asarray(x, order="C")
        positions = [x.shape[axis] - slice_sizes[axis] + 1 for axis in starts]
        strides = shapes.take(x.strides, [*starts, *spanned])
        view = np.ndarray((*positions, *sizes), x.dtype, x.ravel().view(np.uint8), strides=strides)
        taken = view[tuple(starts.values())]
        if taken.shape != batch + sizes:
            taken = np.broadcast_to(taken, batch + sizes)
        return taken.transpose(order)

    def transpose(
        self,
        cotangent: Array,
        x: Linear,
        indices: Array,
        *,
        dimension_numbers: GatherDimensionNumbers,
        slice_sizes: Shape,
        unique_indices: bool,
    ) -> list[Tangent]:
        numbers = ScatterDimensionNumbers(*dimension_numbers)
        total = ops.scatter_add(
            ops.filled(x.aval, 0),
            indices,
            cotangent,
            numbers,
            unique_indices=unique_indices,
            mode="clip",
        )
        return [total, None]

    def batch(
        self,
        axis: Axis,
        x: Batched,
        indices: Batched,
        *,
        dimension_numbers: GatherDimensionNumbers,
        slice_sizes: Shape,
        unique_indices: bool,
    ) -> Batched:
        has_x, has_indices = x.dim is not None, indices.dim is not None
        if has_x:
            slice_sizes = (min_dim(axis.size, 1) if has_indices else axis.size, *slice_sizes)
        result = self.bind(
            *[y.value if y.dim is None else ops.batched_at(y, 0, axis) for y in (x, indices)],
            dimension_numbers=with_leading_axis(dimension_numbers, has_x, has_indices),
            slice_sizes=slice_sizes,
            unique_indices=unique_indices and has_x,
        )
        return Batched(result, 0)

    def sharding_offers(
        self, result: ArrayType, x: ArrayType, indices: ArrayType, /, **params: Any
    ) -> Offers:
        numbers = params["dimension_numbers"]
        batch = shapes.other_axes(result.ndim, numbers.offset_dims)
        yield from zip(batch, indices.spec_axes, strict=False)
        for axis, index_axis in zip(
            numbers.operand_batching_dims, numbers.start_indices_batching_dims, strict=True
        ):
            yield batch[index_axis], x.spec_axes[axis]
        window = shapes.without(
            x.spec_axes, (*numbers.collapsed_slice_dims, *numbers.operand_batching_dims)
        )
        yield from zip(numbers.offset_dims, window, strict=True)

    def lower(self, out: Builder, result: ArrayType, x: Node, indices: Node, **params: Any) -> Node:
        return out.op("gather", x, indices, type=result, **params)

    def is_worth_compiling(self, result: ArrayType, *types: ArrayType) -> bool:
        return types[-1].size >= LARGE  # NumPy is slow for each index.


gather_p = Gather("gather")
