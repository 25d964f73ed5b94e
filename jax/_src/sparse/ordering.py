"""Sorting entries, and merging those that have the same coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.numpy.ufuncs import where
from jax._src.pytrees import tree
from jax._src.sparse.entries import (
    LARGEST_INT32,
    Entries,
    as_bcoo,
    densified,
    entries_of,
    padded,
    per_batch,
)
from jax._src.sparse.formats import BCOO
from jax._src.types import dtypes


def sort_keys(entries: Entries) -> list[Array]:
    """As few integers as will do to order entries by their coordinates, with the padding last."""
    keys, sizes = [ops.full(entries.valid.shape, 0, dtypes.int32)], [1]
    for x, extent in zip(entries.coordinates, entries.extents, strict=True):
        if x.dtype == dtypes.int32 and sizes[-1] * extent <= LARGEST_INT32:
            keys[-1], sizes[-1] = keys[-1] * extent + x, sizes[-1] * extent
        else:
            keys, sizes = [*keys, x], [*sizes, extent]
    return [where(entries.valid, key, size) for key, size in zip(keys, sizes, strict=True)]


def run_starts(keys: Sequence[Array]) -> Array:
    """Where vectors of keys differ from those before."""
    is_start = ops.iota(dtypes.int32, keys[0].shape[0]) == 0
    for key in keys:
        is_start |= key != ops.pad(key, ops.constant(key, 0), [(1, -1, 0)])
    return is_start


def sorted_runs(keys: Sequence[Array]) -> tuple[Array, Array]:
    """The stable order of vectors of keys, and where in that order a run of equal ones starts."""
    *keys, order = ops.sort([*keys, ops.iota(dtypes.int32, keys[0].shape[0])], num_keys=len(keys))
    return order, run_starts(keys)


def running_count(flags: Array) -> Array:
    """For each True, how many come before it."""
    return ops.cumsum(ops.convert(flags, dtypes.int32), flags.ndim - 1) - 1


def reordered(entries: Entries, order: Array) -> Entries:
    """The entries at the positions `order`, where there are no batch axes."""
    if entries.nse == 0:
        return padded(entries, order.shape[0])
    return tree.map(lambda x: x.at[order].get(mode="clip", wrap_negative_indices=False), entries)


def collected(values: Array, slots: Array, valid: Array, count: int) -> Array:
    """Adds each valid row of `values` to one of `count` slots. Later slots are dropped."""
    return densified(Entries(values, (slots,), valid, (count,), dtypes.int32))


def offsets(lines: Array, valid: Array, count: int) -> Array:
    """Where each of `count` lines starts among sorted entries, and where the last one ends."""
    ones = ops.full(valid.shape, 1, dtypes.int32)
    return ops.cumsum(collected(ones, lines + 1, valid, count + 1), valid.ndim - 1)


@per_batch
def sort(entries: Entries) -> Entries:
    return reordered(entries, sorted_runs(sort_keys(entries))[0])


def sources(flags: Array, count: int) -> tuple[Array, Array]:
    """The positions of the first `count` True of a vector, and which of those exist."""
    steps = ops.iota(dtypes.int32, flags.shape[0])
    found = collected(steps + 1, running_count(flags), flags, count)
    return found - 1, found > 0


@per_batch
def grouped(entries: Entries, *, nse: int) -> tuple[Entries, Entries]:
    """One entry for each of the first `nse` distinct coordinates, and all entries by that number.

    The second result has one sparse axis of extent `nse`.
    """
    order, is_start = sorted_runs(sort_keys(entries))
    entries = reordered(entries, order)
    positions, exists = sources(is_start & entries.valid, nse)
    firsts = reordered(entries, positions).replace(valid=exists)
    return firsts, entries.with_axes([running_count(is_start)], [nse])


def merged(entries: Entries, nse: int | None = None) -> Entries:
    """Sorts, and sums duplicates. The default `nse` has room for whatever the coordinates are."""
    nse = min(entries.nse, math.prod(entries.extents)) if nse is None else nse
    firsts, members = grouped(entries, nse=nse)
    return firsts.replace(data=densified(members))


def shrunk(entries: Entries) -> Entries:
    """Merges entries if there are more than places for them."""
    return merged(entries) if entries.nse > math.prod(entries.extents) else entries


@per_batch
def is_first(entries: Entries) -> Array:
    """Which entries are no padding, and do not repeat the coordinates of an earlier one."""
    order, is_start = sorted_runs(sort_keys(entries))
    return collected(is_start, order, is_start, entries.nse) & entries.valid


def without_zeros(entries: Entries) -> Entries:
    within = range(entries.valid.ndim, entries.data.ndim)
    is_nonzero = ops.ne(entries.data, ops.constant(entries.data, 0))
    return entries.replace(valid=entries.valid & ops.reduce_or(is_nonzero, within))


def largest_count(counts: Array, function: str) -> int:
    """The `nse` that has room for each of `counts`."""
    return int(np.max(np.asarray(concrete(counts, f"{function} without `nse`")), initial=0))


def count_of(flags: Array) -> Array:
    return ops.total(ops.convert(flags, dtypes.int32), [flags.ndim - 1])


def _kept(mat: BCOO, remove_zeros: bool) -> Entries:
    return without_zeros(entries_of(mat)) if remove_zeros else entries_of(mat)


@composite
def count_distinct(mat: BCOO, *, remove_zeros: bool) -> Array:
    return count_of(is_first(_kept(mat, remove_zeros)))


@composite
def sum_duplicates(mat: BCOO, *, nse: int, remove_zeros: bool) -> tuple[BCOO, Array]:
    """The first `nse` merged entries, and the least `nse` that would lose nothing but zeros."""
    firsts, members = grouped(_kept(mat, remove_zeros), nse=nse)
    needed = where(without_zeros(members).valid, members.coordinates[0] + 1, 0).max(-1, initial=0)
    result = firsts.replace(data=densified(members))
    return as_bcoo(result, is_sorted=True, is_unique=True), needed


@composite
def sort_indices(mat: BCOO) -> BCOO:
    return as_bcoo(sort(entries_of(mat)), is_sorted=True, is_unique=mat.unique_indices)
