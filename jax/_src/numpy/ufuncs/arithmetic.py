"""Sums, products and powers."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import by_value
from jax._src.numpy.operands import (
    elementwise,
    inexact,
    operand,
    promote,
    refuse_complex,
    same_rank,
    strong,
    to_number,
    widened,
)
from jax._src.numpy.ufuncs.selection import choose
from jax._src.numpy.ufuncs.shortcuts import like_numpy
from jax._src.ops.norms import rescaling
from jax._src.types import dtypes, promotion

# The error of repeated multiplication grows with the exponent.
_MOST_FACTORS = 64


@like_numpy
def negative(x: ArrayLike, /) -> Array:
    """`-x`."""
    return ops.neg(operand("negative", x))


def positive(x: ArrayLike, /) -> Array:
    """`+x`."""
    return operand("positive", x)


@like_numpy
def absolute(x: ArrayLike, /) -> Array:
    """The magnitude."""
    array = operand("absolute", x)
    return array if dtypes.kind(array.dtype) in "bu" else ops.abs(array)


def fabs(x: ArrayLike, /) -> Array:
    """The magnitude of a real number, which is floating also for integers."""
    array = inexact("fabs", x)
    refuse_complex("fabs", array, error=TypeError)
    return ops.abs(array)


def sign(x: ArrayLike, /) -> Array:
    """-1, 0 or 1, or `x / abs(x)` for a complex number."""
    return ops.sign(operand("sign", x))


@like_numpy
def square(x: ArrayLike, /) -> Array:
    """`x * x`."""
    return ops.square(*promote("square", x, adjust=to_number))


def reciprocal(x: ArrayLike, /) -> Array:
    """`1 / x`."""
    return ops.reciprocal(inexact("reciprocal", x))


@like_numpy
def sqrt(x: ArrayLike, /) -> Array:
    """The square root."""
    return ops.sqrt(inexact("sqrt", x))


def cbrt(x: ArrayLike, /) -> Array:
    """The cube root."""
    return ops.cbrt(inexact("cbrt", x))


@like_numpy
def add(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 + x2`."""
    x, y = elementwise("add", x1, x2)
    return ops.bitwise_or(x, y) if x.dtype == dtypes.bool_ else ops.add(x, y)


@like_numpy
def subtract(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 - x2`."""
    return ops.sub(*elementwise("subtract", x1, x2))


@like_numpy
def multiply(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 * x2`."""
    x, y = elementwise("multiply", x1, x2)
    return ops.bitwise_and(x, y) if x.dtype == dtypes.bool_ else ops.mul(x, y)


@like_numpy
def true_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 / x2`, which is floating also for integers."""
    return ops.div(*elementwise("true_divide", x1, x2, adjust=dtypes.to_inexact))


@composite
def _integer_power(x: Array, y: Array) -> Array:
    """By squaring. A negative power is the true one, rounded towards zero."""
    one, zero = ops.constant(y, 1), ops.constant(y, 0)
    result, square, exponent = ops.constant(x, 1), x, y
    for _ in range(dtypes.bits(y.dtype)):
        is_odd = ops.eq(ops.bitwise_and(exponent, one), one)
        result = choose(is_odd, ops.mul(result, square), result)
        square, exponent = ops.mul(square, square), ops.shift_right_logical(exponent, one)
    vanishes = ops.bitwise_and(ops.lt(y, zero), ops.ne(absolute(x), ops.constant(x, 1)))
    return choose(vanishes, 0, result)


@composite
def _real_to_integer_power(x: Array, y: Array) -> Array:
    return strong(ops.pow(x, y))


def power(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2`. A small Python integer as the exponent means repeated multiplication."""
    if isinstance(x2, int | np.integer):
        (x,) = promote("power", x1, adjust=to_number)
        if dtypes.kind(x.dtype) == "f" and _MOST_FACTORS < abs(int(x2)) < 2**31:
            return ops.convert_like(_real_to_integer_power(x, ops.convert(x2, dtypes.int32)), x)
        return ops.integer_pow(x, operator.index(x2))
    given = base, exponent = by_value.taken("power", x1, x2)
    if isinstance(exponent, Array) and dtypes.is_integer(exponent.dtype):
        # The exponent keeps its dtype, which may be the wider.
        if dtypes.kind(promotion.element_type(base).dtype) == "f":
            return _real_to_integer_power(*same_rank("power", [operand("power", base), exponent]))
        if dtypes.is_integer(dtype := by_value.common_type(given).dtype):
            return _integer_power(*same_rank("power", [ops.convert(base, dtype), exponent]))
    x, y = elementwise("power", base, exponent, adjust=to_number)
    return _integer_power(x, y) if dtypes.is_integer(x.dtype) else ops.pow(x, y)


def float_power(x: ArrayLike, y: ArrayLike, /) -> Array:
    """`x ** y`, which is floating also for integers."""
    return ops.pow(*elementwise("float_power", x, y, adjust=dtypes.to_inexact))


@custom_jvp
def _length(x: Array, y: Array) -> Array:
    """Scaled by a power of two, which keeps the squares in range and exact results exact."""
    scale = rescaling(ops.max(ops.abs(x), ops.abs(y)))
    squares = ops.add(ops.square(ops.mul(x, scale)), ops.square(ops.mul(y, scale)))
    infinite = [ops.eq(ops.abs(side), ops.constant(side, np.inf)) for side in (x, y)]
    return choose(ops.bitwise_or(*infinite), np.inf, ops.div(ops.sqrt(squares), scale))


def _per_length(value: Array, length: Array) -> Array:
    return ops.div(value, choose(ops.eq(length, ops.constant(length, 0)), 1, length))


@custom_jvp
def _cosine(side: Array, other: Array, length: Array) -> Array:
    """The derivative of `_length` by one side. `length` must be that of the two."""
    return _per_length(side, length)


@_cosine.defjvp
def _cosine_jvp(primals: Sequence[Array], tangents: Sequence[Array]) -> tuple[Array, Array]:
    """The quotient rule would cancel where the other side is short."""
    side, other, length = primals
    cosine, sine = _cosine(side, other, length), _cosine(other, side, length)
    turn = ops.sub(ops.mul(sine, tangents[0]), ops.mul(cosine, tangents[1]))
    return cosine, ops.mul(turn, _per_length(sine, length))


_length.defjvps(
    lambda t, length, x, y: ops.mul(t, _cosine(x, y, length)),
    lambda t, length, x, y: ops.mul(t, _cosine(y, x, length)),
)


@composite
def _hypot(x: Array, y: Array) -> Array:
    return ops.convert_like(_length(widened(x), widened(y)), x)


def hypot(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`sqrt(x1**2 + x2**2)` without overflow. Its gradient at the origin is zero."""
    x, y = elementwise("hypot", x1, x2, adjust=dtypes.to_inexact)
    refuse_complex("hypot", x)
    return _hypot(x, y)
