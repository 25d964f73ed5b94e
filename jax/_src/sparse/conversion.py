"""Between dense arrays, SciPy's matrices, and the sparse formats and layouts."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base import source
from jax._src.core.values import Array
from jax._src.eager.composite import composite
from jax._src.numpy.creation import asarray
from jax._src.numpy.operands import static_integer
from jax._src.numpy.ufuncs import where
from jax._src.sparse import ordering
from jax._src.sparse.capacity import check_room
from jax._src.sparse.entries import (
    Entries,
    all_entries,
    as_bcoo,
    counting_dtype,
    densified,
    entries_of,
    lowered,
    per_batch,
    read_at,
    stored_dtype,
)
from jax._src.sparse.formats import (
    BCOO,
    BCSR,
    COO,
    CSC,
    CSR,
    JAXSparse,
    SparseEfficiencyError,
    SparseEfficiencyWarning,
)
from jax._src.sparse.matching import segments_of
from jax._src.types import dtypes
from jax._src.types.dtypes import DType


def as_index_dtype(function: str, dtype: Any) -> DType:
    result = dtypes.canonicalize_dtype(dtypes.int32 if dtype is None else dtype)
    if not dtypes.is_integer(result):
        raise TypeError(f"{function} needs an integer type for the indices, got {result}.")
    return result


def as_nse(function: str, nse: Any) -> int:
    count = static_integer(nse, f"The `nse` of {function}")
    if count < 0:
        raise ValueError(f"{function} needs a nonnegative nse, got {count}.")
    return count


def as_layout(function: str, rank: int, n_batch: int, n_dense: int) -> dict[str, int]:
    n_batch, n_dense = operator.index(n_batch), operator.index(n_dense)
    if min(n_batch, n_dense) < 0 or n_batch + n_dense > rank:
        raise ValueError(
            f"{function} needs nonnegative n_batch and n_dense that add up to at most the rank, "
            f"{rank}, got n_batch={n_batch} and n_dense={n_dense}."
        )
    return {"n_batch": n_batch, "n_dense": n_dense}


def from_dense(
    cls: type, mat: Any, nse: int | None, index_dtype: Any, n_batch: int = 0, n_dense: int = 0
) -> Any:
    name, x = f"{cls.__name__}.fromdense", asarray(mat)
    layout = as_layout(name, x.ndim, n_batch, n_dense)
    require_sparse_axes(name, cls, x.ndim - n_batch - n_dense)
    if cls is CSC:
        return transposed_compressed(from_dense(CSR, x.T, nse, index_dtype))
    is_given = nse is not None
    nse = (
        as_nse(name, nse) if is_given else ordering.largest_count(_count_nonzero(x, **layout), name)
    )
    result = _nonzeros(x, nse=nse, index_dtype=as_index_dtype(name, index_dtype), **layout)
    if is_given and x.size and nse < math.prod(x.shape[n_batch : x.ndim - n_dense]):
        result = check_room(name, result, _count_nonzero(x, **layout))
    return from_ordered(cls, result)


def require_sparse_axes(function: str, cls: type, n_sparse: int) -> None:
    if cls is not BCOO and n_sparse != 2:
        raise ValueError(
            f"{function}: a {cls.__name__} must have 2 sparse dimensions, got {n_sparse}."
        )


@composite
def _count_nonzero(x: Array, *, n_batch: int, n_dense: int) -> Array:
    return ordering.count_of(ordering.without_zeros(all_entries(x, n_batch, n_dense)).valid)


@composite
def _nonzeros(x: Array, *, nse: int, index_dtype: DType, n_batch: int, n_dense: int) -> BCOO:
    entries = ordering.without_zeros(all_entries(x, n_batch, n_dense))
    entries = _compacted(entries.replace(index_dtype=index_dtype), nse=nse)
    return as_bcoo(entries, is_sorted=True, is_unique=True)


@per_batch
def _compacted(entries: Entries, *, nse: int) -> Entries:
    """Drops padding from entries that stand at the row-major position of their coordinates."""
    positions, exists = ordering.sources(entries.valid, nse)
    # Gathering the coordinates would store one for each element of the dense array.
    kept = ordering.reordered(entries.along([]), positions).replace(valid=exists)
    return kept.with_axes(unraveled(positions, entries.extents), entries.extents)


def unraveled(positions: Array, extents: tuple[int, ...]) -> list[Array]:
    """The coordinates of row-major positions."""
    coordinates: list[Array] = []
    for extent in reversed(extents):
        divisor = ops.constant(positions, max(extent, 1))
        coordinates.insert(0, ops.rem(positions, divisor))
        positions = ops.div(positions, divisor)
    return coordinates


@composite
def to_dense(mat: JAXSparse) -> Array:
    return densified(entries_of(to_bcoo(mat)))


@composite
def extract(pattern: BCOO, x: Array, *, assume_unique: bool) -> Array:
    entries = entries_of(pattern)
    if not assume_unique:
        entries = entries.replace(valid=ordering.is_first(entries))
    return read_at(entries, x)


def to_bcoo(mat: Any) -> BCOO:
    """Any sparse array as a `BCOO` with the same `data`."""
    return mat if isinstance(mat, BCOO) else _with_coordinates(mat)


@composite
def _with_coordinates(mat: Any) -> BCOO:
    if isinstance(mat, COO):
        dtype = max(mat.row.dtype, mat.col.dtype, key=dtypes.highest)
        indices = ops.stack([ops.convert(x, dtype) for x in (mat.row, mat.col)], -1)
        return BCOO((mat.data, indices), shape=mat.shape)
    n_lines = mat.indptr.shape[-1] - 1
    # Entries before the first line or after the last get the coordinate of padding.
    lines = segments_of(ops.convert(mat.indptr, counting_dtype([mat.nse])), mat.nse) - 1
    dtype = stored_dtype(mat.indices.dtype, [n_lines])
    columns = [ops.convert(x, dtype) for x in (where(lines < 0, n_lines, lines), mat.indices)]
    shape = np.broadcast_shapes(*(x.shape for x in columns))
    columns = [ops.broadcast_to(x, shape) for x in columns]
    indices = ops.stack(columns[::-1] if isinstance(mat, CSC) else columns, -1)
    flags = {name: getattr(mat, name, False) for name in ("indices_sorted", "unique_indices")}
    return BCOO((mat.data, indices), shape=mat.shape, **flags)


def to_bcsr(mat: BCOO) -> BCSR:
    require_sparse_axes("BCSR.from_bcoo", BCSR, mat.n_sparse)
    return from_ordered(BCSR, ordering.sort_indices(mat))


def from_ordered(cls: type, mat: BCOO) -> Any:
    """Converts a `BCOO` whose entries are sorted, with the padding last."""
    return mat if cls is BCOO else _from_ordered(mat, cls=cls)


@composite
def _from_ordered(mat: BCOO, *, cls: type) -> Any:
    entries = entries_of(mat)
    rows, columns = (mat.indices[..., axis] for axis in (0, 1))
    if cls is not BCSR:  # These formats pad with zeros that lie within bounds.
        rows, columns = (ops.zero_unless(entries.valid, x) for x in (rows, columns))
    if cls is COO:
        return COO((mat.data, rows, columns), shape=mat.shape, rows_sorted=True)
    offsets = ordering.offsets(entries.coordinates[0], entries.valid, entries.extents[0])
    indptr = ops.convert(offsets, stored_dtype(rows.dtype, [mat.nse]))
    return cls((mat.data, columns, indptr), shape=mat.shape)


def transposed_compressed(mat: CSR | CSC) -> CSR | CSC:
    cls = CSC if isinstance(mat, CSR) else CSR
    return cls((mat.data, mat.indices, mat.indptr), shape=mat.shape[::-1])


def from_scipy(cls: type, mat: Any, index_dtype: Any, n_batch: int, n_dense: int) -> Any:
    name = f"{cls.__name__}.from_scipy_sparse"
    if not hasattr(mat, "tocoo"):
        raise TypeError(f"{name} needs one of SciPy's sparse arrays, got {type(mat).__name__}.")
    if n_batch or n_dense:
        raise NotImplementedError(
            f"{name} makes no batch or dense axes. Use `BCOO.update_layout` on its result."
        )
    require_sparse_axes(name, cls, len(mat.shape))
    dtype = stored_dtype(as_index_dtype(name, index_dtype), mat.shape)
    # SciPy's matrices can be changed in place, and `asarray` takes a snapshot.
    if cls is BCSR:
        mat = mat.tocsr()
        indptr = mat.indptr.astype(stored_dtype(dtype, [mat.nnz]))
        return BCSR((mat.data, mat.indices.astype(dtype), indptr), shape=mat.shape)
    mat = mat.tocoo()
    return BCOO((mat.data, np.stack(mat.coords, -1).astype(dtype)), shape=mat.shape)


def update_layout(
    mat: BCOO, n_batch: int | None, n_dense: int | None, on_inefficient: str | None
) -> BCOO:
    if on_inefficient not in ("error", "warn", None):
        raise ValueError(f"on_inefficient must be 'error', 'warn' or None, got {on_inefficient!r}.")
    n_batch = mat.n_batch if n_batch is None else n_batch
    n_dense = mat.n_dense if n_dense is None else n_dense
    layout = as_layout("update_layout", mat.ndim, n_batch, n_dense)
    if (n_batch, n_dense) == (mat.n_batch, mat.n_dense):
        return mat
    for name, gained in [
        ("n_batch", mat.shape[mat.n_batch : n_batch]),
        ("n_dense", mat.shape[mat.ndim - n_dense : mat.ndim - mat.n_dense]),
    ]:
        if on_inefficient is not None and math.prod(gained) > 1:
            message = (
                f"For {mat}, increasing {name} from {getattr(mat, name)} to {layout[name]} may "
                f"store {math.prod(gained)} times as much. Pass on_inefficient=None to allow it."
            )
            if on_inefficient == "error":
                raise SparseEfficiencyError(message)
            source.warn(message, SparseEfficiencyWarning)
    return _in_layout(mat, **layout)


@composite
def _in_layout(mat: BCOO, *, n_batch: int, n_dense: int) -> BCOO:
    return as_bcoo(in_layout(entries_of(mat), n_batch, n_dense))


def in_layout(entries: Entries, n_batch: int, n_dense: int, most: int | None = None) -> Entries:
    """Changes the layout. `most` is a promise on how many entries each new list will hold."""
    entries = lowered(entries, n_batch, n_dense)
    if n_dense > entries.n_dense:
        entries = _more_dense(entries, count=n_dense - entries.n_dense)
    if n_batch > entries.n_batch:
        most = entries.nse if most is None else most
        entries = _more_batch(entries, count=n_batch - entries.n_batch, most=most)
    return entries


@per_batch
def _more_dense(entries: Entries, *, count: int) -> Entries:
    """Puts each entry into a block of zeros."""
    kept, steps = len(entries.extents) - count, ops.iota(dtypes.int32, entries.nse)
    blocks = entries.with_axes(
        [steps, *entries.coordinates[kept:]], [entries.nse, *entries.extents[kept:]]
    )
    return entries.along(range(kept)).replace(data=densified(blocks))


@per_batch
def _more_batch(entries: Entries, *, count: int, most: int) -> Entries:
    """Deals the entries out by their first `count` coordinates."""
    entries = ordering.merged(entries)
    batch, rest = entries.along(range(count)), entries.along(range(count, len(entries.extents)))
    steps = ops.iota(dtypes.int32, entries.nse)
    is_start = ordering.run_starts(ordering.sort_keys(batch))
    places = batch.with_axes(
        [*batch.coordinates, steps - ops.cummax(where(is_start, steps, 0))],
        [*batch.extents, min(most, math.prod(rest.extents))],
    )
    data, valid, *coordinates = (
        densified(places.replace(data=x)) for x in (rest.data, rest.valid, *rest.coordinates)
    )
    return rest.replace(data=data, valid=valid, coordinates=tuple(coordinates))
