"""Parts of an array in one normal form, which is read and written at the cost of the part."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from _javelin import native

from jax._src import ops
from jax._src.core.values import Array, ArrayImpl, as_array, scalar
from jax._src.ops.dynamic_slicing import dynamic_update_slice_p
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Axes, Shape


class Line(NamedTuple):
    """A part's positions along one axis of the array.

    They are `start`, plus `stride` for each step along the part's axis `along`, if it has one.
    """

    start: Any
    stride: int = 0
    along: int | None = None


class Part(NamedTuple):
    """Where each element of an array of `shape` lies in another array. All lie within that.

    A start is an integer, or like the mask a scalar array or one that has the part's rank and
    broadcasts to its shape. Starts that are arrays have the default integer dtype.

    Attributes:
      lines: one for each axis of the other array.
      mask: which elements a write affects. None means all.
      may_repeat: whether two of those may lie in one place.
    """

    shape: Shape
    lines: tuple[Line, ...]
    mask: Any = None
    may_repeat: bool = False

    @classmethod
    def whole(cls, shape: Shape) -> Part:
        return cls(shape, tuple(Line(0) if n == 1 else Line(0, 1, i) for i, n in enumerate(shape)))

    @property
    def arrays(self) -> list[Array]:
        items = [*(line.start for line in self.lines), self.mask]
        return [x for x in items if isinstance(x, Array)]

    def with_arrays(self, arrays: Iterable[Any]) -> Part:
        """With others in the place of its arrays. With `...` in each, a part can be hashed."""
        given = iter(arrays)

        def replaced(x: Any) -> Any:
            return next(given) if x is ... or isinstance(x, Array) else x

        lines = tuple(line._replace(start=replaced(line.start)) for line in self.lines)
        return self._replace(lines=lines, mask=replaced(self.mask))

    @property
    def gathered_axes(self) -> set[int]:
        """Those of its axes along which it does not simply step through the array."""
        free = {axis for axis, n in enumerate(self.shape) if n != 1} - {x.along for x in self.lines}
        return free | varying_axes(line.start for line in self.lines)

    def masked(self, mask: Array | None) -> Part:
        """With only those elements written for which `mask` holds too."""
        if mask is None or self.mask is None:
            return self if mask is None else self._replace(mask=mask)
        return self._replace(mask=ops.bitwise_and(self.mask, mask))

    def positions(self, line: Line) -> Array:
        """As an array that broadcasts to the part's shape."""
        start = as_start(line.start)
        if line.along is None:
            return start
        shape = [n if axis == line.along else 1 for axis, n in enumerate(self.shape)]
        steps = ops.broadcasted_iota(start.dtype, shape, line.along)
        return moved(start, steps, line.stride)

    def offsets(self, shape: Shape) -> Array:
        """Each element's place in the row-major order of the array, which has `shape`."""
        total: Any = ops.reaching(as_start(0), math.prod(shape))
        for axis, line in enumerate(self.lines):
            total = moved(total, self.positions(line), math.prod(shape[axis + 1 :]))
        return ops.broadcast_to(total, self.shape)

    def __repr__(self) -> str:
        def described(line: Line) -> str:
            start = "_" if line.start is ... else line.start
            return f"{start}" if line.along is None else f"{start}{line.stride:+}*i{line.along}"

        where = ",".join(map(described, self.lines))
        return f"{list(self.shape)}@[{where}]".replace(" ", "") + "?" * (self.mask is not None)


def as_start(start: Any) -> Array:
    return start if isinstance(start, Array) else scalar(start, dtypes.default("i"))


def moved(start: Any, steps: Any, stride: Any) -> Any:
    """`start + steps * stride`, which is an array only if one of the first two is."""
    if not isinstance(steps, Array):
        steps = steps * stride
        if not isinstance(start, Array):
            return start + steps
        return start if steps == 0 else ops.add(start, ops.constant(start, steps))
    steps = steps if stride == 1 else ops.mul(steps, ops.constant(steps, stride))
    return ops.add(start, steps) if isinstance(start, Array) else moved(steps, start, 1)


def varying_axes(items: Iterable[Any]) -> set[int]:
    """The axes of a part along which some of these starts or masks vary."""
    return {axis for x in items for axis, n in enumerate(getattr(x, "shape", ())) if n != 1}


class _Arrangement(NamedTuple):
    """A part as a stack of windows, whose axes are in the order of the array's.

    Attributes:
      stacked: the part's axes that go over the windows.
      lines: the part's, of which only those within a window go along an axis.
    """

    part: Part
    stacked: Axes
    lines: Sequence[Line]

    @classmethod
    def of(cls, part: Part, stacked: Iterable[int] = ()) -> _Arrangement:
        axes = tuple(sorted(stacked))
        lines = [Line(part.positions(x)) if x.along in axes else x for x in part.lines]
        return cls(part, axes, lines)

    @classmethod
    def with_dense_windows(cls, part: Part, more: Sequence[Any] = ()) -> _Arrangement:
        strided = {x.along for x in part.lines if x.along is not None and abs(x.stride) != 1}
        return cls.of(part, strided | part.gathered_axes | varying_axes(more))

    @property
    def sizes(self) -> Shape:
        return tuple(1 if x.along is None else self.part.shape[x.along] for x in self.lines)

    @property
    def firsts(self) -> list[Any]:
        """The lowest position of each window."""
        pairs = zip(self.lines, self.sizes, strict=True)
        return [moved(x.start, n - 1, x.stride) if x.stride < 0 else x.start for x, n in pairs]

    @property
    def _order(self) -> list[int]:
        return [*self.stacked, *(x.along for x in self.lines if x.along is not None)]

    def _flipped(self, x: Array) -> Array:
        axes = [line.along for line in self.lines if line.along is not None and line.stride < 0]
        return ops.rev(x, sorted(axes)) if axes else x

    def to_part(self, windows: Array) -> Array:
        order, shape = self._order, self.part.shape
        x = windows
        if order != sorted(order):
            x = ops.reshape(x, shapes.take(shape, order))
            x = ops.transpose(x, [order.index(axis) for axis in sorted(order)])
        return self._flipped(ops.reshape(x, shape))

    def to_windows(self, x: Array) -> Array:
        order, shape = self._order, self.part.shape
        x = self._flipped(x)
        if order != sorted(order):
            x = ops.reshape(x, shapes.take(shape, sorted(order)))
            x = ops.transpose(x, [sorted(order).index(axis) for axis in order])
        return ops.reshape(x, shapes.take(shape, self.stacked) + self.sizes)

    def indices(self, mask: Array | None) -> tuple[Array, Axes]:
        """For a gather or scatter, and the axes that they index. Those masked out are negative."""
        firsts, shape = self.firsts, self.part.shape
        axes = [i for i, x in enumerate(firsts) if isinstance(x, Array) or x != 0] or [0]
        spread = tuple(n if axis in self.stacked else 1 for axis, n in enumerate(shape))
        columns = [ops.broadcast_to(as_start(firsts[axis]), spread) for axis in axes]
        if mask is not None:
            outside = ops.filled(columns[0].aval, -1)
            columns[0] = ops.select(ops.broadcast_to(mask, spread), columns[0], outside)
        stack = shapes.take(shape, self.stacked)
        columns = [ops.reshape(column, (*stack, 1)) for column in columns]
        return ops.concatenate(columns, len(stack)), tuple(axes)

    def numbers(self, indexed: Axes) -> tuple[Axes, Axes, Axes]:
        rank = len(self.stacked)
        return tuple(range(rank, rank + len(self.lines))), (), indexed


def read_part(x: Array, part: Part) -> Array:
    if 0 in part.shape:
        return ops.filled(x.aval.update(part.shape), 0)
    if not x.ndim:
        return ops.broadcast_to(x, part.shape)
    if part.gathered_axes:
        stack = _Arrangement.with_dense_windows(part)
        indices, axes = stack.indices(None)
        numbers = ops.GatherDimensionNumbers(*stack.numbers(axes))
        return stack.to_part(ops.gather(x, indices, numbers, stack.sizes, mode="clip"))
    window = _Arrangement.of(part)
    steps = [abs(line.stride) or 1 for line in part.lines]
    spans = [ops.dilated(n, step - 1) for n, step in zip(window.sizes, steps, strict=True)]
    firsts = window.firsts
    if any(isinstance(first, Array) for first in firsts):
        x = ops.dynamic_slice_p.bind(x, *_scalars(firsts), slice_sizes=tuple(spans))
        firsts = [0] * x.ndim
    lasts = [first + span for first, span in zip(firsts, spans, strict=True)]
    return window.to_part(ops.slice(x, firsts, lasts, steps))


def _scalars(starts: Sequence[Any]) -> list[Array]:
    return [ops.reshape(as_start(start), ()) for start in starts]


def _is_one_window(part: Part) -> bool:
    has_gaps = any(abs(line.stride) > 1 for line in part.lines)
    return not has_gaps and not part.gathered_axes


def _combined(x: Array, part: Part, value: Array, adds: bool) -> Array:
    """The new contents of a part whose elements are all in different places."""
    if not adds and part.mask is None:
        return value
    old = read_part(x, part)
    is_flags = x.dtype == dtypes.bool_
    new = (ops.bitwise_or if is_flags else ops.add)(old, value) if adds else value
    return (
        new if part.mask is None else ops.select(ops.broadcast_to(part.mask, old.shape), new, old)
    )


def _scatter(dtype: Any, adds: bool) -> Any:
    return (ops.scatter_max if dtype == dtypes.bool_ else ops.scatter_add) if adds else ops.scatter


def with_part(x: Array, part: Part, value: Array, adds: bool = False) -> Array:
    """`x` with `value` in the place of the part, or added to it."""
    if 0 in part.shape:
        return x
    if _is_one_window(part):
        window = _Arrangement.of(part)
        block = window.to_windows(_combined(x, part, value, adds))
        if block.shape == x.shape:
            return block
        return dynamic_update_slice_p.bind(x, block, *_scalars(window.firsts))
    if not x.ndim:
        row = with_part(ops.reshape(x, (1,)), part._replace(lines=(Line(0),)), value, adds)
        return ops.reshape(row, ())
    stack = _Arrangement.with_dense_windows(part, [part.mask])
    indices, axes = stack.indices(part.mask)
    numbers = ops.ScatterDimensionNumbers(*stack.numbers(axes))
    is_unique = not part.may_repeat and part.mask is None
    return _scatter(x.dtype, adds)(
        x, indices, stack.to_windows(value), numbers, unique_indices=is_unique, mode="drop"
    )


def overwrite_part(x: ArrayImpl, part: Part, value: Array, adds: bool = False) -> None:
    """`with_part` in place, for an array in host memory that no one else holds as an object."""
    if 0 in part.shape:
        return
    place: Any
    if _is_one_window(part):
        window = _Arrangement.of(part)
        new: Any = window.to_windows(_combined(x, part, value, adds))
        firsts = [int(np.asarray(first).item()) for first in window.firsts]
        place = (*(slice(i, i + n) for i, n in zip(firsts, window.sizes, strict=True)), ...)
        native.private_view(x)[place] = native.view(new)
        return
    chosen = np.broadcast_to(True if part.mask is None else part.mask, part.shape)
    place = tuple(np.broadcast_to(part.positions(line), part.shape)[chosen] for line in part.lines)
    new = native.view(value)[chosen]  # type: ignore[arg-type]
    if adds and len(new):  # It is the same sum as in a whole array, on the places that it affects.
        offsets, numbers = np.unique(np.ravel_multi_index(place, x.shape), return_inverse=True)
        place = np.unravel_index(offsets, x.shape)
        old = native.copy_as(native.view(x)[place], x.aval.update(offsets.shape))
        terms = native.copy_as(new, x.aval.update(new.shape))
        lines = (Line(as_array(numbers)),)
        new = native.view(with_part(old, Part(new.shape, lines, None, True), terms, adds))  # type: ignore[arg-type]
    native.private_view(x)[place] = new
