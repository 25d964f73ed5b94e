"""Changing the shape and the arrangement of arrays."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from jax._src import ops
from jax._src.core.trace import Tracer, concrete, is_eager
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy.operands import (
    checked,
    operand,
    promote,
    refuse_out,
    static_integer,
    whole_number,
)
from jax._src.numpy.runs import Run
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import is_symbolic_dim, max_dim, min_dim
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Shape


def shape(a: ArrayLike) -> Shape:
    """Returns the length of each axis of an array.

    Args:
        a: an array, a number or nested lists.

    Returns:
        A tuple of Python integers, which are known also under `jit`.

    Examples:
        >>> jnp.shape(jnp.zeros((2, 3)))
        (2, 3)
        >>> jnp.shape(1.5)
        ()
    """
    if hasattr(a, "shape"):
        return tuple(a.shape)
    return shape(a.__jax_array__()) if hasattr(a, "__jax_array__") else np.shape(a)


def ndim(a: ArrayLike) -> int:
    """Returns the number of axes of an array.

    Args:
        a: an array, a number or nested lists.

    Returns:
        A Python integer, which is 0 for a scalar.

    Examples:
        >>> jnp.ndim(jnp.zeros((2, 3)))
        2
    """
    return len(shape(a))


def size(a: ArrayLike, axis: int | Sequence[int] | None = None) -> int:
    """Returns the number of elements of an array.

    Args:
        a: an array, a number or nested lists.
        axis: the axis or axes to count along, by default all.

    Returns:
        A Python integer, which is known also under `jit`.

    Examples:
        >>> jnp.size(jnp.zeros((2, 3, 4)))
        24
        >>> jnp.size(jnp.zeros((2, 3, 4)), axis=(0, 1))
        6
    """
    return math.prod(shapes.take(shape(a), shapes.as_axes(axis, ndim(a))))


def reshape(
    a: ArrayLike,
    shape: Any,
    order: str = "C",
    *,
    copy: bool | None = None,
    out_sharding: Any = None,
) -> Array:
    """Gives an array a new shape, and keeps its elements.

    Under a transformation such as `jit`, a NumPy array stays one, so that Python can still look at
    its values.

    Args:
        a: the array to reshape.
        shape: the new shape. One length may be -1, and is then inferred. Must be static under
            `jit`.
        order: "C" if the last index changes fastest, or "F" if the first does. NumPy's "A" is not
            supported.
        copy: has no effect, since arrays are immutable.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array of `shape` with the elements of `a`.

    Examples:
        >>> jnp.reshape(jnp.arange(6), (2, -1))
        Array([[0, 1, 2],
               [3, 4, 5]], dtype=int32)
        >>> jnp.reshape(jnp.arange(6), (2, -1), order="F")
        Array([[0, 2, 4],
               [1, 3, 5]], dtype=int32)
    """
    x, wanted = operand("reshape", a), shapes.as_shape(shape)
    if -1 in wanted:
        rest = -math.prod(wanted)
        if wanted.count(-1) > 1 or rest <= 0 or x.size % rest != 0:
            raise TypeError(
                f"cannot reshape array of shape {x.shape} (size {x.size}) into shape {wanted}"
            )
        wanted = shapes.replaced(wanted, wanted.index(-1), x.size // rest)
    stays_numpy = isinstance(a, np.ndarray | np.generic) and not is_eager() and out_sharding is None
    if stays_numpy and order in ("C", "F") and math.prod(wanted) == x.size:
        return cast(Any, a).reshape(wanted, order=order)
    if order == "C":
        return ops.placed(ops.reshape(x, wanted), out_sharding)
    if order == "F":
        return ops.placed(transpose(ops.reshape(transpose(x), wanted[::-1])), out_sharding)
    error = NotImplementedError if order in ("A", "K") else ValueError
    raise error(f"Arrays have no memory order, so `order` must be 'C' or 'F', got {order!r}.")


def ravel(a: ArrayLike, order: str = "C", *, out_sharding: Any = None) -> Array:
    """Flattens an array into a vector.

    The methods `ravel` and `flatten` are both this function, since an immutable array has no need
    to tell a view from a copy.

    Args:
        a: the array to flatten.
        order: "C" to go row by row, or "F" to go column by column. NumPy's "A" and "K" are not
            supported.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        A vector of `a.size` elements.

    Examples:
        >>> jnp.ravel(jnp.array([[1, 2], [3, 4]]))
        Array([1, 2, 3, 4], dtype=int32)
    """
    x = operand("ravel", a)
    return reshape(x, x.size, order, out_sharding=out_sharding)


def along_axis(function: str, a: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """The array and the nonnegative axis to work along. None stands for the flattened array."""
    x = operand(function, a)
    return (ravel(x), 0) if axis is None else (x, shapes.as_axis(axis, x.ndim))


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Permutes the axes of an array, by default into reverse order.

    To transpose each matrix of a stack, use `matrix_transpose`.

    Args:
        a: the array to transpose.
        axes: for each axis of the result, the axis of `a` that it is. Must be static under `jit`.

    Returns:
        An array with the elements of `a` and its axes permuted.

    Examples:
        >>> jnp.transpose(jnp.array([[1, 2, 3], [4, 5, 6]]))
        Array([[1, 4],
               [2, 5],
               [3, 6]], dtype=int32)
        >>> jnp.transpose(jnp.zeros((8, 32, 3)), (2, 0, 1)).shape
        (3, 8, 32)
    """
    x = operand("transpose", a)
    return ops.transpose(
        x, range(x.ndim)[::-1] if axes is None else [shapes.as_axis(i, x.ndim) for i in axes]
    )


def permute_dims(a: ArrayLike, /, axes: Sequence[int]) -> Array:
    """Permutes the axes of an array. This is the Array API's name for `transpose`.

    Args:
        a: the array whose axes are permuted.
        axes: a permutation of all axes. Must be static under `jit`.

    Returns:
        An array whose axis `i` is axis `axes[i]` of `a`.

    Examples:
        >>> jnp.permute_dims(jnp.zeros((2, 3, 4)), (1, 2, 0)).shape
        (3, 4, 2)
    """
    return transpose(operand("permute_dims", a), axes)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """Exchanges two axes of an array.

    Args:
        a: the array whose axes are exchanged.
        axis1: one axis. Must be static under `jit`.
        axis2: the other axis. Must be static under `jit`.

    Returns:
        An array in which the two axes have changed places, and the others have not moved.

    Examples:
        >>> jnp.swapaxes(jnp.zeros((2, 3, 4)), 0, -1).shape
        (4, 3, 2)
    """
    x = operand("swapaxes", a)
    first, second = shapes.as_axis(axis1, x.ndim), shapes.as_axis(axis2, x.ndim)
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return ops.transpose(x, order)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """Transposes each matrix of a stack, as `x.mT` does.

    Args:
        x: an array with at least two axes.

    Returns:
        An array in which the last two axes have changed places.

    Examples:
        >>> jnp.matrix_transpose(jnp.zeros((10, 2, 3))).shape
        (10, 3, 2)
    """
    matrices = operand("matrix_transpose", x)
    if matrices.ndim < 2:
        raise ValueError(
            f"matrix_transpose and `.mT` need at least two axes, got shape {matrices.shape}."
        )
    return swapaxes(matrices, -1, -2)


def moveaxis(a: ArrayLike, source: int | Sequence[int], destination: int | Sequence[int]) -> Array:
    """Moves axes of an array to new positions, and keeps the order of the others.

    Args:
        a: the array whose axes are moved.
        source: the axis or axes to move. Must be static under `jit`.
        destination: the position of each in the result. Must be static under `jit`.

    Returns:
        An array with the elements of `a` and its axes reordered.

    Examples:
        >>> images = jnp.zeros((8, 3, 32, 64))
        >>> jnp.moveaxis(images, 1, -1).shape
        (8, 32, 64, 3)
    """
    x = operand("moveaxis", a)
    old, new = shapes.as_axes(source, x.ndim), shapes.as_axes(destination, x.ndim)
    if len(old) != len(new):
        raise ValueError(
            f"moveaxis needs a destination for each source, got {source} and {destination}."
        )
    order = list(shapes.other_axes(x.ndim, old))
    for position, axis in sorted(zip(new, old, strict=True)):
        order.insert(position, axis)
    return ops.transpose(x, order)


def expand_dims(a: ArrayLike, axis: int | Sequence[int]) -> Array:
    """Inserts axes of length 1, as indexing with None does.

    Args:
        a: the array to add axes to.
        axis: the position or positions that the new axes have in the result. Must be static under
            `jit`.

    Returns:
        An array with the elements of `a` and more axes.

    Examples:
        >>> jnp.expand_dims(jnp.array([1, 2]), 1)
        Array([[1],
               [2]], dtype=int32)
        >>> jnp.expand_dims(jnp.zeros(5), (0, -1)).shape
        (1, 5, 1)
    """
    return ops.expand_dims(operand("expand_dims", a), shapes.integers(shapes.one_or_many(axis)))


def squeeze(a: ArrayLike, axis: int | Sequence[int] | None = None) -> Array:
    """Removes axes of length 1.

    Args:
        a: the array to remove axes from.
        axis: the axis or axes to remove, by default all of length 1. One of another length is an
            error. Must be static under `jit`.

    Returns:
        An array with the elements of `a` and without those axes.

    Examples:
        >>> x = jnp.zeros((1, 3, 1))
        >>> jnp.squeeze(x).shape
        (3,)
        >>> jnp.squeeze(x, -1).shape
        (1, 3)
    """
    x = operand("squeeze", a)
    ones = [i for i, extent in enumerate(x.shape) if extent == 1]
    return ops.squeeze(x, ones if axis is None else shapes.as_axes(axis, x.ndim))


def broadcast_to(array: ArrayLike, shape: Any, *, out_sharding: Any = None) -> Array:
    """Repeats an array to fill a shape, by the rules of broadcasting.

    Args:
        array: the array to repeat. Counting from the last, each axis needs length 1 or the length
            that `shape` has there.
        shape: the shape of the result. Must be static under `jit`.
        out_sharding: how the result is sharded over a mesh with explicit axes.

    Returns:
        An array of `shape`, with the dtype of `array`.

    Examples:
        >>> jnp.broadcast_to(jnp.array([1, 2, 3]), (2, 3))
        Array([[1, 2, 3],
               [1, 2, 3]], dtype=int32)
    """
    x, wanted = operand("broadcast_to", array), shapes.as_shape(shape)
    if shapes.try_broadcast([x.shape, wanted]) != wanted:
        raise ValueError(
            f"Incompatible shapes for broadcasting: {x.shape} and requested shape {wanted}"
        )
    return ops.placed(ops.broadcast_to(x, wanted), out_sharding)


def broadcast_arrays(*args: ArrayLike) -> tuple[Array, ...]:
    """Broadcasts several arrays to their common shape.

    Args:
        *args: arrays whose shapes are compatible.

    Returns:
        A tuple of arrays of one shape. Each keeps its own dtype.

    Examples:
        >>> column, row = jnp.broadcast_arrays(jnp.array([[1], [2]]), jnp.zeros(3))
        >>> column
        Array([[1, 1, 1],
               [2, 2, 2]], dtype=int32)
    """
    arrays = [operand("broadcast_arrays", x) for x in args]
    common = shapes.broadcast_shapes(*[x.shape for x in arrays])
    return ops.cut_alike([ops.broadcast_to(x, common) for x in arrays])


def parts_to_join(function: str, arrays: Any, dtype: DTypeLike | None) -> list[Array]:
    """The items of a sequence, or the rows of an array, in one dtype."""
    if hasattr(arrays, "__jax_array__"):
        arrays = operand(function, arrays)
    if not hasattr(arrays, "__len__"):
        raise TypeError(f"{function} needs a list or a tuple of arrays, got {type(arrays)}.")
    if len(arrays) == 0:
        raise ValueError(f"Need at least one array to {function}.")
    if dtype is None:
        return promote(function, *arrays)
    dtype = dtypes.requested(dtype, function)
    return [ops.convert(checked(function, x, i), dtype) for i, x in enumerate(arrays)]


def _is_stacked(arrays: Any) -> bool:
    """Whether the parts are the rows of one array, and so can be joined by moving its axes."""
    return isinstance(arrays, Array | np.ndarray) and arrays.shape[:1] not in ((), (0,))


def concatenate(
    arrays: Sequence[ArrayLike] | Array, axis: int | None = 0, dtype: DTypeLike | None = None
) -> Array:
    """Joins arrays along an axis that they already have.

    To join them along a new axis, use `stack`.

    Args:
        arrays: a list or tuple of arrays, whose shapes may differ only along `axis`.
        axis: the axis to join along. With None, the arrays are flattened first. Must be static
            under `jit`.
        dtype: the dtype of the result, by default the common dtype of the arrays.

    Returns:
        An array whose length along `axis` is the sum of theirs.

    Examples:
        >>> x = jnp.array([[1, 2], [3, 4]])
        >>> jnp.concatenate([x, jnp.array([[5, 6]])])
        Array([[1, 2],
               [3, 4],
               [5, 6]], dtype=int32)
        >>> jnp.concatenate([x, x], axis=1)
        Array([[1, 2, 1, 2],
               [3, 4, 3, 4]], dtype=int32)
    """
    if _is_stacked(arrays) and (axis is None or ndim(arrays[0]) > 0):
        (x,) = parts_to_join("concatenate", [arrays], dtype)
        if axis is None:
            return ravel(x)
        axis = shapes.as_axis(axis, x.ndim - 1)
        joined = shapes.replaced(x.shape[1:], axis, x.shape[0] * x.shape[axis + 1])
        return ops.reshape(ops.move_axis(x, 0, axis), joined)
    parts = parts_to_join("concatenate", arrays, dtype)
    if axis is None:
        parts, axis = [ravel(x) for x in parts], 0
    if parts[0].ndim == 0:
        raise ValueError("Zero-dimensional arrays cannot be concatenated.")
    return ops.concatenate(parts, shapes.as_axis(axis, parts[0].ndim))


@composite
def _stack(parts: list[Array], *, axis: int) -> Array:
    return ops.stack(parts, axis)


def stack(
    arrays: Sequence[ArrayLike] | Array,
    axis: int = 0,
    out: None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Joins arrays of one shape along a new axis.

    Args:
        arrays: a list or tuple of arrays of the same shape.
        axis: the position of the new axis in the result. Must be static under `jit`.
        out: must be None, since arrays are immutable.
        dtype: the dtype of the result, by default the common dtype of the arrays.

    Returns:
        An array with one more axis, of length `len(arrays)`.

    Examples:
        >>> x, y = jnp.array([1, 2, 3]), jnp.array([4, 5, 6])
        >>> jnp.stack([x, y])
        Array([[1, 2, 3],
               [4, 5, 6]], dtype=int32)
        >>> jnp.stack([x, y], axis=-1).shape
        (3, 2)
    """
    refuse_out("stack", out)
    if _is_stacked(arrays):
        return moveaxis(parts_to_join("stack", [arrays], dtype)[0], 0, axis)
    parts = parts_to_join("stack", arrays, dtype)
    if len({x.shape for x in parts}) > 1:
        raise ValueError(
            f"All input arrays must have the same shape, got {[x.shape for x in parts]}."
        )
    return _stack(parts, axis=shapes.as_axis(axis, parts[0].ndim + 1))


def with_rank(x: Array, rank: int) -> Array:
    """`x` with leading axes of extent 1, so that it has at least `rank` axes."""
    return x if x.ndim >= rank else ops.expand_dims(x, range(rank - x.ndim))


def join_reshaped(
    function: str,
    arrays: Any,
    dtype: DTypeLike | None,
    reshaped: Callable[[Shape], Shape],
    axis: int,
) -> Array:
    """Gives each part another shape, and joins them along `axis`, or their last if they lack it."""
    if _is_stacked(arrays):
        (x,) = parts_to_join(function, [arrays], dtype)
        shape = reshaped(x.shape[1:])
        return concatenate(ops.reshape(x, (x.shape[0], *shape)), min(axis, len(shape) - 1))
    parts = [ops.reshape(x, reshaped(x.shape)) for x in parts_to_join(function, arrays, dtype)]
    return concatenate(parts, min(axis, parts[0].ndim - 1))


def vstack(tup: Sequence[ArrayLike] | Array, dtype: DTypeLike | None = None) -> Array:
    """Joins arrays vertically, along their first axis.

    Args:
        tup: the arrays. A vector counts as a row.
        dtype: the dtype of the result, by default the common dtype of the arrays.

    Returns:
        An array with at least two axes.

    Examples:
        >>> jnp.vstack([jnp.array([[1, 2], [3, 4]]), jnp.array([5, 6])])
        Array([[1, 2],
               [3, 4],
               [5, 6]], dtype=int32)
    """
    return join_reshaped("vstack", tup, dtype, lambda shape: (1,) * (2 - len(shape)) + shape, 0)


def hstack(tup: Sequence[ArrayLike] | Array, dtype: DTypeLike | None = None) -> Array:
    """Joins arrays horizontally, along their second axis.

    Args:
        tup: the arrays. Vectors and scalars are joined end to end.
        dtype: the dtype of the result, by default the common dtype of the arrays.

    Returns:
        An array with at least one axis.

    Examples:
        >>> jnp.hstack([jnp.array([1, 2]), 3])
        Array([1, 2, 3], dtype=int32)
        >>> jnp.hstack([jnp.zeros((2, 3)), jnp.ones((2, 1))]).shape
        (2, 4)
    """
    return join_reshaped("hstack", tup, dtype, lambda shape: shape or (1,), 1)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """Takes an array apart along an axis. This is the inverse of `stack`.

    Args:
        x: an array with at least one axis.
        axis: the axis to remove. Must be static under `jit`.

    Returns:
        A tuple of `x.shape[axis]` arrays, which lack that axis.

    Examples:
        >>> xs, ys = jnp.unstack(jnp.array([[1, 10], [2, 20], [3, 30]]), axis=1)
        >>> ys
        Array([10, 20, 30], dtype=int32)
    """
    return ops.unstack(*along_axis("unstack", x, axis))


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Cuts an array into equal parts, or at given positions.

    Args:
        ary: the array to cut.
        indices_or_sections: a number of parts that divides the axis, or a sequence of the positions
            to cut before. Must be static under `jit`.
        axis: the axis to cut along. Must be static under `jit`.

    Returns:
        A list of arrays, each with as many axes as `ary`.

    Examples:
        >>> jnp.split(jnp.arange(4), 2)
        [Array([0, 1], dtype=int32), Array([2, 3], dtype=int32)]
        >>> [part.size for part in jnp.split(jnp.arange(10), [1, 4])]
        [1, 3, 6]
    """
    x, axis = along_axis("split", ary, axis)
    spec_axes, extent = concrete(indices_or_sections, "The positions of `jnp.split`"), x.shape[axis]
    if isinstance(spec_axes, Sequence) or np.ndim(spec_axes) > 0:
        bounds = [
            0,
            *(Run.of(slice(cut), extent).stop for cut in shapes.integers(spec_axes)),
            extent,
        ]
        pairs = [(start, max_dim(start, stop)) for start, stop in itertools.pairwise(bounds)]
        if [stop for _, stop in pairs] == bounds[1:]:
            return ops.split(x, [stop - start for start, stop in pairs], axis)
        return [ops.slice_in_dim(x, start, stop, axis=axis) for start, stop in pairs]
    count = whole_number(spec_axes, "The number of parts of `jnp.split`")
    if count <= 0 or extent % count:
        raise ValueError(
            f"array split does not result in an equal division: {extent} into {count} parts"
        )
    return ops.split(x, [extent // count] * count, axis)


def flip(m: ArrayLike, axis: int | Sequence[int] | None = None) -> Array:
    """Reverses the order of the elements along some axes.

    Args:
        m: the array to reverse.
        axis: the axis or axes to reverse, by default all. Must be static under `jit`.

    Returns:
        An array with the shape and dtype of `m`.

    Examples:
        >>> jnp.flip(jnp.array([[1, 2, 3], [4, 5, 6]]), axis=1)
        Array([[3, 2, 1],
               [6, 5, 4]], dtype=int32)
    """
    x = operand("flip", m)
    return ops.rev(x, shapes.as_axes(axis, x.ndim))


def roll(a: ArrayLike, shift: Any, axis: int | Sequence[int] | None = None) -> Array:
    """Shifts elements along axes, so that those that leave at one end enter at the other.

    Args:
        a: the array to shift.
        shift: how many places to move towards the end, as one number or one for each axis. It may
            be negative, and may be traced.
        axis: the axis or axes to shift along. By default, the array is shifted as if it were flat.
            Must be static under `jit`.

    Returns:
        An array with the shape and dtype of `a`.

    Examples:
        >>> jnp.roll(jnp.arange(5), 2)
        Array([3, 4, 0, 1, 2], dtype=int32)
    """
    x = operand("roll", a)
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), x.shape)
    shift = operand("roll", shift) if hasattr(shift, "__jax_array__") else shift
    shifts = list(shift) if isinstance(shift, Sequence) or ndim(shift) else [shift]
    for i, which in np.broadcast(range(len(shifts)), axis):
        amount, which = shifts[i], shapes.as_axis(which, x.ndim)
        if (extent := x.shape[which]) == 0:
            continue
        if is_symbolic_dim(extent) or is_symbolic_dim(amount):
            amount = operand("roll", amount)
        if isinstance(amount, Tracer) or is_symbolic_dim(extent):
            is_integer = dtypes.is_integer(amount.dtype)
            amount = ops.as_index(amount) if is_integer else ops.convert(amount, dtypes.int32)
            length = ops.constant(amount, extent)
            start = ops.sub(length, ops.wrap_negative(ops.rem(amount, length), extent))
            x = ops.dynamic_slice_in_dim(ops.concatenate([x, x], which), start, extent, which)
        elif moved := int(amount) % extent:
            x = ops.concatenate(ops.split(x, [extent - moved, moved], which)[::-1], which)
    return x


def pick(x: Array, positions: ArrayLike, axis: int, **options: Any) -> Array:
    """The parts of `x` at a vector of nonnegative positions along `axis`."""
    if 0 in (*x.shape, *shape(positions)):
        return ops.filled(x.aval.update(shapes.replaced(x.shape, axis, size(positions))), 0)
    numbers = ops.GatherDimensionNumbers(shapes.other_axes(x.ndim, [axis]), (axis,), (axis,))
    starts = ops.reaching(ops.expand_dims(positions, [1]), x.shape[axis])
    return ops.gather(x, starts, numbers, shapes.replaced(x.shape, axis, 1), **options)


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """Extracts a diagonal of a matrix, or of each matrix that two axes span.

    Args:
        a: an array with at least two axes.
        offset: how far the diagonal lies above the main one, or if negative below it. Must be
            static under `jit`.
        axis1: the axis of the rows. Must be static under `jit`.
        axis2: the axis of the columns. Must be static under `jit`.

    Returns:
        An array that lacks the two axes, and has the diagonal as its last axis.

    Examples:
        >>> x = jnp.arange(9).reshape(3, 3)
        >>> jnp.diagonal(x)
        Array([0, 4, 8], dtype=int32)
        >>> jnp.diagonal(x, offset=1)
        Array([1, 5], dtype=int32)
    """
    x = operand("diagonal", a)
    if x.ndim < 2:
        raise ValueError(f"diagonal needs at least two axes, got shape {x.shape}.")
    offset = static_integer(offset, "The offset of a diagonal")
    return _diagonal(x, offset=offset, axes=shapes.as_axes((axis1, axis2), x.ndim))


@composite
def _diagonal(x: Array, *, offset: int, axes: shapes.Axes) -> Array:
    x = moveaxis(x, axes, (-2, -1))
    *batch, rows, columns = x.shape
    length = max_dim(min_dim(rows + min(offset, 0), columns - max(offset, 0)), 0)
    flat, start = (
        ops.reshape(x, (*batch, rows * columns)),
        max(offset, 0) - min(offset, 0) * columns,
    )
    if is_symbolic_dim(rows) or is_symbolic_dim(columns):  # A slice's bounds could not be checked.
        steps = ops.iota(int, length)
        steps = ops.mul(steps, ops.constant(steps, columns + 1))
        return pick(flat, ops.add(steps, ops.constant(steps, start)), len(batch), mode="clip")
    start = start if length else 0
    return ops.slice_in_dim(flat, start, start + ops.dilated(length, columns), columns + 1, -1)
