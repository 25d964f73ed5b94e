"""Rounding to integers and to fewer bits, and stepping from one float to the next."""

from __future__ import annotations

import enum
import operator
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.core.primitive import Rule, Site
from jax._src.core.values import Array, ArrayLike
from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import FLOAT, Elementwise
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def floor(x: ArrayLike) -> Array:
    """Rounds each element down."""
    return floor_p.bind(x)


floor_p = Elementwise("floor", FLOAT, np.floor, "floor")


def ceil(x: ArrayLike) -> Array:
    """Rounds each element up."""
    return ceil_p.bind(x)


ceil_p = Elementwise("ceil", FLOAT, np.ceil, "ceil")


class RoundingMethod(enum.IntEnum):
    """Where `round` takes a number that lies halfway between two integers."""

    AWAY_FROM_ZERO = 0
    TO_NEAREST_EVEN = 1


def round(x: ArrayLike, rounding_method: RoundingMethod = RoundingMethod.AWAY_FROM_ZERO) -> Array:
    """Rounds each element to the nearest integer."""
    return round_p.bind(x, rounding_method=RoundingMethod(rounding_method))


def _round(x: np.ndarray, *, rounding_method: RoundingMethod) -> np.ndarray:
    if rounding_method is RoundingMethod.TO_NEAREST_EVEN:
        return np.rint(x)
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) == 0.5, whole + np.sign(x), np.rint(x))


class Round(Elementwise):
    exact = True

    def lower(self, out: Builder, result: ArrayType, *operands: Node, **params: Any) -> Node:
        to_even = params["rounding_method"] is RoundingMethod.TO_NEAREST_EVEN
        x = casting.cast(out, operands[0], self.compiled_in(result.dtype))
        return casting.cast(
            out, out.op(f"round_nearest_{'even' if to_even else 'afz'}", x), result.dtype
        )


round_p = Round("round", FLOAT, _round, None)


def reduce_precision(operand: ArrayLike, exponent_bits: int, mantissa_bits: int) -> Array:
    """Rounds each element as a narrower format would, but keeps the dtype.

    What is too large for `exponent_bits` becomes infinite, and what is subnormal there, zero.
    """
    return reduce_precision_p.bind(
        operand,
        exponent_bits=operator.index(exponent_bits),
        mantissa_bits=operator.index(mantissa_bits),
    )


def _reduce_precision(x: np.ndarray, *, exponent_bits: int, mantissa_bits: int) -> np.ndarray:
    info, word, result = np.finfo(x.dtype), np.dtype(f"u{x.itemsize}"), x
    if (dropped := info.nmant - mantissa_bits) > 0:
        bits = x.view(word)
        bits = bits + ((bits >> dropped) & 1) + ((1 << dropped - 1) - 1)  # Ties go to even.
        result = np.asarray(bits >> dropped << dropped).view(x.dtype)
    if exponent_bits < info.nexp:
        bias, size = 2 ** (exponent_bits - 1) - 1, np.abs(result)
        size = np.where(size < 2.0 ** (1 - bias), 0, size)
        result = np.copysign(np.where(size >= 2.0 ** (bias + 1), np.inf, size), x)
    return np.where(np.isnan(x), x, result)


class ReducePrecision(Elementwise):
    exact = True

    def infer(self, *types: ArrayType, **params: Any) -> ArrayType:
        if params["exponent_bits"] < 1 or params["mantissa_bits"] < 0:
            raise ValueError(
                "reduce_precision needs positive exponent_bits and nonnegative mantissa_bits, got "
                f"{params['exponent_bits']} and {params['mantissa_bits']}."
            )
        return super().infer(*types)

    def partial(self, index: int, tangent: Array, *_: Array, **params: Any) -> Array:
        return self.bind(tangent, **params)

    def transpose(self, cotangent: Array, *_: Any, **params: Any) -> list[Any]:
        return [self.bind(cotangent, **params)]

    def lower(self, out: Builder, result: ArrayType, *operands: Node, **params: Any) -> Node:
        counts: Any = {name: min(count, 64) for name, count in params.items()}
        rounded = out.op("reduce_precision", casting.widen(out, operands[0]), **counts)
        return casting.cast(out, rounded, result.dtype)


reduce_precision_p = ReducePrecision("reduce_precision", FLOAT, _reduce_precision, None)


def nextafter(x1: ArrayLike, x2: ArrayLike) -> Array:
    """The float that follows each element of `x1` in the direction of `x2`."""
    return nextafter_p.bind(x1, x2)


class NextAfter(Elementwise):
    exact = True

    def eager(self, *operands: np.ndarray, **params: Any) -> np.ndarray:
        return np.nextafter(*operands)

    def decomposition(self, site: Site, *types: ArrayType, **params: Any) -> Rule | None:
        return self._search if site.is_compiled and dtypes.bits(types[0].dtype) <= 8 else None

    def _search(self, x: Array, y: Array) -> Array:
        """Searches the values of a format that has few."""
        result = self.infer(x.aval, y.aval)
        x, y = (ops.broadcast_to(ops.convert(z, dtypes.float32), result.shape) for z in (x, y))
        codes = np.arange(2 ** dtypes.bits(result.dtype), dtype=np.uint8)
        values = codes.view(result.dtype).astype(np.float32)
        every = ops.broadcast(values, x.shape)
        start, goal = (ops.broadcast_in_dim(z, every.shape, range(x.ndim)) for z in (x, y))
        above = ops.reduce_min(ops.select(ops.gt(every, start), every, goal), [x.ndim])
        below = ops.reduce_max(ops.select(ops.lt(every, start), every, goal), [x.ndim])
        step = ops.select(ops.lt(x, y), above, ops.select(ops.gt(x, y), below, y))
        # A step onto zero keeps the sign that it came from.
        lands_on_zero = ops.bitwise_and(ops.eq(step, ops.constant(x, 0)), ops.ne(x, y))
        step = ops.select(lands_on_zero, ops.mul(x, ops.constant(x, 0)), step)
        return ops.convert(ops.select(ops.ne(x, x), x, step), result.dtype, result.weak_type)


nextafter_p = NextAfter("nextafter", FLOAT, np.nextafter, "next_after", lambda t, *_: t, None)
