"""Running sums and products."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Axis, Batched, Linear, Tangent
from jax._src.core.values import Array, ArrayLike
from jax._src.ops.families import NUMBER, Differentiable, check_axes, check_kind, widened
from jax._src.stablehlo import syntax
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes, shapes
from jax._src.types.array_type import ArrayType


def shifted(x: Array, amount: int, axis: int, fill: float) -> Array:
    """Moves the elements along `axis` towards its end, or its start if `amount` is negative."""
    padding = shapes.replaced([(0, 0, 0)] * x.ndim, axis, (amount, -amount, 0))
    return ops.pad(x, ops.constant(x, fill), padding)


class Cumulative(Differentiable):
    def __init__(self, name: str, ufunc: np.ufunc, hlo: str) -> None:
        super().__init__(name)
        self.ufunc, self.hlo = ufunc, hlo

    def infer(self, x: ArrayType, *, axis: int, reverse: bool) -> ArrayType:
        check_kind(self, x, NUMBER)
        check_axes(self, (axis,), x.ndim, ValueError)
        return x

    def eager(self, x: np.ndarray, *, axis: int, reverse: bool) -> np.ndarray:
        wide = widened(np.flip(x, axis) if reverse else x)
        # NumPy accumulates one element after another, so float32 would stall at 2 ** 24.
        dtype = np.result_type(wide.dtype, np.float64) if dtypes.is_inexact(x.dtype) else wide.dtype
        result = self.ufunc.accumulate(wide, axis, dtype).astype(x.dtype, copy=False)
        return np.flip(result, axis) if reverse else result

    def batch(self, _: Axis, x: Batched, *, axis: int, reverse: bool) -> Batched:
        return Batched(self.bind(x.value, axis=x.physical_axis(axis), reverse=reverse), x.dim)

    def lower(self, out: Builder, x: Value, *, axis: int, reverse: bool) -> Value:
        if x.type.size == 0:
            return x
        rank, dtype = len(x.shape), dtypes.accumulator(x.dtype)
        padding = np.zeros((rank, 2), np.int64)
        padding[axis, int(reverse)] = x.shape[axis] - 1
        # XLA recognizes this window, and computes it in linear time.
        result = out.op(
            "stablehlo.reduce_window",
            out.convert(x, dtype),
            out.scalar(self.ufunc.identity, dtype),
            type=x.type.update(dtype=dtype),
            regions=[out.combiner(self.hlo, dtype)],
            window_dimensions=shapes.replaced([1] * rank, axis, x.shape[axis]),
            padding=syntax.dense(padding, ArrayType(padding.shape, dtypes.int64)),
        )
        return out.convert(result, x.dtype)


def cumsum(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The running sum along `axis`, from its end if `reverse` is set."""
    return cumsum_p.bind(operand, axis=operator.index(axis), reverse=bool(reverse))


class CumulativeSum(Cumulative):
    def partial(self, index: int, tangent: Array, result: Array, x: Array, **params: Any) -> Array:
        return self.bind(tangent, **params)

    def transpose(self, cotangent: Array, x: Linear, *, axis: int, reverse: bool) -> list[Tangent]:
        return [cumsum(cotangent, axis, not reverse)]


cumsum_p = CumulativeSum("cumsum", np.add, "stablehlo.add")


def cumprod(operand: ArrayLike, axis: int = 0, reverse: bool = False) -> Array:
    """The running product along `axis`, from its end if `reverse` is set."""
    return cumprod_p.bind(operand, axis=operator.index(axis), reverse=bool(reverse))


class CumulativeProduct(Cumulative):
    def partial(
        self, index: int, tangent: Array, result: Array, x: Array, *, axis: int, reverse: bool
    ) -> Array:
        """The product rule over spans that double in length, which never divides by an element."""
        span = 1
        while span < x.shape[axis]:
            amount = -span if reverse else span
            earlier = shifted(x, amount, axis, 1)
            tangent = ops.add(
                ops.mul(tangent, earlier), ops.mul(x, shifted(tangent, amount, axis, 0))
            )
            x, span = ops.mul(x, earlier), 2 * span
        return tangent


cumprod_p = CumulativeProduct("cumprod", np.multiply, "stablehlo.multiply")
