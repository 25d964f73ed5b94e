"""What a NumPy index selects from an array of a given shape."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from jax._src import ops
from jax._src.base import errors
from jax._src.core.trace import Tracer, concrete
from jax._src.core.values import Array
from jax._src.numpy.creation import asarray
from jax._src.numpy.dynamic_slices import Slice
from jax._src.numpy.index_values import (
    as_positions,
    index_array,
    is_host_integer,
    saturated,
    signed_index,
)
from jax._src.numpy.runs import Run
from jax._src.ops.checked import require_in_bounds
from jax._src.types import dtypes, shapes
from jax._src.types.dimensions import SymbolicDim, as_dim, is_known_below, is_symbolic_dim
from jax._src.types.shapes import Dim, Shape


class Window(NamedTuple):
    """What a `jax.ds` spans. Its start has been moved so that it fits, if it did not."""

    start: Array
    extent: int
    fits: Array


class Selection(NamedTuple):
    """An index in two steps: a strided block of the array, then elements of that block.

    Attributes:
      ranges: the block's positions along each axis. An integer in bounds is a range of one.
      windows: by axis, the parts of the array to which `ranges` are relative, if not the whole.
      arrays: the index arrays, by axis. The block spans those axes wholly.
      index_shape: what the index arrays broadcast to.
      position: where those axes go among the block's other axes.
      shape: that of the result, with None inserted and integers dropped.
    """

    ranges: list[Run]
    windows: dict[int, Window]
    arrays: dict[int, Array]
    index_shape: Shape
    position: int
    shape: Shape

    @property
    def block_shape(self) -> Shape:
        return tuple(run.size for run in self.ranges)

    @property
    def gathered_shape(self) -> Shape:
        if not self.arrays:
            return self.block_shape
        spanned = shapes.without(self.block_shape, list(self.arrays))
        return spanned[: self.position] + self.index_shape + spanned[self.position :]

    def dimension_numbers(self) -> ops.GatherDimensionNumbers:
        indexed = range(self.position, self.position + len(self.index_shape))
        within = shapes.other_axes(len(self.gathered_shape), indexed)
        return ops.GatherDimensionNumbers(within, tuple(self.arrays), tuple(self.arrays))

    def starts(self) -> Array:
        """The index arrays side by side, as `gather` and `scatter` take them."""
        columns = [
            ops.expand_dims(ops.broadcast_to(x, self.index_shape), [-1])
            for x in self.arrays.values()
        ]
        return ops.concatenate(columns, len(self.index_shape))


def parse_index(
    index: Any, shape: Shape, *, wraps: bool = True, checks: bool = False, is_strict: bool = False
) -> Selection:
    """What `index` selects.

    Args:
      wraps: whether negative indices count from the end.
      checks: whether `jax.checked` sees the indices.
      is_strict: whether a Python integer that is out of bounds is an error.
    """
    if isinstance(index, Sequence) and not isinstance(index, tuple | str):
        raise TypeError(
            "A list as an index is ambiguous. Use "
            "`x[jnp.array(seq)]` to pick elements, or `x[tuple(seq)]` for one index on each axis."
        )
    items = [_normalized(item) for item in (index if isinstance(index, tuple) else [index])]
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("An index has several ellipses ('...'), and one is the most.")
    if not any(item is Ellipsis for item in items):
        items.append(Ellipsis)
    consumed = sum(item.ndim if _is_mask(item) else item is not None for item in items) - 1
    if consumed > len(shape):
        raise IndexError(
            f"Too many indices: array is {len(shape)}-dimensional, but {consumed} were indexed"
        )

    # As in NumPy, adjacent index arrays put their axes where they stand, and others first.
    advanced = [
        i
        for i, item in enumerate(items)
        if not (item is None or item is Ellipsis or isinstance(item, slice | Slice))
    ]
    anchor = advanced[0] if advanced and advanced[-1] - advanced[0] < len(advanced) else 0
    ranges: list[Run] = []
    windows: dict[int, Window] = {}
    arrays: dict[int, Array] = {}
    extents: list[int] = []
    flags: list[Shape] = []
    for i, item in enumerate(items):
        axis = len(ranges)
        if i == anchor:
            position, place = axis, len(extents)
        if item is None:
            extents.append(1)
        elif item is Ellipsis or isinstance(item, slice):
            parts = [slice(None)] * (len(shape) - consumed) if item is Ellipsis else [item]
            ranges += [
                Run.of(part, extent) for extent, part in zip(shape[axis:], parts, strict=False)
            ]
            extents += [run.size for run in ranges[axis:]]
        elif isinstance(item, Slice):
            windows[axis] = _window(item, shape, axis, wraps, checks)
            ranges.append(Run(0, windows[axis].extent, item.stride))
            extents.append(item.size)
        elif _is_mask(item) and item.ndim == 0:  # Like an index array for a new axis of extent 1.
            flags.append((int(_mask_contents(item)),))
        elif isinstance(item, int | SymbolicDim) and _is_within(
            cast(int, item), shape[axis], wraps
        ):
            start: Any = item + shape[axis] if item < 0 else item
            ranges.append(Run(start, start + 1))
        else:
            if is_strict and isinstance(item, int) and not is_symbolic_dim(shape[axis]):
                raise IndexError(
                    f"index {item} out of bounds for axis {axis} with size {shape[axis]}, and "
                    "jax_check_static_indices is set."
                )
            if checks and not _is_mask(item):
                require_in_bounds(item, shape, axis, wraps=wraps)
            for array in _index_arrays(item, shape, axis, wraps):
                arrays[len(ranges)] = ops.reaching(array, shape[len(ranges)])
                ranges.append(Run(0, shape[len(ranges)]))

    index_shape = shapes.try_broadcast([x.shape for x in arrays.values()] + flags)
    if index_shape is None:
        raise ValueError(
            "Incompatible shapes for broadcasting index arrays: "
            f"{[x.shape for x in arrays.values()] + flags}"
        )
    if len({x.dtype for x in arrays.values()}) > 1:
        arrays = {
            axis: ops.reaching(saturated(x, dtypes.default("i")), shape[axis])
            for axis, x in arrays.items()
        }
    return Selection(
        ranges,
        windows,
        arrays,
        index_shape,
        position,
        (*extents[:place], *index_shape, *extents[place:]),
    )


def _window(part: Slice, shape: Shape, axis: int, wraps: bool, checks: bool) -> Window:
    start, extent = signed_index("ds", part.start), ops.dilated(part.size, part.stride - 1)
    start = ops.reaching(start, shape[axis])
    if start.shape:
        raise TypeError(f"The start of `jax.ds` must be a scalar, got shape {start.shape}.")
    if extent > shape[axis]:
        raise IndexError(f"{part} is longer than axis {axis} of shape {shape}.")
    if checks:
        require_in_bounds(start, shape, axis, size=extent, wraps=wraps)
    start = ops.wrap_negative(start, shape[axis]) if wraps else start
    moved = ops.clamp(ops.constant(start, 0), start, ops.constant(start, shape[axis] - extent))
    return Window(moved, extent, ops.eq(moved, start))


def _is_within(index: Dim, extent: Dim, wraps: bool) -> bool:
    """Whether it is in bounds, and on a known side of zero, whatever the symbolic sizes are."""
    if is_known_below(-1, index):
        return is_known_below(index, extent)
    return wraps and is_known_below(index, 0) and is_known_below(-extent - 1, index)


def _is_mask(item: Any) -> bool:
    return isinstance(item, Array) and item.dtype == dtypes.bool_


def _normalized(item: Any) -> Any:
    """None, Ellipsis, an int, a slice of ints, a `Slice`, or an array."""
    if item is None or item is Ellipsis or type(item) in (int, Slice, SymbolicDim):
        return item
    if isinstance(item, slice):
        return slice(*map(_slice_bound, (item.start, item.stop, item.step)))
    if isinstance(item, str):
        raise TypeError(f"Arrays cannot be indexed by strings, got {item!r}.")
    if isinstance(item, np.integer):
        return int(item)
    if isinstance(item, Sequence) and all(type(i) is int for i in item):
        item = np.array([min(max(i, -(2**63)), 2**63 - 1) for i in item], np.int64)
    array = index_array("Indexing", item) if is_host_integer(item) else asarray(item)
    if dtypes.kind(array.dtype) not in "biu":
        raise TypeError(
            f"Indexer must have integer or boolean type, got indexer with type {array.dtype}."
        )
    return array


def _slice_bound(bound: Any) -> int | None:
    if isinstance(bound, Tracer) and bound.to_concrete_value() is None:
        raise IndexError(
            "Array slice indices must have static start/stop/step, since they decide the shape. "
            f"Use lax.dynamic_slice for a traced start.\n  {bound.origin()}"
        )
    return None if bound is None else as_dim(bound)


def _mask_contents(mask: Array) -> np.ndarray:
    if isinstance(mask, Tracer) and mask.to_concrete_value() is None:
        raise errors.NonConcreteBooleanIndexError(
            f"Array boolean indices must be concrete, got {mask.aval.str_short()}: the shape of "
            "the result would depend on values. Use `jnp.where(mask, x, other)`.\n"
            f"  {mask.origin()}"
        )
    return np.asarray(concrete(mask, "A mask"))


def _index_arrays(item: int | Array, shape: Shape, axis: int, wraps: bool) -> list[Array]:
    """Integer arrays for the axes from `axis` on. What is in bounds is nonnegative."""
    if is_symbolic_dim(item) or (isinstance(item, int) and is_symbolic_dim(shape[axis])):
        item = index_array("Indexing", item)
    if isinstance(item, int):  # It is out of bounds.
        return [index_array("Indexing", item + shape[axis] * (wraps and item < 0))]
    if not _is_mask(item):
        index = ops.as_index(item)
        return [ops.wrap_negative(index, shape[axis]) if wraps else index]
    mask = _mask_contents(item)
    if any(own not in (0, extent) for own, extent in zip(mask.shape, shape[axis:], strict=False)):
        raise IndexError(
            f"A boolean index of shape {item.shape} does not match the axes from {axis} on "
            f"of shape {shape}."
        )
    return list(map(as_positions, np.nonzero(mask)))
