"""From NumPy's indices, and from indices into parts, to the normal form of a part."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.trace import is_eager
from jax._src.core.values import Array
from jax._src.numpy.dynamic_slices import Slice
from jax._src.numpy.index_parsing import Selection, parse_index
from jax._src.numpy.index_values import signed_index
from jax._src.ops.checked import require_in_bounds
from jax._src.ops.parts import Line, Part, moved, read_part, varying_axes
from jax._src.ops.ref_access import clamp_index
from jax._src.types import dtypes
from jax._src.types.dimensions import is_known_below
from jax._src.types.shapes import Dim, Shape


class Edge(enum.Enum):
    """What becomes of an index that reaches outside the array."""

    CHECKED = "A static one is an error, and checks report a traced one. A `ds` is moved whole."
    BY_WINDOW = "It is no mistake, and a `ds` does not count from the end. That is moved whole."
    BY_ELEMENT = "The same, but each position of a `ds` is moved alone."


def part_of(index: Any, shape: Shape, edge: Edge = Edge.CHECKED) -> Part:
    """What `index` selects. Traced positions outside the array are moved in, and masked out."""
    items = list(index) if isinstance(index, tuple) else [index]
    windows: dict[int, Slice] = {}
    inner = list(shape)
    for i, axis in _axes_of(items, len(shape)):
        if isinstance(item := items[i], Slice):
            windows[axis], items[i], inner[axis] = item, slice(None), item.size
        if edge is Edge.CHECKED:
            _check_static(item, shape, axis)
    given = tuple(items) if isinstance(index, tuple) else items[0]
    selection = parse_index(given, tuple(inner), checks=edge is Edge.CHECKED)
    if 0 in selection.shape:
        return Part(selection.shape, (Line(0),) * len(shape))
    if 0 in shape:
        raise IndexError(f"Every index is out of bounds for a ref of shape {shape}.")
    part = _selected(selection, shape, edge)
    for axis, window in windows.items():
        part = _with_window(part, window, shape, axis, edge)
    return part


def _axes_of(items: Sequence[Any], ndim: int) -> Iterator[tuple[int, int]]:
    """The place of each item that indexes one axis, and that axis."""

    def width(item: Any) -> int:
        if item is None or item is ...:
            return 0
        array = np.asarray(item) if isinstance(item, bool | list) else item
        return array.ndim if getattr(array, "dtype", None) == dtypes.bool_ else 1

    widths, axis = list(map(width, items)), 0
    if sum(widths) <= ndim and sum(item is ... for item in items) < 2:  # Else parsing refuses it.
        for i, item in enumerate(items):
            if widths[i] == 1:
                yield i, axis
            axis += ndim - sum(widths) if item is ... else widths[i]


def _check_static(item: Any, shape: Shape, axis: int) -> None:
    start, span = (item.start, _span(item)) if isinstance(item, Slice) else (item, 1)
    if type(start) is int or isinstance(start, np.integer):
        first = int(start) + shape[axis] * (start < 0)
        if span and (is_known_below(first, 0) or is_known_below(shape[axis], first + span)):
            raise ValueError(
                f"The index {item} is out of bounds for axis {axis} of a ref of shape {shape}."
            )


def _span(window: Slice) -> Dim:
    return ops.dilated(window.size, window.stride - 1)


def _selected(selection: Selection, shape: Shape, edge: Edge) -> Part:
    # The selection's two shapes differ only by axes of extent one.
    places = iter([axis for axis, n in enumerate(selection.shape) if n != 1])
    targets = [None if n == 1 else next(places) for n in selection.gathered_shape]
    stacked = slice(selection.position, selection.position + len(selection.index_shape))
    of_arrays = targets[stacked] if selection.arrays else []
    of_runs = iter(targets[: stacked.start] + targets[stacked.start + len(of_arrays) :])
    part = Part(selection.shape, (), may_repeat=any(x is not None for x in of_arrays))
    lines = []
    for axis, run in enumerate(selection.ranges):
        if axis in selection.arrays:
            index = signed_index("Indexing", selection.arrays[axis])
            extents = dict(zip(reversed(of_arrays), reversed(index.shape), strict=False))
            spread = [extents.get(i, 1) for i in range(len(part.shape))]
            index = ops.reshape(index, spread if index.size != 1 else ())
            start, fits = _moved_in(index, shape, axis, 1, edge)
            part = part.masked(fits)
            lines.append(Line(start))
        elif (along := next(of_runs)) is None:
            lines.append(Line(run.start))
        elif run.is_reversed:
            lines.append(Line(run.start + (run.size - 1) * run.step, -run.step, along))
        else:
            lines.append(Line(run.start, run.step, along))
    return part._replace(lines=tuple(lines))


def _moved_in(start: Array, shape: Shape, axis: int, size: Dim, edge: Edge) -> tuple[Any, Any]:
    """The nearest starts at which `size` elements fit, and which of them did. None means all."""
    last = shape[axis] - size
    if is_eager() and not start.shape and 0 <= (known := int(start)) <= last:
        return known, None
    if edge is Edge.CHECKED:
        inside = clamp_index(start, shape, axis, size)
    else:
        inside = ops.clamp(ops.constant(start, 0), start, ops.constant(start, last))
    return inside, ops.eq(inside, start)


def _start_of(window: Slice) -> Array:
    start = signed_index("ds", window.start)
    if start.shape:
        raise TypeError(f"The start of `jax.ds` must be a scalar, got shape {start.shape}.")
    return start


def _with_line(part: Part, axis: int, line: Line) -> Part:
    return part._replace(lines=(*part.lines[:axis], line, *part.lines[axis + 1 :]))


def _with_window(part: Part, window: Slice, shape: Shape, axis: int, edge: Edge) -> Part:
    extent, span, along = shape[axis], _span(window), part.lines[axis].along
    start, fits = window.start, None
    is_static = isinstance(start, int | np.integer)
    if is_static and (edge is Edge.CHECKED or 0 <= start <= extent - span):
        start = int(start) + extent * (start < 0)
    elif edge is Edge.BY_ELEMENT or (edge is Edge.BY_WINDOW and span > extent):
        line = Line(_start_of(window), window.stride, along)
        return within(_with_line(part, axis, line), shape, axis)
    elif span > extent:
        raise IndexError(f"{window} is longer than axis {axis} of shape {shape}.")
    else:
        start = _start_of(window)
        if edge is Edge.CHECKED:
            require_in_bounds(start, shape, axis, size=span)
            start = ops.wrap_negative(start, extent)
        start, fits = _moved_in(start, shape, axis, span, edge)
    line = Line(start) if along is None else Line(start, window.stride, along)
    return _with_line(part, axis, line).masked(fits)


def within(part: Part, shape: Shape, axis: int) -> Part:
    """With each position along `axis` that is outside `shape` moved in, and masked out."""
    start, fits = _moved_in(part.positions(part.lines[axis]), shape, axis, 1, Edge.BY_ELEMENT)
    return _with_line(part, axis, Line(start)).masked(fits)


def composed(outer: Part, inner: Part) -> Part:
    """Where a part of the part `outer` lies in the array."""
    if 0 in inner.shape:
        return Part(inner.shape, (Line(0),) * len(outer.lines))

    def picked(x: Any) -> Any:
        if not isinstance(x, Array) or not x.shape:
            return x
        lines = [Line(0) if n == 1 else line for n, line in zip(x.shape, inner.lines, strict=True)]
        axes = varying_axes(line.start for line in lines) | {line.along for line in lines}
        shape = tuple(n if axis in axes else 1 for axis, n in enumerate(inner.shape))
        return read_part(x, Part(shape, tuple(lines)))

    def followed(line: Line) -> Line:
        if line.along is None:
            return Line(picked(line.start))
        start, stride, along = inner.lines[line.along]
        return Line(moved(picked(line.start), start, line.stride), line.stride * stride, along)

    lines = tuple(map(followed, outer.lines))
    part = Part(inner.shape, lines, inner.mask, outer.may_repeat or inner.may_repeat)
    return part.masked(picked(outer.mask))
