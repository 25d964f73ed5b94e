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
    """How often each number from 0 on occurs in a vector, or the sum of its `weights`.

    Negative numbers count as 0. Narrow weights are widened, so that their totals fit.

    Args:
      minlength: the least length of the result, which otherwise ends at the greatest number.
      length: its exact length, which `jit` needs. Numbers beyond it are dropped.

    >>> jnp.bincount(jnp.array([1, 1, 3, 9]), length=4)
    Array([0, 2, 0, 1], dtype=int32)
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
    """The edges that `histogram` uses. The weights do not affect them."""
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
    """How many elements fall in each bin, as floats, and the edges of the bins.

    A bin includes its lower edge, and the last one also its upper edge. Counts have the dtype of
    the elements, or float32 if there are more elements than that can count.

    Args:
      bins: a number of equal bins, a vector of rising edges, or, outside `jit`, the name of one
        of NumPy's rules for the number, such as "auto".
      range: what equal bins span, by default from the least element to the greatest.
      weights: what each element counts for, in the shape of `a`.
      density: scales the result so that its integral is 1.

    >>> jnp.histogram(jnp.array([0.0, 1.0, 1.5, 2.0]), bins=2)
    (Array([1., 3.], dtype=float32), Array([0., 1., 2.], dtype=float32))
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
    """The histogram of the points that are the rows of `sample`, and a list of edges.

    `bins` and `range` have an entry as in `histogram` for each coordinate. One number of bins
    serves for all. Plain counts are integers.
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
    """`histogramdd` of points in the plane. One vector of edges may serve for both coordinates."""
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
