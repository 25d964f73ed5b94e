"""Pairing the entries of two arrays that agree on some coordinates: a sort-merge join."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.trace import Tracer
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.numpy.ufuncs import where
from jax._src.ops.searching import searchsorted
from jax._src.sparse import ordering
from jax._src.sparse.entries import LARGEST_INT32, Entries, per_batch, read_at
from jax._src.types import dtypes

# Up to this many pairs there is room for the worst case, so `nse` is the same as under `jit`.
_MOST_UNCOUNTED = 1 << 20


class Pairs(NamedTuple):
    """Two lists of entries that go together one by one, and have the same padding.

    Attributes:
      is_counted: whether their length comes from the coordinates, and not from the types alone.
    """

    left: Entries
    right: Entries
    is_counted: bool


def pairs(left: Entries, right: Entries, shared: int) -> Pairs:
    """All pairs that agree along the first `shared` sparse axes. The batch axes are the same."""
    left, right, starts, counts = _ranges(left, right, shared=shared)
    # Without duplicates, an entry has at most one partner for each place along the other axes.
    room = min(
        a.nse * min(b.nse, math.prod(b.extents[shared:])) for a, b in [(left, right), (right, left)]
    )
    known = counts.to_concrete_value() if isinstance(counts, Tracer) else counts
    is_large = room > max(
        left.nse, right.nse, _MOST_UNCOUNTED // (math.prod(left.batch_shape) or 1)
    )
    if is_counted := (is_large and known is not None):
        room = int(np.asarray(known).sum(-1, np.int64).max(initial=0))
    if room > LARGEST_INT32:
        cure = "" if is_counted else " Outside `jit`, only the pairs that exist are stored."
        raise MemoryError(
            f"Combining {left.nse} sparse entries with {right.nse} needs room for {room} pairs."
            + cure
        )
    return Pairs(*_paired(left, right, starts, counts, nse=room), is_counted)


@composite
def _ranges(left: Entries, right: Entries, *, shared: int) -> tuple[Entries, Entries, Array, Array]:
    left, right = ordering.merged(left), ordering.merged(right)
    starts, counts = _partners(left.along(range(shared)), right.along(range(shared)))
    return left, right, starts, counts


@per_batch
def _partners(left: Entries, right: Entries) -> tuple[Array, Array]:
    """Where each entry's partners start in `right`, which is sorted, and how many there are."""
    wanted, offered = ordering.sort_keys(left), ordering.sort_keys(right)
    if len(wanted) > 1:
        keys = [ops.concatenate(both, 0) for both in zip(wanted, offered, strict=True)]
        order, is_start = ordering.sorted_runs(keys)
        everything = ops.full(order.shape, True)
        ranks = ordering.collected(ordering.running_count(is_start), order, everything, order.size)
        wanted, offered = [ranks[: left.nse]], [ranks[left.nse :]]
    starts, stops = (searchsorted(offered[0], wanted[0], right=side) for side in (False, True))
    return starts, where(left.valid, stops - starts, 0)


def partner_values(entries: Entries, source: Entries) -> Array:
    """For each entry, the value of `source` at its coordinates. Both have one shape and layout."""
    source = ordering.merged(source)
    starts, counts = _partners(entries, source)
    places = entries.with_axes([starts], [source.nse]).replace(valid=counts > 0)
    return read_at(places, source.data)


@composite
def _paired(
    left: Entries, right: Entries, starts: Array, counts: Array, *, nse: int
) -> tuple[Entries, Entries]:
    return _listed(left, right, starts, counts, nse=nse)


@per_batch
def _listed(
    left: Entries, right: Entries, starts: Array, counts: Array, *, nse: int
) -> tuple[Entries, Entries]:
    ends, steps = ops.cumsum(counts), ops.iota(dtypes.int32, nse)
    owners, valid = segments_of(ends, nse), steps < ops.total(counts, [0])
    first = ordering.reordered(left, owners).replace(valid=valid)
    shifts = read_at(first.with_axes([owners], [left.nse]), starts - (ends - counts))
    second = ordering.reordered(right, steps + shifts).replace(valid=valid)
    return first.replace(data=first.values()), second.replace(data=second.values())


def segments_of(ends: Array, count: int) -> Array:
    """For each of `count` positions, how many of the segments that stop at `ends` lie before it."""
    ones = ops.full(ends.shape, 1, dtypes.int32)
    marks = ordering.collected(ones, ends, ops.full(ends.shape, True), count)
    return ops.cumsum(marks, marks.ndim - 1)
