"""Elementwise operations on the bits of integers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.graph import casting
from jax._src.graph.builder import Builder
from jax._src.graph.nodes import Node
from jax._src.ops.families import BITS, INTEGER, Elementwise, widened
from jax._src.types import dtypes
from jax._src.types.array_type import ArrayType


def bitwise_not(x: ArrayLike) -> Array:
    """Flips every bit, or negates booleans."""
    return not_p.bind(x)


not_p = Elementwise("not", BITS, np.invert, "not")


def bitwise_and(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x & y`."""
    return and_p.bind(x, y)


and_p = Elementwise("and", BITS, np.bitwise_and, "and")


def bitwise_or(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x | y`."""
    return or_p.bind(x, y)


or_p = Elementwise("or", BITS, np.bitwise_or, "or")


def bitwise_xor(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x ^ y`."""
    return xor_p.bind(x, y)


xor_p = Elementwise("xor", BITS, np.bitwise_xor, "xor")


class Shift(Elementwise):
    """The amount counts as unsigned, and one that reaches the width shifts all bits out."""

    def __init__(self, name: str, kernel: Callable[..., Any], reads_bits_as: str) -> None:
        super().__init__(name, INTEGER, kernel, name)
        self.reads_bits_as = reads_bits_as

    def eager(self, *operands: np.ndarray, **params: Any) -> np.ndarray:
        dtype = operands[0].dtype
        view = dtypes.of_kind(self.reads_bits_as, dtypes.bits(dtype))
        shifted = self.kernel(*[widened(widened(x).astype(view, copy=False)) for x in operands])
        return np.asarray(shifted).astype(dtype, copy=False)

    def lower(self, out: Builder, result: ArrayType, *operands: Node, **params: Any) -> Node:
        if dtypes.bits(result.dtype) >= 8:
            return super().lower(out, result, *operands)
        view = dtypes.of_kind(self.reads_bits_as, dtypes.bits(result.dtype))
        wide = [casting.widen(out, casting.cast(out, x, view)) for x in operands]
        shifted = out.op(self.name, *[out.broadcast(x, result.shape) for x in wide])
        return casting.cast(out, shifted, result.dtype)


def shift_left(x: ArrayLike, y: ArrayLike) -> Array:
    """Shifts the bits of `x` left by `y`."""
    return shift_left_p.bind(x, y)


shift_left_p = Shift("shift_left", np.left_shift, "u")


def shift_right_logical(x: ArrayLike, y: ArrayLike) -> Array:
    """Shifts the bits of `x` right by `y`, and fills with zeros."""
    return shift_right_logical_p.bind(x, y)


shift_right_logical_p = Shift("shift_right_logical", np.right_shift, "u")


def shift_right_arithmetic(x: ArrayLike, y: ArrayLike) -> Array:
    """Shifts the bits of `x` right by `y`, and fills with copies of the highest."""
    return shift_right_arithmetic_p.bind(x, y)


shift_right_arithmetic_p = Shift("shift_right_arithmetic", np.right_shift, "i")


class BitCount(Elementwise):
    """The kernel takes unsigned integers and the number of bits that they stand for."""

    def eager(self, *operands: np.ndarray, **params: Any) -> np.ndarray:
        (x,), width = operands, dtypes.bits(operands[0].dtype)
        unsigned = widened(widened(x).astype(dtypes.of_kind("u", width), copy=False))
        return np.asarray(self.kernel(unsigned, width)).astype(x.dtype)

    def lower(self, out: Builder, result: ArrayType, *operands: Node, **params: Any) -> Node:
        (x,), width = operands, dtypes.bits(result.dtype)
        wide = casting.widen(out, casting.cast(out, x, dtypes.of_kind("u", width)))
        count = out.op(str(self.lowering), wide)
        if self is clz_p and width < 8:
            count = out.op("subtract", count, out.full(8 - width, count.type))
        return casting.cast(out, count, x.dtype)


def population_count(x: ArrayLike) -> Array:
    """The number of bits that are set in each element."""
    return population_count_p.bind(x)


population_count_p = BitCount(
    "population_count", INTEGER, lambda x, _: np.bitwise_count(x), "popcnt"
)


def clz(x: ArrayLike) -> Array:
    """The number of zeros before the highest bit that is set in each element."""
    return clz_p.bind(x)


def _leading_zeros(x: np.ndarray, width: int) -> np.ndarray:
    for step in range(width.bit_length() - 1):
        x = x | (x >> 2**step)
    return width - np.bitwise_count(x)


clz_p = BitCount("clz", INTEGER, _leading_zeros, "count_leading_zeros")
