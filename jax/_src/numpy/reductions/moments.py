"""Means and variances, which are computed in float32 at least."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation
from jax._src.numpy.operands import checked, inexact, operand, promote, refuse_out, widened
from jax._src.numpy.reductions import totals
from jax._src.numpy.reductions.common import (
    Axis,
    axes_of,
    counting_dtype,
    kept,
    mask_for,
    masked,
    weighing_dtype,
    weights_for,
)
from jax._src.numpy.ufuncs.selection import choose
from jax._src.ops.means import reduce_mean, reduce_mean_square
from jax._src.ops.norms import normalized
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_known_below, is_symbolic_dim
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Axes, Dim


def _count(x: Array, axes: Axes) -> Dim:
    return math.prod(shapes.take(x.shape, axes))


def _average(
    reduce: Callable[..., Array], x: Array, axes: Axes, keepdims: bool, where: Any, ddof: Any = 0
) -> Array:
    """`reduce` with the count less `ddof` as its divisor, or NaN where that is not positive."""
    real = dtypes.to_real(x.dtype)
    if where is None and not isinstance(ddof, Array):
        count = _count(x, axes)
        if not is_symbolic_dim(count) or (ddof == 0 and is_known_below(0, count)):
            divisor = ops.convert(count - ddof if count > ddof else np.nan, real)
            return kept(reduce(x, divisor, axes), axes, keepdims)
    counts = totals.count_nonzero(mask_for(x, True if where is None else where), axes)
    divisor = ops.sub(ops.convert(counts, real), ops.convert(ddof, real))
    # Dividing by zero would spoil the gradients of whatever else the elements are used for.
    is_defined = ops.gt(divisor, ops.constant(divisor, 0))
    quotient = reduce(masked(x, where, 0), choose(is_defined, divisor, 1), axes)
    return kept(choose(is_defined, quotient, np.nan), axes, keepdims)


def _working(function: str, a: ArrayLike, dtype: DTypeLike | None) -> tuple[Array, DType]:
    """The elements in the dtype in which their moments are computed, and that of their mean."""
    x = operand(function, a)
    dtype = dtypes.to_inexact(x.dtype) if dtype is None else dtypes.requested(dtype, function)
    working = dtypes.accumulator(dtypes.to_inexact(dtype))
    if dtypes.kind(x.dtype) == "c" != dtypes.kind(working):
        working = x.dtype
    return ops.convert(x, working), dtype


@composite
def _mean(x: Array, where: Array | None, *, axes: Axes, keepdims: bool) -> Array:
    return _average(reduce_mean, x, axes, keepdims, where)


def mean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
) -> Array:
    """Computes the arithmetic mean, over all axes or some.

    The sum is formed in float32 at least, so that narrow floats do not lose small terms.

    Args:
        a: the numbers to average. For booleans, the mean is the share that is true.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype of the result, by default that of `a`, or a float for integers.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        The means. That of no elements is NaN.

    Examples:
        >>> x = jnp.array([[1, 2], [3, 6]])
        >>> jnp.mean(x, axis=0)
        Array([2., 4.], dtype=float32)
        >>> jnp.mean(x > 1)
        Array(0.75, dtype=float32)
    """
    refuse_out("mean", out)
    x, dtype = _working("mean", a, dtype)
    where = None if where is None else operand("where", where)
    return ops.convert(_mean(x, where, axes=axes_of(x, axis), keepdims=bool(keepdims)), dtype)


@composite
def _variance(
    x: Array,
    center: Array | None,
    where: Any,
    traced_ddof: Array | None,
    *,
    ddof: Any,
    axes: Axes,
    keepdims: bool,
    root: bool,
) -> Array:
    center = _average(reduce_mean, x, axes, True, where) if center is None else center
    reduce = functools.partial(reduce_mean_square, root=root)
    lost = ddof if traced_ddof is None else traced_ddof
    if not root:
        return _average(reduce, ops.sub(x, center), axes, keepdims, where, lost)
    # A deviation can overflow though their root mean square does not. Half of one cannot.
    halves = ops.sub(*[_times(z, 0.5) for z in (x, center)])
    return _times(_average(reduce, halves, axes, keepdims, where, lost), 2)


def _times(x: Array, factor: float) -> Array:
    return ops.mul(x, ops.constant(x, factor))


def spread(
    function: str,
    a: ArrayLike,
    axis: Axis,
    dtype: Any,
    out: None,
    ddof: Any,
    keepdims: bool,
    where: Any,
    mean: Any,
    correction: Any,
) -> Array:
    """The variance, or its root if the name of `function` ends in "std"."""
    refuse_out(function, out)
    if correction is not None and not (isinstance(ddof, int) and ddof == 0):
        raise ValueError(f"{function} takes `ddof` or `correction`, which mean the same, not both.")
    ddof = ddof if correction is None else correction
    traced, static = (None, ddof) if isinstance(ddof, int | float) else (operand(function, ddof), 0)
    x, dtype = _working(function, a, dtype)
    if mean is not None:
        mean = manipulation.broadcast_to(ops.convert(checked(function, mean), x.dtype), x.shape)
    where = None if where is None else operand(function, where)
    axes, root = axes_of(x, axis), function.endswith("std")
    result = _variance(
        x, mean, where, traced, ddof=static, axes=axes, keepdims=bool(keepdims), root=root
    )
    return ops.convert(result, dtypes.to_real(dtype))


def var(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Array:
    """Computes the variance, which is the mean squared distance from the mean.

    Args:
        a: real or complex numbers.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype of the result, by default a real float.
        out: must be None, since arrays are immutable.
        ddof: what is taken from the number of elements to give the divisor. Use 1 to estimate from
            a sample.
        keepdims: whether the reduced axes stay in the result, with length 1.
        where: a boolean mask of the elements to include, which broadcasts to `a`.
        mean: the mean with its axes kept, if it is known already.
        correction: the Array API's name for `ddof`. Give only one of the two.

    Returns:
        The variances, which are real, or NaN where there are no more than `ddof` elements.

    Examples:
        >>> x = jnp.array([1.0, 3.0])
        >>> jnp.var(x)
        Array(1., dtype=float32)
        >>> jnp.var(x, ddof=1)
        Array(2., dtype=float32)
    """
    return spread("var", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def std(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int = 0,
    keepdims: bool = False,
    *,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    correction: float | None = None,
) -> Array:
    """Computes the standard deviation, which is the square root of the variance.

    Where all elements are equal, the gradient is NaN. To normalize by it, use
    `jnp.sqrt(jnp.var(x) + epsilon)`.

    Args:
        a: real or complex numbers.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype of the result, by default a real float.
        out: must be None, since arrays are immutable.
        ddof: what is taken from the number of elements to give the divisor. Use 1 to estimate from
            a sample.
        keepdims: whether the reduced axes stay in the result, with length 1.
        where: a boolean mask of the elements to include, which broadcasts to `a`.
        mean: the mean with its axes kept, if it is known already.
        correction: the Array API's name for `ddof`. Give only one of the two.

    Returns:
        The standard deviations, which are real, or NaN where there are no more than `ddof`
        elements.

    Examples:
        >>> jnp.std(jnp.array([[1.0, 5.0], [2.0, 2.0]]), axis=1)
        Array([2., 0.], dtype=float32)
    """
    return spread("std", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def average(
    a: ArrayLike,
    axis: Axis = None,
    weights: ArrayLike | None = None,
    returned: bool = False,
    keepdims: bool = False,
) -> Any:
    """Computes the weighted mean, over all axes or some.

    Args:
        a: the numbers to average.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        weights: what each element counts for, in the shape of `a` or of its `axis`. By default, all
            count the same. Unlike in NumPy, a sum of zero is no error, and gives infinity or NaN.
        returned: whether to return the sum of the weights too.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        `sum(a * weights) / sum(weights)`, or with `returned` a pair of that and the sum of the
        weights.

    Examples:
        >>> jnp.average(jnp.array([10.0, 20.0]), weights=jnp.array([3, 1]))
        Array(12.5, dtype=float32)
    """
    if weights is None:
        x = inexact("average", a)
        result = mean(x, axis, keepdims=keepdims)
        count = _count(x, axes_of(x, axis))
        counts = result.aval.update(dtype=counting_dtype(result.dtype, count))
        return (result, ops.filled(counts, count)) if returned else result
    x, given = promote("average", a, weights, adjust=dtypes.to_inexact)
    factors = weights_for("average", x, widened(given), axis)
    axes = axes_of(x, axis)
    result, weight = _weighted_mean(widened(x), factors, axes=axes, keepdims=bool(keepdims))
    result = ops.convert(result, x.dtype)
    if not returned:
        return result
    return result, ops.convert(weight, weighing_dtype(x.dtype, _count(x, axes)))


@composite
def _weighted_mean(x: Array, weights: Array, *, axes: Axes, keepdims: bool) -> tuple[Array, Array]:
    """Also gives the total weight. Weights are scaled to at most 1, so that nothing overflows."""
    scaled = _times(normalized(weights, axes)[0], 0.25)
    shape = shapes.without(x.shape, axes)
    total, terms = ops.broadcast_to(ops.total(scaled, axes), shape), ops.mul(x, scaled)
    if dtypes.kind(x.dtype) == "c":
        size = ops.abs(total)
        phase = ops.make_complex(ops.div(ops.real(total), size), ops.div(ops.imag(total), size))
        result = ops.mul(reduce_mean(terms, size, axes), ops.conj(phase))
    else:
        result = reduce_mean(terms, total, axes)
    weight = ops.broadcast_to(ops.total(weights, axes), shape)
    return kept(result, axes, keepdims), kept(weight, axes, keepdims)
