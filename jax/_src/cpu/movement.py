"""Joining, padding and indexing, as views and as writes into memory."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence

from jax._src.cpu.values import (
    ITEM_SIZES,
    LONGEST_ROW,
    SHORT_AXIS,
    Function,
    Layout,
    Scatter,
    Shape,
    Value,
    Values,
    dense_strides,
)
from jax._src.ops.indices import Windows
from jax._src.types import shapes

# Each part of a concatenation that is fused costs its reader one more load.
_MOST_FUSED_PARTS = 4
_IN_MEMORY = {"view", "param", "result", "data", "const", "iota", "reduce", "scatter", "concat"}


def sliced(values: Values, x: Value, shape: Shape, first: Sequence[int], steps: Shape) -> Value:
    return values.restrided(x, shape, lambda strides: map(operator.mul, strides, steps), first)


def concatenate(values: Values, parts: Sequence[Value], axis: int) -> Value:
    """Parts that must be computed anyway are written straight to their places."""
    if len(parts := [x for x in parts if x.size]) == 1:
        return parts[0]
    extents = [x.shape[axis] for x in parts]
    shape = shapes.replaced(parts[0].shape, axis, sum(extents))
    joined = values.make("concat", parts, shape, parts[0].dtype, axis)
    is_in_row = joined.rows <= math.prod(shape[:axis])
    computed = sum(_source(x).op not in _IN_MEMORY and _source(x).size > 1 for x in parts)
    if is_in_row or (len(parts) <= _MOST_FUSED_PARTS and computed <= 1):
        return joined
    if axis == len(shape) - 1 and shape[-1] <= LONGEST_ROW and max(extents) <= SHORT_AXIS:
        return values.written_out(joined)
    joined, strides = values.pinned("empty", (), shape, joined.dtype), dense_strides(shape)
    for x, start in zip(parts, itertools.accumulate(extents, initial=0), strict=False):
        joined = _written(values, joined, x, Layout(start * strides[axis], strides))
    return joined


def _source(x: Value) -> Value:
    return x.args[0] if x.op == "view" else x


def _written(values: Values, target: Value, x: Value, layout: Layout) -> Value:
    return values.scatter(target, values.const(0, "i64"), [x], Scatter(layout))


def pad(values: Values, x: Value, filler: Value, padding: Sequence[Sequence[int]]) -> Value:
    """A negative amount crops."""
    for axis, (low, high, gap) in enumerate(padding):
        extent = x.shape[axis]
        if not gap or extent < 2:
            x = _bordered(values, x, filler, axis, low, high)
            continue
        # Each element begins as a period of its own, so that the addresses stay affine.
        length, (periods, place) = low + extent + (extent - 1) * gap + high, divmod(low, gap + 1)
        count = max(-(-length // (gap + 1)), 1)
        x = _bordered(values, x, filler, axis, periods, count - periods - extent)
        before, after = x.shape[: axis + 1], x.shape[axis + 1 :]
        x = values.reshape(x, (*before, 1, *after))
        x = _bordered(values, x, filler, axis + 1, place, gap - place)
        x = values.reshape(x, (*before[:-1], count * (gap + 1), *after))
        x = _bordered(values, x, filler, axis, 0, length - x.shape[axis])
    return x


def _bordered(values: Values, x: Value, filler: Value, axis: int, low: int, high: int) -> Value:
    before, after = (
        values.broadcast(filler, shapes.replaced(x.shape, axis, max(n, 0))) for n in (low, high)
    )
    shape = shapes.replaced(x.shape, axis, low + x.shape[axis] + high)
    first = shapes.replaced([0] * len(shape), axis, max(-low, 0))
    x = concatenate(values, [before, x, after], axis)
    return sliced(values, x, shape, first, (1,) * len(shape))


def interleaved(values: Values, parts: Sequence[Value]) -> Value:
    """The memory of a complex array with these parts, or else the one part."""
    if len(parts) == 1:
        return parts[0]
    source = _source(parts[0])
    shape = (*parts[0].shape, 2)
    if source.size == 2 * parts[0].size and tuple(parts) == separated(values, source, shape[:-1]):
        return source
    columns = [values.reshape(x, (*x.shape, 1)) for x in parts]
    return values.make("concat", columns, shape, parts[0].dtype, len(shape) - 1)


def separated(values: Values, memory: Value, shape: Shape) -> tuple[Value, ...]:
    """The parts of a complex array."""
    strides = tuple([2 * stride for stride in dense_strides(shape)])
    return tuple([values.view(memory, shape, Layout(part, strides)) for part in (0, 1)])


def _clamped(values: Values, start: Value, last: int, dtype: str) -> Value:
    bits = 8 * ITEM_SIZES[start.dtype] - (start.dtype[0] == "i")
    if start.dtype[0] == "i":
        start = values.elementwise("maximum", start, values.const(0, start.dtype))
    if last < 2**bits - 1:
        start = values.elementwise("minimum", start, values.const(last, start.dtype))
    return values.convert(start, dtype)


def _shift(
    values: Values,
    starts: Sequence[Value],
    lasts: Sequence[int],
    strides: Sequence[int],
    dtype: str,
) -> Value:
    """How many elements lie before the starts, once each is between 0 and its last."""
    total = values.const(0, dtype)
    for start, last, stride in zip(starts, lasts, strides, strict=True):
        if last and stride:
            index = _clamped(values, start, last, dtype)
            term = values.elementwise("multiply", index, values.const(stride, dtype))
            total = values.elementwise("add", total, term)
    return total


def dynamic_slice(values: Values, x: Value, starts: Sequence[Value], shape: Shape) -> Value:
    source, layout, earlier = values.layout(x)
    lasts = list(map(operator.sub, x.shape, shape))
    shift = _shift(values, starts, lasts, layout.strides, "i64")
    if earlier is not None:
        shift = values.elementwise("add", earlier, shift)
    return values.view(source, shape, layout, shift)


def dynamic_update(values: Values, x: Value, update: Value, starts: Sequence[Value]) -> Value:
    if update.size in (0, x.size):
        return update if update.size else x
    lasts, strides = list(map(operator.sub, x.shape, update.shape)), dense_strides(x.shape)
    shift = _shift(values, starts, lasts, strides, "i64")
    return values.scatter(x, shift, [update], Scatter(Layout(0, strides)))


def _columns(values: Values, indices: Value) -> list[Value]:
    *batch, count = indices.shape
    firsts = [(*[0] * len(batch), i) for i in range(count)]
    return [values.restrided(indices, tuple(batch), lambda s: s[:-1], first) for first in firsts]


def _strides_of_windows(windows: Windows, strides: Shape, batch_rank: int) -> Shape:
    """Along the axes over windows, and then along those within one."""
    numbers = windows.numbers
    pairs = zip(numbers.start_indices_batching_dims, numbers.operand_batching_dims, strict=True)
    along_batch = {axis: strides[own] for axis, own in pairs}
    over = [along_batch.get(axis, 0) for axis in range(batch_rank)]
    return (*over, *shapes.take(strides, windows.spanned_axes))


def _index_type(x: Value) -> str:
    return "i32" if x.size < 2**31 else "i64"


def gather(values: Values, x: Value, indices: Value, windows: Windows) -> Value:
    source, layout, earlier = values.layout(x)
    if earlier is not None:
        source, layout = x, Layout(0, dense_strides(x.shape))
    batch, indexed = (
        indices.shape[:-1],
        shapes.take(layout.strides, windows.numbers.start_index_map),
    )
    shift = _shift(
        values, _columns(values, indices), windows.last_starts, indexed, _index_type(source)
    )
    order = shapes.inverse_permutation(windows.layout(len(batch)))
    shape = shapes.take(batch + shapes.take(windows.sizes, windows.spanned_axes), order)
    strides = shapes.take(_strides_of_windows(windows, layout.strides, len(batch)), order)
    layout = layout._replace(strides=strides)
    if shift.size == 1:
        return values.view(source, shape, layout, values.convert(values.reshape(shift, ()), "i64"))
    shift = values.broadcast(shift, shape, windows.layout(len(batch))[: len(batch)])
    return values.make("gather", (source, shift), shape, x.dtype, layout)


def scatter(
    values: Values,
    x: Value,
    indices: Value,
    updates: Sequence[Value],
    windows: Windows,
    combiner: str | Function | None,
) -> Value:
    """The updates are made window by window, in the order of the indices.

    If they have two parts, `x` is the memory of a complex array.
    """
    op, rank, strides = values.elementwise, len(indices.shape) - 1, dense_strides(x.shape)
    updates = [values.transpose(part, windows.layout(rank)) for part in updates]
    starts, dtype = _columns(values, indices), _index_type(x)
    indexed = shapes.take(strides, windows.numbers.start_index_map)
    shift = _shift(values, starts, windows.last_starts, indexed, dtype)
    for start, last in zip(starts, windows.last_starts, strict=True):
        clamped = _clamped(values, start, last, start.dtype)
        fits = op("compare", start, clamped, dtype="bool", attr="EQ")
        shift = op("select", fits, shift, values.const(-1, dtype))
    shape = updates[0].shape
    shift = values.reshape(shift, ()) if shift.size == 1 else values.broadcast(shift, shape)
    steps = _strides_of_windows(windows, strides, rank)
    may_drop = shift.op != "const" or shift.attr < 0
    # The axes that lie outside all indexed ones part the array into blocks, which go one by one.
    outer = [a for a, step in enumerate(steps) if shift.shape and step > max(indexed, default=0)]
    if outer:
        order = (*outer, *shapes.other_axes(len(shape), outer))
        shift, *updates = (values.transpose(y, order) for y in (shift, *updates))
        steps = shapes.take(steps, order)
    how = Scatter(Layout(0, steps), combiner, may_drop, len(outer))
    return values.scatter(x, shift, updates, how)


def windows_of(
    values: Values, x: Value, counts: Shape, sizes: Shape, steps: Shape, gaps: Shape
) -> Value:
    """A view with axes over the windows, and then axes within one."""

    def strides(own: Shape) -> list[int]:
        return [*map(operator.mul, own, steps), *map(operator.mul, own, gaps)]

    return values.restrided(x, (*counts, *sizes), strides)


def flipped(values: Values, x: Value, axes: Sequence[int]) -> Value:
    first = [(extent - 1) * (axis in axes) for axis, extent in enumerate(x.shape)]
    steps = tuple(-1 if axis in axes else 1 for axis in range(len(x.shape)))
    return sliced(values, x, x.shape, first, steps)
