"""Copies of an array in which elements are inserted, removed or replaced."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import creation, indexing, manipulation, repeating, searching
from jax._src.numpy.index_values import index_array, is_host_integer, signed_index
from jax._src.numpy.indexing import Mode
from jax._src.numpy.operands import checked, contents, operand
from jax._src.ops.checked import require_in_bounds
from jax._src.types import dtypes, shapes


def _is_other(positions: Array, extent: int) -> Array:
    """For each position along an axis, whether it is not among `positions`."""
    return indexing.update(ops.full(extent, True), positions, "set", False, "drop")


def _unconverted(function: str, indices: Any) -> Any:
    """Indices to look at. Converting would refuse integers that are far out of bounds."""
    return indices if is_host_integer(indices) else checked(function, indices, 1)


def insert(
    arr: ArrayLike, obj: ArrayLike | slice, values: ArrayLike, axis: int | None = None
) -> Array:
    """Returns a copy of an array with values inserted before given positions.

    Args:
        arr: the array to insert into.
        obj: a position, a vector of them, or a slice. Positions may be traced. Unlike in NumPy,
            those out of bounds are clipped.
        values: what to insert. It is cast to the dtype of `arr`.
        axis: the axis to insert along. By default, the array is flattened. Must be static under
            `jit`.

    Returns:
        An array that is longer along `axis`.

    Examples:
        >>> jnp.insert(jnp.arange(4), jnp.array([1, 3]), jnp.array([-1, -2]))
        Array([ 0, -1,  1,  2, -2,  3], dtype=int32)
    """
    x, axis = manipulation.along_axis("insert", arr, axis)
    new = manipulation.with_rank(ops.convert_like(checked("insert", values, 2), x), x.ndim)
    given = np.arange(*obj.indices(x.shape[axis])) if isinstance(obj, slice) else obj
    if manipulation.size(_unconverted("insert", given)) == 0:
        return x
    if (where := signed_index("insert", given)).ndim > 1:
        raise ValueError(f"insert needs a position or a vector of them, got shape {where.shape}.")
    if where.ndim == 0:
        new = manipulation.moveaxis(new, 0, axis)
    return _insert(x, where, new, axis=axis)


@composite
def _insert(x: Array, where: Array, new: Array, *, axis: int) -> Array:
    extent = x.shape[axis]
    where = ops.wrap_negative(manipulation.ravel(where), extent)
    where = ops.clamp(ops.constant(where, 0), where, ops.constant(where, extent))
    if where.size == 1:
        where = ops.broadcast_to(where, (new.shape[axis],))
    new = manipulation.broadcast_to(new, shapes.replaced(x.shape, axis, where.size))
    # A new element goes before the old one at its position, and after earlier new ones.
    ordered, order = ops.sort_key_val(where, ops.iota(int, where.size))
    targets = ops.add(ordered, ops.iota(int, where.size))
    is_old = ops.convert_like(_is_other(targets, extent + where.size), order)
    sources = ops.add(ops.cumsum(is_old), ops.constant(order, where.size - 1))
    sources = indexing.update(sources, targets, "set", order, "drop", unique_indices=True)
    return manipulation.pick(ops.concatenate([new, x], axis), sources, axis, unique_indices=True)


def delete(
    arr: ArrayLike,
    obj: ArrayLike | slice,
    axis: int | None = None,
    *,
    assume_unique_indices: bool = False,
) -> Array:
    """Returns a copy of an array without the elements, rows or columns at given positions.

    Args:
        arr: the array to remove from.
        obj: an integer, a slice, an array of integers, or a boolean mask. It must be static under
            `jit`, except for integers with `assume_unique_indices`.
        axis: the axis to remove along. By default, the array is flattened. Must be static under
            `jit`.
        assume_unique_indices: a promise that no position occurs twice, which makes the shape of the
            result known.

    Returns:
        An array that is shorter along `axis`.

    Examples:
        >>> jnp.delete(jnp.array([[1, 2, 3], [4, 5, 6]]), 1, axis=1)
        Array([[1, 3],
               [4, 6]], dtype=int32)
    """
    x, axis = manipulation.along_axis("delete", arr, axis)
    extent = x.shape[axis]
    if not isinstance(obj, slice):
        given = obj if isinstance(obj, np.ndarray) else operand("delete", obj)
        if assume_unique_indices and dtypes.is_integer(given.dtype):
            if given.size > extent:
                raise ValueError(f"delete cannot remove {given.size} parts from {extent}.")
            is_kept = _is_other(index_array("delete", obj), extent)
            kept, _ = searching.true_positions(is_kept, size=extent - given.size)
            return manipulation.pick(x, kept, axis)
        obj = contents(obj, "Without `assume_unique_indices`, `jnp.delete`")
        if obj.dtype.kind not in "biu":
            raise ValueError(f"delete needs integers or a mask, got {obj.dtype}.")
        if obj.shape == () and obj.dtype.kind != "b" and not -extent <= obj.item() < extent:
            raise ValueError(f"delete got the index {obj}, out of bounds for extent {extent}.")
    return manipulation.pick(x, np.delete(np.arange(extent), obj), axis)


def _cycled(x: Array, count: int) -> Array:
    """The first `count` elements of the endless repetition of a nonempty array."""
    copies = repeating.tile(manipulation.ravel(x), -(-count // x.size))
    return ops.slice_in_dim(copies, 0, count)


def resize(a: ArrayLike, new_shape: Any) -> Array:
    """Makes an array of any shape by repeating the elements of another as often as it takes.

    Args:
        a: the array whose elements are used, row by row. An empty one gives zeros.
        new_shape: the shape of the result. Must be static under `jit`.

    Returns:
        An array of `new_shape`, with the dtype of `a`.

    Examples:
        >>> jnp.resize(jnp.array([1, 2, 3]), (2, 4))
        Array([[1, 2, 3, 1],
               [2, 3, 1, 2]], dtype=int32)
    """
    x, shape = operand("resize", a), shapes.as_shape(new_shape)
    if any(extent < 0 for extent in shape):
        raise ValueError(f"resize needs non-negative extents, got {shape}.")
    if x.size == 0:
        return creation.zeros_like(x, shape=shape)
    return ops.reshape(_cycled(x, math.prod(shape)), shape)


def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: int | Sequence[int] | None = None) -> Array:
    """Cuts off the zeros at the ends of an array.

    The shape of the result depends on the values, so this does not work under `jit`.

    Args:
        filt: the array to trim.
        trim: "f" for the front, "b" for the back, or "fb" for both.
        axis: the axis or axes to trim, by default all.

    Returns:
        The part of `filt` that remains.

    Examples:
        >>> jnp.trim_zeros(jnp.array([0, 0, 1, 0, 2, 0]))
        Array([1, 0, 2], dtype=int32)
    """
    x, sides = operand("trim_zeros", filt), trim.lower()
    if sides not in ("fb", "bf", "f", "b"):
        raise ValueError(f"trim_zeros takes 'f', 'b' or 'fb', got {trim!r}.")
    is_nonzero = contents(x, "`jnp.trim_zeros`").astype(bool)
    starts, limits = [0] * x.ndim, list(x.shape)
    for which in shapes.as_axes(axis, x.ndim):
        kept = np.flatnonzero(is_nonzero.any(shapes.other_axes(x.ndim, [which])))
        if kept.size and "f" in sides:
            starts[which] = kept[0]
        if kept.size == 0 or "b" in sides:
            limits[which] = kept[-1] + 1 if kept.size else 0
    return ops.slice(x, starts, limits)


def _refuse_in_place(function: str, inplace: bool) -> None:
    if inplace:
        raise ValueError(
            f"{function} cannot modify an array in place, since arrays are immutable. Pass "
            "`inplace=False` to get an updated copy."
        )


def put(
    a: ArrayLike, ind: ArrayLike, v: ArrayLike, mode: Mode = None, *, inplace: bool = True
) -> Array:
    """Returns a copy of an array with new values at indices into its flattened form.

    Args:
        a: the array to update.
        ind: the flat indices.
        v: the new values, which are repeated as needed.
        mode: by default, negative indices count from the end, and those out of bounds are clipped.
            See `take` for "clip" and "wrap".
        inplace: must be given as False, since unlike NumPy's function this cannot change its
            argument.

    Returns:
        An array with the shape and dtype of `a`.

    Examples:
        >>> jnp.put(jnp.zeros((2, 2), int), jnp.array([0, 3]), 7, inplace=False)
        Array([[7, 0],
               [0, 7]], dtype=int32)
    """
    _refuse_in_place("put", inplace)
    x, values = operand("put", a), operand("put", v)
    if 0 in (x.size, values.size, manipulation.size(_unconverted("put", ind))):
        return x
    index, mode, wraps = indexing.flat_index("put", ind, x.size, mode)
    if mode is None:
        require_in_bounds(index, (x.size,), 0)
    index, flat = manipulation.ravel(index), manipulation.ravel(x)
    values = _cycled(values, index.size)
    return ops.reshape(
        indexing.update(flat, index, "set", values, mode or "clip", wraps=wraps), x.shape
    )


def put_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    axis: int | None,
    inplace: bool = True,
    *,
    mode: Mode = None,
) -> Array:
    """Returns a copy of an array with new values where `take_along_axis` would read.

    Args:
        arr: the array to update.
        indices: positions along `axis`, with as many axes as `arr`.
        values: the new values, which broadcast to the selected elements.
        axis: the axis that is indexed, or None for the flattened array. Must be static under `jit`.
        inplace: must be given as False, since unlike NumPy's function this cannot change its
            argument.
        mode: what an index out of bounds does. By default it is dropped, and "clip" clips it.

    Returns:
        An array with the shape and dtype of `arr`.

    Examples:
        >>> x = jnp.array([[1, 9], [8, 2]])
        >>> largest = jnp.argmax(x, axis=1, keepdims=True)
        >>> jnp.put_along_axis(x, largest, 0, axis=1, inplace=False)
        Array([[1, 0],
               [0, 2]], dtype=int32)
    """
    _refuse_in_place("put_along_axis", inplace)
    x, axis = manipulation.along_axis("put_along_axis", arr, axis)
    index = index_array("put_along_axis", indices)
    if index.ndim != x.ndim:
        raise ValueError(
            f"put_along_axis needs indices of the array's rank, got shapes {index.shape} "
            f"and {x.shape}."
        )
    lines = [
        ops.broadcasted_iota(int, shapes.replaced([1] * x.ndim, i, extent), i)
        for i, extent in enumerate(x.shape)
    ]
    values = checked("put_along_axis", values, 2)
    result = indexing.update(x, shapes.replaced(lines, axis, index), "set", values, mode)
    return ops.reshape(result, manipulation.shape(arr))


def place(arr: ArrayLike, mask: ArrayLike, vals: ArrayLike, *, inplace: bool = True) -> Array:
    """Returns a copy of an array in which given values replace, in turn, the masked elements.

    Args:
        arr: the array to update.
        mask: which elements to replace. It has the size of `arr`, and may be traced.
        vals: the new values. The first goes to the first masked element, and so on. They are
            repeated as needed.
        inplace: must be given as False, since unlike NumPy's function this cannot change its
            argument.

    Returns:
        An array with the shape and dtype of `arr`.

    Examples:
        >>> x = jnp.arange(6)
        >>> jnp.place(x, x > 2, jnp.array([-1, -2]), inplace=False)
        Array([ 0,  1,  2, -1, -2, -1], dtype=int32)
    """
    _refuse_in_place("place", inplace)
    x, marks, values = (operand("place", value) for value in (arr, mask, vals))
    if marks.size != x.size:
        raise ValueError(
            f"place needs a mask of the array's size, got {marks.shape} for {x.shape}."
        )
    if values.size == 0:
        raise ValueError("place cannot take values from an empty array.")
    holds = ops.convert(manipulation.ravel(marks), dtypes.bool_)
    counts = ops.convert(holds, dtypes.default("i"))
    turns = ops.rem(ops.sub(ops.cumsum(counts), counts), ops.constant(counts, values.size))
    new = manipulation.pick(manipulation.ravel(ops.convert_like(values, x)), turns, 0)
    return ops.reshape(ops.select(holds, new, manipulation.ravel(x)), x.shape)


def fill_diagonal(
    a: ArrayLike, val: ArrayLike, wrap: bool = False, *, inplace: bool = True
) -> Array:
    """Returns a copy of an array with new values on its main diagonal.

    Args:
        a: a matrix, or an array whose axes all have the same length.
        val: the new values, which are repeated as needed.
        wrap: whether the diagonal of a tall matrix starts again after each square and one more row.
        inplace: must be given as False, since unlike NumPy's function this cannot change its
            argument.

    Returns:
        An array with the shape and dtype of `a`.

    Examples:
        >>> jnp.fill_diagonal(jnp.ones((2, 3), int), 0, inplace=False)
        Array([[0, 1, 1],
               [1, 0, 1]], dtype=int32)
    """
    _refuse_in_place("fill_diagonal", inplace)
    x, values = operand("fill_diagonal", a), operand("fill_diagonal", val)
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise ValueError(f"fill_diagonal needs a matrix or equal extents, got shape {x.shape}.")
    if x.size == 0 or values.size == 0:
        return x
    stride = sum(x.shape[1] ** power for power in range(x.ndim))
    count = -(-x.size // stride) if wrap else min(x.shape)
    index = slice(0, count * stride, stride)
    result = indexing.update(manipulation.ravel(x), index, "set", _cycled(values, count))
    return ops.reshape(result, x.shape)
