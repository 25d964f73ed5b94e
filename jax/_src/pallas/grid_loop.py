"""A kernel's call as ordinary operations: loops that slice blocks, and put them back."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from jax._src import ops
from jax._src.base import masks
from jax._src.control.while_loop import while_loop
from jax._src.core import refs
from jax._src.core.evaluation import evaluate
from jax._src.core.values import Array, scalar
from jax._src.ops.parts import Line, Part, moved, read_part, with_part
from jax._src.pallas.independence import Independence, find_independence
from jax._src.pallas.kernels import Kernel, padded, unwritten
from jax._src.pallas.parallel_loop import parallel_loop
from jax._src.pallas.windows import Window, evaluate_on_windows
from jax._src.types import dtypes, shapes

Arrays = dict[int, Array]
"""Whole arrays with their padding, and scratch memory, by the `homes` of a kernel's arguments."""


def run_grid(kernel: Kernel, operands: Sequence[Array], is_for_cpu: bool = False) -> list[Array]:
    """The results are those of visiting the points in row-major order.

    For our own compiler, independent axes are one parallel loop, and blocks are written in place.
    XLA would copy a whole array that passes through a branch.
    """
    grid = _Grid(kernel, operands, is_for_cpu)
    independence = find_independence(kernel) if is_for_cpu else Independence()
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
    def __init__(self, kernel: Kernel, operands: Sequence[Array], in_place: bool) -> None:
        self.in_place = in_place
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
        kernel, arrays, changing = self.kernel, self.arrays | changing, dict(changing)
        homes, written, count = kernel.homes, kernel.written, kernel.grid_mapping.num_prefetched
        # Where a prefetched argument itself lies depends on the ids alone.
        prefetched = [ops.filled(aval, 0) for aval in kernel.types[:count]]
        parts = [Part.whole(aval.shape) for aval in kernel.types]
        arguments: list[Any] = []
        for i, (home, is_ref) in enumerate(zip(homes, kernel.is_ref, strict=True)):
            if i < len(kernel.mappings):
                parts[i] = self._block(i, evaluate(kernel.mappings[i].starts, ids + prefetched))
            is_smaller = parts[i].shape != arrays[home].shape
            if self.in_place and written[i] and is_smaller and homes.count(home) == 1:
                arguments.append(Window(refs.new_cell(arrays[home]), parts[i]))
            else:
                block = read_part(arrays[home], parts[i])
                arguments.append(refs.new_cell(block) if is_ref else block)
            if i < count:
                prefetched[i] = read_part(arrays[home], parts[i])
        evaluate_on_windows(kernel.jaxpr, ids + arguments)
        for home, x, part in masks.where(written, zip(homes, arguments, parts, strict=True)):
            is_window = isinstance(x, Window)
            changing[home] = (
                refs.load(x.ref) if is_window else with_part(changing[home], part, refs.load(x))
            )
        return changing

    def _block(self, i: int, starts: Sequence[Array]) -> Part:
        """Where the block of argument `i` lies in its padded array."""
        kernel, mapping = self.kernel, self.kernel.mappings[i]
        home, axes, lines = kernel.homes[i], itertools.count(), []
        for axis, (start, size) in enumerate(zip(starts, mapping.sizes, strict=True)):
            first = moved(ops.convert(start, dtypes.default("i")), self.padding[home][axis][0], 1)
            first = 0 if size == self.arrays[home].shape[axis] else first
            along = None if axis in mapping.squeezed else next(axes)
            lines.append(Line(first) if size == 1 else Line(first, 1, along))
        return Part(mapping.shape, tuple(lines))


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
