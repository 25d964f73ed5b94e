"""Medians and quantiles."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation
from jax._src.numpy.interpolation import between
from jax._src.numpy.operands import (
    HOST_TYPES,
    checked,
    inexact,
    operand,
    refuse_complex,
    strong,
    widened,
)
from jax._src.numpy.reductions import totals
from jax._src.numpy.reductions.common import Axis, axes_of, merged_last, weights_for
from jax._src.numpy.reductions.ranks import (
    METHODS,
    Places,
    Shares,
    as_shares,
    falls_short,
    places_of,
    terms_of,
)
from jax._src.numpy.ufuncs.selection import choose
from jax._src.ops.order_statistics import order_statistics
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.shapes import Axes


def _interpolated(rows: Array, places: Places) -> Array:
    ranks = ops.broadcast_to(places.ranks, (*rows.shape[:-1], places.ranks.shape[-1]))
    found = order_statistics(rows, ranks)
    if places.fractions is None:
        return found
    low, high = manipulation.split(found, 2, -1)
    return between(low, high, ops.broadcast_to(places.fractions, low.shape))


def _weighted(x: Array, q: Shares, weights: Array) -> Array:
    """The first of the sorted elements at which the weights add up to each share."""
    ordered, weights = ops.sort_key_val(x, ops.zero_unless(ops.eq(x, x), weights))
    running = ops.cumsum(weights, x.ndim - 1)
    ranks = totals.count_nonzero(falls_short(weights, running, q), -1)
    result = ops.gather_along(ordered, ranks, x.ndim - 1, mode="clip")
    is_valid = ops.reduce_and(weights >= 0, [x.ndim - 1])[..., None] & (running[..., -1:] > 0)
    return choose(is_valid, result, np.nan)


@composite
def _quantiles(
    x: Array,
    q: Array,
    terms: Array | None,
    weights: Array | None,
    places: Places | None,
    *,
    whole: int,
    axes: Axes,
    method: str,
    skip_nan: bool,
    keepdims: bool,
) -> Array:
    """`places` and the `terms` of `Shares` are given where the unrounded `q` was there to use."""
    rows = merged_last(strong(widened(x)), axes)
    shape = (
        [1 if axis in axes else n for axis, n in enumerate(x.shape)]
        if keepdims
        else rows.shape[:-1]
    )
    if x.size == 0 or q.size == 0:
        return ops.full((*q.shape, *shape), np.nan, x.dtype)
    levels = ops.reshape(q, (1,) * (rows.ndim - 1) + (q.size,))
    is_number = ops.eq(rows, rows)
    if places is not None:
        result = _interpolated(rows, places)
    elif weights is not None:
        weights = merged_last(ops.convert_like(weights, q), axes)
        result = _weighted(rows, as_shares(levels, whole, terms), weights)
    else:
        count = ops.convert(totals.count_nonzero(is_number, -1, keepdims=True), dtypes.int32)
        places = places_of(method, as_shares(levels, whole, terms), count, rows.dtype)
        result = _interpolated(rows, places)
    if not skip_nan:
        result = choose(totals.all(is_number, -1, keepdims=True), result, np.nan)
    return ops.convert(
        ops.reshape(ops.move_axis(result, rows.ndim - 1, 0), (*q.shape, *shape)), x.dtype
    )


def _quantile(
    function: str,
    a: ArrayLike,
    q: Any,
    axis: Axis,
    out: None,
    overwrite_input: bool,
    method: str,
    keepdims: bool,
    weights: Any = None,
    out_sharding: Any = None,
) -> Array:
    if out is not None or overwrite_input:
        raise ValueError(
            f"{function} takes no `out` or `overwrite_input`, since arrays are immutable."
        )
    if method not in METHODS:
        raise ValueError(
            f"{function} takes one of the methods {', '.join(METHODS)}, got {method!r}."
        )
    x, levels = inexact(function, a), inexact(function, checked(function, q, 1))
    refuse_complex(function, x, levels)
    if levels.ndim > 1:
        raise ValueError(f"{function} needs a scalar or a vector as `q`, got shape {levels.shape}.")
    if weights is not None:
        if method != "inverted_cdf":
            raise NotImplementedError(f"{function} takes weights only with method='inverted_cdf'.")
        weights = weights_for(function, x, operand(function, weights), axis)
        weights = ops.broadcast_to(weights, x.shape)
    whole, skip_nan = 100 if function.endswith("percentile") else 1, function.startswith("nan")
    axes, places, terms = axes_of(x, axis), None, None
    working = dtypes.float64 if dtypes.float64 in (x.dtype, levels.dtype) else dtypes.float32
    if isinstance(q, HOST_TYPES):
        shares = np.asarray(q, np.float64) / whole
        if not np.all((shares >= 0) & (shares <= 1)):
            raise ValueError(f"{function} needs `q` between 0 and {whole}, got {q}.")
        levels, whole = ops.convert(shares, working), 1
        count = math.prod(shapes.take(x.shape, axes))
        if skip_nan or is_symbolic_dim(count) or weights is not None:
            terms = ops.convert(terms_of(shares.ravel(), 1), working)
        else:
            places = places_of(method, shares.ravel(), count, dtypes.accumulator(x.dtype))
    else:
        levels = ops.convert(levels, working)
    result = _quantiles(
        x,
        levels,
        terms,
        weights,
        places,
        whole=whole,
        axes=axes,
        method=method,
        skip_nan=skip_nan,
        keepdims=bool(keepdims),
    )
    return ops.placed(result, out_sharding)


def quantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """Computes the values below which given shares of the elements lie.

    Args:
        a: real numbers. Integers are converted to floats.
        q: a share from 0 to 1, or a vector of them as an array. It may be traced.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        overwrite_input: must be False, since arrays are immutable.
        method: any of NumPy's thirteen. Between two elements, "linear" interpolates, "lower" and
            "higher" take one, "midpoint" takes their mean, and "nearest" takes the nearer, or
            unlike in NumPy always the lower in a tie.
        keepdims: whether the reduced axes stay in the result, with length 1.
        weights: what each element counts for, in the shape of `a` or of its `axis`. They need the
            method "inverted_cdf".
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        The quantiles, with the axis of `q` first if it has one. They are NaN where an element is,
        or where there are none.

    Examples:
        >>> jnp.quantile(jnp.arange(5.0), jnp.array([0.25, 0.625]))
        Array([1. , 2.5], dtype=float32)
    """
    return _quantile(
        "quantile", a, q, axis, out, overwrite_input, method, keepdims, weights, out_sharding
    )


def nanquantile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """Computes quantiles of the elements that are not NaN.

    Args:
        a: real numbers, in which NaN marks what is missing.
        q: a share from 0 to 1, or a vector of them as an array.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        overwrite_input: must be False, since arrays are immutable.
        method: how to choose between two neighbouring elements, as in `quantile`.
        keepdims: whether the reduced axes stay in the result, with length 1.
        weights: what each element counts for, in the shape of `a` or of its `axis`. They need the
            method "inverted_cdf".
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        The quantiles, with the axis of `q` first if it has one. They are NaN where all elements
        are.

    Examples:
        >>> jnp.nanquantile(jnp.array([0.0, jnp.nan, 8.0]), 0.25)
        Array(2., dtype=float32)
    """
    return _quantile(
        "nanquantile", a, q, axis, out, overwrite_input, method, keepdims, weights, out_sharding
    )


def percentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """Computes the values below which given percentages of the elements lie.

    Args:
        a: real numbers. Integers are converted to floats.
        q: a percentage from 0 to 100, or a vector of them as an array. It may be traced.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        overwrite_input: must be False, since arrays are immutable.
        method: how to choose between two neighbouring elements, as in `quantile`.
        keepdims: whether the reduced axes stay in the result, with length 1.
        weights: what each element counts for, in the shape of `a` or of its `axis`. They need the
            method "inverted_cdf".
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        `quantile(a, q / 100)`, with the axis of `q` first if it has one.

    Examples:
        >>> jnp.percentile(jnp.array([10, 20, 30, 40, 50]), jnp.array([25, 50, 100]))
        Array([20., 30., 50.], dtype=float32)
    """
    return _quantile(
        "percentile", a, q, axis, out, overwrite_input, method, keepdims, weights, out_sharding
    )


def nanpercentile(
    a: ArrayLike,
    q: ArrayLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    weights: ArrayLike | None = None,
    out_sharding: Any = None,
) -> Array:
    """Computes percentiles of the elements that are not NaN.

    Args:
        a: real numbers, in which NaN marks what is missing.
        q: a percentage from 0 to 100, or a vector of them as an array.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        overwrite_input: must be False, since arrays are immutable.
        method: how to choose between two neighbouring elements, as in `quantile`.
        keepdims: whether the reduced axes stay in the result, with length 1.
        weights: what each element counts for, in the shape of `a` or of its `axis`. They need the
            method "inverted_cdf".
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        The percentiles, with the axis of `q` first if it has one. They are NaN where all elements
        are.

    Examples:
        >>> jnp.nanpercentile(jnp.array([0.0, jnp.nan, 8.0]), 75)
        Array(6., dtype=float32)
    """
    return _quantile(
        "nanpercentile", a, q, axis, out, overwrite_input, method, keepdims, weights, out_sharding
    )


def median(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Computes the middle element in sorted order, or the mean of the middle two.

    Args:
        a: real numbers. Integers are converted to floats.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        overwrite_input: must be False, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        The medians, as floats. One NaN makes its median NaN, which `nanmedian` avoids.

    Examples:
        >>> jnp.median(jnp.array([1, 100, 2, 3]))
        Array(2.5, dtype=float32)
    """
    return _quantile("median", a, 0.5, axis, out, overwrite_input, "linear", keepdims)


def nanmedian(
    a: ArrayLike,
    axis: Axis = None,
    out: None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    """Computes the median of the elements that are not NaN.

    Args:
        a: real numbers, in which NaN marks what is missing.
        axis: the axis or axes to reduce, by default all. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        overwrite_input: must be False, since arrays are immutable.
        keepdims: whether the reduced axes stay in the result, with length 1.

    Returns:
        The medians. Where all elements are NaN, so is the result.

    Examples:
        >>> jnp.nanmedian(jnp.array([1.0, jnp.nan, 2.0, 9.0]))
        Array(2., dtype=float32)
    """
    return _quantile("nanmedian", a, 0.5, axis, out, overwrite_input, "linear", keepdims)
