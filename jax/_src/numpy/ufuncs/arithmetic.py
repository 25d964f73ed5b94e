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
    """Negates each element, as `-x` does.

    Args:
        x: numbers. Booleans are refused: use `logical_not` for those.

    Returns:
        An array with the dtype of `x`. Unsigned integers wrap around.

    Examples:
        >>> jnp.negative(jnp.array([1, -2]))
        Array([-1,  2], dtype=int32)
        >>> jnp.negative(jnp.array([1], jnp.uint8))
        Array([255], dtype=uint8)
    """
    return ops.neg(operand("negative", x))


def positive(x: ArrayLike, /) -> Array:
    """Returns the values of an array unchanged, as `+x` does.

    Args:
        x: an array or a scalar.

    Returns:
        An array that equals `x`.

    Examples:
        >>> jnp.positive(jnp.array([1, -2]))
        Array([ 1, -2], dtype=int32)
    """
    return operand("positive", x)


@like_numpy
def absolute(x: ArrayLike, /) -> Array:
    """Computes the absolute value of each element, as `abs(x)` does.

    `jnp.abs` is the same function. For real numbers, the derivative at zero is taken to be 1.

    Args:
        x: real or complex numbers.

    Returns:
        The magnitudes, with the dtype of `x`, or for complex numbers the matching real dtype.

    Examples:
        >>> jnp.abs(jnp.array([-2, 0, 3]))
        Array([2, 0, 3], dtype=int32)
        >>> jnp.abs(jnp.array([3 + 4j])).round(3)
        Array([5.], dtype=float32)
    """
    array = operand("absolute", x)
    return array if dtypes.kind(array.dtype) in "bu" else ops.abs(array)


def fabs(x: ArrayLike, /) -> Array:
    """Computes the absolute value of each element as a float.

    Args:
        x: real numbers. For complex ones, use `abs`.

    Returns:
        The magnitudes, which are floating also for integers.

    Examples:
        >>> jnp.fabs(jnp.array([-2, 3]))
        Array([2., 3.], dtype=float32)
    """
    array = inexact("fabs", x)
    refuse_complex("fabs", array, error=TypeError)
    return ops.abs(array)


def sign(x: ArrayLike, /) -> Array:
    """Returns -1, 0 or 1 for each element, according to its sign.

    NaN stays NaN. For real numbers the derivative is zero everywhere, also at the jump.

    Args:
        x: real or complex numbers.

    Returns:
        An array with the dtype of `x`. A complex number other than zero gives `x / abs(x)`.

    Examples:
        >>> jnp.sign(jnp.array([-2.5, 0.0, 7.0]))
        Array([-1.,  0.,  1.], dtype=float32)
    """
    return ops.sign(operand("sign", x))


@like_numpy
def square(x: ArrayLike, /) -> Array:
    """Multiplies each element by itself.

    Args:
        x: real or complex numbers.

    Returns:
        `x * x`. Integers keep their dtype and wrap around on overflow. Booleans become int32.

    Examples:
        >>> jnp.square(jnp.array([-3, 4]))
        Array([ 9, 16], dtype=int32)
    """
    return ops.square(*promote("square", x, adjust=to_number))


def reciprocal(x: ArrayLike, /) -> Array:
    """Computes `1 / x` for each element.

    Args:
        x: real or complex numbers. Unlike in NumPy, integers are converted to floats first.

    Returns:
        The reciprocals. That of a real zero is infinite.

    Examples:
        >>> jnp.reciprocal(jnp.array([2, 4, 0]))
        Array([0.5 , 0.25,  inf], dtype=float32)
    """
    return ops.reciprocal(inexact("reciprocal", x))


@like_numpy
def sqrt(x: ArrayLike, /) -> Array:
    """Computes the square root of each element.

    The derivative at zero is infinite, which is a common source of NaN in gradients. Adding a small
    constant to `x` avoids it.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        The roots. That of a negative real number is NaN: pass a complex dtype to get an imaginary
        one.

    Examples:
        >>> jnp.sqrt(jnp.array([4.0, 2.25, -1.0]))
        Array([2. , 1.5, nan], dtype=float32)
    """
    return ops.sqrt(inexact("sqrt", x))


def cbrt(x: ArrayLike, /) -> Array:
    """Computes the real cube root of each element.

    Args:
        x: real numbers, which unlike in `x ** (1 / 3)` may be negative.

    Returns:
        Floats with the sign of `x`.

    Examples:
        >>> jnp.cbrt(jnp.array([-8.0, 27.0]))
        Array([-2.,  3.], dtype=float32)
    """
    return ops.cbrt(inexact("cbrt", x))


@like_numpy
def add(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Adds two arrays elementwise, as `x1 + x2` does.

    This is a `ufunc`, with methods such as `jnp.add.reduce` and `jnp.add.outer`.

    Args:
        x1: the first operand.
        x2: the second operand, which broadcasts with `x1`.

    Returns:
        The sums, in the common dtype. Integers wrap around on overflow, and booleans are combined
        with "or".

    Examples:
        >>> jnp.add(jnp.array([[10], [20]]), jnp.array([1, 2, 3]))
        Array([[11, 12, 13],
               [21, 22, 23]], dtype=int32)
    """
    x, y = elementwise("add", x1, x2)
    return ops.bitwise_or(x, y) if x.dtype == dtypes.bool_ else ops.add(x, y)


@like_numpy
def subtract(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Subtracts one array from another elementwise, as `x1 - x2` does.

    Args:
        x1: the numbers to subtract from.
        x2: the numbers to subtract, which broadcast with `x1`. The two cannot both be boolean.

    Returns:
        The differences, in the common dtype. Unsigned integers wrap around below zero.

    Examples:
        >>> jnp.subtract(jnp.array([5, 1]), 2)
        Array([ 3, -1], dtype=int32)
        >>> jnp.subtract(jnp.array([5, 1], jnp.uint8), 2)
        Array([  3, 255], dtype=uint8)
    """
    return ops.sub(*elementwise("subtract", x1, x2))


@like_numpy
def multiply(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Multiplies two arrays elementwise, as `x1 * x2` does.

    For the product of matrices, use `matmul`.

    Args:
        x1: the first operand.
        x2: the second operand, which broadcasts with `x1`.

    Returns:
        The products, in the common dtype. Booleans are combined with "and".

    Examples:
        A Python number does not widen the dtype of an array:

        >>> jnp.multiply(jnp.array([1, 3], jnp.bfloat16), 0.5)
        Array([0.5, 1.5], dtype=bfloat16)
    """
    x, y = elementwise("multiply", x1, x2)
    return ops.bitwise_and(x, y) if x.dtype == dtypes.bool_ else ops.mul(x, y)


@like_numpy
def true_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Divides one array by another elementwise, as `x1 / x2` does.

    `jnp.divide` is the same function. Dividing by zero gives an infinity or NaN, and unlike in
    NumPy no warning.

    Args:
        x1: the dividends.
        x2: the divisors, which broadcast with `x1`.

    Returns:
        The quotients, which are floating also for integers.

    Examples:
        >>> jnp.divide(jnp.array([3, 1, 0]), jnp.array([2, 0, 0]))
        Array([1.5, inf, nan], dtype=float32)
    """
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
    """Raises each element to a power, as `x1 ** x2` does.

    `jnp.pow` is the same function. A small Python integer as the exponent means repeated
    multiplication, so prefer `x ** 2` to `x ** 2.0`.

    Args:
        x1: the bases. A negative real one gives NaN for a fractional exponent.
        x2: the exponents, which broadcast with `x1`. For an integer base, a negative Python integer
            is an error, and an array of them gives the power rounded towards zero.

    Returns:
        The powers, which are integers if both arguments are.

    Examples:
        >>> jnp.power(jnp.array([2, -3]), 3)
        Array([  8, -27], dtype=int32)
        >>> jnp.power(2, jnp.arange(4))
        Array([1, 2, 4, 8], dtype=int32)
    """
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
    """Raises each element to a power, after converting integers to floats.

    Unlike in NumPy, float32 is not widened to float64.

    Args:
        x: the bases.
        y: the exponents, which broadcast with `x`.

    Returns:
        `x ** y`, which is floating also for integers.

    Examples:
        >>> jnp.float_power(jnp.array([2, 4]), -1).round(3)
        Array([0.5 , 0.25], dtype=float32)
    """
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
    """Computes `sqrt(x1**2 + x2**2)` without overflow in the squares.

    Unlike that of the formula, its gradient at the origin is zero and not NaN.

    Args:
        x1: one leg of each right triangle, as real numbers.
        x2: the other leg, which broadcasts with `x1`.

    Returns:
        The hypotenuses, as floats.

    Examples:
        >>> jnp.hypot(jnp.array([3, 5]), jnp.array([4, 12]))
        Array([ 5., 13.], dtype=float32)
    """
    x, y = elementwise("hypot", x1, x2, adjust=dtypes.to_inexact)
    refuse_complex("hypot", x)
    return _hypot(x, y)
