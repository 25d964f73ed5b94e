"""Between scores, probabilities and class labels."""

from __future__ import annotations

import operator

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.execute.composite import composite
from jax._src.numpy import reductions, ufuncs
from jax._src.numpy.operands import inexact, operand
from jax._src.numpy.reductions import Axis
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Axes


def _masked(function: str, x: ArrayLike, where: ArrayLike | None) -> Array:
    scores = inexact(function, x)
    return scores if where is None else ufuncs.where(where, scores, -np.inf)


def _peak(x: Array, axes: Axes) -> Array:
    """What to subtract so that `exp` cannot overflow. No result depends on it."""
    return ops.expand_dims(ops.reduce_max(ops.stop_gradient(x), axes), axes)


def softmax(x: ArrayLike, axis: Axis = -1, where: ArrayLike | None = None) -> Array:
    """Probabilities in proportion to `exp(x)` along `axis`. They are zero off `where`."""
    scores = _masked("softmax", x, where)
    result = _softmax(scores, axes=shapes.as_axes(axis, scores.ndim))
    return result if where is None else ufuncs.where(where, result, 0)


@composite
def _softmax(x: Array, *, axes: Axes) -> Array:
    weights = ops.convert(ops.exp(x - _peak(x, axes)), dtypes.accumulator(x.dtype))
    return ops.convert(weights / reductions.sum(weights, axes, keepdims=True), x.dtype)


def log_softmax(x: ArrayLike, axis: Axis = -1, where: ArrayLike | None = None) -> Array:
    """The logarithm of `softmax`, without its underflow."""
    scores = _masked("log_softmax", x, where)
    result = _log_softmax(scores, axes=shapes.as_axes(axis, scores.ndim))
    return result if where is None else ufuncs.where(where, result, -np.inf)


def _log_total(shifted: Array, axes: Axes) -> Array:
    total = reductions.sum(ops.exp(shifted), axes, dtypes.accumulator(shifted.dtype), keepdims=True)
    return ops.convert(ops.log(total), shifted.dtype)


@composite
def _log_softmax(x: Array, *, axes: Axes) -> Array:
    shifted = x - _peak(x, axes)
    return shifted - _log_total(shifted, axes)


def logsumexp(
    a: ArrayLike, axis: Axis = None, *, keepdims: bool = False, where: ArrayLike | None = None
) -> Array:
    """`log(sum(exp(a)))` over `axis`, without overflow."""
    scores = _masked("logsumexp", a, where)
    axes = shapes.as_axes(axis, scores.ndim)
    result = _logsumexp(scores, axes=axes)
    return result if keepdims else ops.squeeze(result, axes)


@composite
def _logsumexp(x: Array, *, axes: Axes) -> Array:
    peak = _peak(x, axes)
    peak = ops.zero_unless(ops.is_finite(peak), peak)
    return _log_total(x - peak, axes) + peak


def one_hot(
    x: ArrayLike, num_classes: int, *, dtype: DTypeLike | None = None, axis: int = -1
) -> Array:
    """Adds an axis along which each label is a single one. A label out of range gives all zeros.

    >>> jax.nn.one_hot(jnp.array([2, 0]), 3)
    Array([[0., 0., 1.],
           [1., 0., 0.]], dtype=float32)
    """
    labels = operand("one_hot", x)
    if dtypes.is_integer(labels.dtype):
        labels = ops.as_index(labels)
    count = operator.index(concrete(num_classes, "The `num_classes` of `one_hot`"))
    axis = shapes.as_axis(axis, labels.ndim + 1)
    dtype = dtypes.default("f") if dtype is None else dtypes.requested(dtype, "one_hot")
    labels = ops.convert(labels, dtypes.int32) if labels.dtype == dtypes.bool_ else labels
    classes = ops.broadcasted_iota(
        labels.dtype, shapes.replaced([1] * (labels.ndim + 1), axis, count), axis
    )
    return ops.convert(ops.eq(ops.expand_dims(labels, [axis]), classes), dtype)
