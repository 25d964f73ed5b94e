"""Counting the elements that fall in bins. Counts are added up as integers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import (
    by_value,
    creation,
    differences,
    manipulation,
    reductions,
    searching,
    ufuncs,
)
from jax._src.numpy.interpolation import between
from jax._src.numpy.operands import (
    HOST_TYPES,
    checked,
    inexact,
    operand,
    promote,
    static_integer,
    strong,
    to_number,
    widened,
)
from jax._src.numpy.reductions.common import counting_dtype, weighing_dtype
from jax._src.numpy.ufuncs.selection import choose
from jax._src.types import dtypes
from jax._src.types.shapes import Shape


@composite
def _tally(bins: Array, weights: Array | None, *, length: int) -> Array:
    """The total weight in each bin. Numbers that are no bin's are dropped."""
    amounts = ops.full(bins.shape, 1, dtypes.default("i")) if weights is None else weights
    totals = ops.full((length,), 0, amounts.dtype)
    if length == 0:
        return totals
    numbers = ops.ScatterDimensionNumbers((), (0,), (0,))
    return ops.scatter_add(totals, ops.expand_dims(bins, [1]), amounts, numbers, mode="drop")


def _weights(function: str, weights: ArrayLike | None, shape: Shape) -> Array | None:
    """As a vector of numbers, in the dtype of their totals."""
    if weights is None:
        return None
    (array,) = promote(function, weights, adjust=to_number)
    if array.shape != shape:
        raise ValueError(f"{function} needs weights of shape {shape}, got {array.shape}.")
    dtype = weighing_dtype(array.dtype, array.size)
    return manipulation.ravel(array if dtype == array.dtype else ops.convert(array, dtype))


def bincount(
    x: ArrayLike,
    weights: ArrayLike | None = None,
    minlength: int = 0,
    *,
    length: int | None = None,
    out_sharding: Any = None,
) -> Array:
    """Counts how often each integer from 0 on occurs in a vector.

    Args:
        x: a vector of integers. Unlike in NumPy, negative ones count as 0.
        weights: what each element counts for. Narrow dtypes are widened, so that their totals fit.
        minlength: the least length of the result, which otherwise ends at the greatest number.
        length: the exact length of the result, which `jit` needs as a static integer. Numbers
            beyond it are dropped.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        A vector whose element `i` is the count, or the total weight, of the number `i`.

    Examples:
        >>> jnp.bincount(jnp.array([1, 1, 3]))
        Array([0, 2, 0, 1], dtype=int32)
        >>> jnp.bincount(jnp.array([1, 1, 3, 9]), length=5)
        Array([0, 2, 0, 1, 0], dtype=int32)
    """
    values = operand("bincount", x)
    if dtypes.kind(values.dtype) not in "biu":
        raise TypeError(f"bincount needs integers, got {values.dtype}.")
    if values.ndim != 1:
        raise ValueError(f"bincount needs a vector, got shape {values.shape}.")
    minlength = static_integer(minlength, "The `minlength` of `jnp.bincount`")
    if length is None:
        known = np.asarray(concrete(values, "`jnp.bincount` without a `length`"))
        length = max(minlength, int(known.max(initial=0)) + 1 if known.size else 0)
    length = static_integer(length, "The `length` of `jnp.bincount`")
    if min(length, minlength) < 0:
        raise ValueError(f"bincount needs a nonnegative length, got {min(length, minlength)}.")
    bins = ufuncs.maximum(by_value.saturated(values, dtypes.default("i")), 0)
    result = _tally(bins, _weights("bincount", weights, values.shape), length=length)
    return ops.placed(result, out_sharding)


def _bounds(function: str, x: Array, range: Any) -> tuple[Array, Array]:
    if range is None:
        low, high = reductions.minmax(x) if x.size else (ops.constant(x, 0), ops.constant(x, 1))
    elif not (isinstance(range, Sequence) or manipulation.ndim(range) == 1) or len(range) != 2:
        raise ValueError(f"{function} needs a pair of numbers as the range, got {range}.")
    else:
        if (
            all(isinstance(end, HOST_TYPES) for end in range)
            and not -np.inf < range[0] <= range[1] < np.inf
        ):
            raise ValueError(f"{function} needs a finite range that rises, got {range}.")
        low, high = (ops.convert(checked(function, end), x.dtype) for end in range)
    low, high = strong(widened(low)), strong(widened(high))
    return choose(low == high, low - 0.5, low), choose(low == high, high + 0.5, high)


@composite
def _even_edges(low: Array, high: Array, *, count: int) -> Array:
    """Multiplied before they are divided, so that edges which are whole numbers are exact."""
    steps, width = ops.iota(low.dtype, count), high - low
    inner = choose(
        ufuncs.isfinite(width * count),
        low + width * steps / count,
        between(low, high, steps / count),
    )
    return ops.concatenate([inner, ops.reshape(high, (1,))], 0)


def _edges(function: str, x: Array, bins: Any, range: Any) -> Array:
    """The edges for a vector of inexact samples, in its dtype."""
    if isinstance(bins, str):
        samples = np.asarray(concrete(widened(x), f"`jnp.{function}` with bins={bins!r}"))
        bins = len(np.histogram_bin_edges(samples, bins, range)) - 1
    given = operand(function, checked(function, bins, 1)) if not isinstance(bins, int) else None
    if given is not None and given.ndim:
        if given.ndim != 1 or given.size == 0:
            raise ValueError(f"{function} needs a vector of edges, got shape {given.shape}.")
        if isinstance(bins, np.ndarray) and np.any(bins[1:] < bins[:-1]):
            raise ValueError(f"{function} needs edges that rise, got {bins}.")
        return ops.convert(given, x.dtype)
    count = static_integer(bins, f"The number of bins of `jnp.{function}`")
    if count < 1:
        raise ValueError(f"{function} needs at least one bin, got {count}.")
    return ops.convert(_even_edges(*_bounds(function, x, range), count=count), x.dtype)


def histogram_bin_edges(
    a: ArrayLike,
    bins: ArrayLike | str = 10,
    range: Sequence[ArrayLike] | None = None,
    weights: ArrayLike | None = None,
) -> Array:
    """Returns the edges of the bins that `histogram` would use.

    Args:
        a: the samples, which are flattened.
        bins: a static number of equal bins, a vector of rising edges, or, outside `jit`, the name
            of one of NumPy's rules for the number, such as "auto".
        range: the pair that equal bins span, by default the least and the greatest sample. Give it
            if samples may be NaN, which would make the edges NaN.
        weights: do not affect the edges.

    Returns:
        A vector of floats, with one more element than there are bins.

    Examples:
        >>> jnp.histogram_bin_edges(jnp.array([0, 3, 8]), bins=4)
        Array([0., 2., 4., 6., 8.], dtype=float32)
    """
    x = inexact("histogram_bin_edges", a)
    _weights("histogram_bin_edges", weights, x.shape)
    return _edges("histogram_bin_edges", manipulation.ravel(x), bins, range)


@composite
def _count(
    columns: list[Array], edges: list[Array], weights: Array | None, *, density: bool
) -> Array:
    """The histogram of points that have a coordinate in each column."""
    shape = [bounds.size - 1 for bounds in edges]
    cell, is_inside = ops.full((), 0, dtypes.default("i")), ops.full((), True)
    for x, bounds, count in zip(columns, edges, shape, strict=True):
        # The last bin includes its upper edge.
        index = ufuncs.minimum(searching.searchsorted(bounds, x, "right"), count) - 1
        cell = cell * count + ops.convert_like(index, cell)
        is_inside &= (x >= bounds[0]) & (x <= bounds[-1])
    weights = None if weights is None else widened(weights)
    totals = ops.reshape(
        _tally(choose(is_inside, cell, -1), weights, length=math.prod(shape)), shape
    )
    if not density:
        return totals
    dtype = totals.dtype if dtypes.is_inexact(totals.dtype) else widened(edges[0]).dtype
    result = ops.convert(totals, dtype) / ops.convert(reductions.sum(totals), dtype)
    for axis, bounds in enumerate(edges):
        widths = ops.convert(differences.diff(widened(bounds)), dtype)
        result /= ops.broadcast_in_dim(widths, shape, [axis])
    return result


def histogram(
    a: ArrayLike,
    bins: ArrayLike | str = 10,
    range: Sequence[ArrayLike] | None = None,
    weights: ArrayLike | None = None,
    density: bool | None = None,
    out_sharding: Any = None,
) -> tuple[Array, Array]:
    """Counts how many elements of an array fall in each of a row of bins.

    A bin includes its lower edge, and the last one also its upper edge. Elements outside all bins
    are not counted.

    Args:
        a: the samples, which are flattened.
        bins: a static number of equal bins, a vector of rising edges, or, outside `jit`, the name
            of one of NumPy's rules for the number, such as "auto".
        range: the pair that equal bins span, by default the least and the greatest sample. Give it
            if samples may be NaN, which would make the edges NaN.
        weights: what each element counts for, in the shape of `a`.
        density: whether to scale the result so that its integral is 1.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        The counts and the edges. Unlike in NumPy, the counts are floats. They have the floating
        dtype of the samples, or float32 if there are more samples than that can count.

    Examples:
        >>> counts, edges = jnp.histogram(jnp.array([0.0, 1.0, 1.5, 2.0]), bins=2)
        >>> counts
        Array([1., 3.], dtype=float32)
        >>> edges
        Array([0., 1., 2.], dtype=float32)
    """
    x, *given = promote(
        "histogram", a, *([] if weights is None else [weights]), adjust=dtypes.to_inexact
    )
    amounts = _weights("histogram", given[0] if given else None, x.shape)
    x = manipulation.ravel(x)
    edges = _edges("histogram", x, bins, range)
    dtype = counting_dtype(x.dtype, x.size) if amounts is None else amounts.dtype
    counts = _count([x], [edges], amounts, density=bool(density))
    counts = ops.convert(counts, x.dtype if density else dtype)
    return ops.placed(counts, out_sharding), edges


def _histogram_of_points(
    function: str, columns: Sequence[Array], bins: Any, range: Any, weights: Any, density: Any
) -> tuple[Array, list[Array]]:
    each = (
        list(bins)
        if isinstance(bins, Sequence) or manipulation.ndim(bins)
        else [bins] * len(columns)
    )
    ranges = [None] * len(columns) if range is None else range
    if len(each) != len(columns) or len(ranges) != len(columns):
        raise ValueError(
            f"{function} needs bins and a range for each of {len(columns)} coordinates, got "
            f"{len(each)} and {len(ranges)}."
        )
    edges = [_edges(function, *arguments) for arguments in zip(columns, each, ranges, strict=True)]
    amounts = _weights(function, weights, columns[0].shape)
    counts = _count(list(columns), edges, amounts, density=bool(density))
    if density and (amounts is None or not dtypes.is_inexact(amounts.dtype)):
        return ops.convert(counts, columns[0].dtype), edges
    return counts if amounts is None else ops.convert(counts, amounts.dtype), edges


def histogramdd(
    sample: ArrayLike,
    bins: Any = 10,
    range: Sequence[Sequence[ArrayLike] | None] | None = None,
    weights: ArrayLike | None = None,
    density: bool | None = None,
) -> tuple[Array, list[Array]]:
    """Counts how many points fall in each cell of a grid in any number of dimensions.

    Args:
        sample: a matrix with a row for each point, and a column for each coordinate.
        bins: one number of bins for all coordinates, or for each an entry as in `histogram`.
        range: a pair for each coordinate that its equal bins span, by default that of the points.
        weights: what each point counts for.
        density: whether to scale the result so that its integral is 1.

    Returns:
        The counts, with an axis for each coordinate, and a list of the edges. Plain counts are
        integers.

    Examples:
        >>> points = jnp.array([[0, 0, 0], [1, 1, 1], [1, 1, 1]])
        >>> counts, edges = jnp.histogramdd(points, bins=2)
        >>> counts.shape, counts[1, 1, 1]
        ((2, 2, 2), Array(2, dtype=int32))
    """
    points = inexact("histogramdd", sample)
    if points.ndim not in (1, 2) or points.shape[1:] == (0,):
        raise ValueError(f"histogramdd needs a row for each point, got shape {points.shape}.")
    columns = manipulation.unstack(points, axis=1) if points.ndim == 2 else [points]
    return _histogram_of_points("histogramdd", columns, bins, range, weights, density)


def histogram2d(
    x: ArrayLike,
    y: ArrayLike,
    bins: Any = 10,
    range: Sequence[Sequence[ArrayLike] | None] | None = None,
    weights: ArrayLike | None = None,
    density: bool | None = None,
) -> tuple[Array, Array, Array]:
    """Counts how many points in the plane fall in each cell of a grid.

    Args:
        x: a vector with the first coordinate of each point.
        y: a vector with the second coordinate of each point.
        bins: a number of bins or a vector of edges for both coordinates, or a pair with one for
            each.
        range: a pair for each coordinate that its equal bins span, by default that of the points.
        weights: what each point counts for.
        density: whether to scale the result so that its integral is 1.

    Returns:
        The counts, in which `x` chooses the row, the edges along `x`, and those along `y`. Plain
        counts are integers.

    Examples:
        >>> x, y = jnp.array([0, 0, 1]), jnp.array([1, 1, 0])
        >>> jnp.histogram2d(x, y, bins=2)[0]
        Array([[0, 2],
               [1, 0]], dtype=int32)
    """
    columns = promote("histogram2d", x, y, adjust=dtypes.to_inexact)
    if columns[0].ndim != 1 or columns[0].shape != columns[1].shape:
        raise ValueError(
            f"histogram2d needs vectors of one length, got shapes {columns[0].shape} and "
            f"{columns[1].shape}."
        )
    if (isinstance(bins, Sequence) or manipulation.ndim(bins)) and len(bins) != 2:
        bins = [creation.asarray(bins)] * 2
    counts, edges = _histogram_of_points("histogram2d", columns, bins, range, weights, density)
    return counts, edges[0], edges[1]
