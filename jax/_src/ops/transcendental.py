"""Elementwise roots, exponentials, and trigonometric and error functions.

Derivatives are written to keep their relative accuracy where a function saturates.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike, as_array
from jax._src.ops.arithmetic import add, div, mul, neg, square, sub
from jax._src.ops.creation import constant
from jax._src.ops.families import FLOAT, INEXACT, Elementwise
from jax._src.stablehlo.builder import Builder, Value
from jax._src.types import dtypes


class Transcendental(Elementwise):
    """XLA lacks some of these for narrow floats, and rounds each inner step of others."""

    def emit(self, out: Builder, *operands: Value) -> Value:
        assert self.hlo is not None
        dtype = out.result_type.dtype
        wide = [out.convert(x, dtypes.accumulator(dtype)) for x in operands]
        return out.convert(out.op(self.hlo, *wide, type=wide[0].type), dtype)


def _times(factor: float, x: Array) -> Array:
    return mul(constant(x, factor), x)


def _plus(term: float, x: Array) -> Array:
    return add(constant(x, term), x)


def _one_minus_square(x: Array) -> Array:
    return mul(_plus(1, x), _plus(1, neg(x)))


def _logistic_slope(x: Array) -> Array:
    """`logistic(x) * logistic(-x)`. It is even, so the side on which `exp` is small will do."""
    left = ops.lt(ops.real_part(x), constant(ops.real_part(x), 0))
    small = exp(ops.select(left, x, neg(x)))
    return div(small, square(_plus(1, small)))


def _bell(x: Array) -> Array:
    return _times(2 / math.sqrt(math.pi), exp(neg(square(x))))


def _from_scipy(name: str) -> Callable[[np.ndarray], np.ndarray]:
    def kernel(x: np.ndarray) -> np.ndarray:
        import scipy.special  # Slow to import, and most programs never need it.

        return getattr(scipy.special, name)(x)

    return kernel


def sqrt(x: ArrayLike) -> Array:
    """The elementwise square root."""
    return sqrt_p.bind(x)


sqrt_p = Transcendental(
    "sqrt", INEXACT, np.sqrt, "stablehlo.sqrt", lambda t, y, x: mul(t, div(constant(y, 0.5), y))
)


def rsqrt(x: ArrayLike) -> Array:
    """Elementwise `1 / sqrt(x)`."""
    return rsqrt_p.bind(x)


rsqrt_p = Transcendental(
    "rsqrt",
    INEXACT,
    lambda x: 1 / np.sqrt(x),
    "stablehlo.rsqrt",
    lambda t, y, x: mul(t, _times(-0.5, div(y, x))),
)


def cbrt(x: ArrayLike) -> Array:
    """The elementwise cube root."""
    return cbrt_p.bind(x)


cbrt_p = Transcendental(
    "cbrt", FLOAT, np.cbrt, "stablehlo.cbrt", lambda t, y, x: div(t, _times(3, square(y)))
)


def exp(x: ArrayLike) -> Array:
    """The elementwise exponential."""
    return exp_p.bind(x)


exp_p = Transcendental("exp", INEXACT, np.exp, "stablehlo.exponential", lambda t, y, x: mul(t, y))


def expm1(x: ArrayLike) -> Array:
    """Elementwise `exp(x) - 1`, accurate near zero."""
    return expm1_p.bind(x)


expm1_p = Transcendental(
    "expm1", INEXACT, np.expm1, "stablehlo.exponential_minus_one", lambda t, y, x: mul(t, exp(x))
)


def log(x: ArrayLike) -> Array:
    """The elementwise natural logarithm."""
    return log_p.bind(x)


log_p = Transcendental("log", INEXACT, np.log, "stablehlo.log", lambda t, y, x: div(t, x))


def log1p(x: ArrayLike) -> Array:
    """Elementwise `log(1 + x)`, accurate near zero."""
    return log1p_p.bind(x)


log1p_p = Transcendental(
    "log1p", INEXACT, np.log1p, "stablehlo.log_plus_one", lambda t, y, x: div(t, _plus(1, x))
)


def sin(x: ArrayLike) -> Array:
    """The elementwise sine."""
    return sin_p.bind(x)


sin_p = Transcendental("sin", INEXACT, np.sin, "stablehlo.sine", lambda t, y, x: mul(t, cos(x)))


def cos(x: ArrayLike) -> Array:
    """The elementwise cosine."""
    return cos_p.bind(x)


cos_p = Transcendental(
    "cos", INEXACT, np.cos, "stablehlo.cosine", lambda t, y, x: mul(t, neg(sin(x)))
)


def tan(x: ArrayLike) -> Array:
    """The elementwise tangent."""
    return tan_p.bind(x)


tan_p = Transcendental(
    "tan", INEXACT, np.tan, "stablehlo.tan", lambda t, y, x: mul(t, _plus(1, square(y)))
)


def asin(x: ArrayLike) -> Array:
    """The elementwise inverse sine."""
    return asin_p.bind(x)


asin_p = Transcendental(
    "asin", INEXACT, np.arcsin, "chlo.asin", lambda t, y, x: mul(t, rsqrt(_one_minus_square(x)))
)


def acos(x: ArrayLike) -> Array:
    """The elementwise inverse cosine."""
    return acos_p.bind(x)


acos_p = Transcendental(
    "acos",
    INEXACT,
    np.arccos,
    "chlo.acos",
    lambda t, y, x: mul(t, neg(rsqrt(_one_minus_square(x)))),
)


def atan(x: ArrayLike) -> Array:
    """The elementwise inverse tangent."""
    return atan_p.bind(x)


atan_p = Transcendental(
    "atan", INEXACT, np.arctan, "chlo.atan", lambda t, y, x: div(t, _plus(1, square(x)))
)


def sinh(x: ArrayLike) -> Array:
    """The elementwise hyperbolic sine."""
    return sinh_p.bind(x)


sinh_p = Transcendental("sinh", INEXACT, np.sinh, "chlo.sinh", lambda t, y, x: mul(t, cosh(x)))


def cosh(x: ArrayLike) -> Array:
    """The elementwise hyperbolic cosine."""
    return cosh_p.bind(x)


cosh_p = Transcendental("cosh", INEXACT, np.cosh, "chlo.cosh", lambda t, y, x: mul(t, sinh(x)))


def tanh(x: ArrayLike) -> Array:
    """The elementwise hyperbolic tangent."""
    return tanh_p.bind(x)


tanh_p = Transcendental(
    "tanh",
    INEXACT,
    np.tanh,
    "stablehlo.tanh",
    lambda t, y, x: mul(t, _times(4, _logistic_slope(_times(2, x)))),
)


def asinh(x: ArrayLike) -> Array:
    """The elementwise inverse hyperbolic sine."""
    return asinh_p.bind(x)


asinh_p = Transcendental(
    "asinh", INEXACT, np.arcsinh, "chlo.asinh", lambda t, y, x: mul(t, rsqrt(_plus(1, square(x))))
)


def acosh(x: ArrayLike) -> Array:
    """The elementwise inverse hyperbolic cosine."""
    return acosh_p.bind(x)


acosh_p = Transcendental(
    "acosh",
    INEXACT,
    np.arccosh,
    "chlo.acosh",
    lambda t, y, x: mul(t, mul(rsqrt(_plus(-1, x)), rsqrt(_plus(1, x)))),
)


def atanh(x: ArrayLike) -> Array:
    """The elementwise inverse hyperbolic tangent."""
    return atanh_p.bind(x)


atanh_p = Transcendental(
    "atanh", INEXACT, np.arctanh, "chlo.atanh", lambda t, y, x: div(t, _one_minus_square(x))
)


def erf(x: ArrayLike) -> Array:
    """The elementwise error function."""
    return erf_p.bind(x)


erf_p = Transcendental(
    "erf", FLOAT, _from_scipy("erf"), "chlo.erf", lambda t, y, x: mul(t, _bell(x))
)


def erfc(x: ArrayLike) -> Array:
    """Elementwise `1 - erf(x)`, accurate in the right tail."""
    return erfc_p.bind(x)


erfc_p = Transcendental(
    "erfc", FLOAT, _from_scipy("erfc"), "chlo.erfc", lambda t, y, x: mul(t, neg(_bell(x)))
)


def erf_inv(x: ArrayLike) -> Array:
    """The elementwise inverse of `erf`."""
    return erf_inv_p.bind(x)


erf_inv_p = Transcendental(
    "erf_inv", FLOAT, _from_scipy("erfinv"), "chlo.erf_inv", lambda t, y, x: div(t, _bell(y))
)


def logistic(x: ArrayLike) -> Array:
    """Elementwise `1 / (1 + exp(-x))`."""
    return logistic_p.bind(x)


logistic_p = Transcendental(
    "logistic",
    INEXACT,
    lambda x: 1 / (1 + np.exp(-x)),
    "stablehlo.logistic",
    lambda t, y, x: mul(t, _logistic_slope(x)),
)


def atan2(x: ArrayLike, y: ArrayLike) -> Array:
    """The angle of the point whose abscissa is `y` and whose ordinate is `x`."""
    return atan2_p.bind(x, y)


atan2_p = Transcendental(
    "atan2",
    FLOAT,
    np.arctan2,
    "stablehlo.atan2",
    lambda t, _, x, y: mul(t, div(y, add(square(x), square(y)))),
    lambda t, _, x, y: mul(t, div(neg(x), add(square(x), square(y)))),
)


def pow(x: ArrayLike, y: ArrayLike) -> Array:
    """Elementwise `x ** y`, for an inexact `x`. `y` has the same dtype, or is an integer."""
    x, y = as_array(x), as_array(y)
    if dtypes.is_inexact(x.dtype) and dtypes.is_integer(y.dtype):
        y = ops.convert(y, x.dtype, True)
    return pow_p.bind(x, y)


def _base_partial(tangent: Array, result: Array, x: Array, y: Array) -> Array:
    # x ** 0 is constant, also at x = 0, where x ** -1 is not finite.
    at_origin = ops.bitwise_and(ops.eq(x, constant(x, 0)), ops.eq(y, constant(y, 0)))
    base = ops.select(at_origin, ops.full_like(result, 1), ops.stretch(x, result.shape))
    return mul(tangent, mul(y, pow(base, sub(y, constant(y, 1)))))


def _exponent_partial(tangent: Array, result: Array, x: Array, y: Array) -> Array:
    base = ops.select(ops.eq(x, constant(x, 0)), ops.full_like(x, 1), x)
    return mul(tangent, mul(log(base), result))


pow_p = Transcendental(
    "pow", INEXACT, np.power, "stablehlo.power", _base_partial, _exponent_partial
)
