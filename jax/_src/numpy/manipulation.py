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
    """The extent of each axis."""
    if hasattr(a, "shape"):
        return tuple(a.shape)
    return shape(a.__jax_array__()) if hasattr(a, "__jax_array__") else np.shape(a)


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: ArrayLike, axis: int | Sequence[int] | None = None) -> int:
    """The number of elements, in all or along some axes."""
    return math.prod(shapes.take(shape(a), shapes.as_axes(axis, ndim(a))))


def reshape(
    a: ArrayLike,
    shape: Any,
    order: str = "C",
    *,
    copy: bool | None = None,
    out_sharding: Any = None,
) -> Array:
    """The same elements in a new shape. One extent may be -1, and is then inferred.

    With `order='F'`, the first index changes fastest. `copy` has no effect on an immutable array.
    Under a transformation a NumPy array stays one, so that Python can still look at its values.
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
    """The elements as a vector."""
    x = operand("ravel", a)
    return reshape(x, x.size, order, out_sharding=out_sharding)


def along_axis(function: str, a: ArrayLike, axis: int | None) -> tuple[Array, int]:
    """The array and the nonnegative axis to work along. None stands for the flattened array."""
    x = operand(function, a)
    return (ravel(x), 0) if axis is None else (x, shapes.as_axis(axis, x.ndim))


def transpose(a: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Permutes the axes, by default into reverse order."""
    x = operand("transpose", a)
    return ops.transpose(
        x, range(x.ndim)[::-1] if axes is None else [shapes.as_axis(i, x.ndim) for i in axes]
    )


def permute_dims(a: ArrayLike, /, axes: Sequence[int]) -> Array:
    """Permutes the axes: axis `i` of the result is axis `axes[i]` of `a`."""
    return transpose(operand("permute_dims", a), axes)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """Exchanges two axes."""
    x = operand("swapaxes", a)
    first, second = shapes.as_axis(axis1, x.ndim), shapes.as_axis(axis2, x.ndim)
    order = list(range(x.ndim))
    order[first], order[second] = second, first
    return ops.transpose(x, order)


def matrix_transpose(x: ArrayLike, /) -> Array:
    """Exchanges the last two axes."""
    return swapaxes(x, -1, -2)


def moveaxis(a: ArrayLike, source: int | Sequence[int], destination: int | Sequence[int]) -> Array:
    """Moves axes to new positions. The others keep their order."""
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
    """Inserts axes of extent 1, at the positions that they have in the result."""
    return ops.expand_dims(operand("expand_dims", a), shapes.integers(shapes.one_or_many(axis)))


def squeeze(a: ArrayLike, axis: int | Sequence[int] | None = None) -> Array:
    """Removes axes of extent 1, by default all."""
    x = operand("squeeze", a)
    ones = [i for i, extent in enumerate(x.shape) if extent == 1]
    return ops.squeeze(x, ones if axis is None else shapes.as_axes(axis, x.ndim))


def broadcast_to(array: ArrayLike, shape: Any, *, out_sharding: Any = None) -> Array:
    """Repeats `array` to fill `shape`."""
    x, wanted = operand("broadcast_to", array), shapes.as_shape(shape)
    if shapes.try_broadcast([x.shape, wanted]) != wanted:
        raise ValueError(
            f"Incompatible shapes for broadcasting: {x.shape} and requested shape {wanted}"
        )
    return ops.placed(ops.broadcast_to(x, wanted), out_sharding)


def broadcast_arrays(*args: ArrayLike) -> tuple[Array, ...]:
    """The arrays, each broadcast to their common shape."""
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
    """Joins arrays along an axis that they have. With None, they are flattened first."""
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
    """Joins arrays of one shape along a new axis."""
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
    """Joins arrays along their first axis. A vector counts as a row."""
    return join_reshaped("vstack", tup, dtype, lambda shape: (1,) * (2 - len(shape)) + shape, 0)


def hstack(tup: Sequence[ArrayLike] | Array, dtype: DTypeLike | None = None) -> Array:
    """Joins arrays along their second axis, or vectors end to end."""
    return join_reshaped("hstack", tup, dtype, lambda shape: shape or (1,), 1)


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The inverse of `stack`."""
    return ops.unstack(*along_axis("unstack", x, axis))


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Cuts an array into a number of equal parts, or at the given positions."""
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
    """Reverses the order along some axes, by default all."""
    x = operand("flip", m)
    return ops.rev(x, shapes.as_axes(axis, x.ndim))


def roll(a: ArrayLike, shift: Any, axis: int | Sequence[int] | None = None) -> Array:
    """Shifts elements along axes. Those that leave at one end enter at the other."""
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
    """The diagonal, `offset` above the main one, over two axes. It becomes the last axis."""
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
