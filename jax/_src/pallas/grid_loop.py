"""A kernel's call as ordinary operations: loops that slice blocks, and put them back."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.control.while_loop import while_loop
from jax._src.core.evaluation import evaluate
from jax._src.core.values import Array, scalar
from jax._src.pallas.independence import Independence
from jax._src.pallas.kernels import Kernel, in_one_dtype, padded, unwritten
from jax._src.pallas.parallel_loop import parallel_loop
from jax._src.types import dtypes, shapes

Arrays = dict[int, Array]
"""Whole arrays with their padding, and scratch memory, by the `homes` of a kernel's arguments."""


def run_grid(kernel: Kernel, operands: Sequence[Array], independence: Independence) -> list[Array]:
    """The points are visited in row-major order, but for the axes that are independent."""
    grid = _Grid(kernel, operands)
    changing = {home: grid.arrays[home] for home in masks.where(kernel.written, kernel.homes)}
    if independence.axes and min(changing, default=math.inf) < len(kernel.mappings):
        arrays = grid.arrays | grid.sweep_in_parallel(independence, changing)
    else:
        arrays = grid.arrays | grid.sweep(range(kernel.rank), {}, changing)
    results = []
    for home, aval in zip(kernel.homes[kernel.num_inputs :], kernel.out_avals, strict=False):
        first = [low for low, _ in grid.padding[home]]
        last = [low + extent for low, extent in zip(first, aval.shape, strict=True)]
        results.append(ops.slice(arrays[home], first, last))
    return results


class _Grid:
    def __init__(self, kernel: Kernel, operands: Sequence[Array]) -> None:
        self.kernel, mapping = kernel, kernel.grid_mapping
        dynamic, inputs = iter(operands), operands[mapping.num_dynamic :]
        self.extents = [next(dynamic) if n is None else n for n in mapping.grid]
        self.padding = {home: kernel.padding_of(home) for home in kernel.homes}
        self.arrays: Arrays = {}
        for home, padding in self.padding.items():
            aval = kernel.types[home]
            if home < len(inputs):
                x = ops.convert(inputs[home], aval.dtype, aval.weak_type)
                self.arrays[home] = ops.vary(padded(x, padding), aval.manual_axes)
            else:
                is_output = home < len(kernel.mappings)
                self.arrays[home] = unwritten(
                    aval.update(kernel.padded_shape(home)) if is_output else aval
                )

    def sweep_in_parallel(self, independence: Independence, changing: Arrays) -> Arrays:
        """One loop goes over all independent axes. Each of its steps has new scratch memory."""
        kernel, axes = self.kernel, independence.axes
        shared = [home for home in changing if home < len(kernel.mappings)]
        extents: Any = shapes.take(kernel.grid_mapping.grid, axes)

        def step(number: Array, *arrays: Array) -> list[Array]:
            ids = {}
            for axis, extent in zip(axes[:0:-1], extents[:0:-1], strict=True):
                ids[axis] = ops.rem(number, scalar(extent, dtypes.int32))
                number = ops.div(number, scalar(extent, dtypes.int32))
            own = changing | dict(zip(shared, arrays, strict=True))
            own = self.sweep(shapes.other_axes(kernel.rank, axes), ids | {axes[0]: number}, own)
            return [own[home] for home in shared]

        unread = [i for i, home in enumerate(shared) if home in independence.overwritten]
        lasts = parallel_loop(math.prod(extents), step, [changing[home] for home in shared], unread)
        return dict(zip(shared, lasts, strict=True))

    def sweep(self, axes: Sequence[int], ids: dict[int, Array], changing: Arrays) -> Arrays:
        """Visits the points along `axes`, whose other coordinates are `ids`."""
        if not axes:
            return self._visit([ids[axis] for axis in sorted(ids)], changing)
        return _repeat(
            self.extents[axes[0]],
            lambda i, arrays: self.sweep(axes[1:], ids | {axes[0]: i}, arrays),
            changing,
        )

    def _visit(self, ids: list[Array], changing: Arrays) -> Arrays:
        kernel, changing = self.kernel, dict(changing)
        arrays, homes = self.arrays | changing, kernel.homes
        prefetched = kernel.grid_mapping.num_prefetched
        # Where a prefetched argument itself lies depends on the ids alone.
        blocks = [ops.filled(aval, 0) for aval in kernel.types[:prefetched]]
        blocks += [None] * (len(kernel.mappings) - prefetched)  # type: ignore[list-item]
        places = []
        for i, mapping in enumerate(kernel.mappings):
            starts = evaluate(mapping.starts, ids + blocks[:prefetched])
            ends = zip(starts, self.padding[homes[i]], strict=True)
            places.append(in_one_dtype([_moved(start, low) for start, (low, _) in ends]))
            block = ops.dynamic_slice(
                arrays[homes[i]], places[i], mapping.sizes, allow_negative_indices=False
            )
            blocks[i] = ops.reshape(block, mapping.shape)
        scratch = [arrays[home] for home in homes[len(blocks) :]]
        results = evaluate(kernel.pure, ids + blocks + scratch)
        for i, new in zip(masks.where(kernel.written, range(len(homes))), results, strict=True):
            if i < len(blocks):
                block = ops.reshape(new, shapes.as_shape(kernel.mappings[i].sizes))
                new = ops.dynamic_update_slice(
                    changing[homes[i]], block, places[i], allow_negative_indices=False
                )
            changing[homes[i]] = new
        return changing


def _moved(start: Array, amount: int) -> Array:
    return ops.add(start, ops.constant(start, amount)) if amount else start


def _repeat(count: Any, step: Callable[[Array, Arrays], Arrays], arrays: Arrays) -> Arrays:
    zero: Array = scalar(0, dtypes.int32)
    if isinstance(count, int) and count <= 1:
        return step(zero, arrays) if count else arrays
    end = scalar(count, dtypes.int32) if isinstance(count, int) else count
    return while_loop(
        lambda state: ops.lt(state[0], end),
        lambda state: (ops.add(state[0], scalar(1, dtypes.int32)), step(*state)),
        (zero, arrays),
    )[1]
