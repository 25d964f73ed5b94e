"""Sparse arrays from nothing: empty, diagonal and random ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.api.vmap import vmap
from jax._src.control.while_loop import while_loop
from jax._src.core.values import Array
from jax._src.numpy.operands import static_integer
from jax._src.numpy.ufuncs import where
from jax._src.random import continuous, discrete, keys
from jax._src.sparse import conversion, ordering
from jax._src.sparse.entries import Entries, as_bcoo, counting_dtype, no_entries, padded
from jax._src.sparse.formats import BCOO, BCSR, COO, CSC, CSR
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Shape

_FORMATS = {cls.__name__.lower(): cls for cls in (BCOO, BCSR, COO, CSC, CSR)}
# Up to this many places, coordinates are drawn as JAX draws them, by shuffling all places.
_MOST_SHUFFLED = 1 << 26


def _format(function: str, name: str, rank: int, options: dict[str, Any]) -> tuple[type, Any]:
    if name not in _FORMATS:
        raise ValueError(f"{function}: sparse_format={name!r} is not one of {list(_FORMATS)}.")
    cls = _FORMATS[name]
    known = {"n_batch": 0, "n_dense": 0}
    allowed = {*known, "nse"} if function == "empty" else {*known}
    if unknown := options.keys() - (allowed if cls in (BCOO, BCSR) else set()):
        raise TypeError(
            f"{function} takes no {', '.join(sorted(unknown))} for the format {name!r}."
        )
    layout = conversion.as_layout(function, rank, *(options.get(key, 0) for key in known))
    conversion.require_sparse_axes(function, cls, rank - sum(layout.values()))
    return cls, layout


def _in_format(cls: type, entries: Entries) -> Any:
    """The entries are in order by rows, and by columns as well."""
    if cls is CSC:
        return conversion.transposed_compressed(_in_format(CSR, entries.along([1, 0])))
    return conversion.from_ordered(cls, as_bcoo(entries, is_sorted=True, is_unique=True))


def _one(function: str, dtype: Any) -> Array:
    return ops.full((), 1, dtypes.requested(float if dtype is None else dtype, function))


def empty(
    shape: Sequence[int],
    dtype: Any = None,
    index_dtype: Any = "int32",
    sparse_format: str = "bcoo",
    **kwds: Any,
) -> Any:
    """A sparse array of zeros.

    Args:
      shape: that of the dense array.
      dtype, index_dtype: those of the values and of the indices.
      sparse_format: 'bcoo', 'bcsr', 'coo', 'csc' or 'csr'.
      kwds: `n_batch`, `n_dense`, and `nse` entries of padding, for the first two formats.
    """
    shape, index_dtype = shapes.as_shape(shape), conversion.as_index_dtype("empty", index_dtype)
    cls, layout = _format("empty", sparse_format, len(shape), kwds)
    entries = no_entries(shape, _one("empty", dtype), index_dtype, **layout)
    return _in_format(cls, padded(entries, conversion.as_nse("empty", kwds.get("nse", 0))))


def eye(
    N: int,  # noqa: N803
    M: int | None = None,  # noqa: N803
    k: int = 0,
    dtype: Any = None,
    index_dtype: Any = "int32",
    sparse_format: str = "bcoo",
    **kwds: Any,
) -> Any:
    """A sparse `N` by `M` matrix with ones on the diagonal `k`. See `empty` for the formats."""
    shape = shapes.as_shape(
        [static_integer(n, "A size of eye") for n in (N, N if M is None else M)]
    )
    k = max(-shape[0], min(static_integer(k, "The `k` of eye"), shape[1]))
    cls, layout = _format("eye", sparse_format, 2, kwds)
    firsts = max(-k, 0), max(k, 0)
    count = min(shape[0] - firsts[0], shape[1] - firsts[1])
    steps = ops.iota(counting_dtype(shape), count)
    entries = Entries(
        ops.full((count,), _one("eye", dtype)),
        tuple(steps + first for first in firsts),
        ops.full((count,), True),
        shape,
        conversion.as_index_dtype("eye", index_dtype),
    )
    entries = conversion.in_layout(entries, **layout, most=1)
    return _in_format(cls, ordering.shrunk(entries))


def random_bcoo(
    key: Any,
    shape: Sequence[int],
    *,
    dtype: Any = float,
    indices_dtype: Any = None,
    nse: float = 0.2,
    n_batch: int = 0,
    n_dense: int = 0,
    unique_indices: bool = True,
    sorted_indices: bool = False,
    generator: Callable[..., Array] = continuous.uniform,
    **kwds: Any,
) -> BCOO:
    """A `BCOO` with entries at random coordinates.

    Args:
      key: a random key.
      shape: that of the dense array.
      dtype, indices_dtype: those of the values and of the indices.
      nse: the number of entries or, between 0 and 1, their share of the places.
      n_batch, n_dense: how many leading axes are batches, and how many trailing ones are dense.
      unique_indices: whether no place is drawn twice.
      sorted_indices: whether to sort the entries by their places.
      generator: `generator(key, shape=, dtype=, **kwds)` draws the values.
      **kwds: for `generator`.
    """
    shape = shapes.as_shape(shape)
    conversion.as_layout("random_bcoo", len(shape), n_batch, n_dense)
    batch, extents = shape[:n_batch], shape[n_batch : len(shape) - n_dense]
    size = math.prod(extents)
    if not 0 <= nse <= size and not 0 < nse < 1:
        raise ValueError(f"random_bcoo got nse={nse}, expected to be between 0 and {size}.")
    count = math.ceil(nse * size) if 0 < nse < 1 else conversion.as_nse("random_bcoo", nse)
    own = keys.split(key, 1 + math.prod(batch))
    data = generator(
        own[0], shape=(*batch, count, *shape[len(shape) - n_dense :]), dtype=dtype, **kwds
    )

    def draw(key: Array) -> list[Array]:
        if size > _MOST_SHUFFLED and 2 * count <= size:
            return _scattered(key, extents, count, unique_indices)
        positions = discrete.choice(key, size, (count,), replace=not unique_indices)
        return conversion.unraveled(positions, extents)

    if count == 0:
        coordinates = [ops.full((*batch, 0), 0, dtypes.int32)] * len(extents)
    else:
        coordinates = [ops.reshape(x, (*batch, count)) for x in vmap(draw)(own[1:])]
    index_dtype = conversion.as_index_dtype("random_bcoo", indices_dtype or int)
    entries = Entries(data, (), ops.full((*batch, count), True), (), index_dtype)
    result = as_bcoo(entries.with_axes(coordinates, extents))
    return ordering.sort_indices(result) if sorted_indices else result


def _scattered(key: Array, extents: Shape, count: int, is_unique: bool) -> list[Array]:
    """Draws each coordinate by itself, and draws again for entries that repeat earlier ones."""
    dtype, everything = counting_dtype(extents), ops.full((count,), True)

    def redraw(state: tuple[Array, list[Array], Array]) -> tuple[Array, list[Array], Array]:
        key, coordinates, is_kept = state
        key, *own = keys.split(key, 1 + len(extents))
        coordinates = [
            where(is_kept, x, discrete.randint(axis_key, (count,), 0, extent, dtype))
            for x, axis_key, extent in zip(coordinates, own, extents, strict=True)
        ]
        entries = Entries(everything, tuple(coordinates), everything, extents, dtype)
        return key, coordinates, ordering.is_first(entries) if is_unique else everything

    start = key, [ops.full((count,), 0, dtype)] * len(extents), ~everything
    return while_loop(lambda state: ~state[2].all(), redraw, start)[1]
