"""Proves which axes of a grid can run side by side, from what each point reads and writes."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from jax._src.base import masks
from jax._src.core.effects import RefEffect
from jax._src.core.jaxpr import Atom, Jaxpr, JaxprEqn
from jax._src.ops.parts import Part
from jax._src.ops.ref_access import addupdate_p, get_p, swap_p
from jax._src.pallas.kernels import Kernel
from jax._src.pallas.ranges import Range, Ranges
from jax._src.types import shapes
from jax._src.types.dimensions import is_symbolic_dim
from jax._src.types.shapes import Axes, Shape

# The proof takes time and memory for each point.
_MOST_POINTS = 1 << 18
_FAR = 2**62


class Independence(NamedTuple):
    """Attributes:
    axes: points that differ along any of these share nothing that either writes.
    overwritten: the outputs, by their homes, that are wholly written before they are read.
    """

    axes: Axes = ()
    overwritten: tuple[int, ...] = ()


@dataclasses.dataclass
class _Use:
    """What each point does with one ref. The arrays broadcast to the grid.

    Attributes:
      box: for each axis, bounds on the positions that it may touch. Empty if it touches none.
      sees_old: whether it may read what the ref held before.
      replaces: whether it surely writes all of the ref.
    """

    box: list[Range]
    sees_old: Any = np.False_
    replaces: Any = np.False_

    def touch(self, box: Sequence[Range], where: Any) -> None:
        self.box = [
            Range(
                np.minimum(old.low, np.where(where, new.low, _FAR)),
                np.maximum(old.high, np.where(where, new.high, -_FAR)),
            )
            for old, new in zip(self.box, box, strict=True)
        ]

    def read(self, where: Any) -> None:
        self.sees_old = self.sees_old | (where & ~self.replaces)


def find_independence(kernel: Kernel) -> Independence:
    grid: Any = kernel.grid_mapping.grid
    extents = [n for x in (*kernel.types, *kernel.out_avals) for n in x.shape]
    if (
        None in grid
        or any(map(is_symbolic_dim, extents))
        or not 1 < math.prod(grid) <= _MOST_POINTS
    ):
        return Independence()
    if not all(isinstance(effect, RefEffect) for effect in kernel.jaxpr.effects):
        return Independence()
    points = _Points(kernel)
    long = tuple(axis for axis, n in enumerate(grid) if n > 1)

    def size(axes: Axes) -> int:
        return math.prod(shapes.take(grid, axes))

    axes = long
    if not points.are_independent(long):
        apart = tuple(axis for axis in long if points.are_independent((axis,)))
        others = sorted([apart, *(long[:count] for count in range(1, len(long)))], key=size)
        axes = next((x for x in reversed(others) if x and points.are_independent(x)), ())
    outputs = range(kernel.num_inputs, len(kernel.mappings))
    return Independence(axes, tuple(filter(points.is_overwritten, outputs)))


class _Points:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._grid = cast(Shape, kernel.grid_mapping.grid)
        ids = [Range(x, x) for x in np.indices(self._grid, np.int64, sparse=True)]
        written = {*masks.where(kernel.written, kernel.homes)}
        arguments = kernel.jaxpr.invars[kernel.rank :]
        self._uses = {
            i: _Use([Range(_FAR, -_FAR)] * len(arguments[i].aval.shape))
            for i, home in enumerate(kernel.homes)
            if home in written
        }
        refs: dict[Atom, _Use] = {arguments[i]: use for i, use in self._uses.items()}
        _observe(kernel.jaxpr, [*ids, *[None] * len(arguments)], refs, np.True_, np.True_)
        inputs = [*ids, *[None] * kernel.grid_mapping.num_prefetched]
        self._starts = {
            i: Ranges.of_results(mapping.starts, inputs)
            for i, mapping in enumerate(kernel.mappings)
            if i in self._uses
        }

    def _grouped(self, x: Any, axes: Axes) -> np.ndarray:
        """A row for each position along `axes`, with its points in the order of their visits."""
        order = [*axes, *shapes.other_axes(len(self._grid), axes)]
        count = math.prod(shapes.take(self._grid, axes))
        return np.broadcast_to(x, self._grid).transpose(order).reshape(count, -1)

    def _box(self, i: int) -> list[Range]:
        """A block is read and put back as a whole, unless it is the whole array."""
        kernel, mapping = self._kernel, self._kernel.mappings[i]
        home = kernel.homes[i]
        is_whole = not mapping.squeezed and kernel.padding_of(home) == mapping.padding
        if is_whole and mapping.sizes == kernel.padded_shape(home):
            return self._uses[i].box
        return [
            Range(start.low, start.high + size - 1) if start else Range(-_FAR, _FAR)
            for start, size in zip(self._starts[i], mapping.sizes, strict=True)
        ]

    def _keeps_scratch_apart(self, use: _Use, axes: Axes) -> bool:
        """Whether all that a row reads is what the row itself left there."""
        sees_old = self._grouped(use.sees_old, axes)
        if not sees_old.any():
            return True
        # Unless the axes are the outermost, other rows take turns between the points of one.
        takes_turns = any(
            n > 1 and axis not in axes for axis, n in enumerate(self._grid[: axes[-1]])
        )
        is_filled = np.logical_or.accumulate(self._grouped(use.replaces, axes), 1)
        return not (
            takes_turns or sees_old[:, 0].any() or (sees_old[:, 1:] & ~is_filled[:, :-1]).any()
        )

    def are_independent(self, axes: Axes) -> bool:
        kernel = self._kernel
        boxes: dict[int, _Use] = {}
        for i, use in self._uses.items():
            if i >= len(kernel.mappings):
                if not self._keeps_scratch_apart(use, axes):
                    return False
            elif any(low for low, _ in kernel.padding_of(kernel.homes[i])):
                return False
            else:
                hull = boxes.setdefault(
                    kernel.homes[i], _Use([Range(_FAR, -_FAR)] * len(self._box(i)))
                )
                hull.touch(self._box(i), True)
        return all(
            _are_disjoint(
                [
                    Range(self._grouped(x.low, axes).min(1), self._grouped(x.high, axes).max(1))
                    for x in hull.box
                ]
            )
            for hull in boxes.values()
        )

    def is_overwritten(self, i: int) -> bool:
        kernel, use = self._kernel, self._uses.get(i)
        if use is None or kernel.homes[i] != i or any(low for low, _ in kernel.padding_of(i)):
            return False
        number, count = np.int64(0), 1
        triples = zip(
            self._starts[i], kernel.mappings[i].sizes, kernel.padded_shape(i), strict=True
        )
        for start, size, extent in triples:
            if not (start and size) or np.any(start.low != start.high) or np.any(start.low % size):
                return False
            blocks = -(-extent // size)
            number, count = number * blocks + start.low // size, count * blocks
        numbers, sees_old, replaces = (
            np.broadcast_to(x, self._grid).ravel() for x in (number, use.sees_old, use.replaces)
        )
        matters = sees_old | replaces
        _, firsts = np.unique(numbers[matters], return_index=True)
        return len(firsts) == count and not sees_old[matters][firsts].any()


def _are_disjoint(boxes: Sequence[Range]) -> bool:
    """For boxes, given by their bounds along each axis. It may err towards False.

    Intervals that overlap are merged into runs, and no two boxes may lie in the same runs.
    """
    if not boxes:
        return False
    is_used, runs = np.logical_and.reduce([x.low <= x.high for x in boxes]), []
    for x in boxes:
        order = np.argsort(x.low[is_used], kind="stable")
        lows, reached = x.low[is_used][order], np.maximum.accumulate(x.high[is_used][order])
        runs.append(np.zeros(len(order), np.int64))
        runs[-1][order[1:]] = np.cumsum(lows[1:] > reached[:-1])
    rows = np.stack(runs)[:, np.lexsort(runs)]
    return bool((rows[:, 1:] != rows[:, :-1]).any(0).all())


def _observe(
    jaxpr: Jaxpr, inputs: Sequence[Range | None], uses: dict[Atom, _Use], surely: Any, perhaps: Any
) -> None:
    """Adds to `uses` what the jaxpr does, at the points where it `surely` and `perhaps` runs."""
    ranges = Ranges(jaxpr, inputs)
    needed = {atom for eqn in jaxpr.eqns for atom in eqn.invars}.union(jaxpr.outvars)

    def enter(inner: Jaxpr, operands: Sequence[Atom], known: int, *where: Any) -> None:
        """Only the first `known` operands are its inputs in every run."""
        given = [*map(ranges.of, operands[:known]), *[None] * (len(operands) - known)]
        pairs = zip(inner.invars, operands, strict=True)
        _observe(inner, given, {var: uses[atom] for var, atom in pairs if atom in uses}, *where)

    for eqn in jaxpr.eqns:
        ranges.learn(eqn)
        primitive, operands, params = eqn.primitive, eqn.invars, eqn.rule_params
        if uses.keys().isdisjoint(operands):
            continue
        if primitive in (get_p, swap_p, addupdate_p):
            use = uses[operands[0]]
            use.touch(_accessed(eqn, ranges), perhaps)
            if primitive is not swap_p or eqn.outvars[0] in needed:
                use.read(perhaps)
            if primitive is swap_p and params.get("part") is None:
                use.replaces = use.replaces | surely
        elif primitive.name == "cond":
            count = len(params["branches"])
            index = ranges.of(operands[0]) or Range(0, count - 1)
            first, last = (np.clip(end, 0, count - 1) for end in index)
            for i, branch in enumerate(params["branches"]):
                where = surely & (first == i) & (last == i), perhaps & (first <= i) & (i <= last)
                enter(branch, operands[1:], len(operands) - 1, *where)
        elif primitive.name == "scan":
            enter(params["jaxpr"], operands, params["num_consts"], np.False_, perhaps)
        elif primitive.name == "while":
            own = operands[params["cond_nconsts"] :]  # Its condition takes no refs.
            enter(params["body_jaxpr"], own, params["body_nconsts"], np.False_, perhaps)
        elif primitive.holds == "call":
            enter(params["jaxpr"], operands, len(operands), surely, perhaps)
        else:
            for atom in uses.keys() & operands:
                uses[atom].touch([Range(0, n - 1) for n in atom.aval.shape], perhaps)
                uses[atom].read(perhaps)


def _accessed(eqn: JaxprEqn, ranges: Ranges) -> list[Range]:
    shape = eqn.invars[0].aval.shape
    part = eqn.rule_params.get("part") or Part.whole(shape)
    arrays = iter(eqn.invars[1 + (eqn.primitive is not get_p) :])
    box = []
    for (start, stride, along), extent in zip(part.lines, shape, strict=True):
        first = ranges.of(next(arrays)) if start is ... else Range(start, start)
        reach = 0 if along is None else stride * (part.shape[along] - 1)
        box.append(
            Range(first.low + min(reach, 0), first.high + max(reach, 0))
            if first
            else Range(0, extent - 1)
        )
    return box
