"""Arrays of coordinates: grids, and NumPy's shorthands for them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.base.source import api_boundary
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation, ranges
from jax._src.numpy.index_values import as_positions
from jax._src.numpy.operands import operand, promote, static_integer, strong, to_number, widened
from jax._src.options import config
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike


def _open_grid(vectors: Sequence[Array], axes: Sequence[int], sparse: bool) -> list[Array]:
    """Each vector along its axis, and unless `sparse`, repeated along the others."""
    shape = shapes.take([x.size for x in vectors], shapes.inverse_permutation(axes))
    return [
        ops.broadcast_in_dim(
            x, shapes.replaced([1] * len(shape), axis, x.size) if sparse else shape, [axis]
        )
        for x, axis in zip(vectors, axes, strict=True)
    ]


def meshgrid(
    *xi: ArrayLike, copy: bool = True, sparse: bool = False, indexing: str = "xy"
) -> tuple[Array, ...]:
    """Returns the coordinates of each point of the grid that some vectors span.

    Args:
        *xi: a vector of coordinates for each dimension.
        copy: has no effect, since arrays are immutable.
        sparse: if true, each result has length 1 along the other axes, and is left to broadcast.
        indexing: with "ij", vector `i` runs along axis `i`. With "xy", the first two change places,
            so that x runs along the columns, as in a plot.

    Returns:
        A tuple with one array of coordinates for each vector.

    Examples:
        >>> x, y = jnp.meshgrid(jnp.array([1, 2, 3]), jnp.array([10, 20]))
        >>> x
        Array([[1, 2, 3],
               [1, 2, 3]], dtype=int32)
        >>> y
        Array([[10, 10, 10],
               [20, 20, 20]], dtype=int32)
    """
    vectors = [operand("meshgrid", x) for x in xi]
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid takes the indexing 'xy' or 'ij', got {indexing!r}.")
    if any(x.ndim != 1 for x in vectors):
        raise ValueError(f"meshgrid needs vectors, got shapes {[x.shape for x in vectors]}.")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    return tuple(_open_grid(vectors, axes, sparse))


def ix_(*args: ArrayLike) -> tuple[Array, ...]:
    """Makes index arrays that select every combination of the given indices.

    Args:
        *args: a vector of indices for each axis. A boolean vector stands for the positions where it
            is true, and cannot be traced.

    Returns:
        A tuple of the vectors, each reshaped to run along its own axis.

    Examples:
        >>> x = jnp.arange(9).reshape(3, 3)
        >>> x[jnp.ix_(jnp.array([0, 2]), jnp.array([0, 2]))]
        Array([[0, 2],
               [6, 8]], dtype=int32)
    """
    vectors = []
    for x in (operand("ix_", x) for x in args):
        if x.ndim != 1:
            raise ValueError(f"ix_ needs vectors, got shape {x.shape}.")
        if x.dtype == dtypes.bool_:
            x = as_positions(np.flatnonzero(concrete(x, "A mask in `jnp.ix_`")))
        vectors.append(x if x.size else creation.zeros(0, int))
    return tuple(_open_grid(vectors, range(len(vectors)), sparse=True))


def indices(dimensions: Sequence[int], dtype: DTypeLike | None = None, sparse: bool = False) -> Any:
    """Returns the index along each axis for every element of an array of a given shape.

    Args:
        dimensions: the shape. Must be static under `jit`.
        dtype: the dtype of the indices, by default the default integer.
        sparse: whether to return a tuple of arrays that broadcast to the indices.

    Returns:
        An array of shape `(len(dimensions), *dimensions)`, or with `sparse` a tuple.

    Examples:
        >>> rows, columns = jnp.indices((2, 3))
        >>> 10 * rows + columns
        Array([[ 0,  1,  2],
               [10, 11, 12]], dtype=int32)
    """
    shape = shapes.as_shape(tuple(dimensions))
    dtype = dtypes.default("i") if dtype is None else dtypes.requested(dtype, "indices")
    grid = _open_grid([ops.iota(dtype, extent) for extent in shape], range(len(shape)), sparse)
    if sparse:
        return tuple(grid)
    return manipulation.stack(grid) if grid else creation.zeros(0, dtype)


def vander(x: ArrayLike, N: int | None = None, increasing: bool = False) -> Array:  # noqa: N803
    """Makes a Vandermonde matrix, whose columns are the powers of a vector.

    Args:
        x: the vector.
        N: the number of columns, by default `len(x)`. Must be static under `jit`.
        increasing: whether the powers rise from 0. By default, they fall from `N - 1` to 0.

    Returns:
        A matrix of shape `(len(x), N)`.

    Examples:
        >>> jnp.vander(jnp.array([2, 3]), 4)
        Array([[ 8,  4,  2,  1],
               [27,  9,  3,  1]], dtype=int32)
    """
    (base,) = promote("vander", x, adjust=to_number)
    if base.ndim != 1:
        raise ValueError(f"vander needs a vector, got shape {base.shape}.")
    count = base.size if N is None else static_integer(N, "The `N` of `jnp.vander`")
    if count < 0:
        raise ValueError(f"vander needs a nonnegative N, got {count}.")
    return _vander(strong(base), count=count, increasing=bool(increasing))


@composite
def _vander(base: Array, *, count: int, increasing: bool) -> Array:
    """Doubles the columns at each step. Products, unlike `pow`, have finite slopes at zero."""
    factor = ops.expand_dims(widened(base), [1])
    powers = ops.filled(factor.aval.update(shape=(base.size, min(count, 1))), 1)
    while (done := powers.shape[1]) < count:
        lower = ops.slice_in_dim(powers, 0, min(done, count - done), axis=1)
        powers, factor = ops.concatenate([powers, ops.mul(lower, factor)], 1), ops.square(factor)
    return ops.convert_like(powers if increasing else ops.rev(powers, [1]), base)


def _points(part: Any) -> Array:
    """What a slice stands for. An imaginary step is a number of points that include the stop."""
    if not isinstance(part, slice) or part.stop is None:
        raise TypeError(f"A grid needs slices that have a stop, got {part!r}.")
    start, stop, step = (
        concrete(x, "A bound of a grid") for x in (part.start, part.stop, part.step)
    )
    start = 0 if start is None else start
    if np.iscomplexobj(step):
        return ranges.linspace(start, stop, int(abs(step)))
    return ranges.arange(start, stop, step)


class _Grid:
    """Makes grids of coordinates from slices, as `jnp.mgrid[...]` and `jnp.ogrid[...]`.

    `mgrid` stacks the coordinates along a new first axis. `ogrid` returns a list of them, each with
    length 1 along the other axes. An imaginary step such as `3j` is a number of points that include
    the stop. The bounds must be static under `jit`.

    Examples:
        >>> jnp.mgrid[0:1:3j]
        Array([0. , 0.5, 1. ], dtype=float32)
        >>> jnp.mgrid[0:2, 0:3].shape
        (2, 2, 3)
        >>> [axis.shape for axis in jnp.ogrid[0:2, 0:3]]
        [(2, 1), (1, 3)]
    """

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    @api_boundary
    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if not isinstance(key, tuple):
            return _points(key)
        if not key:
            return [] if self._sparse else creation.zeros(0, int)
        with config.numpy_dtype_promotion("standard"):
            vectors = promote("a grid", *map(_points, key))
        grid = _open_grid(vectors, range(len(vectors)), self._sparse)
        return grid if self._sparse else manipulation.stack(grid)


class _Joiner:
    """Joins arrays, numbers and slices, as `jnp.r_[...]` and `jnp.c_[...]`.

    `r_` joins them along the first axis, and `c_` as columns. A first string "axis,rank,position"
    gives the axis to join along, the least number of axes of the parts, and where the axes of a
    smaller part start. The string "r" or "c" makes a vector a row or a column.

    Examples:
        >>> jnp.r_[0:3, 7, jnp.array([8, 9])]
        Array([0, 1, 2, 7, 8, 9], dtype=int32)
        >>> jnp.c_[0:2, jnp.array([8, 9])]
        Array([[0, 8],
               [1, 9]], dtype=int32)
    """

    def __init__(self, axis: int, rank: int, position: int) -> None:
        self._defaults = [axis, rank, position]

    def _layout(self, directive: str) -> list[int]:
        try:
            numbers = [int(word) for word in directive.split(",")]
        except ValueError:
            raise ValueError(
                f"A directive is 'r', 'c' or up to three integers, got {directive!r}."
            ) from None
        return numbers[:3] + self._defaults[len(numbers) :]

    @api_boundary
    def __getitem__(self, key: Any) -> Array:
        items = list(key) if isinstance(key, tuple) else [key]
        directive = items.pop(0) if items and isinstance(items[0], str) else ""
        is_layout = directive not in ("", "r", "c")
        axis, rank, position = self._layout(directive) if is_layout else self._defaults
        parts = []
        for item in items:
            if isinstance(item, str):
                raise ValueError(f"The directive {item!r} must come first.")
            x = _points(item) if isinstance(item, slice) else creation.asarray(item)
            if (missing := rank - x.ndim) > 0:
                before = position if position >= 0 else position + missing + 1
                x = ops.reshape(x, (1,) * before + x.shape + (1,) * (missing - before))
            parts.append(x)
        result = manipulation.concatenate(parts, axis)
        if directive in ("r", "c") and result.ndim == 1:
            return ops.expand_dims(result, [int(directive == "c")])
        return result


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)
r_, c_ = _Joiner(axis=0, rank=1, position=-1), _Joiner(axis=-1, rank=2, position=0)
