"""Reading and writing the strided block that the integers and slices of an index select."""

from __future__ import annotations

from jax._src import ops
from jax._src.core.values import Array
from jax._src.numpy.index_parsing import Selection


def _in_order(block: Array, selection: Selection) -> Array:
    axes = [axis for axis, run in enumerate(selection.ranges) if run.is_reversed]
    return ops.rev(block, axes) if axes else block


def _read_windows(x: Array, selection: Selection) -> Array:
    for axis, window in selection.windows.items():
        x = ops.dynamic_slice_in_dim(x, window.start, window.extent, axis)
    return x


def if_windows_fit(selection: Selection, inside: Array, outside: Array) -> Array:
    for window in selection.windows.values():
        inside = ops.select(window.fits, inside, outside)
    return inside


def read_block(x: Array, selection: Selection) -> Array:
    x, ranges = _read_windows(x, selection), selection.ranges
    starts, stops, steps, _ = zip(*ranges, strict=True) if ranges else [()] * 4
    if all(not r.is_reversed or r.step == 1 or r.lowest == r.start for r in ranges):
        return _in_order(ops.slice(x, starts, stops, steps), selection)
    block = _in_order(ops.slice(x, starts, stops), selection)
    return ops.slice(block, [0] * x.ndim, block.shape, steps)


def write_block(x: Array, block: Array, selection: Selection, mode: ops.GatherScatterMode) -> Array:
    if not selection.windows:
        return _write_ranges(x, block, selection)
    old = _read_windows(x, selection)
    new = _write_ranges(old, block, selection)
    if mode is not ops.GatherScatterMode.CLIP:
        new = if_windows_fit(selection, new, old)
    starts = [selection.windows[i].start if i in selection.windows else 0 for i in range(x.ndim)]
    return ops.dynamic_update_slice(x, new, starts)


def _write_ranges(x: Array, block: Array, selection: Selection) -> Array:
    ranges, block = selection.ranges, _in_order(block, selection)
    if block.shape == x.shape:
        return block
    if all(r.step == 1 for r in ranges):
        return ops.dynamic_update_slice(x, block, [r.start for r in ranges])
    padding = [
        (r.lowest, extent - r.lowest - ops.dilated(r.size, r.step - 1), r.step - 1)
        for r, extent in zip(ranges, x.shape, strict=True)
    ]
    spread = ops.pad(block, ops.filled(block.aval.update(()), 0), padding)
    return ops.select(ops.pad(ops.full(block.shape, True), False, padding), spread, x)
