"""Changing the shape and the arrangement of arrays."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import Tracer, concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import checked, operand, promote, refuse_out
from jax._src.types import dtypes, shapes
from jax._src.types.dtypes import DTypeLike
from jax._src.types.shapes import Shape


def shape(a: ArrayLike) -> Shape:
    """The extent of each axis."""
    return tuple(a.shape) if hasattr(a, "shape") else np.shape(a)


def ndim(a: ArrayLike) -> int:
    """The number of axes."""
    return len(shape(a))


def size(a: ArrayLike, axis: int | Sequence[int] | None = None) -> int:
    """The number of elements, in all or along some axes."""
    return math.prod(shapes.take(shape(a), shapes.as_axes(axis, ndim(a))))


def reshape(a: ArrayLike, shape: Any, order: str = "C") -> Array:
    """The same elements in a new shape. One extent may be -1, and is then inferred."""
    x, wanted = operand("reshape", a), shapes.as_shape(shape)
    if -1 in wanted:
        rest = -math.prod(wanted)
        if wanted.count(-1) > 1 or rest <= 0 or x.size % rest:
            raise TypeError(
                f"cannot reshape array of shape {x.shape} (size {x.size}) into shape {wanted}"
            )
        wanted = shapes.replaced(wanted, wanted.index(-1), x.size // rest)
    if order == "F":
        return transpose(ops.reshape(transpose(x), wanted[::-1]))
    if order != "C":
        raise ValueError(f"reshape takes the order 'C' or 'F', got {order!r}.")
    return ops.reshape(x, wanted)


def ravel(a: ArrayLike, order: str = "C") -> Array:
    """The elements as a vector."""
    x = operand("ravel", a)
    return reshape(x, x.size, order)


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


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Array:
    """Exchanges two axes."""
    x = operand("swapaxes", a)
    order, first, second = (
        list(range(x.ndim)),
        shapes.as_axis(axis1, x.ndim),
        shapes.as_axis(axis2, x.ndim),
    )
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
    """Inserts axes of extent 1."""
    return ops.expand_dims(
        operand("expand_dims", a), axis if isinstance(axis, Sequence) else [axis]
    )


def squeeze(a: ArrayLike, axis: int | Sequence[int] | None = None) -> Array:
    """Removes axes of extent 1, by default all."""
    x = operand("squeeze", a)
    ones = [i for i, extent in enumerate(x.shape) if extent == 1]
    return ops.squeeze(x, ones if axis is None else shapes.as_axes(axis, x.ndim))


def broadcast_to(array: ArrayLike, shape: Any) -> Array:
    """Repeats `array` to fill `shape`."""
    x, wanted = operand("broadcast_to", array), shapes.as_shape(shape)
    if shapes.try_broadcast([x.shape, wanted]) != wanted:
        raise ValueError(
            f"Incompatible shapes for broadcasting: {x.shape} and requested shape {wanted}"
        )
    return ops.stretch(x, wanted)


def broadcast_arrays(*args: ArrayLike) -> list[Array]:
    """The arrays, each broadcast to their common shape."""
    arrays = [operand("broadcast_arrays", x) for x in args]
    common = shapes.broadcast_shapes(*[x.shape for x in arrays])
    return [ops.stretch(x, common) for x in arrays]


def _parts(function: str, arrays: Any, dtype: DTypeLike | None) -> list[Array]:
    if len(arrays) == 0:
        raise ValueError(f"Need at least one array to {function}.")
    if dtype is None:
        return promote(function, *arrays)
    return [ops.convert(checked(function, x), dtypes.requested(dtype, function)) for x in arrays]


def concatenate(
    arrays: Sequence[ArrayLike] | Array, axis: int | None = 0, dtype: DTypeLike | None = None
) -> Array:
    """Joins arrays along an axis that they have. With None, they are flattened first."""
    parts = _parts("concatenate", arrays, dtype)
    if axis is None:
        parts, axis = [ravel(x) for x in parts], 0
    if parts[0].ndim == 0:
        raise ValueError("Zero-dimensional arrays cannot be concatenated.")
    return ops.concatenate(parts, shapes.as_axis(axis, parts[0].ndim))


def stack(
    arrays: Sequence[ArrayLike] | Array,
    axis: int = 0,
    out: None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Joins arrays of one shape along a new axis."""
    refuse_out("stack", out)
    parts = _parts("stack", arrays, dtype)
    if len({x.shape for x in parts}) > 1:
        raise ValueError(
            f"All input arrays must have the same shape, got {[x.shape for x in parts]}."
        )
    axis = shapes.as_axis(axis, parts[0].ndim + 1)
    return ops.concatenate([ops.expand_dims(x, [axis]) for x in parts], axis)


def _at_least(rank: int, parts: Sequence[Array]) -> list[Array]:
    return [ops.expand_dims(x, range(max(rank - x.ndim, 0))) for x in parts]


def vstack(tup: Sequence[ArrayLike] | Array, dtype: DTypeLike | None = None) -> Array:
    """Joins arrays along their first axis. A vector counts as a row."""
    return concatenate(_at_least(2, _parts("vstack", tup, dtype)))


def hstack(tup: Sequence[ArrayLike] | Array, dtype: DTypeLike | None = None) -> Array:
    """Joins arrays along their second axis, or vectors end to end."""
    parts = _at_least(1, _parts("hstack", tup, dtype))
    return concatenate(parts, min(parts[0].ndim - 1, 1))


def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[Array, ...]:
    """The inverse of `stack`."""
    array, axis = along_axis("unstack", x, axis)
    return tuple(
        ops.squeeze(part, [axis]) for part in ops.split(array, [1] * array.shape[axis], axis)
    )


def split(ary: ArrayLike, indices_or_sections: Any, axis: int = 0) -> list[Array]:
    """Cuts an array into a number of equal parts, or at increasing positions."""
    x, axis = along_axis("split", ary, axis)
    cuts, extent = concrete(indices_or_sections, "The positions of `jnp.split`"), x.shape[axis]
    if isinstance(cuts, Sequence) or np.ndim(cuts) > 0:
        bounds = [0, *(slice(cut).indices(extent)[1] for cut in shapes.integers(cuts)), extent]
        return ops.split(x, [stop - start for start, stop in itertools.pairwise(bounds)], axis)
    count = operator.index(cuts)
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
    shifts = list(shift) if isinstance(shift, Sequence) or ndim(shift) else [shift]
    for i, which in np.broadcast(range(len(shifts)), axis):
        amount, which = shifts[i], shapes.as_axis(which, x.ndim)
        if (extent := x.shape[which]) == 0:
            continue
        if isinstance(amount, Tracer):
            amount = ops.as_index(amount)
            length = ops.constant(amount, extent)
            start = ops.sub(length, ops.wrap_negative(ops.rem(amount, length), extent))
            x = ops.dynamic_slice_in_dim(ops.concatenate([x, x], which), start, extent, which)
        elif moved := operator.index(amount) % extent:
            x = ops.concatenate(ops.split(x, [extent - moved, moved], which)[::-1], which)
    return x


def tile(A: ArrayLike, reps: int | Sequence[int]) -> Array:  # noqa: N803
    """Repeats the whole array along each axis."""
    counts = shapes.as_shape(reps)
    (x,) = _at_least(len(counts), [operand("tile", A)])
    pairs = list(zip((1,) * (x.ndim - len(counts)) + counts, x.shape, strict=True))
    copies = ops.broadcast_in_dim(x, sum(pairs, ()), range(1, 2 * x.ndim, 2))
    return ops.reshape(copies, list(map(math.prod, pairs)))


def repeat(a: ArrayLike, repeats: Any, axis: int | None = None) -> Array:
    """Repeats each element along `axis`, by one count or by one for each. They cannot be traced."""
    x, axis = along_axis("repeat", a, axis)
    counts = np.asarray(concrete(repeats, "The counts of `jnp.repeat`"))
    if counts.size == 1:
        count = operator.index(counts.item())
        shape = shapes.inserted(x.shape, axis + 1, count)
        copies = ops.broadcast_in_dim(x, shape, shapes.other_axes(len(shape), [axis + 1]))
        return ops.reshape(copies, shapes.replaced(x.shape, axis, x.shape[axis] * count))
    positions = np.repeat(np.arange(x.shape[axis]), counts)[:, None]
    numbers = ops.GatherDimensionNumbers(shapes.other_axes(x.ndim, [axis]), (axis,), (axis,))
    return ops.gather(x, positions, numbers, shapes.replaced(x.shape, axis, 1))


def pad(
    array: ArrayLike, pad_width: Any, mode: str = "constant", *, constant_values: ArrayLike = 0
) -> Array:
    """Surrounds an array with a scalar. `pad_width` is (before, after), per axis or for all."""
    x = operand("pad", array)
    if mode != "constant" or ndim(constant_values):
        raise NotImplementedError("jnp.pad supports only mode='constant' with one scalar value.")
    widths = np.broadcast_to(np.asarray(pad_width), (x.ndim, 2))
    if (widths < 0).any():
        raise ValueError(f"pad needs nonnegative widths, got {pad_width}.")
    return ops.pad(
        x, ops.convert_like(constant_values, x), [(low, high, 0) for low, high in widths]
    )


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """The diagonal, `offset` above the main one, over two axes. It becomes the last axis."""
    x = moveaxis(a, (axis1, axis2), (-2, -1))
    *batch, rows, columns = x.shape
    length = max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)
    start = (offset if offset > 0 else -offset * columns) if length else 0
    flat = ops.reshape(x, (*batch, rows * columns))
    return ops.slice_in_dim(flat, start, start + ops.dilated(length, columns), columns + 1, -1)
