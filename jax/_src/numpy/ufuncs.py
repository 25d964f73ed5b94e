"""Elementwise functions, which promote and broadcast their arguments."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.core.values import Array, ArrayLike
from jax._src.execute.composite import composite
from jax._src.numpy.operands import (
    elementwise,
    inexact,
    operand,
    promote,
    refuse_out,
    same_rank,
    to_number,
)
from jax._src.types import dtypes, shapes


def _select(condition: Array, x: Array, y: Array) -> Array:
    shape = shapes.broadcast_shapes(condition.shape, x.shape, y.shape)
    if condition.shape:
        condition = ops.stretch(condition, shape)
    return ops.select(condition, ops.stretch(x, shape), ops.stretch(y, shape))


def _is(x: Array, value: float) -> Array:
    return ops.eq(x, ops.constant(x, value))


def where(condition: ArrayLike, x: ArrayLike, y: ArrayLike, /) -> Array:
    """Takes each element from `x` where `condition` holds, and otherwise from `y`."""
    mask = ops.convert(operand("where", condition), dtypes.bool_)
    return _select(*same_rank("where", [mask, *promote("where", x, y)]))


def sqrt(x: ArrayLike, /) -> Array:
    """The square root."""
    return ops.sqrt(inexact("sqrt", x))


def cbrt(x: ArrayLike, /) -> Array:
    """The cube root."""
    return ops.cbrt(inexact("cbrt", x))


def exp(x: ArrayLike, /) -> Array:
    """The exponential."""
    return ops.exp(inexact("exp", x))


def expm1(x: ArrayLike, /) -> Array:
    """`exp(x) - 1`, accurate near zero."""
    return ops.expm1(inexact("expm1", x))


def log(x: ArrayLike, /) -> Array:
    """The natural logarithm."""
    return ops.log(inexact("log", x))


def log1p(x: ArrayLike, /) -> Array:
    """`log(1 + x)`, accurate near zero."""
    return ops.log1p(inexact("log1p", x))


def sin(x: ArrayLike, /) -> Array:
    """The sine."""
    return ops.sin(inexact("sin", x))


def cos(x: ArrayLike, /) -> Array:
    """The cosine."""
    return ops.cos(inexact("cos", x))


def tan(x: ArrayLike, /) -> Array:
    """The tangent."""
    return ops.tan(inexact("tan", x))


def arcsin(x: ArrayLike, /) -> Array:
    """The inverse sine."""
    return ops.asin(inexact("arcsin", x))


def arccos(x: ArrayLike, /) -> Array:
    """The inverse cosine."""
    return ops.acos(inexact("arccos", x))


def arctan(x: ArrayLike, /) -> Array:
    """The inverse tangent."""
    return ops.atan(inexact("arctan", x))


def sinh(x: ArrayLike, /) -> Array:
    """The hyperbolic sine."""
    return ops.sinh(inexact("sinh", x))


def cosh(x: ArrayLike, /) -> Array:
    """The hyperbolic cosine."""
    return ops.cosh(inexact("cosh", x))


def tanh(x: ArrayLike, /) -> Array:
    """The hyperbolic tangent."""
    return ops.tanh(inexact("tanh", x))


def arcsinh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic sine."""
    return ops.asinh(inexact("arcsinh", x))


def arccosh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic cosine."""
    return ops.acosh(inexact("arccosh", x))


def arctanh(x: ArrayLike, /) -> Array:
    """The inverse hyperbolic tangent."""
    return ops.atanh(inexact("arctanh", x))


def reciprocal(x: ArrayLike, /) -> Array:
    """`1 / x`."""
    return ops.reciprocal(inexact("reciprocal", x))


def log2(x: ArrayLike, /) -> Array:
    """The logarithm to base 2."""
    natural = ops.log(inexact("log2", x))
    return ops.div(natural, ops.constant(natural, math.log(2)))


def log10(x: ArrayLike, /) -> Array:
    """The logarithm to base 10."""
    natural = ops.log(inexact("log10", x))
    return ops.div(natural, ops.constant(natural, math.log(10)))


def exp2(x: ArrayLike, /) -> Array:
    """`2 ** x`."""
    exponent = inexact("exp2", x)
    return ops.pow(ops.constant(exponent, 2), exponent)


def negative(x: ArrayLike, /) -> Array:
    """`-x`."""
    return ops.neg(operand("negative", x))


def positive(x: ArrayLike, /) -> Array:
    """`+x`."""
    return operand("positive", x)


def absolute(x: ArrayLike, /) -> Array:
    """The magnitude."""
    array = operand("absolute", x)
    return array if dtypes.kind(array.dtype) in "bu" else ops.abs(array)


def sign(x: ArrayLike, /) -> Array:
    """-1, 0 or 1, or `x / abs(x)` for a complex number."""
    return ops.sign(operand("sign", x))


def square(x: ArrayLike, /) -> Array:
    """`x * x`."""
    return ops.square(*promote("square", x, adjust=to_number))


def floor(x: ArrayLike, /) -> Array:
    """Rounds down."""
    array = operand("floor", x)
    return ops.floor(array) if dtypes.is_inexact(array.dtype) else array


def ceil(x: ArrayLike, /) -> Array:
    """Rounds up."""
    array = operand("ceil", x)
    return ops.ceil(array) if dtypes.is_inexact(array.dtype) else array


def round(a: ArrayLike, decimals: int = 0, out: None = None) -> Array:
    """Rounds to a number of decimals, with ties going to the even neighbour."""
    refuse_out("round", out)
    x = operand("round", a)
    if dtypes.kind(x.dtype) == "c":
        return ops.make_complex(round(ops.real(x), decimals), round(ops.imag(x), decimals))
    if not dtypes.is_inexact(x.dtype):
        if decimals < 0:
            raise NotImplementedError(
                "Integers cannot be rounded to a negative number of decimals."
            )
        return x
    if decimals == 0:
        return ops.round(x, ops.RoundingMethod.TO_NEAREST_EVEN)
    wide = ops.convert(x, dtypes.accumulator(x.dtype), x.weak_type)
    scale = ops.constant(wide, 10.0**decimals)
    return ops.convert_like(ops.div(round(ops.mul(wide, scale)), scale), x)


def real(x: ArrayLike, /) -> Array:
    """The real part."""
    return ops.real_part(operand("real", x))


def imag(x: ArrayLike, /) -> Array:
    """The imaginary part."""
    array = operand("imag", x)
    return ops.imag(array) if dtypes.kind(array.dtype) == "c" else ops.filled(array.aval, 0)


def conjugate(x: ArrayLike, /) -> Array:
    """The complex conjugate."""
    array = operand("conjugate", x)
    return ops.conj(array) if dtypes.kind(array.dtype) == "c" else array


def isnan(x: ArrayLike, /) -> Array:
    """Whether each element is NaN."""
    array = operand("isnan", x)
    return ops.ne(array, array)


def isinf(x: ArrayLike, /) -> Array:
    """Whether each element is infinite."""
    array = operand("isinf", x)
    if dtypes.kind(array.dtype) == "c":
        return ops.bitwise_or(isinf(ops.real(array)), isinf(ops.imag(array)))
    return ops.bitwise_not(ops.bitwise_or(isfinite(array), isnan(array)))


def isfinite(x: ArrayLike, /) -> Array:
    """Whether each element is neither infinite nor NaN."""
    array = operand("isfinite", x)
    if dtypes.kind(array.dtype) == "c":
        return ops.bitwise_and(isfinite(ops.real(array)), isfinite(ops.imag(array)))
    return ops.is_finite(array) if dtypes.is_inexact(array.dtype) else ops.full(array.shape, True)


def add(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 + x2`."""
    x, y = elementwise("add", x1, x2)
    return ops.bitwise_or(x, y) if x.dtype == dtypes.bool_ else ops.add(x, y)


def subtract(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 - x2`."""
    return ops.sub(*elementwise("subtract", x1, x2))


def multiply(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 * x2`."""
    x, y = elementwise("multiply", x1, x2)
    return ops.bitwise_and(x, y) if x.dtype == dtypes.bool_ else ops.mul(x, y)


def true_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 / x2`, which is floating also for integers."""
    return ops.div(*elementwise("true_divide", x1, x2, adjust=dtypes.to_inexact))


@composite
def _divmod(x: Array, y: Array) -> tuple[Array, Array]:
    rest, zero = ops.rem(x, y), ops.constant(x, 0)
    # `rem` goes with a quotient that is rounded towards zero, and Python's is rounded down.
    is_off = ops.bitwise_and(ops.ne(rest, zero), ops.ne(ops.lt(rest, zero), ops.lt(y, zero)))
    modulus = _select(is_off, ops.add(rest, y), rest)
    if dtypes.is_integer(x.dtype):
        quotient = ops.sub(ops.div(x, y), ops.convert_like(is_off, x))
        return _select(_is(y, 0), zero, quotient), _select(_is(y, 0), zero, modulus)
    quotient = ops.round(ops.sub(ops.div(ops.sub(x, rest), y), ops.convert_like(is_off, x)))
    return _select(_is(y, 0), ops.stop_gradient(ops.div(x, y)), quotient), modulus


def divmod(x1: ArrayLike, x2: ArrayLike, /) -> tuple[Array, Array]:
    """`floor_divide` and `remainder` together."""
    return _divmod(*elementwise("divmod", x1, x2, adjust=to_number))


def floor_divide(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 // x2`. An integer divided by zero gives zero."""
    return _divmod(*elementwise("floor_divide", x1, x2, adjust=to_number))[0]


def remainder(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 % x2`, which has the sign of `x2`. An integer modulo zero gives zero."""
    return _divmod(*elementwise("remainder", x1, x2, adjust=to_number))[1]


@composite
def _integer_power(x: Array, y: Array) -> Array:
    """By squaring. A negative power is the true one, rounded towards zero."""
    one, zero = ops.constant(x, 1), ops.constant(x, 0)
    result, square, exponent = one, x, y
    for _ in range(dtypes.bits(x.dtype)):
        result = _select(_is(ops.bitwise_and(exponent, one), 1), ops.mul(result, square), result)
        square, exponent = ops.mul(square, square), ops.shift_right_logical(exponent, one)
    return _select(ops.bitwise_and(ops.lt(y, zero), ops.ne(absolute(x), one)), zero, result)


def power(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ** x2`. A Python integer as the exponent means repeated multiplication."""
    if isinstance(x2, int | np.integer):
        return ops.integer_pow(promote("power", x1, adjust=to_number)[0], operator.index(x2))
    x, y = elementwise("power", x1, x2, adjust=to_number)
    return _integer_power(x, y) if dtypes.is_integer(x.dtype) else ops.pow(x, y)


def maximum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The larger of each pair. NaN wins."""
    return ops.max(*elementwise("maximum", x1, x2))


def minimum(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The smaller of each pair. NaN wins."""
    return ops.min(*elementwise("minimum", x1, x2))


def clip(arr: ArrayLike, /, min: ArrayLike | None = None, max: ArrayLike | None = None) -> Array:
    """Raises elements to `min`, and then lowers them to `max`."""
    x = operand("clip", arr)
    x = x if min is None else maximum(min, x)
    return x if max is None else minimum(max, x)


def arctan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The angle of the point whose abscissa is `x2` and whose ordinate is `x1`."""
    return ops.atan2(*elementwise("arctan2", x1, x2, adjust=dtypes.to_inexact))


def _gap(x: Array, y: Array) -> Array:
    """`x - y`, which is zero also for equal infinities."""
    both_infinite = ops.bitwise_and(ops.eq(x, y), ops.bitwise_not(ops.is_finite(x)))
    return _select(both_infinite, ops.constant(x, 0), ops.sub(x, y))


@custom_jvp
def _logaddexp(x: Array, y: Array) -> Array:
    return ops.add(ops.max(x, y), ops.log1p(ops.exp(ops.neg(ops.abs(_gap(x, y))))))


_logaddexp.defjvps(
    lambda t, _, x, y: ops.mul(t, ops.logistic(_gap(x, y))),
    lambda t, _, x, y: ops.mul(t, ops.logistic(_gap(y, x))),
)


def logaddexp(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`log(exp(x1) + exp(x2))` for real numbers, without overflow."""
    return _logaddexp(*elementwise("logaddexp", x1, x2, adjust=dtypes.to_inexact))


def _equal_elements(x: Array, y: Array) -> Array:
    if not isinstance(x.dtype, dtypes.ExtendedDType):
        return ops.eq(x, y)
    shape = shapes.broadcast_shapes(x.shape, y.shape)
    same = ops.eq(*[ops.to_physical(ops.stretch(array, shape)) for array in (x, y)])
    return ops.reduce_and(same, range(len(shape), same.ndim))


def equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 == x2`."""
    return _equal_elements(*elementwise("equal", x1, x2))


def not_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 != x2`."""
    return ops.bitwise_not(_equal_elements(*elementwise("not_equal", x1, x2)))


def less(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 < x2`."""
    return ops.lt(*elementwise("less", x1, x2))


def less_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 <= x2`."""
    return ops.le(*elementwise("less_equal", x1, x2))


def greater(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 > x2`."""
    return ops.gt(*elementwise("greater", x1, x2))


def greater_equal(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >= x2`."""
    return ops.ge(*elementwise("greater_equal", x1, x2))


def bitwise_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 & x2`."""
    return ops.bitwise_and(*elementwise("bitwise_and", x1, x2))


def bitwise_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 | x2`."""
    return ops.bitwise_or(*elementwise("bitwise_or", x1, x2))


def bitwise_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 ^ x2`."""
    return ops.bitwise_xor(*elementwise("bitwise_xor", x1, x2))


def invert(x: ArrayLike, /) -> Array:
    """`~x`."""
    return ops.bitwise_not(operand("invert", x))


def left_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 << x2`."""
    return ops.shift_left(*elementwise("left_shift", x1, x2, adjust=to_number))


def right_shift(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """`x1 >> x2`, which keeps the sign of a signed integer."""
    x, y = elementwise("right_shift", x1, x2, adjust=to_number)
    return (ops.shift_right_logical if dtypes.kind(x.dtype) == "u" else ops.shift_right_arithmetic)(
        x, y
    )


def _truths(function: str, *values: ArrayLike) -> Any:
    return same_rank(function, [ops.convert(operand(function, x), dtypes.bool_) for x in values])


def logical_and(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether both are true."""
    return ops.bitwise_and(*_truths("logical_and", x1, x2))


def logical_or(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether either is true."""
    return ops.bitwise_or(*_truths("logical_or", x1, x2))


def logical_xor(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Whether exactly one is true."""
    return ops.bitwise_xor(*_truths("logical_xor", x1, x2))


def logical_not(x: ArrayLike, /) -> Array:
    """Whether each element is false."""
    return ops.bitwise_not(*_truths("logical_not", x))


def isclose(
    a: ArrayLike, b: ArrayLike, rtol: float = 1e-05, atol: float = 1e-08, equal_nan: bool = False
) -> Array:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`. An infinity is close only to itself."""
    x, y = elementwise("isclose", a, b, adjust=dtypes.to_inexact)
    within = less_equal(ops.abs(ops.sub(x, y)), add(atol, multiply(rtol, ops.abs(y))))
    close = ops.bitwise_or(ops.bitwise_and(within, isfinite(y)), ops.eq(x, y))
    return ops.bitwise_or(close, ops.bitwise_and(isnan(x), isnan(y))) if equal_nan else close
