"""Reductions that leave out NaN."""

from __future__ import annotations

from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import ufuncs
from jax._src.numpy.operands import operand, refuse_out
from jax._src.numpy.reductions import extremes, moments, totals
from jax._src.numpy.reductions.common import Axis, mask_for, masked
from jax._src.numpy.ufuncs.selection import choose
from jax._src.types import dtypes
from jax._src.types.dtypes import DTypeLike


@composite
def _without_nan(x: Array, *, identity: int) -> Array:
    return choose(ufuncs.isnan(x), identity, x)


def _replaced(function: str, a: ArrayLike, identity: Any) -> Array:
    x = operand(function, a)
    return _without_nan(x, identity=identity) if dtypes.is_inexact(x.dtype) else x


def _counted(x: Array, where: ArrayLike | None) -> Array:
    """Which elements are numbers, and marked by `where`."""
    return ops.eq(x, x) if where is None else ops.bitwise_and(ops.eq(x, x), mask_for(x, where))


def nansum(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """Adds up the elements of an array, with NaN counting as zero.

    Args:
        a: numbers, in which NaN marks what is missing.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype that the elements are cast to, and that of the result.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that is added to each sum.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        The sums, as from `sum`. Where all elements are NaN, the result is 0.

    Examples:
        >>> jnp.nansum(jnp.array([1.0, jnp.nan, 3.0]))
        Array(4., dtype=float32)
    """
    return totals.sum(_replaced("nansum", a, 0), axis, dtype, out, keepdims, initial, where)


def nanprod(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """Multiplies the elements of an array, with NaN counting as one.

    Args:
        a: numbers, in which NaN marks what is missing.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype that the elements are cast to, and that of the result.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that each product is multiplied by.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        The products, as from `prod`. Where all elements are NaN, the result is 1.

    Examples:
        >>> jnp.nanprod(jnp.array([2.0, jnp.nan, 3.0]))
        Array(6., dtype=float32)
    """
    return totals.prod(_replaced("nanprod", a, 1), axis, dtype, out, keepdims, initial, where)


def nancumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """Computes the running sum along an axis, with NaN counting as zero.

    Args:
        a: numbers, in which NaN marks what is missing.
        axis: the axis to run along. By default, the array is flattened. Must be static under `jit`.
        dtype: the dtype that the elements are cast to, and that of the result.
        out: must be None, since arrays are immutable.

    Returns:
        The running sums, which stay level at each NaN.

    Examples:
        >>> jnp.nancumsum(jnp.array([1.0, jnp.nan, 3.0]))
        Array([1., 1., 4.], dtype=float32)
    """
    return totals.cumsum(_replaced("nancumsum", a, 0), axis, dtype, out)


def nancumprod(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Array:
    """Computes the running product along an axis, with NaN counting as one.

    Args:
        a: numbers, in which NaN marks what is missing.
        axis: the axis to run along. By default, the array is flattened. Must be static under `jit`.
        dtype: the dtype that the elements are cast to, and that of the result.
        out: must be None, since arrays are immutable.

    Returns:
        The running products, which stay level at each NaN.

    Examples:
        >>> jnp.nancumprod(jnp.array([2.0, jnp.nan, 3.0]))
        Array([2., 2., 6.], dtype=float32)
    """
    return totals.cumprod(_replaced("nancumprod", a, 1), axis, dtype, out)


def _extreme(
    x: Array, axis: Axis, out: None, keepdims: bool, initial: Any, where: Any, *, largest: bool
) -> Array:
    find: Any = extremes.max if largest else extremes.min
    if not dtypes.is_inexact(x.dtype):
        return find(x, axis, out, keepdims, initial, where)
    is_number = _counted(x, None)
    candidates = masked(x, is_number, extremes.worst(x.dtype, largest))
    result = find(candidates, axis, out, keepdims, initial, where)
    if initial is not None:
        return result
    return choose(totals.any(is_number, axis, keepdims=keepdims), result, np.nan)


def nanmax(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """Returns the largest element that is not NaN, over all axes or some.

    Args:
        a: the array to search.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that takes part like an element. `where` and empty axes need it.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        The maxima. Where all elements are NaN, the result is `initial`, or without that NaN.

    Examples:
        >>> jnp.nanmax(jnp.array([1.0, jnp.nan, 3.0]))
        Array(3., dtype=float32)
    """
    return _extreme(operand("nanmax", a), axis, out, keepdims, initial, where, largest=True)


def nanmin(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    keepdims: bool = False,
    initial: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> Array:
    """Returns the smallest element that is not NaN, over all axes or some.

    Args:
        a: the array to search.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        initial: a scalar that takes part like an element. `where` and empty axes need it.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        The minima. Where all elements are NaN, the result is `initial`, or without that NaN.

    Examples:
        >>> jnp.nanmin(jnp.array([[1.0, jnp.nan], [jnp.nan, jnp.nan]]), axis=1)
        Array([ 1., nan], dtype=float32)
    """
    return _extreme(operand("nanmin", a), axis, out, keepdims, initial, where, largest=False)


@composite
def _position(x: Array, *, axis: int | None, keepdims: bool, largest: bool) -> Array:
    find: Any = extremes.max if largest else extremes.min
    is_number = _counted(x, None)
    candidates = masked(x, is_number, extremes.worst(x.dtype, largest))
    is_best = ops.bitwise_and(is_number, ops.eq(candidates, find(candidates, axis, keepdims=True)))
    first = extremes.argmax(is_best, axis, keepdims=keepdims)
    return choose(totals.any(is_best, axis, keepdims=keepdims), first, -1)


def nanargmax(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """Returns the index of the largest element along an axis, and ignores NaN.

    Args:
        a: the array to search.
        axis: the axis to search along. By default, the index is into the flattened array. Must be
            static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        Integer indices. Where all elements are NaN the index is -1, and unlike in NumPy there is no
        error.

    Examples:
        >>> jnp.nanargmax(jnp.array([[jnp.nan, 2, 1], [jnp.nan, jnp.nan, jnp.nan]]), axis=1)
        Array([ 1, -1], dtype=int32)
    """
    refuse_out("nanargmax", out)
    return _position(operand("nanargmax", a), axis=axis, keepdims=bool(keepdims), largest=True)


def nanargmin(
    a: ArrayLike, axis: int | None = None, out: None = None, keepdims: bool | None = None
) -> Array:
    """Returns the index of the smallest element along an axis, and ignores NaN.

    Args:
        a: the array to search.
        axis: the axis to search along. By default, the index is into the flattened array. Must be
            static under `jit`.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        Integer indices. Where all elements are NaN the index is -1, and unlike in NumPy there is no
        error.

    Examples:
        >>> jnp.nanargmin(jnp.array([jnp.nan, 2, 1]))
        Array(2, dtype=int32)
    """
    refuse_out("nanargmin", out)
    return _position(operand("nanargmin", a), axis=axis, keepdims=bool(keepdims), largest=False)


def nanmean(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
    where: ArrayLike | None = None,
) -> Array:
    """Computes the mean of the elements that are not NaN.

    Args:
        a: numbers, in which NaN marks what is missing.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype of the result, by default that of `a`, or a float for integers.
        out: must be None, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.
        where: a boolean mask of the elements to include, which broadcasts to `a`.

    Returns:
        The means. Where all elements are NaN, so is the result.

    Examples:
        >>> jnp.nanmean(jnp.array([1.0, jnp.nan, 3.0]))
        Array(2., dtype=float32)
    """
    x = operand("nanmean", a)
    return moments.mean(x, axis, dtype, out, keepdims, where=_counted(x, where))


def _spread(
    function: str,
    a: ArrayLike,
    axis: Axis,
    dtype: Any,
    out: None,
    ddof: Any,
    keepdims: bool,
    where: Any,
    *rest: Any,
) -> Array:
    x, ddof = operand(function, a), 0 if ddof is None else ddof
    return moments.spread(function, x, axis, dtype, out, ddof, keepdims, _counted(x, where), *rest)


def nanvar(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int | None = None,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    *,
    correction: float | None = None,
) -> Array:
    """Computes the variance of the elements that are not NaN.

    Args:
        a: numbers, in which NaN marks what is missing.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype of the result, by default that of `a`, or a float for integers.
        out: must be None, since arrays are immutable.
        ddof: what is taken from the number of elements other than NaN to give the divisor, by
            default 0.
        keepdims: whether the reduced axes stay in the result, with length 1.
        where: a boolean mask of the elements to include, which broadcasts to `a`.
        mean: the mean with its axes kept, if it is known already.
        correction: the Array API's name for `ddof`. Give only one of the two.

    Returns:
        The variances, or NaN where no more than `ddof` elements are left.

    Examples:
        >>> jnp.nanvar(jnp.array([1.0, jnp.nan, 5.0]))
        Array(4., dtype=float32)
    """
    return _spread("nanvar", a, axis, dtype, out, ddof, keepdims, where, mean, correction)


def nanstd(
    a: ArrayLike,
    axis: Axis = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: int | None = None,
    keepdims: bool = False,
    where: ArrayLike | None = None,
    mean: ArrayLike | None = None,
    *,
    correction: float | None = None,
) -> Array:
    """Computes the standard deviation of the elements that are not NaN.

    Args:
        a: numbers, in which NaN marks what is missing.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        dtype: the dtype of the result, by default that of `a`, or a float for integers.
        out: must be None, since arrays are immutable.
        ddof: what is taken from the number of elements other than NaN to give the divisor, by
            default 0.
        keepdims: whether the reduced axes stay in the result, with length 1.
        where: a boolean mask of the elements to include, which broadcasts to `a`.
        mean: the mean with its axes kept, if it is known already.
        correction: the Array API's name for `ddof`. Give only one of the two.

    Returns:
        The square roots of `nanvar`.

    Examples:
        >>> jnp.nanstd(jnp.array([1.0, jnp.nan, 5.0]))
        Array(2., dtype=float32)
    """
    return _spread("nanstd", a, axis, dtype, out, ddof, keepdims, where, mean, correction)
