"""Elementwise circular and hyperbolic functions, and their inverses.

Derivatives are written to keep their relative accuracy where a function saturates.
"""

from __future__ import annotations

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.ops.arithmetic import add, div, mul, neg, plus, square, sub, times
from jax._src.ops.creation import constant
from jax._src.ops.families import INEXACT, Composed
from jax._src.ops.transcendental import Accuracy, Transcendental, WithFloat32Kernel, rsqrt
from jax._src.types import dtypes


def sin(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise sine."""
    return sin_p.apply(x, accuracy)


sin_p = WithFloat32Kernel("sin", INEXACT, np.sin, "sine", lambda t, y, x: mul(t, cos(x)))


def cos(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise cosine."""
    return cos_p.apply(x, accuracy)


cos_p = WithFloat32Kernel("cos", INEXACT, np.cos, "cosine", lambda t, y, x: mul(t, neg(sin(x))))


def tan(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise tangent."""
    return tan_p.apply(x, accuracy)


tan_p = Transcendental("tan", INEXACT, np.tan, "tan", lambda t, y, x: mul(t, plus(1, square(y))))


def asin(x: ArrayLike) -> Array:
    """The elementwise inverse sine."""
    return asin_p.bind(x)


asin_p = WithFloat32Kernel(
    "asin", INEXACT, np.arcsin, "asin", lambda t, y, x: mul(t, rsqrt(ops.one_minus_square(x)))
)


def acos(x: ArrayLike) -> Array:
    """The elementwise inverse cosine."""
    return acos_p.bind(x)


acos_p = WithFloat32Kernel(
    "acos",
    INEXACT,
    np.arccos,
    "acos",
    lambda t, y, x: mul(t, neg(rsqrt(ops.one_minus_square(x)))),
)


def atan(x: ArrayLike) -> Array:
    """The elementwise inverse tangent."""
    return atan_p.bind(x)


atan_p = Transcendental(
    "atan",
    INEXACT,
    np.arctan,
    "atan",
    lambda t, y, x: mul(t, angle_derivative_p.bind(constant(x, 1), x)),
)


def sinh(x: ArrayLike) -> Array:
    """The elementwise hyperbolic sine."""
    return sinh_p.bind(x)


sinh_p = Transcendental("sinh", INEXACT, np.sinh, "sinh", lambda t, y, x: mul(t, cosh(x)))


def cosh(x: ArrayLike) -> Array:
    """The elementwise hyperbolic cosine."""
    return cosh_p.bind(x)


cosh_p = Transcendental("cosh", INEXACT, np.cosh, "cosh", lambda t, y, x: mul(t, sinh(x)))


def tanh(x: ArrayLike, *, accuracy: Accuracy = None) -> Array:
    """The elementwise hyperbolic tangent."""
    return tanh_p.apply(x, accuracy)


tanh_p = WithFloat32Kernel(
    "tanh",
    INEXACT,
    np.tanh,
    "tanh",
    lambda t, y, x: mul(t, sech_squared(x)),
)


def sech_squared(x: Array) -> Array:
    """The derivative of `tanh`. As a primitive, it has accurate derivatives near zero too."""
    return sech_squared_p.bind(x)


def _sech_squared(x: Array) -> Array:
    # It is even, so the side on which `exp` is small will do.
    left = ops.lt(ops.real_part(x), constant(ops.real_part(x), 0))
    small = ops.exp(times(2, ops.select(left, x, neg(x))))
    return div(times(4, small), square(plus(1, small)))


sech_squared_p = Composed(
    "sech_squared", INEXACT, _sech_squared, lambda t, y, x: mul(t, times(-2, mul(y, tanh(x))))
)


def _shrunk(x: Array, y: Array) -> tuple[Array, Array, Array]:
    """Both times a power of two, and that power, so that their squares stay in range."""
    size = ops.stop_gradient(ops.max(ops.abs(x), ops.abs(y)))
    reach = dtypes.finfo(size.dtype).maxexp
    limit, factor = 2.0 ** (reach // 3), 2.0 ** (reach * 9 // 16)
    scale = ops.full_like(size, 1)
    scale = ops.select(ops.lt(size, constant(size, 1 / limit)), ops.full_like(size, factor), scale)
    scale = ops.select(ops.gt(size, constant(size, limit)), ops.full_like(size, 1 / factor), scale)
    scale = ops.convert_like(scale, x)
    return mul(x, scale), mul(y, scale), scale


def _asinh_derivative(x: Array) -> Array:
    x, one, scale = _shrunk(x, constant(x, 1))
    return mul(rsqrt(add(square(x), square(one))), scale)


def _angle_derivative(x: Array, y: Array) -> Array:
    """`x / (x**2 + y**2)`."""
    x, y, scale = _shrunk(x, y)
    return mul(div(x, add(square(x), square(y))), scale)


def _angle_curvature(tangent: Array, result: Array, x: Array, y: Array) -> Array:
    other = angle_derivative_p.bind(y, x)
    return mul(tangent, mul(sub(other, result), add(other, result)))


# Its derivatives are products of derivatives, so they are in range wherever their values are.
angle_derivative_p: Composed = Composed(
    "angle_slope",
    INEXACT,
    _angle_derivative,
    _angle_curvature,
    lambda t, derivative, x, y: mul(t, times(-2, mul(derivative, angle_derivative_p.bind(y, x)))),
)


def asinh(x: ArrayLike) -> Array:
    """The elementwise inverse hyperbolic sine."""
    return asinh_p.bind(x)


asinh_p = Transcendental(
    "asinh", INEXACT, np.arcsinh, "asinh", lambda t, y, x: mul(t, _asinh_derivative(x))
)


def acosh(x: ArrayLike) -> Array:
    """The elementwise inverse hyperbolic cosine."""
    return acosh_p.bind(x)


acosh_p = Transcendental(
    "acosh",
    INEXACT,
    np.arccosh,
    "acosh",
    lambda t, y, x: mul(t, mul(rsqrt(plus(-1, x)), rsqrt(plus(1, x)))),
)


def atanh(x: ArrayLike) -> Array:
    """The elementwise inverse hyperbolic tangent."""
    return atanh_p.bind(x)


atanh_p = WithFloat32Kernel(
    "atanh", INEXACT, np.arctanh, "atanh", lambda t, y, x: div(t, ops.one_minus_square(x))
)


def atan2(x: ArrayLike, y: ArrayLike) -> Array:
    """The angle of the point whose abscissa is `y` and whose ordinate is `x`."""
    return atan2_p.bind(x, y)


def _atan2(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if x.dtype.kind != "c":
        return np.arctan2(x, y)
    return -1j * np.log((y + 1j * x) / np.sqrt(x * x + y * y))


atan2_p = Transcendental(
    "atan2",
    INEXACT,
    _atan2,
    "atan2",
    lambda t, _, x, y: mul(t, angle_derivative_p.bind(y, x)),
    lambda t, _, x, y: mul(t, neg(angle_derivative_p.bind(x, y))),
)
