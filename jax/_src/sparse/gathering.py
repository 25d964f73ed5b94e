"""Indexing a sparse array with arrays."""

from __future__ import annotations

import math
from typing import Any

from jax._src import ops
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.ops.indices import GatherDimensionNumbers, Windows
from jax._src.sparse import matching, ordering, structure
from jax._src.sparse.conversion import in_layout
from jax._src.sparse.entries import Entries, all_entries, as_bcoo, entries_of, lowered
from jax._src.sparse.formats import BCOO
from jax._src.types import shapes
from jax._src.types.shapes import Axes, Shape


def gather(
    mat: BCOO,
    indices: Array,
    *,
    dimension_numbers: GatherDimensionNumbers,
    slice_sizes: Shape,
    **_: Any,
) -> BCOO:
    windows = Windows(mat.shape, slice_sizes, dimension_numbers)
    if _takes_whole_lists(mat, windows, indices.ndim - 1):
        return _gather_lists(mat, indices, windows=windows)
    shared = len(_pinned_axes(windows))
    starts, entries = _sides(mat, indices, windows=windows)
    left, right, is_counted = matching.pairs(starts, entries, shared)
    # As in JAX, leading axes that run over the windows are batch axes, unless that wastes room.
    n_batch = 0 if is_counted else min(dimension_numbers.offset_dims, default=indices.ndim - 1)
    most = entries.nse * math.prod(indices.shape[n_batch:-1])
    return _gathered(left, right, windows=windows, n_batch=n_batch, most=most)


def _takes_whole_lists(mat: BCOO, windows: Windows, batch_rank: int) -> bool:
    """Whether only batch axes are indexed, and all the others stay last and whole."""
    numbers, inner = windows.numbers, mat.ndim - mat.n_batch
    layout = windows.layout(batch_rank)
    touched = numbers.start_index_map + numbers.collapsed_slice_dims + numbers.operand_batching_dims
    return (
        all(axis < mat.n_batch for axis in touched)
        and windows.sizes[mat.n_batch :] == mat.shape[mat.n_batch :]
        and layout[len(layout) - inner :] == tuple(range(len(layout) - inner, len(layout)))
    )


@composite
def _gather_lists(mat: BCOO, indices: Array, *, windows: Windows) -> BCOO:
    within = windows.numbers.offset_dims
    within = within[: len(within) - (mat.ndim - mat.n_batch)]
    n_batch = indices.ndim - 1 + len(within)

    def gathered(x: Array, _: Any) -> Array:
        inner = x.shape[mat.n_batch :]
        offsets = (*within, *range(n_batch, n_batch + len(inner)))
        numbers = windows.numbers._replace(offset_dims=offsets)
        return ops.gather(x, indices, numbers, windows.sizes[: mat.n_batch] + inner, mode="clip")

    return as_bcoo(entries_of(mat).map_stored(gathered))


def _pinned_axes(windows: Windows) -> Axes:
    """The operand's axes along which a window has a single place."""
    return tuple(axis for axis, size in enumerate(windows.sizes) if size == 1)


def _order(windows: Windows) -> Axes:
    pinned = _pinned_axes(windows)
    return pinned + shapes.other_axes(len(windows.shape), pinned)


@composite
def _sides(mat: BCOO, indices: Array, *, windows: Windows) -> tuple[Entries, Entries]:
    """The windows and the entries, both with the pinned axes first.

    A window's coordinates are its start along each axis, and then its place among the windows.
    """
    numbers, order = windows.numbers, _order(windows)
    places = all_entries(ops.full(indices.shape[:-1], True))
    starts = [ops.full((places.nse,), 0, "int32")] * mat.ndim
    for i, axis in enumerate(numbers.start_index_map):
        starts[axis] = structure.clipped(indices[..., i].ravel(), windows.last_starts[i])
    for axis, index_axis in zip(*numbers[3:], strict=True):
        starts[axis] = places.coordinates[index_axis]
    left = places.with_axes(
        shapes.take(starts, order) + places.coordinates,
        shapes.take(mat.shape, order) + places.extents,
    )
    return left, lowered(entries_of(mat)).along(order)


@composite
def _gathered(left: Entries, right: Entries, *, windows: Windows, n_batch: int, most: int) -> BCOO:
    order, rank = _order(windows), len(windows.shape)
    sizes = shapes.take(windows.sizes, order)
    inside = structure.windowed(right, left.coordinates[:rank], sizes, [1] * rank)
    inside = inside.along([order.index(axis) for axis in windows.spanned_axes])
    batch = left.extents[rank:]
    entries = inside.with_axes(left.coordinates[rank:] + inside.coordinates, batch + inside.extents)
    layout = windows.layout(len(batch))
    entries = entries.along(shapes.inverse_permutation(layout))
    return as_bcoo(ordering.shrunk(in_layout(entries, n_batch, 0, most)))
