"""Reading and updating the elements that an index selects."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jax._src import ops
from jax._src.base import source
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import manipulation, ufuncs
from jax._src.numpy.index_parsing import Selection, parse_index
from jax._src.numpy.operands import checked, operand, refuse_out
from jax._src.types import promotion, shapes

Mode = str | ops.GatherScatterMode | None


def _ascending(selection: Selection) -> tuple[list[range], list[int]]:
    """The block's ranges in increasing order, and the axes on which that reverses them."""

    def ascending(positions: range) -> range:
        if len(positions) > 1:
            return positions if positions.step > 0 else positions[::-1]
        return range(positions[0], positions[0] + 1) if positions else range(0)

    return list(map(ascending, selection.ranges)), [
        axis for axis, r in enumerate(selection.ranges) if r.step < 0 and len(r) > 1
    ]


def _read_block(x: Array, selection: Selection) -> Array:
    ranges, reversed_axes = _ascending(selection)
    block = ops.slice(
        x,
        [r.start for r in ranges],
        [r[-1] + 1 if r else 0 for r in ranges],
        [r.step for r in ranges],
    )
    return ops.rev(block, reversed_axes) if reversed_axes else block


def _write_block(x: Array, block: Array, selection: Selection) -> Array:
    ranges, reversed_axes = _ascending(selection)
    block = ops.rev(block, reversed_axes) if reversed_axes else block
    if block.shape == x.shape:
        return block
    if all(r.step == 1 for r in ranges):
        return ops.dynamic_update_slice(x, block, [r.start for r in ranges])
    padding = [
        (r.start, extent - r[-1] - 1, r.step - 1) for r, extent in zip(ranges, x.shape, strict=True)
    ]
    spread = ops.pad(block, ops.filled(block.aval.update(()), 0), padding)
    return ops.select(ops.pad(ops.full(block.shape, True), False, padding), spread, x)


def read(
    x: Array, index: Any, mode: Mode = None, fill_value: Any = None, unique_indices: bool = False
) -> Array:
    """`x[index]`. Integers and slices become `slice`, and only index arrays a `gather`."""
    selection = parse_index(index, x.shape)
    mode = ops.GatherScatterMode.from_any(mode or "promise_in_bounds")
    fills = mode is ops.GatherScatterMode.FILL_OR_DROP
    block = _read_block(x, selection)
    if not selection.arrays:
        return ops.reshape(block, selection.shape)
    if any(x.shape[axis] == 0 for axis in selection.arrays):
        if not fills and 0 not in selection.shape:
            raise IndexError(f"Every index is out of bounds for the empty axis of shape {x.shape}.")
        return ops.fill_for(x.aval.update(selection.shape), fill_value)
    sizes = [1 if axis in selection.arrays else extent for axis, extent in enumerate(block.shape)]
    if not selection.index_shape and not fills:
        starts = [selection.arrays.get(axis, 0) for axis in range(x.ndim)]
        result = ops.dynamic_slice(block, starts, sizes, allow_negative_indices=False)
    else:
        result = ops.gather(
            block,
            selection.starts(),
            selection.dimension_numbers(),
            sizes,
            unique_indices=unique_indices,
            mode=mode,
            fill_value=fill_value,
        )
    return ops.reshape(result, selection.shape)


_UPDATES: dict[str, tuple[Callable[..., Array] | None, Callable[..., Array]]] = {
    "set": (None, ops.scatter),
    "add": (ufuncs.add, ops.scatter_add),
    "multiply": (ufuncs.multiply, ops.scatter_mul),
    "min": (ufuncs.minimum, ops.scatter_min),
    "max": (ufuncs.maximum, ops.scatter_max),
}


def update(
    x: Array,
    index: Any,
    how: str,
    values: ArrayLike,
    mode: Mode = None,
    unique_indices: bool = False,
) -> Array:
    """A copy of `x` in which the selected elements are combined with `values`."""
    selection, mode = parse_index(index, x.shape), ops.GatherScatterMode.from_any(mode)
    values = checked(f"at[...].{how}", values)
    dtype, _ = promotion.join([(x.dtype, x.weak_type), promotion.element_type(values)])
    if dtype != x.dtype and not x.weak_type:
        message = (
            f"Cannot safely cast a value of dtype {promotion.element_type(values).dtype} "
            f"to {x.dtype} in `at[...].{how}`."
        )
        source.warn(message, FutureWarning)
    updates = ops.convert(values, dtype, x.weak_type)
    extra = updates.ndim - len(selection.shape)
    if extra > 0 and set(updates.shape[:extra]) == {1}:
        updates = ops.squeeze(updates, range(extra))
    updates = ops.reshape(
        manipulation.broadcast_to(updates, selection.shape), selection.gathered_shape
    )
    if updates.size == 0 or x.size == 0:
        return x

    combine, scatter = _UPDATES[how]
    if selection.arrays or combine is not None:
        block = ops.convert(_read_block(x, selection), dtype, x.weak_type)
        if selection.arrays:
            numbers = ops.ScatterDimensionNumbers(*selection.dimension_numbers())
            is_unique = unique_indices or not selection.index_shape
            updates = scatter(
                block, selection.starts(), updates, numbers, unique_indices=is_unique, mode=mode
            )
        elif combine is not None:
            updates = combine(block, updates)
    return _write_block(x, ops.convert_like(updates, x), selection)


class At:
    """What `x.at` is. Index it, and then say what to do with those elements."""

    __slots__ = ("_array",)

    def __init__(self, array: Array) -> None:
        self._array = array

    def __getitem__(self, index: Any) -> Selected:
        return Selected(self._array, index)


def _update_method(how: str, summary: str) -> Callable[..., Array]:
    def method(
        self: Selected,
        values: ArrayLike,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
    ) -> Array:
        return update(self._array, self._index, how, values, mode, unique_indices)

    method.__name__, method.__doc__ = how, summary
    return source.api_boundary(method)


class Selected:
    """`x.at[index]`. Its methods return a new array, and leave `x` as it is.

    By default, reads out of bounds are clipped, and writes are dropped. `mode` may be 'clip',
    'fill' or 'drop'. `unique_indices` promises that no element is selected twice.

    >>> jnp.zeros(3).at[jnp.array([0, 0, 2])].add(1.0)
    Array([2., 0., 1.], dtype=float32)
    """

    __slots__ = ("_array", "_index")

    def __init__(self, array: Array, index: Any) -> None:
        self._array, self._index = array, index

    @source.api_boundary
    def get(
        self,
        *,
        indices_are_sorted: bool = False,
        unique_indices: bool = False,
        mode: Mode = None,
        fill_value: Any = None,
    ) -> Array:
        """`x[index]`, with a choice of what happens out of bounds."""
        return read(self._array, self._index, mode, fill_value, unique_indices)

    set = _update_method("set", "Replaces the elements with `values`.")
    add = _update_method("add", "Adds `values`, once for each time that an element is selected.")
    multiply = mul = _update_method("multiply", "Multiplies the elements by `values`.")
    min = _update_method("min", "Lowers the elements to `values`.")
    max = _update_method("max", "Raises the elements to `values`.")


def take(
    a: ArrayLike,
    indices: ArrayLike,
    axis: int | None = None,
    out: None = None,
    mode: Mode = None,
    unique_indices: bool = False,
    indices_are_sorted: bool = False,
    fill_value: Any = None,
) -> Array:
    """The elements at `indices` along `axis`. `mode` is 'fill' (the default), 'clip' or 'wrap'."""
    refuse_out("take", out)
    x, axis = manipulation.along_axis("take", a, axis)
    index = ops.as_index(operand("take", indices))
    if mode == "wrap":
        index, mode = ufuncs.remainder(index, x.shape[axis]), "clip"
    elif mode == "clip":
        index = ufuncs.maximum(index, 0)
    return read(x, (*[slice(None)] * axis, index), mode or "fill", fill_value, unique_indices)


def take_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    axis: int | None = -1,
    mode: Mode = None,
    fill_value: Any = None,
) -> Array:
    """For each line of `arr` along `axis`, the elements at the matching line of `indices`."""
    x, axis = manipulation.along_axis("take_along_axis", arr, axis)
    index = ops.as_index(operand("take_along_axis", indices))
    if index.ndim != x.ndim:
        raise ValueError(
            f"take_along_axis needs indices of the array's rank, got shapes {index.shape} "
            f"and {x.shape}."
        )
    lines = shapes.broadcast_shapes(
        shapes.without(x.shape, [axis]), shapes.without(index.shape, [axis])
    )
    x, index = (ops.stretch(y, shapes.inserted(lines, axis, y.shape[axis])) for y in (x, index))
    if x.size == 0:
        return ops.fill_for(x.aval.update(index.shape), fill_value)
    return ops.gather_along(
        x, ops.wrap_negative(index, x.shape[axis]), axis, mode=mode or "fill", fill_value=fill_value
    )
