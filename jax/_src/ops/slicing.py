"""Reading rectangular parts of an array, at fixed positions."""

from __future__ import annotations

import builtins
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import LinearPrimitive, check_axes, check_one_per_axis
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.shapes import Shape


def slice(
    operand: ArrayLike,
    start_indices: Sequence[int],
    limit_indices: Sequence[int],
    strides: Sequence[int] | None = None,
) -> Array:
    """`operand[start:limit:stride]` on each axis, with bounds that lie within the array."""
    x = as_array(operand)
    starts, limits = shapes.integers(start_indices), shapes.integers(limit_indices)
    steps = None if strides is None else shapes.integers(strides)
    if steps == (1,) * x.ndim:
        steps = None
    if (starts, limits, steps) == ((0,) * x.ndim, x.shape, None):
        return x
    return slice_p.bind(x, start_indices=starts, limit_indices=limits, strides=steps)


def slice_in_dim(
    operand: ArrayLike,
    start_index: int | None,
    limit_index: int | None,
    stride: int = 1,
    axis: int = 0,
) -> Array:
    """`slice` on one axis. Negative bounds count from the end."""
    x = as_array(operand)
    axis = shapes.as_axis(axis, x.ndim)
    start, limit = start_index or 0, x.shape[axis] if limit_index is None else limit_index
    start, limit = (bound + x.shape[axis] if bound < 0 else bound for bound in (start, limit))
    return slice(
        x,
        shapes.replaced([0] * x.ndim, axis, start),
        shapes.replaced(x.shape, axis, limit),
        shapes.replaced([1] * x.ndim, axis, stride),
    )


def index_in_dim(operand: ArrayLike, index: int, axis: int = 0, keepdims: bool = True) -> Array:
    """The elements at one fixed position along `axis`."""
    extent = as_array(operand).shape[axis]
    if not -extent <= index < extent:
        raise IndexError(f"index {index} is out of bounds for axis {axis} with size {extent}")
    start = index + extent if index < 0 else index
    result = slice_in_dim(operand, start, start + 1, axis=axis)
    return result if keepdims else ops.squeeze(result, [axis])


class Slice(LinearPrimitive):
    """`strides` is None where all are 1."""

    structural = True

    def infer(self, x: ArrayType, **bounds: Shape) -> ArrayType:
        check_one_per_axis(self, x, **with_strides(bounds))
        parts = _slices(**bounds)
        for extent, part in zip(x.shape, parts, strict=True):
            if not 0 <= part.start <= part.stop <= extent or part.step < 1:
                raise TypeError(
                    f"slice needs 0 <= start <= limit <= extent and a positive stride, got "
                    f"{part.start}:{part.stop}:{part.step} on an axis of {x.str_short()}."
                )
        return x.update([-((part.start - part.stop) // part.step) for part in parts])

    def eager(self, x: np.ndarray, **bounds: Shape) -> np.ndarray:
        return x[_slices(**bounds)]

    def transpose(self, cotangent: Array, x: Linear, **bounds: Shape) -> list[Tangent]:
        padding = [
            (part.start, extent - part.start - ops.dilated(taken, part.step - 1), part.step - 1)
            for extent, taken, part in zip(
                x.aval.shape, cotangent.shape, _slices(**bounds), strict=True
            )
        ]
        return [ops.pad(cotangent, ops.constant(cotangent, 0), padding)]

    def batch(self, axis: Axis, x: Batched, **bounds: Shape) -> Batched:
        assert x.dim is not None
        whole = {"start_indices": 0, "limit_indices": axis.size, "strides": 1}
        moved = {
            name: None if bound is None else shapes.inserted(bound, x.dim, whole[name])
            for name, bound in bounds.items()
        }
        return Batched(self.bind(x.value, **moved), x.dim)

    def lower(self, out: Builder, result: ArrayType, x: Node, **bounds: Any) -> Node:
        return out.op("slice", x, type=result, **with_strides(bounds))


def _slices(start_indices: Shape, limit_indices: Shape, strides: Shape | None) -> tuple[Any, ...]:
    return tuple(map(builtins.slice, start_indices, limit_indices, strides or itertools.repeat(1)))


def with_strides(bounds: dict[str, Any]) -> dict[str, Any]:
    """The parameters of a slice, with ones in the place of None."""
    is_given = bounds["strides"] is not None
    return bounds if is_given else bounds | {"strides": (1,) * len(bounds["start_indices"])}


slice_p = Slice("slice")


def split(operand: ArrayLike, sizes: Sequence[int], axis: int = 0) -> list[Array]:
    """Cuts `operand` along `axis` into consecutive parts of the given sizes."""
    x = as_array(operand)
    return split_p.bind(x, sizes=shapes.integers(sizes), axis=shapes.as_axis(axis, x.ndim))


class Split(LinearPrimitive):
    """Unlike a slice for each part, it transposes to one concatenation."""

    multiple_results = True
    structural = True

    def infer(self, x: ArrayType, *, sizes: Shape, axis: int) -> list[ArrayType]:
        check_axes(self, (axis,), x.ndim)
        if sum(sizes) != x.shape[axis] or any(size < 0 for size in sizes):
            raise ValueError(f"split cannot cut axis {axis} of {x.str_short()} into sizes {sizes}.")
        return [x.update(shapes.replaced(x.shape, axis, size)) for size in sizes]

    def expand(self, x: Array, *, sizes: Shape, axis: int) -> list[Array]:
        bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
        return [slice_in_dim(x, start, limit, axis=axis) for start, limit in bounds]

    def eager(self, x: np.ndarray, *, sizes: Shape, axis: int) -> list[np.ndarray]:
        bounds, whole = itertools.accumulate(sizes, initial=0), (np.s_[:],) * axis
        return [x[(*whole, np.s_[start:stop])] for start, stop in itertools.pairwise(bounds)]

    def transpose(
        self, cotangents: Sequence[Tangent], x: Linear, *, sizes: Shape, axis: int
    ) -> Any:
        parts = map(ops.materialize, cotangents, self.infer(x.aval, sizes=sizes, axis=axis))
        return [ops.concatenate(list(parts), axis)]

    def batch(self, _: Axis, x: Batched, *, sizes: Shape, axis: int) -> list[Batched]:
        return [Batched(part, x.dim) for part in split(x.value, sizes, x.physical_axis(axis))]


split_p = Split("split")
