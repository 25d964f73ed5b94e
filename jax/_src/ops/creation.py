"""Arrays from nothing: constants, zeros and counting."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Primitive, Tangent, usual
from jax._src.core.values import Array, ArrayLike, as_array, scalar, typeof
from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import NUMBER, check_axes, check_kind
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.index_overflow import require_reach
from jax._src.types.shapes import Shape


def constant(like: Array, value: complex) -> Array:
    """A scalar to combine with `like`, which changes neither its dtype nor its weakness."""
    return scalar(value, like.dtype, dtypes.kind(like.dtype) != "b")


def filled(aval: ArrayType, value: complex) -> Array:
    """An array of exactly this type, all of whose stored elements are `value`."""
    if isinstance(aval.dtype, dtypes.ExtendedDType):
        return ops.from_physical(filled(aval.physical(), value), aval.dtype)
    x = ops.broadcast_to(scalar(value, aval.dtype, aval.weak_type), aval.shape)
    if aval.explicit_sharding is None:
        return x
    marks = aval.manual_axis_type.update(varying=frozenset())
    return ops.cut_as(ops.conform_along_manual_axes(x, marks), aval)


def materialize(tangent: Tangent, primal_type: ArrayType) -> Array:
    """The tangent itself, or actual zeros in the place of None."""
    return filled(primal_type.to_tangent_aval(), 0) if tangent is None else tangent


def as_extended(value: ArrayLike, dtype: dtypes.ExtendedDType) -> Array:
    """Keys as they are. Of other numbers, each fills all the words of a key."""
    x = as_array(value, "The fill value")
    if x.dtype is dtype:
        return x
    shape = x.shape + dtype.storage_shape
    words = ops.broadcast_in_dim(ops.convert(x, dtype.storage), shape, range(x.ndim))
    return ops.from_physical(words, dtype)


def full(
    shape: Any, fill_value: ArrayLike, dtype: DTypeLike | None = None, *, sharding: Any = None
) -> Array:
    """An array of `shape` in which each element is the scalar `fill_value`."""
    if isinstance(dtype, dtypes.ExtendedDType):
        fill_value = as_extended(fill_value, dtype)
    elif dtype is not None:
        fill_value = ops.convert_element_type(fill_value, dtypes.requested(dtype, "full"))
    value = as_array(fill_value, "The fill value")
    if value.shape:
        raise TypeError(f"full must be called with a scalar fill_value, got shape {value.shape}.")
    return ops.moved(ops.broadcast_to(value, shapes.as_shape(shape)), sharding)


def empty(shape: Any, dtype: DTypeLike, *, out_sharding: Any = None) -> Array:
    """An array whose contents are not meant to be read. They are zeros."""
    aval = ArrayType(shapes.as_shape(shape), dtypes.requested(dtype, "empty"))
    return ops.placed(filled(aval, 0), out_sharding)


def shape_as_value(shape: Any) -> Array:
    """The extents of a shape, as a vector of integers."""
    extents, dtype = shapes.as_shape(shape), dtypes.default("i")
    if any(map(is_symbolic_dim, extents)):
        return ops.concatenate([ops.full(1, scalar(extent, dtype)) for extent in extents], 0)
    return as_array(np.array(extents, dtype))


def full_like(
    x: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    shape: Any = None,
    sharding: Any = None,
) -> Array:
    """Like `full`, with the shape, dtype and weakness of `x` as defaults."""
    aval = typeof(x)
    if dtype is None and isinstance(aval.dtype, dtypes.ExtendedDType):
        dtype = aval.dtype
    elif dtype is None:
        fill_value = ops.convert(fill_value, aval.dtype, aval.weak_type)
    result = full(aval.shape if shape is None else shape, fill_value, dtype, sharding=sharding)
    return ops.placed_like(result, x) if sharding is None else result


def iota(dtype: DTypeLike, size: int) -> Array:
    """The numbers from 0 to `size - 1`."""
    return broadcasted_iota(dtype, (size,), 0)


def broadcasted_iota(
    dtype: DTypeLike, shape: Any, dimension: int, *, out_sharding: Any = None
) -> Array:
    """An array of `shape` in which each element is its own index along `dimension`."""
    counts = iota_p.bind(
        dtype=dtypes.kept(dtypes.named(dtype)),
        shape=shapes.as_shape(shape),
        dimension=operator.index(dimension),
    )
    return ops.placed(counts, out_sharding)


class Iota(Primitive):
    exact = True
    defaults = usual(sharding=None)
    quick_eagerly = True

    def with_options(self, *, sharding: Any, **params: Any) -> Array:
        return broadcasted_iota(**params, out_sharding=sharding)

    def infer(self, *, dtype: DType, shape: Shape, dimension: int) -> ArrayType:
        result = ArrayType(shape, dtype)
        check_kind(self, result, NUMBER)
        check_axes(self, (dimension,), len(shape), ValueError)
        require_reach("A position along an axis", dtype, shape[dimension] - 1)
        return result

    def eager(self, *, dtype: DType, shape: Shape, dimension: int) -> np.ndarray:
        counts = np.arange(shape[dimension]).astype(dtype)
        return np.broadcast_to(counts.reshape((-1,) + (1,) * (len(shape) - dimension - 1)), shape)

    def lower(
        self, out: Builder, result: ArrayType, *, dtype: DType, shape: Shape, dimension: int
    ) -> Node:
        wide = result.update(dtype=dtypes.working(dtype))
        return casting.cast(out, out.op("iota", type=wide, iota_dimension=dimension), dtype)


iota_p = Iota("iota")
