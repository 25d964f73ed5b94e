"""Sums and extremes over sliding windows."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Rule, Site, Tangent
from jax._src.core.values import Array
from jax._src.graph import casting, formulas
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops import arithmetic, long_sums
from jax._src.ops.families import Differentiable, check_kind, widened
from jax._src.ops.reduction import Reduction, reduce_max_p, reduce_min_p, reduce_sum_p
from jax._src.ops.sliding import MOST_SLICED_TAPS, Sliding
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType
from jax._src.types.dimensions import is_known_below
from jax._src.types.shapes import Shape

# NumPy is slow to reduce many short windows, so up to this length it combines whole slices.
_MOST_EAGER_TAPS = 64


class Pooling(Differentiable):
    """Its parameters are the fields of `Sliding`. Padding and holes hold the identity."""

    quick_eagerly = True

    def __init__(self, name: str, reduction: Reduction, combine: Callable[..., Array]) -> None:
        super().__init__(name)
        self.reduction, self.combine = reduction, combine

    def identity(self, x: Array) -> Array:
        return ops.constant(x, self.reduction.identity(x.dtype))

    def infer(self, x: ArrayType, **params: Any) -> ArrayType:
        check_kind(self, x, self.reduction.accepts)
        return x.update(Sliding(**params).result_shape(x.shape))

    def eager(self, x: np.ndarray, **params: Any) -> np.ndarray:
        """A box is reduced one axis at a time, so the work grows with the sum of its extents."""
        sliding, ufunc = Sliding(**params), self.reduction.ufunc
        counts = sliding.result_shape(x.shape)
        if 0 in counts:
            return np.empty(counts, x.dtype)
        result = sliding.pad_numpy(widened(x), self.reduction.identity(x.dtype))
        for axis, size in enumerate(sliding.window_dimensions):
            lead: Any = (slice(None),) * axis
            if size > _MOST_EAGER_TAPS:
                view = np.lib.stride_tricks.sliding_window_view(result, sliding.spans[axis], axis)
                starts = slice(None, None, sliding.window_strides[axis])
                view = view[(*lead, starts, ..., slice(None, None, sliding.window_dilation[axis]))]
                dtype = self.reduction.working_dtype(view, (view.ndim - 1,))
                result = ufunc.reduce(view, -1, dtype)
                continue
            taps = [
                result[(*lead, slice(*sliding.tap(axis, i, counts[axis])))] for i in range(size)
            ]
            result = ufunc(*taps[:2]) if size > 1 else taps[0]
            for tap in taps[2:]:
                ufunc(result, tap, out=result)
        return result.astype(x.dtype, copy=False)

    def batch(self, axis: Axis, x: Batched, **params: Any) -> Batched:
        assert x.dim is not None
        return Batched(self.bind(x.value, **Sliding(**params).with_axis(x.dim)._asdict()), x.dim)

    def decomposition(self, site: Site, x: ArrayType, **params: Any) -> Rule | None:
        """A graph's windows have no cropping or holes, and slices fuse better than small ones."""
        if not site.is_compiled:
            return None
        sliding = Sliding(**params)
        taps = math.prod(sliding.window_dimensions)
        if self.reduction.ufunc is np.add and long_sums.drifts(site, x.dtype, taps):
            return long_sums.in_float64(self)
        is_irregular = any(min(low, high) < 0 or gap for low, high, gap in sliding.padding_config)
        is_empty = 0 in (x.size, *sliding.result_shape(x.shape))
        return (
            self.expand
            if is_known_below(taps, MOST_SLICED_TAPS + 1) or is_irregular or is_empty
            else None
        )

    def expand(self, x: Array, **params: Any) -> Array:
        sliding, result = Sliding(**params), self.infer(x.aval, **params)
        if 0 in (x.size, result.size):
            return ops.filled(result, self.reduction.identity(x.dtype))
        wide = ops.convert(x, dtypes.working(x.dtype))
        padded = sliding.pad(wide, ops.constant(wide, self.reduction.identity(x.dtype)))
        if math.prod(sliding.window_dimensions) > MOST_SLICED_TAPS:
            return ops.convert_like(self.bind(padded, **sliding.unpadded()._asdict()), x)
        return ops.convert_like(functools.reduce(self.combine, sliding.slices(padded)), x)

    def lower(self, out: Builder, result: ArrayType, x: Node, **params: Any) -> Node:
        sliding, wide = Sliding(**params), casting.widen(out, x)
        pooled = out.op(
            "reduce_window",
            wide,
            out.scalar(self.reduction.identity(x.dtype), wide.dtype),
            type=result.update(dtype=wide.dtype),
            regions=[formulas.combiner(out, self.reduction.ufunc, wide.dtype)],
            window_dimensions=sliding.window_dimensions,
            window_strides=sliding.window_strides,
            window_dilations=sliding.window_dilation,
            padding=sliding.padding,
        )
        return casting.cast(out, pooled, x.dtype)


class SumPooling(Pooling):
    def partial(self, index: int, tangent: Array, result: Array, x: Array, **params: Any) -> Array:
        return self.bind(tangent, **params)

    def transpose(self, cotangent: Array, x: Linear, **params: Any) -> list[Tangent]:
        if cotangent.size == 0:
            return [None]
        sliding = Sliding(**params)
        reverse = Sliding(
            sliding.window_dimensions,
            sliding.base_dilation,
            sliding.reverse_padding(x.aval.shape),
            sliding.window_strides,
            sliding.window_dilation,
        )
        return [self.bind(cotangent, **reverse._asdict())]


class ExtremePooling(Pooling):
    """A window's tangent is that of its first best element, in row-major order.

    It is found by comparing and selecting, which fuses with the work around it.
    """

    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, **params: Any
    ) -> Tangent:
        if result.size == 0:
            return None
        sliding = Sliding(**params)
        x = sliding.pad(ops.stop_gradient(x), self.identity(x))
        tangent = sliding.pad(tangent, ops.constant(tangent, 0))
        if sliding.window_strides == sliding.window_dimensions == sliding.spans:
            return self._from_tiles(tangent, x, result.shape, sliding)
        # Overlapping windows pass several cotangents to one element, which adds them.
        tangent = ops.convert(tangent, dtypes.accumulator(tangent.dtype))
        for axis in reversed(range(x.ndim)):
            x, tangent = self._along_axis(x, tangent, sliding, axis, result.shape[axis])
        return ops.convert_like(tangent, result)

    def _first_best(self, taps: list[Array]) -> tuple[Array, Array]:
        """Elementwise, the best of some arrays, and which of them has it first. NaN is best."""
        keeps = ops.ge if self.reduction is reduce_max_p else ops.le
        best, winner = taps[0], ops.full(taps[0].shape, 0, dtypes.int32)
        for index, tap in enumerate(taps[1:], 1):
            stays = ops.bitwise_or(keeps(best, tap), ops.ne(best, best))
            best = ops.select(stays, best, tap)
            winner = ops.select(stays, winner, ops.full_like(winner, index))
        return best, winner

    def _position_of_best(self, x: Array, axis: int) -> Array:
        search = ops.argmax if self.reduction is reduce_max_p else ops.argmin
        return search(x, axis, dtypes.int32)

    def _along_axis(
        self, x: Array, tangent: Array, sliding: Sliding, axis: int, count: int
    ) -> tuple[Array, Array]:
        size = sliding.window_dimensions[axis]
        if size > MOST_SLICED_TAPS:
            taps = sliding.taps(x, axis, count)
            winner = self._position_of_best(taps, 0)
            starts = ops.broadcasted_iota(dtypes.int32, winner.shape, axis)
            place = ops.add(
                ops.mul(winner, ops.constant(winner, sliding.window_dilation[axis])),
                ops.mul(starts, ops.constant(starts, sliding.window_strides[axis])),
            )
            best = self.reduction.apply(taps, [0])
            return best, ops.gather_along(tangent, place, axis, mode="clip")
        bounds = [sliding.tap(axis, index, count) for index in range(size)]
        best, winner = self._first_best([ops.slice_in_dim(x, *bound, axis) for bound in bounds])
        tangents = [ops.slice_in_dim(tangent, *bound, axis) for bound in bounds]
        return best, ops.select_n(winner, *tangents) if size > 1 else tangents[0]

    def _from_tiles(self, tangent: Array, x: Array, counts: Shape, sliding: Sliding) -> Array:
        """For windows that tile the array, where the transpose is one broadcast and one select."""
        sizes = sliding.window_dimensions
        limits = [count * size for count, size in zip(counts, sizes, strict=True)]
        shape = [extent for pair in zip(counts, sizes, strict=True) for extent in pair]
        tiles, tangent = (
            ops.reshape(ops.slice(y, [0] * y.ndim, limits), shape) for y in (x, tangent)
        )
        between, within = range(0, len(shape), 2), range(1, len(shape), 2)
        numbers = ops.reshape(ops.iota(dtypes.int32, math.prod(sizes)), sizes)
        if numbers.size > MOST_SLICED_TAPS:
            rows = ops.reshape(tiles, (*counts, numbers.size), (*between, *within))
            winner = self._position_of_best(rows, len(counts))
        else:
            _, winner = self._first_best(sliding.slices(x))
        wins = ops.eq(
            ops.broadcast_in_dim(winner, shape, between),
            ops.broadcast_in_dim(numbers, shape, within),
        )
        return ops.total(ops.zero_unless(wins, tangent), within)


reduce_window_sum_p = SumPooling("reduce_window_sum", reduce_sum_p, arithmetic.add)
reduce_window_max_p = ExtremePooling("reduce_window_max", reduce_max_p, arithmetic.max)
reduce_window_min_p = ExtremePooling("reduce_window_min", reduce_min_p, arithmetic.min)
