"""Finding elements: where they belong in a sorted vector, and which are nonzero."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.eager.composite import composite
from jax._src.numpy import by_value, creation, manipulation
from jax._src.numpy.index_values import as_positions, index_array, is_host_integer, saturated
from jax._src.numpy.operands import checked, operand, promote, static_integer
from jax._src.ops import searching
from jax._src.types import dtypes, promotion


class Comparable(NamedTuple):
    """Entries and values in one dtype.

    Attributes:
      below, above: which values were outside what that dtype holds. None if none can be.
    """

    entries: Array
    values: Array
    below: Array | None = None
    above: Array | None = None


def comparable(function: str, entries: ArrayLike, values: Any) -> Comparable:
    """Promotes both, unless that would wrap an integer around."""
    entries, values = by_value.kept_unsigned(entries, values)
    table = operand(function, entries)
    given = values if is_host_integer(values) else checked(function, values, 1)
    common = promotion.join(map(promotion.element_type, (table, given))).dtype
    own = promotion.element_type(given).dtype
    if not (dtypes.is_integer(table.dtype) and dtypes.is_integer(own)):
        return Comparable(*promote(function, table, given))
    if isinstance(given, Array):
        least, most = dtypes.lowest(own), dtypes.highest(own)
    else:
        least, most = (int(bound(given, initial=0)) for bound in (np.min, np.max))
    low, high = dtypes.lowest(table.dtype), dtypes.highest(table.dtype)
    if (
        dtypes.is_integer(common)
        and dtypes.lowest(common) <= min(low, least)
        and max(high, most) <= dtypes.highest(common)
    ):
        return Comparable(ops.convert(table, common), ops.convert(given, common))
    if isinstance(given, Array):
        below = ops.lt(given, ops.constant(given, max(low, least)))
        above = ops.gt(given, ops.constant(given, min(high, most)))
    else:
        below, above = as_array(given < low), as_array(given > high)
    return Comparable(table, saturated(given, table.dtype), below, above)


def _insertion_points(pair: Comparable, right: bool) -> Array:
    found = searching.searchsorted(pair.entries, pair.values, right=right)
    if pair.below is None or pair.above is None:
        return found
    found = ops.select(pair.above, ops.filled(found.aval, pair.entries.size), found)
    return ops.select(pair.below, ops.filled(found.aval, 0), found)


def _check_method(function: str, method: str) -> None:
    if method not in (known := ("scan", "scan_unrolled", "sort", "compare_all")):
        raise ValueError(f"{function} takes one of the methods {known}, got {method!r}.")


def searchsorted(
    a: ArrayLike,
    v: ArrayLike,
    side: str = "left",
    sorter: ArrayLike | None = None,
    *,
    method: str = "scan",
) -> Array:
    """Finds the indices at which inserting values would keep a vector sorted.

    Args:
        a: a vector in ascending order, unless `sorter` is given.
        v: the values to look up, in any shape.
        side: "left" gives the first such index, and "right" the last. They differ for a value that
            is in `a`.
        sorter: the indices that sort `a`, if it is not sorted.
        method: has no effect. The algorithm is chosen from the size of `a`.

    Returns:
        Integers from 0 to `len(a)`, in the shape of `v`.

    Examples:
        >>> a = jnp.array([1, 2, 2, 5])
        >>> jnp.searchsorted(a, jnp.array([2, 9]))
        Array([1, 4], dtype=int32)
        >>> jnp.searchsorted(a, jnp.array([2, 9]), side="right")
        Array([3, 4], dtype=int32)
    """
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted takes the side 'left' or 'right', got {side!r}.")
    _check_method("searchsorted", method)
    entries = operand("searchsorted", a)
    if sorter is not None:
        order = index_array("searchsorted", sorter)
        if entries.ndim != 1 or order.shape != entries.shape:
            raise ValueError(
                f"searchsorted needs a vector and a sorter of one shape, got {entries.shape} and "
                f"{order.shape}."
            )
        entries = manipulation.pick(entries, order, 0)
    return _insertion_points(comparable("searchsorted", entries, v), side == "right")


def digitize(
    x: ArrayLike, bins: ArrayLike, right: bool = False, *, method: str | None = None
) -> Array:
    """Returns the number of the bin that each element falls in.

    Args:
        x: the values to look up.
        bins: a vector of edges that rise or fall. Unlike in NumPy, their order is not checked.
        right: whether a bin includes its upper edge in place of its lower one. Must be static under
            `jit`.
        method: has no effect.

    Returns:
        Integers in the shape of `x`: 0 before the first edge, and `len(bins)` after the last.

    Examples:
        >>> jnp.digitize(jnp.array([-5, 0, 15, 99]), jnp.array([0, 10, 20]))
        Array([0, 1, 2, 3], dtype=int32)
    """
    _check_method("digitize", "scan" if method is None else method)
    pair, ties_count = comparable("digitize", bins, x), not concrete(right, "`right`")
    edges = pair.entries
    if edges.ndim != 1:
        raise ValueError(f"digitize needs a vector of bins, got shape {edges.shape}.")
    if edges.size in (0, 1):
        return _insertion_points(pair, ties_count)
    return _digitize(pair, ties_count=ties_count)


@composite
def _digitize(pair: Comparable, *, ties_count: bool) -> Array:
    edges = pair.entries
    falls = ops.gt(*[ops.index_in_dim(edges, i, keepdims=False) for i in (0, -1)])
    rising = ops.select(falls, ops.rev(edges, [0]), edges)
    found = _insertion_points(pair._replace(entries=rising), ties_count)
    return ops.select(falls, ops.sub(ops.constant(found, edges.size), found), found)


def static_size(function: str, size: Any) -> int:
    """The `size=` that fixes a result's length, which would otherwise depend on values."""
    count = static_integer(size, f"The `size` of `jnp.{function}`")
    if count < 0:
        raise ValueError(f"{function} needs a nonnegative size, got {count}.")
    return count


def contents(function: str, x: Array) -> np.ndarray:
    """The values that decide the length of a result for which no `size=` was given."""
    return np.asarray(concrete(x, f"Without a static `size=`, `jnp.{function}`"))


@composite
def true_positions(mask: Array, *, size: int) -> tuple[Array, Array]:
    """The first `size` positions where a vector is true, then zeros, and which are not padding."""
    slots, marks = ops.iota(int, size), ops.convert(mask, dtypes.default("i"))
    is_found = ops.lt(slots, ops.reduce_sum(marks, [0]))
    if size == 0 or mask.size == 0:
        return ops.filled(slots.aval, 0), is_found
    ranks = ops.select(mask, ops.sub(ops.cumsum(marks), marks), ops.filled(marks.aval, size))
    positions = ops.scatter(
        ops.filled(slots.aval, 0),
        ops.expand_dims(ranks, [1]),
        ops.iota(int, mask.size),
        ops.ScatterDimensionNumbers((), (0,), (0,)),
        mode="drop",
    )
    return positions, is_found


@composite
def _padded_nonzero(x: Array, fills: list[Array], *, size: int) -> tuple[Array, ...]:
    flat, is_found = true_positions(manipulation.ravel(ops.convert(x, dtypes.bool_)), size=size)
    indices = []
    for extent in x.shape[:0:-1]:
        divisor = ops.constant(flat, max(extent, 1))
        indices.append(ops.rem(flat, divisor))
        flat = ops.div(flat, divisor)
    return tuple(
        ops.select(is_found, index, ops.broadcast_to(fill, index.shape))
        for index, fill in zip([flat, *indices[::-1]], fills, strict=True)
    )


def _nonzero(function: str, x: Array, size: Any, fill_value: Any) -> tuple[Array, ...]:
    if size is None:
        return tuple(map(as_positions, np.nonzero(contents(function, x))))
    fills = fill_value if isinstance(fill_value, Sequence) else [fill_value] * x.ndim
    arrays = [creation.asarray(0 if fill is None else fill, int) for fill in fills]
    if len(arrays) != x.ndim or any(fill.shape for fill in arrays):
        raise ValueError(
            f"The fill_value of {function} must be a scalar or a tuple of {x.ndim}, got "
            f"{fill_value}."
        )
    return _padded_nonzero(x, arrays, size=static_size(function, size))


def nonzero(a: ArrayLike, *, size: int | None = None, fill_value: Any = None) -> tuple[Array, ...]:
    """Returns the indices of the elements that are not zero, as a vector for each axis.

    Args:
        a: an array with at least one axis.
        size: the length of the vectors, which are cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: the index that pads them, by default 0, or a tuple with one for each axis.

    Returns:
        A tuple of `a.ndim` vectors, which can be used as an index.

    Examples:
        >>> x = jnp.array([0, 3, 0, 4])
        >>> jnp.nonzero(x)
        (Array([1, 3], dtype=int32),)
        >>> jnp.nonzero(x, size=3, fill_value=-1)
        (Array([ 1,  3, -1], dtype=int32),)
    """
    x = operand("nonzero", a)
    if x.ndim == 0:
        raise ValueError("nonzero cannot take a scalar. Use `jnp.atleast_1d(x).nonzero()`.")
    return _nonzero("nonzero", x, size, fill_value)


def flatnonzero(a: ArrayLike, *, size: int | None = None, fill_value: Any = None) -> Array:
    """Returns the indices of the nonzero elements in the flattened array.

    Args:
        a: the array to search.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: the index that pads the result up to `size`, by default 0.

    Returns:
        A vector of rising indices.

    Examples:
        >>> jnp.flatnonzero(jnp.array([[0, 5], [7, 0]]))
        Array([1, 2], dtype=int32)
    """
    x = operand("flatnonzero", a)
    if size is None:
        return as_positions(np.flatnonzero(contents("flatnonzero", x)))
    return _nonzero("flatnonzero", manipulation.ravel(x), size, fill_value)[0]


def argwhere(a: ArrayLike, *, size: int | None = None, fill_value: Any = None) -> Array:
    """Returns the indices of the elements that are not zero, as a row for each element.

    Args:
        a: the array to search.
        size: the number of rows, which are cut off or padded to that. `jit` and `vmap` need it, as
            a static integer.
        fill_value: the index in the rows that pad, by default 0, or a tuple with one for each axis.

    Returns:
        A matrix of integers with `a.ndim` columns.

    Examples:
        >>> jnp.argwhere(jnp.array([[0, 5, 6], [7, 0, 0]]) > 5)
        Array([[0, 2],
               [1, 0]], dtype=int32)
    """
    x = operand("argwhere", a)
    if size is None:
        return as_array(np.argwhere(contents("argwhere", x)))
    if x.ndim == 0:
        return creation.zeros((static_size("argwhere", size), 0), int)
    return manipulation.stack(_nonzero("argwhere", x, size, fill_value), 1)
