"""Index arrays for triangles and diagonals, and between flat and multidimensional form."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.eager.composite import composite
from jax._src.numpy import creation, manipulation, searching
from jax._src.numpy.index_values import index_array, saturated, signed_index, wrapped
from jax._src.numpy.operands import contents, operand, static_integer, strong
from jax._src.types import dtypes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Shape


def _static(function: str, *numbers: Any) -> list[int]:
    return [static_integer(x, f"An argument of `jnp.{function}`") for x in numbers]


def _triangle(function: str, n: int, k: int, m: int | None) -> tuple[Array, Array]:
    rows, columns = getattr(np, function)(*_static(function, n, k, n if m is None else m))
    return as_array(rows), as_array(columns)


def _matrix_shape(function: str, arr: Any) -> Shape:
    shape = manipulation.shape(arr if hasattr(arr, "shape") else operand(function, arr))
    if len(shape) != 2:
        raise ValueError(f"{function} needs a matrix, got shape {shape}.")
    return shape


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, Array]:
    """The rows and columns on and below the diagonal `k` of an `n` by `m` matrix."""
    return _triangle("tril_indices", n, k, m)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, Array]:
    """The rows and columns on and above the diagonal `k` of an `n` by `m` matrix."""
    return _triangle("triu_indices", n, k, m)


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, Array]:
    """`tril_indices` for the shape of a matrix."""
    rows, columns = _matrix_shape("tril_indices_from", arr)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, Array]:
    """`triu_indices` for the shape of a matrix."""
    rows, columns = _matrix_shape("triu_indices_from", arr)
    return triu_indices(rows, k, columns)


def mask_indices(
    n: int, mask_func: Callable[[Array, int], Array], k: int = 0, *, size: int | None = None
) -> tuple[Array, ...]:
    """Where `mask_func(ones, k)` is nonzero in an `n` by `n` matrix. See `nonzero` for `size`."""
    return searching.nonzero(mask_func(creation.ones((n, n)), k), size=size)


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """The indices of the main diagonal of an array with `ndim` axes of extent `n`."""
    n, ndim = _static("diag_indices", n, ndim)
    if n < 0 or ndim < 0:
        raise ValueError(f"diag_indices needs nonnegative arguments, got {n} and {ndim}.")
    return (ops.iota(int, n),) * ndim


def diag_indices_from(arr: ArrayLike) -> tuple[Array, ...]:
    """`diag_indices` for the shape of an array."""
    shape = operand("diag_indices_from", arr).shape
    if len(shape) < 2 or len(set(shape)) > 1:
        raise ValueError(f"diag_indices_from needs two or more equal extents, got shape {shape}.")
    return diag_indices(shape[0], len(shape))


def diagflat(v: ArrayLike, k: int = 0) -> Array:
    """The matrix with the elements of `v` as its diagonal `k`."""
    return creation.diag(manipulation.ravel(strong(operand("diagflat", v))), k)


def ravel_multi_index(
    multi_index: Sequence[ArrayLike],
    dims: Sequence[int],
    mode: str = "raise",
    order: str = "C",
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """The flat index, in an array of shape `dims`, for an index along each axis.

    Out of bounds, `mode` is 'raise', which cannot be traced, 'clip', 'wrap' or 'ignore'.

    >>> jnp.ravel_multi_index((jnp.array([0, 1]), jnp.array([2, 0])), (2, 3))
    Array([2, 3], dtype=int32)
    """
    name = "ravel_multi_index"
    shape = tuple(_static(name, *dims))
    if dtype is None:
        own = [index_array(name, index).dtype for index in multi_index]
        is_small = set(own) == {dtypes.int32} and math.prod(shape) <= 2**31
        dtype = dtypes.int32 if is_small else dtypes.default("i")
    dtype = dtypes.requested(dtype, name)
    if len(multi_index) != len(shape):
        raise ValueError(f"{name} got {len(multi_index)} indices for the shape {shape}.")
    if mode not in ("raise", "clip", "wrap", "ignore") or order not in ("C", "F"):
        raise ValueError(
            f"{name} takes the mode 'raise', 'clip', 'wrap' or 'ignore' and the order 'C' or 'F', "
            f"got {mode!r} and {order!r}."
        )
    if not dtypes.is_integer(dtype) or math.prod(shape) - 1 > dtypes.highest(dtype):
        raise ValueError(f"{name}: {dtype} cannot hold the flat indices of the shape {shape}.")
    terms = []
    for axis, (given, extent) in enumerate(zip(multi_index, shape, strict=True)):
        index = wrapped(name, given, extent) if mode == "wrap" else index_array(name, given)
        if mode == "raise":
            values = contents(given, f"With mode='raise', `jnp.{name}`")
            if ((values < 0) | (values >= extent)).any():
                raise ValueError(f"{name} got an invalid entry for axis {axis} of shape {shape}.")
        index = saturated(index, dtype)
        if mode == "clip":
            index = ops.clamp(
                ops.constant(index, 0), index, ops.constant(index, max(extent - 1, 0))
            )
        stride = math.prod(shape[axis + 1 :] if order == "C" else shape[:axis])
        terms.append(ops.mul(index, ops.constant(index, min(stride, dtypes.highest(dtype)))))
    total = creation.zeros((), dtype)
    for term in manipulation.broadcast_arrays(*terms):
        total = ops.add(total, term)
    return total


def unravel_index(indices: ArrayLike, shape: Any) -> tuple[Array, ...]:
    """The index along each axis of `shape` for flat indices.

    Negative ones count from the end, and those out of bounds are clipped. Extents may be traced.
    """
    flat = index_array("unravel_index", indices)
    extents = shape if isinstance(shape, Sequence) or manipulation.ndim(shape) else [shape]
    arrays = [signed_index("unravel_index", extent) for extent in extents]
    if any(extent.shape for extent in arrays):
        raise ValueError(f"unravel_index needs a shape of integers, got {shape}.")
    found = _unravel(saturated(flat, dtypes.default("i")), arrays)
    is_weak = flat.weak_type or type(indices) is int
    return tuple(ops.convert(index, flat.dtype, is_weak) for index in found)


@composite
def _unravel(rest: Array, extents: list[Array]) -> tuple[Array, ...]:
    zero, one = ops.constant(rest, 0), ops.constant(rest, 1)
    indices = []
    for extent in reversed(extents):
        divisor = ops.max(extent, one)
        index = ops.rem(rest, divisor)
        borrows = ops.convert_like(ops.lt(index, zero), rest)
        indices.append(ops.add(index, ops.mul(borrows, divisor)))
        rest = ops.sub(ops.div(rest, divisor), borrows)
    is_above, is_inside = ops.gt(rest, zero), ops.ge(rest, ops.neg(one))
    return tuple(
        ops.select(
            is_above,
            ops.broadcast_to(ops.sub(extent, one), rest.shape),
            ops.zero_unless(is_inside, index),
        )
        for index, extent in zip(reversed(indices), extents, strict=True)
    )
