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
    """Returns the indices of the lower triangle of a matrix.

    Args:
        n: the number of rows. Must be static under `jit`.
        k: the highest diagonal to include: 0 is the main one, and -1 leaves that out. Must be
            static under `jit`.
        m: the number of columns, by default `n`. Must be static under `jit`.

    Returns:
        A vector of rows and a vector of columns, which together index the triangle row by row.

    Examples:
        >>> jnp.arange(9).reshape(3, 3)[jnp.tril_indices(3)]
        Array([0, 3, 4, 6, 7, 8], dtype=int32)
    """
    return _triangle("tril_indices", n, k, m)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[Array, Array]:
    """Returns the indices of the upper triangle of a matrix.

    Args:
        n: the number of rows. Must be static under `jit`.
        k: the lowest diagonal to include: 0 is the main one, and 1 leaves that out. Must be static
            under `jit`.
        m: the number of columns, by default `n`. Must be static under `jit`.

    Returns:
        A vector of rows and a vector of columns, which together index the triangle row by row.

    Examples:
        Each pair of three things, once:

        >>> jnp.triu_indices(3, k=1)
        (Array([0, 0, 1], dtype=int32), Array([1, 2, 2], dtype=int32))
    """
    return _triangle("triu_indices", n, k, m)


def tril_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, Array]:
    """Returns the indices on and below diagonal `k` of a matrix. See `tril_indices`."""
    rows, columns = _matrix_shape("tril_indices_from", arr)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: ArrayLike, k: int = 0) -> tuple[Array, Array]:
    """Returns the indices on and above diagonal `k` of a matrix. See `triu_indices`."""
    rows, columns = _matrix_shape("triu_indices_from", arr)
    return triu_indices(rows, k, columns)


def mask_indices(
    n: int, mask_func: Callable[[Array, int], Array], k: int = 0, *, size: int | None = None
) -> tuple[Array, ...]:
    """Returns the indices that a masking function such as `triu` keeps in a square matrix.

    They are those where `mask_func(jnp.ones((n, n)), k)` is not zero. See `nonzero` for `size`.
    """
    return searching.nonzero(mask_func(creation.ones((n, n)), k), size=size)


def diag_indices(n: int, ndim: int = 2) -> tuple[Array, ...]:
    """Returns the indices of the main diagonal of a square array.

    Args:
        n: the length of each axis. Must be static under `jit`.
        ndim: the number of axes. Must be static under `jit`.

    Returns:
        A tuple of `ndim` vectors, each `arange(n)`.

    Examples:
        >>> jnp.ones((2, 2)).at[jnp.diag_indices(2)].add(0.5)
        Array([[1.5, 1. ],
               [1. , 1.5]], dtype=float32)
    """
    n, ndim = _static("diag_indices", n, ndim)
    if n < 0 or ndim < 0:
        raise ValueError(f"diag_indices needs nonnegative arguments, got {n} and {ndim}.")
    return (ops.iota(int, n),) * ndim


def diag_indices_from(arr: ArrayLike) -> tuple[Array, ...]:
    """Returns the indices of the main diagonal of an array whose axes have one length."""
    shape = operand("diag_indices_from", arr).shape
    if len(shape) < 2 or len(set(shape)) > 1:
        raise ValueError(f"diag_indices_from needs two or more equal extents, got shape {shape}.")
    return diag_indices(shape[0], len(shape))


def diagflat(v: ArrayLike, k: int = 0) -> Array:
    """Makes a square matrix with the flattened elements of `v` on diagonal `k`."""
    return creation.diag(manipulation.ravel(strong(operand("diagflat", v))), k)


def ravel_multi_index(
    multi_index: Sequence[ArrayLike],
    dims: Sequence[int],
    mode: str = "raise",
    order: str = "C",
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    """Converts an index along each axis into an index into the flattened array.

    Args:
        multi_index: an array of integers for each axis. They broadcast together.
        dims: the shape of the array that is indexed. Must be static under `jit`.
        mode: what an index out of bounds does. "raise" makes it an error, and does not work under
            `jit`. "clip" and "wrap" bring it into range, and "ignore" uses it as it is.
        order: "C" if the last index changes fastest, or "F" if the first does.
        dtype: the integer dtype of the result, which must hold every flat index.

    Returns:
        The flat indices, in the common shape of those given.

    Examples:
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
    """Converts indices into a flattened array into an index along each axis.

    Args:
        indices: the flat indices. Unlike in NumPy, negative ones count from the end, and those out
            of bounds are clipped.
        shape: the shape of the array that is indexed. Its lengths may be traced.

    Returns:
        A tuple with an array for each axis, in the shape of `indices`.

    Examples:
        >>> x = jnp.array([[1, 2, 3], [9, 5, 6]])
        >>> jnp.unravel_index(jnp.argmax(x), x.shape)
        (Array(1, dtype=int32), Array(0, dtype=int32))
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
