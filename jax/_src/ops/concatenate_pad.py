"""Making larger arrays from smaller ones."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import LinearPrimitive, check_axes, check_one_per_axis, check_same_dtype
from jax._src.types import shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below, max_dim
from jax._src.types.shapes import Dim, Shape

Padding = tuple[tuple[int, ...], ...]


def concatenate(operands: Sequence[ArrayLike], dimension: int) -> Array:
    """Joins arrays along an axis that they have."""
    if len(operands) == 0:
        raise ValueError("concatenate needs at least one array.")
    if len(operands) == 1:
        return as_array(operands[0])
    return concatenate_p.bind(*operands, dimension=operator.index(dimension))


class Concatenate(LinearPrimitive):
    needs_equal_shardings = True
    structural = True

    def infer(self, *types: ArrayType, dimension: int) -> ArrayType:
        check_same_dtype(self, types)
        check_axes(self, (dimension,), types[0].ndim)
        if len({(x.ndim, shapes.without(x.shape, [dimension])) for x in types}) > 1:
            raise TypeError(
                f"Cannot concatenate arrays whose shapes differ off axis {dimension}: got "
                f"{', '.join(str(x.shape) for x in types)}."
            )
        shape = shapes.replaced(types[0].shape, dimension, sum(x.shape[dimension] for x in types))
        return types[0].update(shape, weak_type=all(x.weak_type for x in types))

    def eager(self, *operands: np.ndarray, dimension: int) -> np.ndarray:
        return np.concatenate(operands, dimension)

    def transpose(self, cotangent: Array, *operands: Any, dimension: int) -> list[Tangent]:
        parts = ops.split(cotangent, [x.aval.shape[dimension] for x in operands], dimension)
        return list(parts)

    def batch(self, axis: Axis, *operands: Batched, dimension: int) -> Batched:
        values, dim = ops.align(operands, axis)
        return Batched(concatenate(values, dimension + (dimension >= dim)), dim)

    def lower(self, out: Builder, result: ArrayType, *operands: Node, dimension: int) -> Node:
        return out.op("concatenate", *operands, type=result, dimension=dimension)


concatenate_p = Concatenate("concatenate")


def pad(
    operand: ArrayLike, padding_value: ArrayLike, padding_config: Sequence[Sequence[int]]
) -> Array:
    """Adds copies of a scalar around and between the elements of an array.

    Args:
      operand: the array to pad.
      padding_value: a scalar of its dtype.
      padding_config: a static triple `(before, after, between)` for each axis. A negative amount
        before or after crops instead.

    Returns:
      The padded array.

    Examples:
      >>> jax.lax.pad(jnp.array([1, 2, 3]), 0, [(2, 0, 1)])
      Array([0, 0, 1, 0, 2, 0, 3], dtype=int32)
    """
    return pad_p.bind(operand, padding_value, padding_config=padding_config)


def _pad_and_crop(x: Array, padding_value: ArrayLike, padding: Padding) -> Array:
    added = [(max_dim(low, 0), max_dim(high, 0), gap) for low, high, gap in padding]
    padded = pad(x, padding_value, added)
    starts = [more[0] - wanted[0] for more, wanted in zip(added, padding, strict=True)]
    limits = list(map(operator.add, starts, _padded_shape(x.shape, padding)))
    if any(map(operator.gt, starts, limits)):
        raise ValueError(f"pad cannot crop more than there is: {padding} on shape {x.shape}.")
    return ops.slice(padded, starts, limits)


def dilated(extent: Dim, gap: int) -> Dim:
    """The extent of an axis with `gap` elements put between each two."""
    return extent + max_dim(extent - 1, 0) * gap


def _padded_shape(shape: Shape, padding: Padding) -> Shape:
    pairs = zip(shape, padding, strict=True)
    return tuple(low + dilated(extent, gap) + high for extent, (low, high, gap) in pairs)


def _places(shape: Shape, padding: Padding) -> list[slice]:
    """Where the operand's elements lie in the result."""
    pairs = zip(shape, padding, strict=True)
    return [slice(low, low + dilated(extent, gap), gap + 1) for extent, (low, _, gap) in pairs]


def _operand_mask(shape: Shape, padding: Padding) -> Array:
    return pad(ops.full(shape, True), False, padding)


class Pad(LinearPrimitive):
    structural = True

    def bind(self, operand: Any, value: Any, *, padding_config: Any) -> Array:
        """The rules only add elements, and a slice does the cropping."""
        x, padding = as_array(operand), tuple(map(shapes.integers, padding_config))
        only_adds = all(is_known_below(-1, amount) for triple in padding for amount in triple[:2])
        if only_adds or len(padding) != x.ndim:
            return super().bind(x, value, padding_config=padding)
        return _pad_and_crop(x, value, padding)

    def infer(self, x: ArrayType, value: ArrayType, *, padding_config: Padding) -> ArrayType:
        check_same_dtype(self, [x, value])
        check_one_per_axis(self, x, padding_config=padding_config)
        if value.shape:
            raise ValueError(f"pad needs a scalar padding value, got shape {value.shape}.")
        if any(amount < 0 for triple in padding_config for amount in triple):
            raise ValueError(f"pad needs nonnegative interior padding, got {padding_config}.")
        shape = _padded_shape(x.shape, padding_config)
        return x.update(shape, weak_type=x.weak_type and value.weak_type)

    def eager(self, x: np.ndarray, value: np.ndarray, *, padding_config: Padding) -> np.ndarray:
        result = np.full(_padded_shape(x.shape, padding_config), value, x.dtype)
        result[tuple(_places(x.shape, padding_config))] = x
        return result

    def transpose(
        self, cotangent: Array, x: Any, value: Any, *, padding_config: Padding
    ) -> list[Tangent]:
        places = _places(x.aval.shape, padding_config)
        bounds = [[getattr(place, part) for place in places] for part in ("start", "stop", "step")]
        inside = ops.slice(cotangent, *bounds) if isinstance(x, Linear) else None
        if not isinstance(value, Linear):
            return [inside, None]
        is_padding = ops.bitwise_not(_operand_mask(x.aval.shape, padding_config))
        return [inside, ops.unbroadcast(ops.zero_unless(is_padding, cotangent), ())]

    def batch(self, axis: Axis, x: Batched, value: Batched, *, padding_config: Padding) -> Batched:
        dim = x.dim or 0
        operand = ops.batched_at(x, dim, axis)
        padding = shapes.inserted(padding_config, dim, (0, 0, 0))
        if value.dim is None:
            return Batched(pad(operand, value.value, padding), dim)
        padded = pad(operand, ops.filled(operand.aval.update(()), 0), padding)
        values = ops.broadcast_in_dim(value.value, padded.shape, (dim,))
        return Batched(ops.select(_operand_mask(operand.shape, padding), padded, values), dim)

    def lower(
        self, out: Builder, result: ArrayType, x: Node, value: Node, *, padding_config: Padding
    ) -> Node:
        return out.op("pad", x, value, type=result, padding_config=padding_config)


pad_p = Pad("pad")
