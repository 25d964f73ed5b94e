"""What all reductions share: their axes, masks, initial values and order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import by_value, manipulation
from jax._src.numpy.operands import operand
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_known_below
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Axes, Dim

Axis = int | Sequence[int] | None


def axes_of(x: Array, axis: Axis) -> Axes:
    return shapes.as_axes(concrete(axis, "The `axis` of a reduction"), x.ndim)


def mask_for(x: Array, where: ArrayLike) -> Array:
    """The argument `where`, in the shape of `x`."""
    mask = operand("where", where)
    if mask.dtype != dtypes.bool_:
        raise ValueError(f"The `where` of a reduction must be boolean, got {mask.dtype}.")
    return manipulation.broadcast_to(mask, x.shape)


def masked(x: Array, where: ArrayLike | None, identity: Any) -> Array:
    return x if where is None else ops.select(mask_for(x, where), x, ops.filled(x.aval, identity))


def scalar_initial(initial: ArrayLike) -> Any:
    (value,) = by_value.taken("initial", initial)
    if np.ndim(value):
        raise ValueError(f"The `initial` of a reduction must be a scalar, got shape {value.shape}.")
    return value


def kept(result: Array, axes: Axes, keepdims: bool | None) -> Array:
    return ops.expand_dims(result, axes) if keepdims else result


def merged_first(x: Array, axes: Axes) -> Array:
    """`x` with `axes` made into one, which comes first."""
    others = shapes.other_axes(x.ndim, axes)
    shape = (math.prod(shapes.take(x.shape, axes)), *shapes.take(x.shape, others))
    return ops.reshape(x, shape, axes + others)


def merged_last(x: Array, axes: Axes) -> Array:
    """`x` with `axes` made into one, which comes last."""
    others = shapes.other_axes(x.ndim, axes)
    shape = (*shapes.take(x.shape, others), math.prod(shapes.take(x.shape, axes)))
    return ops.reshape(x, shape, others + axes)


def counting_dtype(dtype: DType, most: Dim) -> DType:
    """An inexact `dtype` if it has every count up to `most`, and otherwise at least float32."""
    info = dtypes.finfo(dtype)
    fits = is_known_below(most, min(2 ** (info.nmant + 1), int(float(info.max))) + 1)
    return dtype if fits else dtypes.accumulator(dtype)


def weighing_dtype(dtype: DType, count: Dim) -> DType:
    """The dtype for a total of `count` weights, which must not overflow if each is 1."""
    if not dtypes.is_inexact(dtype):
        is_narrow = dtypes.is_integer(dtype) and dtypes.bits(dtype) < 32
        return dtypes.default(dtypes.kind(dtype)) if is_narrow else dtype
    most = float(dtypes.finfo(dtype).max)
    fits = most > 2**63 or is_known_below(count, int(most) + 1)
    return dtype if fits else dtypes.accumulator(dtype)


def is_linear(reduction_order: str | None) -> bool:
    """Whether terms must be added one after another."""
    if reduction_order not in (None, "linear"):
        raise ValueError(f"Invalid reduction order: {reduction_order!r}. Give 'linear' or None.")
    return reduction_order is not None


def weights_for(function: str, x: Array, weights: Array, axis: Axis) -> Array:
    """Weights that have the shape of `x`, or that of its `axis`, made to broadcast with `x`."""
    if weights.shape == x.shape:
        return weights
    if axis is None:
        raise ValueError(
            f"{function} needs an `axis` for weights of shape {weights.shape}, since the array "
            f"has shape {x.shape}."
        )
    axes = axes_of(x, axis)
    if weights.shape != shapes.take(x.shape, axes):
        raise ValueError(
            f"{function} needs weights of shape {x.shape} or {shapes.take(x.shape, axes)}, got "
            f"{weights.shape}."
        )
    ascending = ops.transpose(weights, shapes.integers(np.argsort(axes)))
    return ops.expand_dims(ascending, shapes.other_axes(x.ndim, axes))
