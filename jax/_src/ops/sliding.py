"""What convolutions and pooling share: how a window slides over an array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jax._src import ops
from jax._src.core.values import Array
from jax._src.ops.concatenate_pad import dilated, pad_p
from jax._src.types import shapes
from jax._src.types.dimensions import max_dim
from jax._src.types.shapes import Dim, Shape

Pads = tuple[tuple[int, ...], ...]
"""For each axis, the amounts of padding before and after."""

# A longer window is read with one gather, so that programs do not grow with its length.
MOST_SLICED_TAPS = 16


class Sliding(NamedTuple):
    """Each field has an entry for each axis. A tap is one position within the window."""

    window_dimensions: Shape
    window_strides: Shape
    padding: Pads
    base_dilation: Shape
    window_dilation: Shape

    def check(self, name: str, rank: int) -> None:
        if any(len(field) != rank for field in self) or any(len(p) != 2 for p in self.padding):
            raise TypeError(
                f"{name} needs a window extent, a stride, a pair of paddings and dilations for "
                f"each of {rank} axes, got {self}."
            )
        if any(
            step < 1 for step in self.window_strides + self.base_dilation + self.window_dilation
        ):
            raise TypeError(f"{name} needs positive strides and dilations, got {self}.")

    @property
    def spans(self) -> Shape:
        """The extents of the dilated window."""
        pairs = zip(self.window_dimensions, self.window_dilation, strict=True)
        return tuple(dilated(extent, step - 1) for extent, step in pairs)

    @property
    def padding_config(self) -> Pads:
        pairs = zip(self.padding, self.base_dilation, strict=True)
        return tuple((low, high, step - 1) for (low, high), step in pairs)

    def padded_shape(self, shape: Shape) -> Shape:
        pairs = zip(shape, self.padding_config, strict=True)
        return tuple(low + dilated(extent, gap) + high for extent, (low, high, gap) in pairs)

    def result_shape(self, shape: Shape) -> Shape:
        triples = zip(self.padded_shape(shape), self.spans, self.window_strides, strict=True)
        return tuple(
            max_dim((extent - span) // stride + 1, 0) if extent != 0 else 0
            for extent, span, stride in triples
        )

    def reverse_padding(self, shape: Shape) -> Pads:
        """The padding with which the window slides over the dilated result, back to `shape`."""
        reached = map(dilated, self.result_shape(shape), [s - 1 for s in self.window_strides])
        rows = zip(self.padded_shape(shape), reached, self.spans, self.padding, strict=True)
        return tuple(
            (span - 1 - low, padded - high - extent) for padded, extent, span, (low, high) in rows
        )

    def with_axis(self, axis: int) -> Sliding:
        """With one more axis, along which nothing happens."""
        fields: Any = map(shapes.inserted, self, [axis] * 5, (1, 1, (0, 0), 1, 1))
        return Sliding(*fields)

    def unpadded(self) -> Sliding:
        """What is left to do once the array has been padded and dilated."""
        rank = len(self.padding)
        return self._replace(padding=((0, 0),) * rank, base_dilation=(1,) * rank)

    def pad(self, x: Array, value: Array) -> Array:
        return x if self == self.unpadded() else ops.pad(x, value, self.padding_config)

    def pad_numpy(self, x: np.ndarray, value: Any) -> np.ndarray:
        config = self.padding_config
        grown = tuple((max(low, 0), max(high, 0), gap) for low, high, gap in config)
        if any(map(any, grown)):
            x = pad_p.eager(x, value, padding_config=grown)
        pairs = zip(x.shape, self.padding, strict=True)
        kept: Any = [slice(max(-low, 0), n + min(high, 0)) for n, (low, high) in pairs]
        return x[(*kept, ...)]

    def tap(self, axis: int, index: int, count: Dim) -> tuple[int, int, int]:
        """The start, limit and stride at which `count` windows have their tap `index`."""
        start, stride = index * self.window_dilation[axis], self.window_strides[axis]
        return start, start + dilated(count, stride - 1), stride

    def taps(self, x: Array, axis: int, count: Dim) -> Array:
        """Slides along one axis of a padded array. A new first axis runs over the taps."""
        size = self.window_dimensions[axis]
        if size <= MOST_SLICED_TAPS:
            bounds = [self.tap(axis, index, count) for index in range(size)]
            return ops.stack([ops.slice_in_dim(x, *bound, axis) for bound in bounds])
        offsets, starts = (ops.broadcasted_iota(int, (size, count, 1), i) for i in (0, 1))
        places = ops.add(
            ops.mul(offsets, ops.constant(offsets, self.window_dilation[axis])),
            ops.mul(starts, ops.constant(starts, self.window_strides[axis])),
        )
        within = shapes.other_axes(x.ndim + 1, [0, axis + 1])
        numbers = ops.GatherDimensionNumbers(within, (axis,), (axis,))
        return ops.gather(x, places, numbers, shapes.replaced(x.shape, axis, 1), mode="clip")

    def slices(self, x: Array) -> list[Array]:
        """For each tap in row-major order, what all windows have there in a padded array."""
        counts = self.unpadded().result_shape(x.shape)
        every = [
            list(map(self.tap, range(x.ndim), index, counts))
            for index in np.ndindex(*self.window_dimensions)
        ]
        return [ops.slice(x, *[[axis[i] for axis in tap] for i in range(3)]) for tap in every]

    def patches(self, x: Array, fill: Array) -> Array:
        """All windows. The result's first axis runs over their taps, in row-major order."""
        counts, size = self.result_shape(x.shape), math.prod(self.window_dimensions)
        if 0 in (size, *counts):
            return ops.filled(x.aval.update((size, *counts)), 0)
        x, sliding = ops.expand_dims(self.pad(x, fill), [0]), self.with_axis(0)
        for axis in reversed(range(1, x.ndim)):
            x = ops.collapse(sliding.taps(x, axis, counts[axis - 1]), 0, 2)
        return x


def padtype_to_pads(
    in_shape: Sequence[int],
    window_shape: Sequence[int],
    window_strides: Sequence[int],
    padding: str,
) -> list[tuple[int, int]]:
    """The amounts of padding that 'VALID', 'SAME' or 'SAME_LOWER' stands for.

    The last two give `ceil(extent / stride)` windows. An odd amount has its larger part after the
    array with 'SAME', and before it with 'SAME_LOWER'.
    """
    name = padding.upper()
    if name not in ("VALID", "SAME", "SAME_LOWER"):
        raise RuntimeError(
            f"Unrecognized padding {padding!r}. Use 'VALID', 'SAME' or 'SAME_LOWER'."
        )
    if name == "VALID":
        return [(0, 0)] * len(in_shape)
    if not len(in_shape) == len(window_shape) == len(window_strides) or 0 in window_strides:
        raise TypeError(
            f"Padding shape {tuple(in_shape)} needs a window extent and a positive stride for each "
            f"axis, got {tuple(window_shape)} and {tuple(window_strides)}."
        )
    in_shape, window_shape, window_strides = map(
        shapes.integers, (in_shape, window_shape, window_strides)
    )
    totals = [
        max_dim((-(-extent // stride) - 1) * stride + window - extent, 0)
        for extent, window, stride in zip(in_shape, window_shape, window_strides, strict=True)
    ]
    lows = [(total + (name == "SAME_LOWER")) // 2 for total in totals]
    return [(low, total - low) for low, total in zip(lows, totals, strict=True)]


def as_sliding(
    name: str,
    shape: Sequence[int],
    window: Sequence[int],
    strides: Sequence[int] | None,
    padding: Any,
    base_dilation: Sequence[int] | None = None,
    window_dilation: Sequence[int] | None = None,
) -> Sliding:
    """Checks a user's arguments. None stands for ones, and the padding may be a name."""
    rank = len(shape)
    steps = [
        (1,) * rank if given is None else shapes.integers(given)
        for given in (strides, base_dilation, window_dilation)
    ]
    try:
        pads = (
            ((0, 0),) * rank if isinstance(padding, str) else tuple(map(shapes.integers, padding))
        )
    except TypeError:
        raise ValueError(
            f"The padding of {name} must be a name or a sequence of (low, high), got {padding!r}."
        ) from None
    sliding = Sliding(shapes.integers(window), steps[0], pads, *steps[1:])
    sliding.check(name, rank)
    if not isinstance(padding, str):
        return sliding
    return sliding._replace(padding=tuple(padtype_to_pads(shape, sliding.spans, steps[0], padding)))


def reduce_window_shape_tuple(
    operand_shape: Sequence[int],
    window_dimensions: Sequence[int],
    window_strides: Sequence[int],
    padding: Any,
    base_dilation: Sequence[int] | None = None,
    window_dilation: Sequence[int] | None = None,
) -> Shape:
    """The shape of what `reduce_window` gives."""
    steps = window_dimensions, window_strides, padding, base_dilation, window_dilation
    return as_sliding("reduce_window", operand_shape, *steps).result_shape(tuple(operand_shape))
