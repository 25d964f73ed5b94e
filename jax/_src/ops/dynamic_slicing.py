"""Reading and replacing one rectangular part of an array, at a start that may be traced."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Offers, Primitive, Tangent
from jax._src.core.values import Array, ArrayLike, as_array, scalar
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops import checked
from jax._src.ops.families import LinearPrimitive, check_one_per_axis, check_same_dtype
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below
from jax._src.types.index_overflow import require_reach
from jax._src.types.shapes import Shape


def dynamic_slice(
    operand: ArrayLike,
    start_indices: Sequence[ArrayLike] | Array,
    slice_sizes: Sequence[int],
    *,
    allow_negative_indices: bool | Sequence[bool] = True,
) -> Array:
    """Takes a slice of a fixed shape, from a start that may be traced.

    Under `jit`, `x[i : i + n]` fails for a traced `i`, since its length is not known. Here the
    length is given separately. Unlike in NumPy, a slice that would run off the end is not
    shortened: its start is moved so that it fits.

    Args:
      operand: the array to take from.
      start_indices: an integer scalar for each axis, or a vector of them.
      slice_sizes: the length along each axis, which must be static.
      allow_negative_indices: whether a negative start counts from the end. If not, it is moved to
        0.

    Returns:
      An array of the shape `slice_sizes`.

    Examples:
      >>> window = jax.jit(lambda x, start: jax.lax.dynamic_slice(x, (start,), (3,)))
      >>> window(jnp.arange(6), 1)
      Array([1, 2, 3], dtype=int32)
      >>> window(jnp.arange(6), 5)  # The start is moved to 3.
      Array([3, 4, 5], dtype=int32)
    """
    x, sizes = as_array(operand), shapes.as_shape(slice_sizes)
    starts = _start_indices(dynamic_slice_p, x, start_indices, sizes, allow_negative_indices)
    return dynamic_slice_p.bind(x, *starts, slice_sizes=sizes)


def dynamic_update_slice(
    operand: ArrayLike,
    update: ArrayLike,
    start_indices: Sequence[ArrayLike] | Array,
    *,
    allow_negative_indices: bool | Sequence[bool] = True,
) -> Array:
    """Replaces a slice of an array, from a start that may be traced.

    As in `dynamic_slice`, the start is moved so that the whole of `update` fits.

    Args:
      operand: the array to start from. It is not changed.
      update: the new values, with the dtype and the number of axes of `operand`.
      start_indices: an integer scalar for each axis, or a vector of them.
      allow_negative_indices: whether a negative start counts from the end. If not, it is moved to
        0.

    Returns:
      An array like `operand`, with `update` in it.

    Examples:
      >>> jax.lax.dynamic_update_slice(jnp.zeros(5, int), jnp.array([7, 8]), (1,))
      Array([0, 7, 8, 0, 0], dtype=int32)
      >>> jax.lax.dynamic_update_slice(jnp.zeros(5, int), jnp.array([7, 8]), (4,))
      Array([0, 0, 0, 7, 8], dtype=int32)
    """
    x, update = as_array(operand), as_array(update)
    starts = _start_indices(
        dynamic_update_slice_p, x, start_indices, update.shape, allow_negative_indices
    )
    return dynamic_update_slice_p.bind(x, update, *starts)


def dynamic_slice_in_dim(
    operand: ArrayLike,
    start_index: ArrayLike,
    slice_size: int,
    axis: int = 0,
    *,
    allow_negative_indices: bool | Sequence[bool] = True,
) -> Array:
    """Takes a slice of a fixed length along one axis, from a start that may be traced.

    Args:
      operand: the array to take from.
      start_index: an integer scalar. It is moved so that the slice fits.
      slice_size: the length of the slice, which must be static.
      axis: the axis to slice. The others are kept whole.
      allow_negative_indices: whether a negative start counts from the end. If not, it is moved to
        0.

    Returns:
      An array like `operand`, with the length `slice_size` along `axis`.

    Examples:
      >>> data = jnp.arange(8).reshape(4, 2)
      >>> jax.lax.dynamic_slice_in_dim(data, 2, 2)  # The second batch of two rows.
      Array([[4, 5],
             [6, 7]], dtype=int32)
    """
    x = as_array(operand)
    axis = shapes.as_axis(axis, x.ndim)
    starts, sizes = _on_axis(x, axis, start_index), shapes.replaced(x.shape, axis, slice_size)
    return dynamic_slice(x, starts, sizes, allow_negative_indices=allow_negative_indices)


def dynamic_index_in_dim(
    operand: ArrayLike,
    index: ArrayLike,
    axis: int = 0,
    keepdims: bool = True,
    *,
    allow_negative_indices: bool | Sequence[bool] = True,
) -> Array:
    """The elements at one position along `axis`, which may be traced."""
    result = dynamic_slice_in_dim(
        operand, index, 1, axis, allow_negative_indices=allow_negative_indices
    )
    return result if keepdims else ops.squeeze(result, [axis])


def dynamic_update_slice_in_dim(
    operand: ArrayLike,
    update: ArrayLike,
    start_index: ArrayLike,
    axis: int,
    *,
    allow_negative_indices: bool | Sequence[bool] = True,
) -> Array:
    """`dynamic_update_slice` on one axis."""
    x = as_array(operand)
    starts = _on_axis(x, shapes.as_axis(axis, x.ndim), start_index)
    return dynamic_update_slice(x, update, starts, allow_negative_indices=allow_negative_indices)


def dynamic_update_index_in_dim(
    operand: ArrayLike,
    update: ArrayLike,
    index: ArrayLike,
    axis: int,
    *,
    allow_negative_indices: bool | Sequence[bool] = True,
) -> Array:
    """Replaces the elements at one position along `axis`. `update` may lack that axis."""
    x, update = as_array(operand), as_array(update)
    if update.ndim != x.ndim:
        update = ops.expand_dims(update, [axis])
    return dynamic_update_slice_in_dim(
        x, update, index, axis, allow_negative_indices=allow_negative_indices
    )


def _on_axis(x: Array, axis: int, index: Any) -> Sequence[Any]:
    return shapes.replaced([0] * x.ndim, axis, index)


def _start_indices(
    primitive: Primitive, x: Array, indices: Any, sizes: Shape, wraps: Any
) -> list[Array]:
    """Scalars of one dtype. Python integers adopt that of the arrays among them."""
    if isinstance(indices, Array):
        if indices.ndim != 1:
            raise ValueError(
                f"{primitive} needs a vector of start indices, got shape {indices.shape}."
            )
        indices = [ops.index_in_dim(indices, i, keepdims=False) for i in range(indices.shape[0])]
    wraps = wraps if isinstance(wraps, Sequence) else [wraps] * x.ndim
    check_one_per_axis(primitive, x.aval, start_indices=indices, sizes=sizes, flags=wraps)
    arrays = [None if type(i) is int else ops.as_index(as_array(i)) for i in indices]
    if dtypes.default("i") == dtypes.int64:  # If one must be widened, all must.
        longest = max((extent for extent in x.shape if type(extent) is int), default=0)
        arrays = [None if array is None else ops.reaching(array, longest) for array in arrays]
    dtype = next((array.dtype for array in arrays if array is not None), dtypes.default("i"))
    starts: list[Array] = []
    for axis, (index, array, extent) in enumerate(zip(indices, arrays, x.shape, strict=True)):
        wrap = wraps[axis]
        checked.require_in_bounds(index, x.shape, axis, size=sizes[axis], wraps=wrap)
        if array is None:
            index = index + extent if wrap and index < 0 else index
            if is_known_below(2**31 - 1, index):
                require_reach("A start index", dtype, extent - sizes[axis])
            starts.append(
                scalar(min(max(index, dtypes.lowest(dtype)), dtypes.highest(dtype)), dtype)
            )
        else:
            starts.append(ops.wrap_negative(array, extent) if wrap else array)
    return starts


class _Window(LinearPrimitive):
    """What reading and writing at dynamic start indices share."""

    structural = True

    def check_window(self, x: ArrayType, starts: Sequence[ArrayType], sizes: Shape) -> None:
        check_one_per_axis(self, x, start_indices=starts, sizes=sizes)
        check_same_dtype(self, starts)
        if any(start.shape or not dtypes.is_integer(start.dtype) for start in starts):
            raise TypeError(f"{self} needs scalar integer start indices, got {list(starts)}.")
        if any(map(operator.gt, sizes, x.shape)):
            raise TypeError(f"{self} cannot fit a part of shape {sizes} in {x.str_short()}.")

    def place(self, x: np.ndarray, starts: Sequence[np.ndarray], sizes: Shape) -> tuple[Any, ...]:
        triples = zip(starts, x.shape, sizes, strict=True)
        clamped = [min(max(int(start), 0), extent - size) for start, extent, size in triples]
        return tuple(map(slice, clamped, map(operator.add, clamped, sizes)))

    def shared_starts(self, starts: Sequence[Batched], dim: int) -> Sequence[Array]:
        zero = scalar(0, starts[0].value.dtype if starts else dtypes.int32)
        return shapes.inserted([start.value for start in starts], dim, zero)

    def stacked_starts(self, starts: Sequence[Batched], axis: Axis) -> Array:
        columns = [ops.expand_dims(ops.batched_at(start, 0, axis), [1]) for start in starts]
        return ops.concatenate(columns, 1)


class DynamicSlice(_Window):
    def infer(self, x: ArrayType, *starts: ArrayType, slice_sizes: Shape) -> ArrayType:
        self.check_window(x, starts, slice_sizes)
        return x.update(slice_sizes)

    def eager(self, x: np.ndarray, *starts: np.ndarray, slice_sizes: Shape) -> np.ndarray:
        return x[self.place(x, starts, slice_sizes)]

    def transpose(self, cotangent: Array, x: Linear, *starts: Array, slice_sizes: Shape) -> Any:
        spread = dynamic_update_slice_p.bind(ops.filled(x.aval, 0), cotangent, *starts)
        return [spread, *[None] * len(starts)]

    def batch(self, axis: Axis, x: Batched, *starts: Batched, slice_sizes: Shape) -> Batched:
        if x.dim is not None and all(start.dim is None for start in starts):
            sizes = shapes.inserted(slice_sizes, x.dim, axis.size)
            result = self.bind(x.value, *self.shared_starts(starts, x.dim), slice_sizes=sizes)
            return Batched(result, x.dim)
        every = tuple(range(len(slice_sizes)))
        return ops.gather_p.batch(
            axis,
            x,
            Batched(self.stacked_starts(starts, axis), 0),
            dimension_numbers=ops.GatherDimensionNumbers(every, (), every),
            slice_sizes=slice_sizes,
            unique_indices=True,
        )

    def lower(
        self, out: Builder, result: ArrayType, x: Node, *starts: Node, slice_sizes: Shape
    ) -> Node:
        return out.op("dynamic_slice", x, *starts, type=result, slice_sizes=slice_sizes)


dynamic_slice_p = DynamicSlice("dynamic_slice")


class DynamicUpdateSlice(_Window):
    def infer(self, x: ArrayType, update: ArrayType, *starts: ArrayType) -> ArrayType:
        check_same_dtype(self, [x, update])
        self.check_window(x, starts, update.shape)
        return x.update(weak_type=x.weak_type and update.weak_type)

    def eager(self, x: np.ndarray, update: np.ndarray, *starts: np.ndarray) -> np.ndarray:
        result = x.copy()
        result[self.place(x, starts, update.shape)] = update
        return result

    def transpose(self, cotangent: Array, x: Any, update: Any, *starts: Array) -> list[Tangent]:
        outside = inside = None
        if isinstance(x, Linear):
            outside = self.bind(cotangent, ops.filled(update.aval, 0), *starts)
        if isinstance(update, Linear):
            inside = dynamic_slice_p.bind(cotangent, *starts, slice_sizes=update.aval.shape)
        return [outside, inside, *[None] * len(starts)]

    def batch(self, axis: Axis, x: Batched, update: Batched, *starts: Batched) -> Batched:
        if all(start.dim is None for start in starts):
            values, dim = ops.align([x, update], axis)
            return Batched(self.bind(*values, *self.shared_starts(starts, dim)), dim)
        others = tuple(range(1, len(starts) + 1))
        result = ops.scatter(
            ops.batched_at(x, 0, axis),
            self.stacked_starts(starts, axis),
            ops.batched_at(update, 0, axis),
            ops.ScatterDimensionNumbers(others, (), others, (0,), (0,)),
            unique_indices=True,
            mode="clip",
        )
        return Batched(result, 0)

    def sharding_offers(self, result: ArrayType, x: ArrayType, /, *_: Any, **params: Any) -> Offers:
        return enumerate(x.spec_axes)

    def lower(self, out: Builder, result: ArrayType, x: Node, update: Node, *starts: Node) -> Node:
        return out.op("dynamic_update_slice", x, update, *starts, type=result)


dynamic_update_slice_p = DynamicUpdateSlice("dynamic_update_slice")
