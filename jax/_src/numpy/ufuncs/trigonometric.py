"""Trigonometric and hyperbolic functions, and their kin."""

from __future__ import annotations

import math

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy.operands import elementwise, inexact, refuse_complex, strong, widened
from jax._src.numpy.ufuncs.selection import choose
from jax._src.numpy.ufuncs.shortcuts import like_numpy
from jax._src.ops import special
from jax._src.types import dtypes


@like_numpy
def sin(x: ArrayLike, /) -> Array:
    """The sine."""
    return ops.sin(inexact("sin", x))


@like_numpy
def cos(x: ArrayLike, /) -> Array:
    """The cosine."""
    return ops.cos(inexact("cos", x))


@like_numpy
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


def arctan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """The angle of the point whose abscissa is `x2` and whose ordinate is `x1`."""
    return ops.atan2(*elementwise("arctan2", x1, x2, adjust=dtypes.to_inexact))


def sinh(x: ArrayLike, /) -> Array:
    """The hyperbolic sine."""
    return ops.sinh(inexact("sinh", x))


def cosh(x: ArrayLike, /) -> Array:
    """The hyperbolic cosine."""
    return ops.cosh(inexact("cosh", x))


@like_numpy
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


def _times(factor: float, x: Array) -> Array:
    wide = widened(x)
    return ops.convert(ops.mul(wide, ops.constant(wide, factor)), x.dtype)


def deg2rad(x: ArrayLike, /) -> Array:
    """Converts degrees to radians."""
    return _times(math.pi / 180, inexact("deg2rad", x))


def rad2deg(x: ArrayLike, /) -> Array:
    """Converts radians to degrees."""
    return _times(180 / math.pi, inexact("rad2deg", x))


@composite
def _sinc(x: Array) -> Array:
    """Near zero, where the derivatives of the quotient cancel, it is summed as a series."""
    wide = widened(x)
    angle = _times(math.pi, wide)
    size = ops.abs(ops.stop_gradient(angle))
    is_near = ops.lt(size, ops.constant(size, 1))
    square, far = ops.square(choose(is_near, angle, 0)), choose(is_near, 1, angle)
    series = ops.constant(angle, 0)
    for k in reversed(range(11 if dtypes.bits(size.dtype) == 64 else 7)):
        term = ops.constant(angle, (-1) ** k / math.factorial(2 * k + 1))
        series = ops.add(ops.mul(series, square), term)
    if dtypes.kind(x.dtype) == "c":
        # Along the real axis the sine stays bounded, so the limit is zero.
        real, imaginary = ops.real(wide), ops.imag(wide)
        is_endless = ops.eq(ops.abs(real), ops.constant(real, np.inf))
        vanishes = ops.bitwise_and(is_endless, ops.is_finite(imaginary))
        far = choose(vanishes, 1, far)
        sine = choose(vanishes, 0, ops.sin(far))
    else:
        sine = ops.sinpi(choose(ops.eq(size, ops.constant(size, np.inf)), 0, wide))
    return ops.convert(choose(is_near, series, ops.div(sine, far)), x.dtype)


def sinc(x: ArrayLike, /) -> Array:
    """`sin(pi * x) / (pi * x)`, with its limits at zero and at infinity."""
    return _sinc(inexact("sinc", x))


def i0(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and order zero."""
    array = inexact("i0", x)
    refuse_complex("i0", array)
    return special.modified_bessel.i0.bind(strong(array))
