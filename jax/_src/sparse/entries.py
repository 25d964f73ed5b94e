"""The form in which sparse arrays are worked on, and the way between it and dense arrays."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.vmap import vmap
from jax._src.core.values import Array
from jax._src.pytrees import tree, tree_nodes
from jax._src.sparse.formats import BCOO
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DType
from jax._src.types.shapes import Shape

LARGEST_INT32 = 2**31 - 1


@dataclasses.dataclass(frozen=True)
class Entries:
    """A `BCOO` with nothing shared, no negative coordinates, and its padding marked.

    Its static data says nothing of the batch axes, so `vmap` and `scan` can add and remove them.

    Attributes:
      data: of shape `(*batch, nse, *dense)`.
      coordinates: one array of shape `(*batch, nse)` for each sparse axis.
      valid: of that shape too. Where it is False, data and coordinates may be anything.
      extents: those of the sparse axes.
      index_dtype: what the user asked the indices to be stored in.
    """

    data: Array
    coordinates: tuple[Array, ...]
    valid: Array
    extents: Shape
    index_dtype: DType

    replace = dataclasses.replace

    @property
    def n_batch(self) -> int:
        return self.valid.ndim - 1

    @property
    def n_dense(self) -> int:
        return self.data.ndim - self.valid.ndim

    @property
    def nse(self) -> int:
        return self.valid.shape[-1]

    @property
    def batch_shape(self) -> Shape:
        return self.valid.shape[:-1]

    @property
    def dense_shape(self) -> Shape:
        return self.data.shape[self.valid.ndim :]

    @property
    def shape(self) -> Shape:
        return self.batch_shape + self.extents + self.dense_shape

    @property
    def sparse_axes(self) -> range:
        return range(self.n_batch, self.n_batch + len(self.extents))

    def values(self, padding: complex = 0) -> Array:
        """The data, with a known value in the padding."""
        valid = ops.broadcast_in_dim(self.valid, self.data.shape, range(self.valid.ndim))
        return ops.select(valid, self.data, ops.filled(self.data.aval, padding))

    def indices(self, dtype: DType | None = None) -> Array:
        """The coordinates in one array, with the padding out of bounds along every axis."""
        dtype = dtype or counting_dtype(self.extents)
        columns = [
            ops.select(self.valid, ops.convert(x, dtype), ops.full(x.shape, extent, dtype))
            for x, extent in zip(self.coordinates, self.extents, strict=True)
        ]
        return ops.stack(columns, -1) if columns else ops.full((*self.valid.shape, 0), 0, dtype)

    def with_axes(self, coordinates: Iterable[Array], extents: Iterable[int]) -> Entries:
        """The same values at other coordinates."""
        extents = tuple(extents)
        dtype = counting_dtype(extents)
        return self.replace(
            coordinates=tuple(ops.convert(x, dtype) for x in coordinates), extents=extents
        )

    def along(self, positions: Sequence[int]) -> Entries:
        """Keeps some of the sparse axes, which sums over the others."""
        return self.with_axes(
            shapes.take(self.coordinates, positions), shapes.take(self.extents, positions)
        )

    def map_stored(self, function: Callable[[Array, Sequence[int | None]], Array]) -> Entries:
        """Applies `function(array, axes)`, where `axes` are ours, with None for that of entries."""
        axes = [*range(self.n_batch), None, *range(self.sparse_axes.stop, len(self.shape))]
        return tree.map(lambda x: function(x, axes[: x.ndim]), self)


tree_nodes.register_dataclass(Entries, ["data", "coordinates", "valid"], ["extents", "index_dtype"])


def counting_dtype(extents: Iterable[int]) -> DType:
    """The dtype that coordinates along such axes are computed in."""
    largest = max(extents, default=0)
    if largest <= LARGEST_INT32:
        return dtypes.int32
    if dtypes.default("i") != dtypes.int64 or largest >= 2**63:
        raise OverflowError(
            f"A sparse axis of extent {largest} is too long for indices of type "
            f"{dtypes.default('i')}. With jax_enable_x64, they have 64 bits."
        )
    return dtypes.int64


def stored_dtype(wanted: DType, extents: Sequence[int]) -> DType:
    """`wanted`, unless it cannot hold the extents, which mark padding."""
    return wanted if max(extents, default=0) <= dtypes.highest(wanted) else counting_dtype(extents)


def entries_of(mat: BCOO) -> Entries:
    mat = mat._unshared()
    extents = mat.shape[mat.n_batch :][: mat.n_sparse]
    dtype, indices = counting_dtype(extents), ops.as_index(mat.indices)
    if dtype == dtypes.int64:
        indices = ops.convert(indices, dtype)
    valid, coordinates = ops.full(indices.shape[:-1], True), []
    for position, extent in enumerate(extents):
        x = ops.wrap_negative(ops.index_in_dim(indices, position, -1, keepdims=False), extent)
        valid &= (x >= 0) & (x < extent)
        coordinates.append(ops.convert(x, dtype))
    return Entries(mat.data, tuple(coordinates), valid, extents, mat.indices.dtype)


def as_bcoo(entries: Entries, *, is_sorted: bool = False, is_unique: bool = False) -> BCOO:
    indices = entries.indices(stored_dtype(entries.index_dtype, entries.extents))
    return BCOO(
        (entries.values(), indices),
        shape=entries.shape,
        indices_sorted=is_sorted,
        # Without sparse axes, padding is a zero at the only place there is.
        unique_indices=is_unique and bool(entries.extents or entries.nse < 2),
    )


def all_entries(x: Array, n_batch: int = 0, n_dense: int = 0) -> Entries:
    """An entry for every element of a dense array."""
    data, valid = ops.expand_dims(x, [n_batch]), ops.full((*x.shape[:n_batch], 1), True)
    return lowered(Entries(data, (), valid, (), dtypes.int32), n_batch, n_dense)


def no_entries(
    shape: Shape, like: Array, index_dtype: DType, n_batch: int, n_dense: int
) -> Entries:
    extents, outer = shape[n_batch : len(shape) - n_dense], (*shape[:n_batch], 0)
    data = ops.filled(like.aval.update(outer + shape[len(shape) - n_dense :]), 0)
    coordinates = (ops.full(outer, 0, counting_dtype(extents)),) * len(extents)
    return Entries(data, coordinates, ops.full(outer, False), extents, index_dtype)


def lowered(entries: Entries, n_batch: int = 0, n_dense: int = 0) -> Entries:
    """Makes batch and dense axes sparse, until at most so many are left. It stores no more data."""
    n_batch, n_dense = min(n_batch, entries.n_batch), min(n_dense, entries.n_dense)
    if (n_batch, n_dense) == (entries.n_batch, entries.n_dense):
        return entries
    grid = entries.data.shape[: entries.data.ndim - n_dense]
    outer = (*grid[:n_batch], math.prod(grid[n_batch:]))
    extents = entries.shape[n_batch : len(entries.shape) - n_dense]

    def spread(x: Array) -> Array:
        return ops.reshape(ops.broadcast_in_dim(x, grid, range(x.ndim)), outer)

    def counts(axes: range) -> list[Array]:
        dtype = counting_dtype(extents)
        return [ops.reshape(ops.broadcasted_iota(dtype, grid, axis), outer) for axis in axes]

    coordinates = [
        *counts(range(n_batch, entries.n_batch)),
        *map(spread, entries.coordinates),
        *counts(range(entries.n_batch + 1, len(grid))),
    ]
    data = ops.reshape(entries.data, outer + entries.data.shape[len(grid) :])
    return entries.replace(data=data, valid=spread(entries.valid)).with_axes(coordinates, extents)


def with_sparse(entries: Entries, axes: Sequence[int]) -> Entries:
    """Lowers the layout just enough for `axes` to be sparse."""
    rank = len(entries.shape)
    return lowered(entries, min(axes, default=rank), rank - 1 - max(axes, default=-1))


def in_one_layout(operands: Sequence[Entries]) -> list[Entries]:
    n_batch, n_dense = min(x.n_batch for x in operands), min(x.n_dense for x in operands)
    index_dtype = max((x.index_dtype for x in operands), key=dtypes.highest)
    return [lowered(x, n_batch, n_dense).replace(index_dtype=index_dtype) for x in operands]


def padded(entries: Entries, nse: int) -> Entries:
    """Adds padding up to `nse` entries, or drops the last ones."""
    if nse == entries.nse:
        return entries

    def pad(x: Array, axes: Sequence[int | None]) -> Array:
        amounts = [(0, nse - entries.nse if axis is None else 0, 0) for axis in axes]
        return ops.pad(x, ops.constant(x, 0), amounts)

    return entries.map_stored(pad)


def chained(operands: Sequence[Entries], axis: int) -> Entries:
    """Concatenates the stored arrays. Along the axis of entries, that is the operands' sum."""
    return tree.map(lambda *parts: ops.concatenate(parts, axis), *operands)


def stretched(entries: Entries, shape: Shape) -> Entries:
    """Broadcasts axes of extent 1. Along a sparse one, each entry is repeated."""
    entries = entries.map_stored(
        lambda x, axes: ops.broadcast_to(
            x, tuple(entries.nse if a is None else shape[a] for a in axes)
        )
    )
    for position, axis in enumerate(entries.sparse_axes):
        if entries.extents[position] != shape[axis]:
            entries = _repeated(entries, position, shape[axis])
    return entries


def _repeated(entries: Entries, position: int, count: int) -> Entries:
    axis = entries.n_batch + 1

    def repeat(x: Array) -> Array:
        grid = shapes.inserted(x.shape, axis, count)
        x = ops.broadcast_in_dim(x, grid, shapes.other_axes(len(grid), [axis]))
        return ops.collapse(x, axis - 1, axis + 1)

    steps = ops.broadcasted_iota(dtypes.int32, (*entries.valid.shape, count), axis)
    entries = tree.map(repeat, entries)
    return entries.with_axes(
        shapes.replaced(entries.coordinates, position, ops.collapse(steps, axis - 1)),
        shapes.replaced(entries.extents, position, count),
    )


def per_batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """Maps a function that knows no batch axes over those of its first argument, `Entries`.

    All positional arguments must have those axes. Keyword arguments are static.
    """

    @functools.wraps(function)
    def mapped(entries: Entries, *others: Any, **static: Any) -> Any:
        result: Any = functools.partial(function, **static)
        for _ in range(entries.n_batch):
            result = vmap(result)
        return result(entries, *others)

    return mapped


def summed(x: Array, axes: Sequence[int]) -> Array:
    """Adds as duplicates add, so that for booleans it is `any`."""
    return (ops.reduce_or if x.dtype == dtypes.bool_ else ops.total)(x, axes)


@per_batch
def densified(entries: Entries) -> Array:
    zeros, rank = ops.filled(entries.data.aval.update(entries.shape), 0), len(entries.extents)
    if zeros.size == 0 or entries.nse == 0:
        return zeros
    if not rank:
        return summed(entries.values(), [0])
    within, indexed = tuple(range(1, entries.data.ndim)), tuple(range(rank))
    numbers = ops.ScatterDimensionNumbers(within, indexed, indexed)
    return ops.scatter_add(zeros, entries.indices(), entries.data, numbers, mode="drop")


@per_batch
def read_at(entries: Entries, x: Array, *, padding: complex = 0) -> Array:
    """For each entry, the part of `x` at its coordinates, which index the first axes."""
    rank = len(entries.extents)
    shape = (entries.nse, *x.shape[rank:])
    if x.size == 0 or entries.nse == 0:
        return ops.filled(x.aval.update(shape), padding)
    if not rank:
        return entries.replace(data=ops.broadcast_to(x, shape)).values(padding)
    indexed = tuple(range(rank))
    numbers = ops.GatherDimensionNumbers(tuple(range(1, len(shape))), indexed, indexed)
    starts = ops.stack(entries.coordinates, -1)
    parts = ops.gather(x, starts, numbers, (1,) * rank + shape[1:], mode="clip")
    return entries.replace(data=parts).values(padding)


def read_broadcast(entries: Entries, x: Array, padding: complex = 0) -> Array:
    """Like `read_at`, for an `x` that broadcasts to the entries' shape. That is never stored."""
    x = ops.expand_dims(x, range(len(entries.shape) - x.ndim))
    shared = [axis for axis in entries.sparse_axes if x.shape[axis] == 1]
    entries = entries.along([i for i, a in enumerate(entries.sparse_axes) if a not in shared])
    return read_at(
        entries, ops.broadcast_to(ops.squeeze(x, shared), entries.shape), padding=padding
    )
