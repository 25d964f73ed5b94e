"""Running sums, products and extremes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.graph import casting, formulas
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.host.cpu_kernels import KernelCall
from jax._src.ops.families import (
    ANY,
    FLOAT,
    NUMBER,
    Differentiable,
    check_axes,
    check_kind,
    widened,
)
from jax._src.ops.reduction import COMBINATIONS, KERNEL_DTYPES
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType
from jax._src.types.dtypes import DType


def shifted(x: Array, amount: int, axis: int, fill: float) -> Array:
    """Moves the elements along `axis` towards its end, or its start if `amount` is negative."""
    padding = shapes.replaced([(0, 0, 0)] * x.ndim, axis, (amount, -amount, 0))
    return ops.pad(x, ops.constant(x, fill), padding)


def _doubling_shifts(x: Array, axis: int, reverse: bool) -> Iterator[int]:
    """The amounts by which a scan in logarithmically many steps looks back."""
    span = 1
    while span < x.shape[axis]:
        yield -span if reverse else span
        span *= 2


# From this many elements on, a compiled program calls the kernel too.
_FEWEST_NOT_FUSED = 1 << 10


class Cumulative(Differentiable):
    def __init__(
        self,
        name: str,
        accepts: str,
        ufunc: np.ufunc,
        identity: Callable[[DType], Any],
    ) -> None:
        super().__init__(name)
        self.accepts, self.ufunc, self.identity = accepts, ufunc, identity

    def apply(self, operand: ArrayLike, axis: int, reverse: bool) -> Array:
        return self.bind(operand, axis=operator.index(axis), reverse=bool(reverse))

    def infer(self, x: ArrayType, *, axis: int, reverse: bool) -> ArrayType:
        check_kind(self, x, self.accepts)
        check_axes(self, (axis,), x.ndim, ValueError)
        return x

    def eager(self, x: np.ndarray, *, axis: int, reverse: bool) -> np.ndarray:
        wide = widened(np.flip(x, axis) if reverse else x)
        # NumPy accumulates one element after another, so float32 would stall at 2 ** 24.
        dtype = np.result_type(wide.dtype, np.float64) if dtypes.is_inexact(x.dtype) else wide.dtype
        result = self.ufunc.accumulate(wide, axis, dtype).astype(x.dtype, copy=False)
        return np.flip(result, axis) if reverse else result

    def native_kernel(self, x: ArrayType, *, axis: int, reverse: bool) -> KernelCall | None:
        if self.ufunc not in COMBINATIONS or x.dtype not in KERNEL_DTYPES or x.size == 0:
            return None
        options, is_long = (COMBINATIONS[self.ufunc], axis, reverse), x.size >= _FEWEST_NOT_FUSED
        return KernelCall("cumulative", options, flops=x.size, when_compiled=is_long)

    def batch(self, _: Axis, x: Batched, *, axis: int, reverse: bool) -> Batched:
        return Batched(self.bind(x.value, axis=x.physical_axis(axis), reverse=reverse), x.dim)

    def lower(self, out: Builder, result: ArrayType, x: Node, *, axis: int, reverse: bool) -> Node:
        if x.type.size == 0:
            return x
        wide = casting.widen(out, x)
        start = out.scalar(self.identity(x.dtype), wide.dtype)
        regions = [formulas.combiner(out, self.ufunc, wide.dtype)]
        running = out.op(
            "cumulative", wide, start, type=wide.type, regions=regions, axis=axis, reverse=reverse
        )
        return casting.cast(out, running, x.dtype)


def cumsum(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The running sum along `axis`, from its end if `reverse` is set."""
    return cumsum_p.apply(operand, axis, reverse)


class CumulativeSum(Cumulative):
    linear = "jointly"

    def partial(self, index: int, tangent: Array, result: Array, x: Array, **params: Any) -> Array:
        return self.bind(tangent, **params)

    def transpose(self, cotangent: Array, x: Linear, *, axis: int, reverse: bool) -> list[Tangent]:
        return [cumsum(cotangent, axis, not reverse)]


cumsum_p = CumulativeSum("cumsum", NUMBER, np.add, lambda _: 0)


def cumprod(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The running product along `axis`, from its end if `reverse` is set."""
    return cumprod_p.apply(operand, axis, reverse)


class CumulativeProduct(Cumulative):
    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, *, axis: int, reverse: bool
    ) -> Array:
        """The product rule over spans that double in length, which never divides by an element."""
        for amount in _doubling_shifts(x, axis, reverse):
            earlier = shifted(x, amount, axis, 1)
            tangent = ops.add(
                ops.mul(tangent, earlier), ops.mul(x, shifted(tangent, amount, axis, 0))
            )
            x = ops.mul(x, earlier)
        return tangent


cumprod_p = CumulativeProduct("cumprod", NUMBER, np.multiply, lambda _: 1)


class CumulativeExtreme(Cumulative):
    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, *, axis: int, reverse: bool
    ) -> Array:
        """The mean over the elements so far that tie for the result, counted in integers."""
        wins, dtype = ops.eq(x, result), dtypes.accumulator(x.dtype)
        sums = [ops.zero_unless(wins, ops.convert(tangent, dtype)), ops.convert(wins, dtypes.int32)]
        for amount in _doubling_shifts(x, axis, reverse):
            same = ops.eq(result, shifted(result, amount, axis, 0))
            sums = [ops.add(s, ops.zero_unless(same, shifted(s, amount, axis, 0))) for s in sums]
        count = ops.max(sums[1], ops.constant(sums[1], 1))
        return ops.convert_like(ops.div(sums[0], ops.convert(count, dtype)), result)


def cummax(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The running maximum along `axis`, from its end if `reverse` is set. NaN wins."""
    return cummax_p.apply(operand, axis, reverse)


cummax_p = CumulativeExtreme("cummax", ANY, np.maximum, dtypes.lowest)


def cummin(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The running minimum along `axis`, from its end if `reverse` is set. NaN wins."""
    return cummin_p.apply(operand, axis, reverse)


cummin_p = CumulativeExtreme("cummin", ANY, np.minimum, dtypes.highest)


def cumlogsumexp(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """`log(cumsum(exp(operand)))` along `axis`, without overflow."""
    x = as_array(operand)
    if dtypes.kind(x.dtype) != "c":
        return cumlogsumexp_p.apply(x, axis, reverse)
    check_axes(cumlogsumexp_p, (axis,), x.ndim, ValueError)
    level, (sums,) = _exponential_sums(x, [ops.constant(x, 1)], axis, reverse)
    return ops.add(ops.log(sums), level)


def _exponential_sums(
    x: Array, factors: list[Array], axis: int, reverse: bool
) -> tuple[Array, list[Array]]:
    """A level, and for each factor `cumsum(factor * exp(x)) / exp(level)`, which stays in range."""
    peaks = cummax(ops.real_part(ops.stop_gradient(x)), axis, reverse)
    level = ops.zero_unless(ops.ne(peaks, ops.constant(peaks, -np.inf)), peaks)
    terms = ops.exp(ops.sub(x, ops.convert_like(level, x)))
    sums = [ops.mul(factor, terms) for factor in factors]
    for amount in _doubling_shifts(x, axis, reverse):
        decay = ops.convert_like(ops.exp(ops.sub(shifted(peaks, amount, axis, -np.inf), level)), x)
        sums = [ops.add(s, ops.mul(decay, shifted(s, amount, axis, 0))) for s in sums]
    return ops.convert_like(level, x), sums


class CumulativeLogSumExp(Cumulative):
    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, *, axis: int, reverse: bool
    ) -> Array:
        """A weighted mean of the tangents so far. `result` is too rounded to give the weights."""
        dtype = dtypes.accumulator(x.dtype)
        x, tangent = ops.convert(x, dtype), ops.convert(tangent, dtype)
        _, (shares, total) = _exponential_sums(x, [tangent, ops.constant(x, 1)], axis, reverse)
        total = ops.select(ops.eq(total, ops.constant(total, 0)), ops.full_like(total, 1), total)
        return ops.convert_like(ops.div(shares, total), result)


cumlogsumexp_p = CumulativeLogSumExp("cumlogsumexp", FLOAT, np.logaddexp, dtypes.lowest)
