"""Rearranging the axes of an array."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Offers, Rule, Tangent, usual
from jax._src.core.values import Array, ArrayLike, as_array, typeof
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.families import (
    FEWEST_FOR_KERNEL,
    LinearPrimitive,
    check_axes,
    check_one_per_axis,
    is_plain,
)
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below
from jax._src.types.meshes import AxisNames
from jax._src.types.shapes import Axes, Shape


def broadcast_in_dim(
    operand: ArrayLike,
    shape: Sequence[int],
    broadcast_dimensions: Sequence[int],
    *,
    out_sharding: Any = None,
) -> Array:
    """Repeats `operand` to fill `shape`. Its axis `i` becomes axis `broadcast_dimensions[i]`."""
    x, shape = as_array(operand), shapes.as_shape(shape)
    dimensions = shapes.integers(broadcast_dimensions)
    if len(dimensions) == x.ndim > 1 and dimensions != (rising := tuple(sorted(dimensions))):
        x, dimensions = transpose(x, sorted(range(x.ndim), key=dimensions.__getitem__)), rising
    if shape != x.shape or dimensions != tuple(range(len(shape))):
        x = broadcast_in_dim_p.bind(x, shape=shape, broadcast_dimensions=dimensions)
    return ops.placed(x, out_sharding)


def broadcast(operand: ArrayLike, sizes: Sequence[int], *, out_sharding: Any = None) -> Array:
    """Repeats `operand` along new leading axes of the given sizes."""
    x = as_array(operand)
    return ops.placed(broadcast_to(x, (*sizes, *x.shape)), out_sharding)


def broadcast_like(arr: ArrayLike, like_arr: ArrayLike) -> Array:
    """Broadcasts `arr` to the shape of `like_arr`, as NumPy does."""
    x, like = as_array(arr), typeof(like_arr)
    if shapes.try_broadcast([x.shape, like.shape]) != like.shape:
        raise ValueError(f"Cannot broadcast shape {x.shape} to shape {like.shape}.")
    result = broadcast_to(x, like.shape)
    return ops.cut_as(result, like) if any(like.spec_axes) else result


def broadcast_to_rank(x: ArrayLike, rank: int) -> Array:
    """Adds leading axes of extent 1 until there are `rank` axes."""
    array = as_array(x)
    return broadcast(array, (1,) * (rank - array.ndim))


def broadcast_to(x: Array, shape: Shape) -> Array:
    """Broadcasts as NumPy does, with the last axes lined up."""
    if x.shape == shape:
        return x
    return broadcast_in_dim(x, shape, range(len(shape) - x.ndim, len(shape)))


def unbroadcast(x: Array, shape: Shape) -> Array:
    """The transpose of `stretch`."""
    return x if x.shape == shape else _sum_copies(x, shape, range(x.ndim - len(shape), x.ndim))


def _sum_copies(x: Array, shape: Shape, dimensions: Sequence[int]) -> Array:
    kept = [axis for axis, extent in zip(dimensions, shape, strict=True) if x.shape[axis] == extent]
    repeated = [axis for axis in shapes.other_axes(x.ndim, kept) if x.shape[axis] != 1]
    return reshape(ops.total(x, repeated), shape)


class BroadcastInDim(LinearPrimitive):
    defaults = usual(sharding=None)
    structural = True

    def with_options(self, x: Array, *, sharding: Any, **params: Any) -> Array:
        return broadcast_in_dim(x, **params, out_sharding=sharding)

    def infer(self, x: ArrayType, *, shape: Shape, broadcast_dimensions: Axes) -> ArrayType:
        check_one_per_axis(self, x, broadcast_dimensions=broadcast_dimensions)
        check_axes(self, broadcast_dimensions, len(shape))
        if list(broadcast_dimensions) != sorted(broadcast_dimensions) or any(
            extent not in (1, shape[axis])
            for extent, axis in zip(x.shape, broadcast_dimensions, strict=True)
        ):
            raise TypeError(
                f"broadcast_in_dim cannot put {x.str_short()} on the axes {broadcast_dimensions} "
                f"of shape {shape}. The axes must increase, and each extent must match or be 1."
            )
        return x.update(shape)

    def eager_for(self, result: ArrayType, x: ArrayType, **params: Any) -> Rule:
        shape, dtype, compact = result.shape, result.dtype, [1] * result.ndim
        for extent, axis in zip(x.shape, params["broadcast_dimensions"], strict=True):
            compact[axis] = extent
        if tuple(compact) == shape:
            return lambda x: x.reshape(shape)

        def repeated(x: np.ndarray) -> np.ndarray:
            filled = np.empty(shape, dtype)
            filled[...] = x.reshape(compact) if x.ndim else x
            return filled

        return repeated

    def transpose(
        self, cotangent: Array, x: Linear, *, shape: Shape, broadcast_dimensions: Axes
    ) -> list[Tangent]:
        return [_sum_copies(cotangent, x.aval.shape, broadcast_dimensions)]

    def batch(self, axis: Axis, x: Batched, *, shape: Shape, broadcast_dimensions: Axes) -> Batched:
        assert x.dim is not None
        dim = broadcast_dimensions[x.dim - 1] + 1 if x.dim else 0
        moved = [target + (target >= dim) for target in broadcast_dimensions]
        shape = shapes.inserted(shape, dim, axis.size)
        return Batched(broadcast_in_dim(x.value, shape, shapes.inserted(moved, x.dim, dim)), dim)

    def sharding_offers(self, result: ArrayType, x: ArrayType, /, **params: Any) -> Offers:
        return zip(params["broadcast_dimensions"], x.spec_axes, strict=True)

    def lower(
        self, out: Builder, result: ArrayType, x: Node, *, shape: Shape, broadcast_dimensions: Axes
    ) -> Node:
        return out.op("broadcast_in_dim", x, type=result, broadcast_dimensions=broadcast_dimensions)


broadcast_in_dim_p = BroadcastInDim("broadcast_in_dim")


def reshape(
    operand: ArrayLike,
    new_sizes: Sequence[int],
    dimensions: Sequence[int] | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """The same elements in row-major order, in a new shape. `dimensions` transposes first."""
    x, shape = as_array(operand), shapes.as_shape(new_sizes)
    if dimensions is not None:
        x = transpose(x, dimensions)
    return ops.placed(x if x.shape == shape else reshape_p.bind(x, new_sizes=shape), out_sharding)


def collapse(operand: ArrayLike, start_dimension: int, stop_dimension: int | None = None) -> Array:
    """Merges the axes `start_dimension:stop_dimension` into one."""
    x = as_array(operand)
    start, stop, _ = slice(start_dimension, stop_dimension).indices(x.ndim)
    if stop < start:
        raise ValueError(f"collapse got the reversed range {start}:{stop} for shape {x.shape}.")
    return reshape(x, (*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:]))


def expand_dims(array: ArrayLike, dimensions: Sequence[int]) -> Array:
    """Inserts axes of extent 1, at the positions that they have in the result."""
    x = as_array(array)
    new_axes = shapes.as_axes(tuple(dimensions), x.ndim + len(dimensions))
    extents = iter(x.shape)
    shape = [1 if axis in new_axes else next(extents) for axis in range(x.ndim + len(new_axes))]
    return broadcast_in_dim(x, shape, shapes.other_axes(len(shape), new_axes))


class Reshape(LinearPrimitive):
    defaults = usual(dimensions=None, sharding=None)
    structural = True

    def with_options(self, x: Array, *, sharding: Any = None, **params: Any) -> Array:
        return reshape(x, **params, out_sharding=sharding)

    def infer(self, x: ArrayType, *, new_sizes: Shape) -> ArrayType:
        if math.prod(new_sizes) != x.size:
            raise TypeError(
                f"cannot reshape array of shape {x.shape} (size {x.size}) into shape {new_sizes} "
                f"(size {math.prod(new_sizes)})"
            )
        return x.update(new_sizes)

    def eager(self, x: np.ndarray, *, new_sizes: Shape) -> np.ndarray:
        return x.reshape(new_sizes)

    def transpose(self, cotangent: Array, x: Linear, *, new_sizes: Shape) -> list[Tangent]:
        return [reshape(cotangent, x.aval.shape)]

    def batch(self, axis: Axis, x: Batched, *, new_sizes: Shape) -> Batched:
        dim = len(new_sizes) if x.dim and x.dim == len(x.shape) else 0
        value = x.value if dim else ops.batched_at(x, 0, axis)
        return Batched(reshape(value, shapes.inserted(new_sizes, dim, axis.size)), dim)

    def sharding_offers(self, result: ArrayType, x: ArrayType, /, **_: Any) -> Offers:
        """A cut stays with the axis that has as many elements before it.

        Merged axes keep the cuts of all, and a cut passes to the next axis once one is used up.
        """
        extent = x.mesh.extent
        starts = {math.prod(result.shape[:axis]): axis for axis in range(result.ndim)}
        spec_axes: list[AxisNames] = [()] * result.ndim
        target = None
        for axis, names in enumerate(x.spec_axes):
            target = starts.get(math.prod(x.shape[:axis]), target)
            for name in names:
                if target is None:
                    break
                if spec_axes[target] and result.shape[target] == extent(spec_axes[target]):
                    target = min(target + 1, result.ndim - 1)
                if result.shape[target] % extent((*spec_axes[target], name)) == 0:
                    spec_axes[target] += (name,)
                else:
                    target = None
            if not names:
                target = None
        return enumerate(spec_axes)

    def lower(self, out: Builder, result: ArrayType, x: Node, *, new_sizes: Shape) -> Node:
        return out.reshape(x, new_sizes)


reshape_p = Reshape("reshape")


def transpose(operand: ArrayLike, permutation: Sequence[int]) -> Array:
    """Permutes the axes: axis `i` of the result is axis `permutation[i]` of `operand`."""
    x, permutation = as_array(operand), shapes.integers(permutation)
    if permutation == tuple(range(x.ndim)):
        return x
    return transpose_p.bind(x, permutation=permutation)


def move_axis(x: Array, source: int, destination: int) -> Array:
    if source == destination:
        return x
    return transpose(x, shapes.inserted(shapes.other_axes(x.ndim, [source]), destination, source))


class Transpose(LinearPrimitive):
    structural = True

    def infer(self, x: ArrayType, *, permutation: Axes) -> ArrayType:
        if sorted(permutation) != list(range(x.ndim)):
            raise TypeError(
                f"transpose needs a permutation of the axes of {x.str_short()}, got {permutation}."
            )
        return x.update(shapes.take(x.shape, permutation))

    def eager(self, x: np.ndarray, *, permutation: Axes) -> np.ndarray:
        return x.transpose(permutation)

    def native_kernel(self, x: ArrayType, *, permutation: Axes) -> KernelCall | None:
        if not (is_known_below(FEWEST_FOR_KERNEL - 1, x.size) and is_plain(x.dtype)):
            return None
        moves_last_axis = (
            permutation[-1] != x.ndim - 1 and x.shape[permutation[-1]] > 1 < x.shape[-1]
        )
        return (
            KernelCall("transpose", permutation, when_compiled=False) if moves_last_axis else None
        )

    def transpose(self, cotangent: Array, x: Linear, *, permutation: Axes) -> list[Tangent]:
        return [transpose(cotangent, shapes.inverse_permutation(permutation))]

    def batch(self, axis: Axis, x: Batched, *, permutation: Axes) -> Batched:
        assert x.dim is not None
        permutation = shapes.inserted(x.physical_axes(permutation), x.dim, x.dim)
        return Batched(transpose(x.value, permutation), x.dim)

    def sharding_offers(self, result: ArrayType, x: ArrayType, /, **params: Any) -> Offers:
        return enumerate(x.spec_axes[axis] for axis in params["permutation"])

    def lower(self, out: Builder, result: ArrayType, x: Node, *, permutation: Axes) -> Node:
        return out.transpose(x, permutation)


transpose_p = Transpose("transpose")


def rev(operand: ArrayLike, dimensions: Sequence[int]) -> Array:
    """Reverses the order of elements along each of `dimensions`."""
    return rev_p.bind(operand, dimensions=shapes.integers(dimensions))


class Rev(LinearPrimitive):
    structural = True

    def infer(self, x: ArrayType, *, dimensions: Axes) -> ArrayType:
        check_axes(self, dimensions, x.ndim)
        return x

    def eager_for(self, result: ArrayType, x: ArrayType, *, dimensions: Axes) -> Rule:
        steps = [slice(None, None, -1 if axis in dimensions else 1) for axis in range(x.ndim)]
        return operator.itemgetter((*steps, ...))

    def transpose(self, cotangent: Array, x: Linear, *, dimensions: Axes) -> list[Tangent]:
        return [rev(cotangent, dimensions)]

    def batch(self, axis: Axis, x: Batched, *, dimensions: Axes) -> Batched:
        return Batched(rev(x.value, x.physical_axes(dimensions)), x.dim)

    def lower(self, out: Builder, result: ArrayType, x: Node, *, dimensions: Axes) -> Node:
        return out.op("reverse", x, dimensions=dimensions)


rev_p = Rev("rev")
