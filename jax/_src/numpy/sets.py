"""Distinct elements, and arrays as sets.

How long a result is depends on values. So under `jit` or `vmap`, each function needs `size`.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import by_value, indexing, manipulation, searching, sorting
from jax._src.numpy.choosing import padded
from jax._src.numpy.index_values import as_positions
from jax._src.numpy.manipulation import pick, ravel
from jax._src.numpy.operands import operand, promote, strong
from jax._src.ops.searching import searchsorted
from jax._src.types import dtypes

# Up to this many candidates, comparing with each is quicker than sorting them.
_MOST_COMPARED = 16


class _Kept(NamedTuple):
    """Where a mask holds. With a `size`, zeros pad the positions, and `is_found` marks that."""

    positions: Array
    is_found: Array | None

    def fill(self, x: Array, fill_value: Any, axis: int = 0) -> Array:
        return x if self.is_found is None else padded(x, self.is_found, fill_value, axis)

    def of(self, x: Array, fill_value: Any) -> Array:
        """Those elements of a vector. By default, the first of them pads the rest."""
        values = pick(x, self.positions, 0)
        if fill_value is None and self.is_found is not None and values.size:
            fill_value = ops.index_in_dim(self.fill(values, 0), 0, keepdims=False)
        return values if fill_value is None else self.fill(values, fill_value)


def _kept(function: str, mask: Array, size: int | None) -> _Kept:
    if size is None:
        return _Kept(as_positions(np.flatnonzero(searching.contents(function, mask))), None)
    return _Kept(*searching.true_positions(mask, size=searching.static_size(function, size)))


@composite
def _starts_a_run(ordered: Array, *, equal_nan: bool) -> Array:
    """Whether each part along the first axis differs from the one before it."""
    if ordered.shape[0] == 0:
        return ops.full(0, False)
    earlier, later = ops.slice_in_dim(ordered, 0, -1), ops.slice_in_dim(ordered, 1, None)
    differs = ops.ne(earlier, later)
    if equal_nan and dtypes.is_inexact(ordered.dtype):
        either_is_number = ops.bitwise_or(ops.eq(earlier, earlier), ops.eq(later, later))
        differs = ops.bitwise_and(differs, either_is_number)
    return ops.pad(ops.reduce_or(differs, range(1, ordered.ndim)), True, [(1, 0, 0)])


def _sorted_parts(x: Array) -> tuple[Array, Array]:
    """The parts along the first axis in lexicographic order, and where they were."""
    columns = ops.reshape(x, (x.shape[0], math.prod(x.shape[1:])))
    if dtypes.kind(x.dtype) == "c":  # A NaN in either part sends a number to the end.
        columns = ops.select(ops.eq(columns, columns), columns, ops.filled(columns.aval, np.nan))
    keys = manipulation.unstack(columns, axis=1)[::-1]
    order = sorting.lexsort(keys) if keys else ops.iota(int, x.shape[0])
    return pick(x, order, 0, unique_indices=True), order


def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
    size: int | None = None,
    fill_value: ArrayLike | None = None,
    sorted: bool = True,
) -> Any:
    """Returns the distinct elements of an array, in sorted order.

    How many there are depends on the values, so under `jit` or `vmap` you must give `size`.

    Args:
        ar: the array to search.
        return_index: whether to return also where each first occurs.
        return_inverse: whether to return also the indices into the result that rebuild `ar`.
        return_counts: whether to return also how often each occurs.
        axis: if given, whole slices along this axis are compared, such as rows for 0. By default,
            the array is flattened.
        equal_nan: whether all NaNs count as one.
        size: the length of the result, which is cut off or padded to that. Must be static under
            `jit`.
        fill_value: what pads the result, by default the smallest element. Its counts are 0.
        sorted: has no effect. The result is always sorted.

    Returns:
        The distinct elements, or a tuple of them and what else was asked for, in the order above.

    Examples:
        >>> x = jnp.array([3, 1, 3])
        >>> jnp.unique(x)
        Array([1, 3], dtype=int32)
        >>> jnp.unique(x, return_counts=True, size=3, fill_value=0)
        (Array([1, 3, 0], dtype=int32), Array([1, 2, 0], dtype=int32))
    """
    x, which = manipulation.along_axis("unique", ar, axis)
    x = ops.move_axis(x, which, 0)
    if size and fill_value is None and x.shape[0] == 0:
        raise ValueError("unique needs a fill_value to pad an empty array to a nonzero size.")
    if return_index or return_inverse or x.ndim > 1 or dtypes.kind(x.dtype) == "c":
        ordered, order = _sorted_parts(x)
    else:
        ordered = ops.sort(x)
    is_first = _starts_a_run(ordered, equal_nan=bool(equal_nan))
    kept = _kept("unique", is_first, size)
    values = pick(ordered, kept.positions, 0)
    values = values if fill_value is None else kept.fill(values, fill_value)
    results = [ops.move_axis(values, 0, which)]
    if return_index:
        results.append(pick(order, kept.positions, 0))
    if return_inverse or return_counts:
        marks = ops.convert(is_first, dtypes.default("i"))
        runs = ops.sub(ops.cumsum(marks), ops.constant(marks, 1))
    if return_inverse:
        inverse = indexing.update(runs, order, "set", runs, unique_indices=True)
        results.append(ops.reshape(inverse, manipulation.shape(ar)) if axis is None else inverse)
    if return_counts:
        results.append(indexing.update(ops.full(values.shape[0], 0, int), runs, "add", 1, "drop"))
    return results[0] if len(results) == 1 else tuple(results)


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_values(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike | None = None
) -> Array:
    """Returns the distinct elements of an array. This is the Array API's form of `unique`.

    Args:
        x: the array to search, which is flattened. Each NaN counts as distinct.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the values up to `size`, by default the smallest of them.

    Returns:
        A sorted vector.

    Examples:
        >>> jnp.unique_values(jnp.array([2.0, jnp.nan, 2.0, jnp.nan]))
        Array([ 2., nan, nan], dtype=float32)
    """
    return unique(x, equal_nan=False, size=size, fill_value=fill_value)


def unique_counts(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike | None = None
) -> UniqueCountsResult:
    """Returns the distinct elements of an array, and how often each occurs.

    Args:
        x: the array to search, which is flattened. Each NaN counts as distinct.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the values up to `size`, by default the smallest of them.

    Returns:
        A named tuple of the sorted `values` and their `counts`.

    Examples:
        >>> result = jnp.unique_counts(jnp.array([7, 5, 7, 7]))
        >>> result.values, result.counts
        (Array([5, 7], dtype=int32), Array([1, 3], dtype=int32))
    """
    parts = unique(x, return_counts=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueCountsResult(*parts)


def unique_inverse(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike | None = None
) -> UniqueInverseResult:
    """Returns the distinct elements of an array, and the indices into them that rebuild it.

    Args:
        x: the array to search, which is flattened. Each NaN counts as distinct.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the values up to `size`, by default the smallest of them.

    Returns:
        A named tuple of the sorted `values` and the `inverse_indices`, which have the shape of `x`.

    Examples:
        The indices number arbitrary labels from 0:

        >>> jnp.unique_inverse(jnp.array([70, 50, 70, 90])).inverse_indices
        Array([1, 0, 1, 2], dtype=int32)
    """
    parts = unique(x, return_inverse=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueInverseResult(*parts)


def unique_all(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike | None = None
) -> UniqueAllResult:
    """Returns the distinct elements of an array, with their positions and their counts.

    Args:
        x: the array to search, which is flattened. Each NaN counts as distinct.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the values up to `size`, by default the smallest of them.

    Returns:
        A named tuple of the sorted `values`, the `indices` where each first occurs, the
        `inverse_indices` that rebuild `x`, and the `counts`.

    Examples:
        >>> result = jnp.unique_all(jnp.array([7, 7, 5]))
        >>> result.values, result.indices
        (Array([5, 7], dtype=int32), Array([2, 0], dtype=int32))
    """
    parts = unique(x, True, True, True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueAllResult(*parts)


def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: bool = False,
    invert: bool = False,
    *,
    method: str = "auto",
) -> Array:
    """Tests whether each element of an array occurs in another.

    Args:
        element: the values to look up.
        test_elements: the values to look among, in any shape.
        assume_unique: has no effect.
        invert: whether to test that an element does not occur.
        method: "compare_all" compares every pair. "binary_search" and "sort" both search the sorted
            `test_elements`. "auto" chooses by their number.

    Returns:
        Booleans in the shape of `element`.

    Examples:
        >>> jnp.isin(jnp.array([1, 2, 3, 4]), jnp.array([4, 2]))
        Array([False,  True, False,  True], dtype=bool)
    """
    if method not in (known := ("auto", "compare_all", "binary_search", "sort")):
        raise ValueError(f"isin takes one of the methods {known}, got {method!r}.")
    pair = searching.comparable("isin", test_elements, element)
    compares = pair.entries.size <= (_MOST_COMPARED if method == "auto" else 0)
    found = _is_among(pair.values, pair.entries, compares=compares or method == "compare_all")
    for is_outside in (pair.below, pair.above):
        found = found if is_outside is None else ops.bitwise_and(found, ops.bitwise_not(is_outside))
    return ops.bitwise_not(found) if invert else found


@composite
def _is_among(x: Array, candidates: Array, *, compares: bool) -> Array:
    flat, candidates = ravel(ops.stop_gradient(x)), ravel(ops.stop_gradient(candidates))
    if compares:
        table = ops.eq(ops.expand_dims(flat, [0]), ops.expand_dims(candidates, [1]))
        return ops.reshape(ops.reduce_or(table, [0]), x.shape)
    ordered = ops.sort(candidates)
    nearest = pick(ordered, searchsorted(ordered, flat, right=False), 0, mode="clip")
    return ops.reshape(ops.eq(nearest, flat), x.shape)


def union1d(
    ar1: ArrayLike, ar2: ArrayLike, *, size: int | None = None, fill_value: ArrayLike | None = None
) -> Array:
    """Returns the values that occur in either of two arrays.

    Args:
        ar1: the first array, which is flattened.
        ar2: the second array, which is flattened.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the values up to `size`, by default the smallest of them.

    Returns:
        A sorted vector without repeats.

    Examples:
        >>> jnp.union1d(jnp.array([3, 1, 3]), jnp.array([2, 3]))
        Array([1, 2, 3], dtype=int32)
    """
    joined = manipulation.concatenate(promote("union1d", ar1, ar2), None)
    return unique(joined, size=size, fill_value=fill_value)


def intersect1d(
    ar1: ArrayLike,
    ar2: ArrayLike,
    assume_unique: bool = False,
    return_indices: bool = False,
    *,
    size: int | None = None,
    fill_value: ArrayLike | None = None,
) -> Any:
    """Returns the values that occur in both of two arrays.

    Args:
        ar1: the first array, which is flattened.
        ar2: the second array, which is flattened.
        assume_unique: has no effect.
        return_indices: whether to return also where each value first occurs in each flattened
            array. Those indices are padded with the size of their array.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the values up to `size`, by default the smallest of them.

    Returns:
        A sorted vector without repeats, or a tuple of it and the two vectors of indices.

    Examples:
        >>> jnp.intersect1d(jnp.array([4, 1, 3, 3]), jnp.array([3, 4, 5]))
        Array([3, 4], dtype=int32)
    """
    first, second = (ravel(operand("intersect1d", x)) for x in (ar1, ar2))
    ordered, order = _sorted_parts(first)
    is_shared = ops.bitwise_and(_starts_a_run(ordered, equal_nan=True), isin(ordered, second))
    kept = _kept("intersect1d", is_shared, size)
    values = kept.of(promote("intersect1d", ordered, second)[0], fill_value)
    values = values if size is None else strong(values)
    if not return_indices:
        return values
    others, other_order = _sorted_parts(second)
    places = searching.searchsorted(others, pick(ordered, kept.positions, 0))
    in_second = kept.fill(pick(other_order, places, 0, mode="clip"), second.size)
    return values, kept.of(order, first.size), in_second


def setdiff1d(
    ar1: ArrayLike,
    ar2: ArrayLike,
    assume_unique: bool = False,
    *,
    size: int | None = None,
    fill_value: ArrayLike | None = None,
) -> Array:
    """Returns the values of one array that do not occur in another.

    Args:
        ar1: the first array, which is flattened.
        ar2: the values to leave out.
        assume_unique: a promise that `ar1` has no repeats. Its values then stay in their order.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the result up to `size`, by default 0.

    Returns:
        A vector without repeats, which is sorted unless `assume_unique` is set.

    Examples:
        >>> jnp.setdiff1d(jnp.array([4, 1, 3, 1]), jnp.array([3]))
        Array([1, 4], dtype=int32)
    """
    _, ar2 = by_value.kept_unsigned(ar1, ar2)
    x, other = ravel(operand("setdiff1d", ar1)), operand("setdiff1d", ar2)
    x = x if assume_unique else ops.sort(x)
    mask = isin(x, other, invert=True)
    if not assume_unique:
        mask = ops.bitwise_and(mask, _starts_a_run(x, equal_nan=True))
    return _kept("setdiff1d", mask, size).of(x, 0 if fill_value is None else fill_value)


def setxor1d(
    ar1: ArrayLike,
    ar2: ArrayLike,
    assume_unique: bool = False,
    *,
    size: int | None = None,
    fill_value: ArrayLike | None = None,
) -> Array:
    """Returns the values that occur in exactly one of two arrays.

    Args:
        ar1: the first array, which is flattened.
        ar2: the second array, which is flattened.
        assume_unique: a promise that neither array has repeats.
        size: the length of the result, which is cut off or padded to that. `jit` and `vmap` need
            it, as a static integer.
        fill_value: what pads the values up to `size`, by default the smallest of them.

    Returns:
        A sorted vector without repeats.

    Examples:
        >>> jnp.setxor1d(jnp.array([1, 2, 3]), jnp.array([3, 4, 2]))
        Array([1, 4], dtype=int32)
    """
    parts = [ops.sort(ravel(x)) for x in promote("setxor1d", ar1, ar2)]
    masks = [
        ops.bitwise_and(_starts_a_run(x, equal_nan=not assume_unique), isin(x, other, invert=True))
        for x, other in zip(parts, parts[::-1], strict=True)
    ]
    ordered, mask = ops.sort_key_val(ops.concatenate(parts, 0), ops.concatenate(masks, 0))
    return _kept("setxor1d", mask, size).of(
        ordered if size is None else strong(ordered), fill_value
    )
