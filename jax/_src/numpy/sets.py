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
    """The distinct elements, or the distinct parts along `axis`, always in sorted order.

    Args:
      return_index: also gives where each first occurs.
      return_inverse: also gives the indices into the result that rebuild `ar`.
      return_counts: also gives how often each occurs.
      equal_nan: whether all NaNs count as one.
      size: the length of the result, which `jit` and `vmap` need. It is cut to that, or padded
        with `fill_value`, by default the smallest element.

    >>> jnp.unique(jnp.array([3, 1, 3]), return_counts=True, size=3, fill_value=0)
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
    """The Array API's form of `unique`, in which NaNs are distinct."""
    return unique(x, equal_nan=False, size=size, fill_value=fill_value)


def unique_counts(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike | None = None
) -> UniqueCountsResult:
    """`unique_values`, and how often each occurs."""
    parts = unique(x, return_counts=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueCountsResult(*parts)


def unique_inverse(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike | None = None
) -> UniqueInverseResult:
    """`unique_values`, and the indices into them that rebuild `x`."""
    parts = unique(x, return_inverse=True, equal_nan=False, size=size, fill_value=fill_value)
    return UniqueInverseResult(*parts)


def unique_all(
    x: ArrayLike, /, *, size: int | None = None, fill_value: ArrayLike | None = None
) -> UniqueAllResult:
    """`unique_values`, where each first occurs, the indices that rebuild `x`, and the counts."""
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
    """Whether each element is among `test_elements`, or with `invert` is not.

    `method` is 'compare_all', 'binary_search' or 'sort', of which the last two are the same. By
    default it is chosen by size. `assume_unique` has no effect.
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
    """The sorted values that are in either array. See `unique` for `size` and `fill_value`."""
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
    """The sorted values that are in both arrays. See `unique` for `size` and `fill_value`.

    With `return_indices`, also where each first occurs in each flattened array. Those are padded
    with the array's size. `assume_unique` has no effect.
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
    """The sorted values that are only in `ar1`, cut to `size` or padded, by default with zeros.

    With `assume_unique`, they stay in their order.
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
    """The sorted values that are in just one array. See `unique` for `size` and `fill_value`."""
    parts = [ops.sort(ravel(x)) for x in promote("setxor1d", ar1, ar2)]
    masks = [
        ops.bitwise_and(_starts_a_run(x, equal_nan=not assume_unique), isin(x, other, invert=True))
        for x, other in zip(parts, parts[::-1], strict=True)
    ]
    ordered, mask = ops.sort_key_val(ops.concatenate(parts, 0), ops.concatenate(masks, 0))
    return _kept("setxor1d", mask, size).of(
        ordered if size is None else strong(ordered), fill_value
    )
