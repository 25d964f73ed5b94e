"""The positions that a slice selects along an axis, whose extent may be symbolic."""

from __future__ import annotations

from typing import NamedTuple

from jax._src.base.errors import InconclusiveDimensionOperation
from jax._src.ops.concatenate_pad import dilated
from jax._src.types.dimensions import max_dim, min_dim
from jax._src.types.shapes import Dim


class Run(NamedTuple):
    """Increasing positions, with `0 <= start <= stop <= extent`, perhaps read backwards.

    A run that is reversed ends just below `stop`, and any other begins at `start`.
    """

    start: Dim
    stop: Dim
    step: Dim = 1
    is_reversed: bool = False

    @classmethod
    def of(cls, part: slice, extent: Dim) -> Run:
        try:
            positions = range(extent)[part]
        except InconclusiveDimensionOperation:
            return _symbolic(part, extent)
        if len(positions) < 2:
            start = positions[0] if positions else 0
            return cls(start, start + len(positions))
        first, last, step = positions[0], positions[-1], positions.step
        return cls(first, last + 1, step) if step > 0 else cls(last, first + 1, -step, True)

    @property
    def size(self) -> Dim:
        return -((self.start - self.stop) // self.step)

    @property
    def lowest(self) -> Dim:
        """Its first position. Only with symbolic extents can that be other than `start`."""
        return self.stop - dilated(self.size, self.step - 1) if self.is_reversed else self.start


def _symbolic(part: slice, extent: Dim) -> Run:
    step = 1 if part.step is None else part.step
    if step == 0:
        raise ValueError("slice step cannot be zero")
    shift = int(step < 0)  # Going backwards, the boundary before a position is the one above it.

    def boundary(bound: Dim | None, default: Dim) -> Dim:
        if bound is None:
            return default
        return max_dim(bound + shift + extent, 0) if bound < 0 else min_dim(bound + shift, extent)

    if step > 0:
        start = boundary(part.start, 0)
        return Run(start, max_dim(start, boundary(part.stop, extent)), step)
    stop = boundary(part.start, extent)
    return Run(min_dim(boundary(part.stop, 0), stop), stop, -step, True)
