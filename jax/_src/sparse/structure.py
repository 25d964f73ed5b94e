"""Operations that only move entries. Each takes the parameters of a primitive."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from jax._src import ops
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.options import config
from jax._src.sparse import ordering
from jax._src.sparse.conversion import unraveled
from jax._src.sparse.entries import (
    LARGEST_INT32,
    Entries,
    all_entries,
    as_bcoo,
    chained,
    counting_dtype,
    entries_of,
    in_one_layout,
    lowered,
    no_entries,
    padded,
    stretched,
    with_sparse,
)
from jax._src.sparse.formats import BCOO
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Axes, Shape


def transposed(entries: Entries, permutation: Sequence[int]) -> Entries:
    """Batch and dense axes that leave their group become sparse."""
    rank = len(permutation)
    splits = [k for k in range(rank + 1) if max(permutation[:k], default=-1) < k]
    entries = lowered(
        entries,
        max(k for k in splits if k <= entries.n_batch),
        max(rank - k for k in splits if rank - k <= entries.n_dense),
    )
    entries = entries.along([permutation[a] - entries.n_batch for a in entries.sparse_axes])
    return entries.map_stored(
        lambda x, axes: ops.transpose(
            x, [axes.index(a if a is None else permutation[a]) for a in axes]
        )
    )


@composite
def transpose(mat: BCOO, *, permutation: Axes) -> BCOO:
    entries = transposed(entries_of(mat), permutation)
    keeps_order = len(entries.extents) == mat.n_sparse and all(
        permutation[axis] == axis for axis in entries.sparse_axes
    )
    return as_bcoo(
        entries, is_sorted=mat.indices_sorted and keeps_order, is_unique=mat.unique_indices
    )


def _in_shape(entries: Entries, shape: Shape, n_batch: int, n_dense: int) -> Entries:
    """Reshapes the batch, the sparse and the dense axes, each among themselves."""
    outer, stop = (*shape[:n_batch], entries.nse), len(shape) - n_dense
    extents, coordinates = shape[n_batch:stop], []
    counting_dtype(extents)
    old, new = [1], [1]
    for products, sizes in [(old, entries.extents), (new, extents)]:
        for size in sizes:
            products.append(products[-1] * size)
    # Axes are merged only as far as they must be, so that most positions fit in 32 bits.
    spec_axes = [
        (len(old) - 1 - old[::-1].index(size), len(new) - 1 - new[::-1].index(size))
        for size in sorted({*old} & {*new})
    ]
    for (i, j), (next_i, next_j) in itertools.pairwise([(0, 0), *spec_axes]):
        coordinates += _regrouped(entries.along(range(i, next_i)), extents[j:next_j])
    return entries.replace(
        data=ops.reshape(entries.data, outer + shape[stop:]),
        valid=ops.reshape(entries.valid, outer),
    ).with_axes([ops.reshape(x, outer) for x in coordinates], extents)


def _regrouped(entries: Entries, extents: Shape) -> list[Array]:
    is_long = math.prod(extents) > LARGEST_INT32
    with config.enable_x64(is_long or config.current().enable_x64):
        dtype = counting_dtype([math.prod(extents)])
        positions = ops.full(entries.valid.shape, 0, dtype)
        for x, extent in zip(entries.coordinates, entries.extents, strict=True):
            positions = positions * extent + ops.convert(x, dtype)
        return [ops.convert(x, counting_dtype(extents)) for x in unraveled(positions, extents)]


@composite
def reshape(mat: BCOO, *, new_sizes: Shape) -> BCOO:
    entries, rank = entries_of(mat), len(new_sizes)
    if mat.size == 0:
        return as_bcoo(no_entries(new_sizes, mat.data, entries.index_dtype, 0, 0))
    leading = {math.prod(new_sizes[:k]): k for k in range(rank + 1)}
    while math.prod(entries.batch_shape) not in leading:
        entries = lowered(entries, entries.n_batch - 1, entries.n_dense)
    n_batch = leading[math.prod(entries.batch_shape)]
    trailing = {math.prod(new_sizes[k:]): rank - k for k in range(n_batch, rank + 1)}
    while math.prod(entries.dense_shape) not in trailing:
        entries = lowered(entries, entries.n_batch, entries.n_dense - 1)
    n_dense = trailing[math.prod(entries.dense_shape)]
    return as_bcoo(_in_shape(entries, new_sizes, n_batch, n_dense))


@composite
def squeeze(mat: BCOO, *, dimensions: Axes) -> BCOO:
    entries = entries_of(mat)
    entries = entries.along([i for i, a in enumerate(entries.sparse_axes) if a not in dimensions])
    axes = [*range(mat.n_batch), None, *range(mat.n_batch + mat.n_sparse, mat.ndim)]
    gone = [i for i, axis in enumerate(axes) if axis in dimensions]
    entries = entries.map_stored(lambda x, _: ops.squeeze(x, [i for i in gone if i < x.ndim]))
    return as_bcoo(entries, is_sorted=mat.indices_sorted, is_unique=mat.unique_indices)


def with_unit_axes(entries: Entries, rank: int, places: Sequence[int]) -> Entries:
    """Puts the axes at `places`, among new ones of extent 1. New leading ones are batch axes."""
    old = dict(zip(places, entries.shape, strict=True))
    shape, bounds = tuple(old.get(axis, 1) for axis in range(rank)), [*places, rank]
    n_batch, n_dense = bounds[entries.n_batch], rank - bounds[entries.sparse_axes.stop]
    outer = (*shape[:n_batch], entries.nse)
    known = dict(zip(places[entries.n_batch :], entries.coordinates, strict=False))
    zeros = ops.full(outer, 0, dtypes.int32)
    return entries.replace(
        data=ops.reshape(entries.data, outer + shape[rank - n_dense :]),
        valid=ops.reshape(entries.valid, outer),
    ).with_axes(
        [ops.reshape(known.get(axis, zeros), outer) for axis in range(n_batch, rank - n_dense)],
        shape[n_batch : rank - n_dense],
    )


@composite
def broadcast_in_dim(mat: BCOO, *, shape: Shape, broadcast_dimensions: Axes) -> BCOO:
    entries = with_unit_axes(entries_of(mat), len(shape), broadcast_dimensions)
    return as_bcoo(stretched(entries, shape))


@composite
def rev(mat: BCOO, *, dimensions: Axes) -> BCOO:
    entries = entries_of(mat).map_stored(
        lambda x, axes: ops.rev(x, [i for i, axis in enumerate(axes) if axis in dimensions])
    )
    coordinates = [
        mat.shape[axis] - 1 - x if axis in dimensions else x
        for axis, x in zip(entries.sparse_axes, entries.coordinates, strict=True)
    ]
    return as_bcoo(entries.with_axes(coordinates, entries.extents))


def windowed(
    entries: Entries, starts: Sequence[Array | int], sizes: Sequence[int], steps: Sequence[int]
) -> Entries:
    """Keeps `size` places at distance `step` from `start` on, along each sparse axis."""
    valid, coordinates = entries.valid, []
    for x, start, size, step in zip(entries.coordinates, starts, sizes, steps, strict=True):
        offset = x - (ops.convert(start, x.dtype) if isinstance(start, Array) else start)
        place = offset if step == 1 else offset // step
        valid &= (offset >= 0) & (place < size) & (place * step == offset)
        coordinates.append(place)
    return entries.replace(valid=valid).with_axes(coordinates, sizes)


@composite
def slice_of(mat: BCOO, *, start_indices: Shape, limit_indices: Shape, strides: Shape) -> BCOO:
    entries = entries_of(mat)
    bounds = list(zip(start_indices, limit_indices, strides or (1,) * mat.ndim, strict=True))

    def part(x: Array, axes: Sequence[int | None]) -> Array:
        own = [(0, mat.nse, 1) if axis is None else bounds[axis] for axis in axes]
        return ops.slice(x, *zip(*own, strict=True))

    ranges = [range(*bounds[axis]) for axis in entries.sparse_axes]
    entries = windowed(
        entries.map_stored(part),
        [kept.start for kept in ranges],
        [len(kept) for kept in ranges],
        [kept.step for kept in ranges],
    )
    return as_bcoo(ordering.shrunk(entries))


def split(mat: BCOO, *, sizes: Shape, axis: int) -> list[BCOO]:
    return [
        slice_of(
            mat,
            start_indices=shapes.replaced((0,) * mat.ndim, axis, start),
            limit_indices=shapes.replaced(mat.shape, axis, stop),
            strides=(1,) * mat.ndim,
        )
        for start, stop in itertools.pairwise(itertools.accumulate(sizes, initial=0))
    ]


def clipped(start: Array, last: int) -> Array:
    """The nearest of the positions from 0 to `last`."""
    start = ops.as_index(start)
    high = ops.constant(start, min(last, dtypes.highest(start.dtype)))
    return ops.convert(ops.clamp(ops.constant(start, 0), start, high), counting_dtype([last]))


def dynamic_slice(mat: BCOO, *starts: Array, slice_sizes: Shape) -> BCOO:
    return _dynamic_slice(mat, starts, sizes=slice_sizes)


@composite
def _dynamic_slice(mat: BCOO, starts: Sequence[Array], *, sizes: Shape) -> BCOO:
    entries = entries_of(mat)
    starts = [clipped(x, n - size) for x, n, size in zip(starts, mat.shape, sizes, strict=True)]

    def part(x: Array, axes: Sequence[int | None]) -> Array:
        return ops.dynamic_slice(
            x,
            [ops.convert(0 if axis is None else starts[axis], dtypes.int32) for axis in axes],
            [mat.nse if axis is None else sizes[axis] for axis in axes],
        )

    axes = entries.sparse_axes
    entries = windowed(
        entries.map_stored(part),
        shapes.take(starts, axes),
        shapes.take(sizes, axes),
        [1] * len(axes),
    )
    return as_bcoo(ordering.shrunk(entries))


def _spaced(entries: Entries, axis: int, first: int, step: int, extent: int) -> Entries:
    """Moves the coordinate `i` along a sparse axis to `first + i * step`, on one of `extent`."""
    position = axis - entries.n_batch
    entries = entries.with_axes(
        entries.coordinates, shapes.replaced(entries.extents, position, extent)
    )
    moved = entries.coordinates[position] * step + first
    return entries.replace(coordinates=shapes.replaced(entries.coordinates, position, moved))


@composite
def pad_with_zeros(mat: BCOO, *, padding_config: Sequence[Sequence[int]]) -> BCOO:
    axes = [axis for axis, amounts in enumerate(padding_config) if any(amounts)]
    entries = with_sparse(entries_of(mat), axes)
    for axis in axes:
        (before, after, between), extent = padding_config[axis], mat.shape[axis]
        extent += before + after + between * max(extent - 1, 0)
        entries = _spaced(entries, axis, before, between + 1, extent)
    return as_bcoo(entries)


def concatenate(*operands: BCOO | Array, dimension: int) -> BCOO:
    return _concatenate(operands, axis=dimension)


@composite
def _concatenate(operands: Sequence[BCOO | Array], *, axis: int) -> BCOO:
    like = next(x for x in operands if isinstance(x, BCOO))
    parts = in_one_layout(
        [
            entries_of(x) if isinstance(x, BCOO) else all_entries(x, like.n_batch, like.n_dense)
            for x in operands
        ]
    )
    if axis < parts[0].n_batch:
        return as_bcoo(chained([padded(x, max(x.nse for x in parts)) for x in parts], axis))
    *firsts, extent = itertools.accumulate((x.shape[axis] for x in operands), initial=0)
    parts = [lowered(x, x.n_batch, like.ndim - 1 - axis) for x in parts]
    moved = [_spaced(x, axis, first, 1, extent) for x, first in zip(parts, firsts, strict=True)]
    return as_bcoo(chained(moved, moved[0].n_batch))
