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
    """Computes the sine of each element.

    Args:
        x: angles in radians. Integers are converted to floats.

    Returns:
        The sines, which for real angles lie between -1 and 1.

    Examples:
        >>> jnp.sin(jnp.deg2rad(jnp.array([0, 30, 90]))).round(3)
        Array([0. , 0.5, 1. ], dtype=float32)
    """
    return ops.sin(inexact("sin", x))


@like_numpy
def cos(x: ArrayLike, /) -> Array:
    """Computes the cosine of each element.

    Args:
        x: angles in radians. Integers are converted to floats.

    Returns:
        The cosines, which for real angles lie between -1 and 1.

    Examples:
        >>> jnp.cos(jnp.array([0, jnp.pi / 3, jnp.pi])).round(3)
        Array([ 1. ,  0.5, -1. ], dtype=float32)
    """
    return ops.cos(inexact("cos", x))


@like_numpy
def tan(x: ArrayLike, /) -> Array:
    """Computes the tangent of each element.

    Args:
        x: angles in radians. Integers are converted to floats.

    Returns:
        The tangents. Near an odd multiple of `pi / 2` they are large but finite in float32, since
        no float lies exactly there.

    Examples:
        >>> jnp.tan(jnp.array([0, jnp.pi / 4])).round(3)
        Array([0., 1.], dtype=float32)
    """
    return ops.tan(inexact("tan", x))


def arcsin(x: ArrayLike, /) -> Array:
    """Computes the inverse sine of each element. `jnp.asin` is the same function.

    Args:
        x: sines. A real one outside [-1, 1] gives NaN, and at both ends the derivative is infinite.

    Returns:
        Angles in radians, for real input from `-pi / 2` to `pi / 2`.

    Examples:
        >>> jnp.arcsin(jnp.array([0.0, 1.0, 2.0])).round(3)
        Array([0.   , 1.571,   nan], dtype=float32)
    """
    return ops.asin(inexact("arcsin", x))


def arccos(x: ArrayLike, /) -> Array:
    """Computes the inverse cosine of each element. `jnp.acos` is the same function.

    Rounding can push a computed cosine just past 1, so `clip` it first.

    Args:
        x: cosines. A real one outside [-1, 1] gives NaN, and at both ends the derivative is
            infinite.

    Returns:
        Angles in radians, for real input from 0 to `pi`.

    Examples:
        >>> jnp.arccos(jnp.array([1.0, 0.0, -1.0])).round(3)
        Array([0.   , 1.571, 3.142], dtype=float32)
    """
    return ops.acos(inexact("arccos", x))


def arctan(x: ArrayLike, /) -> Array:
    """Computes the inverse tangent of each element. `jnp.atan` is the same function.

    For the angle of a point in any quadrant, use `arctan2`.

    Args:
        x: tangents, which may be infinite.

    Returns:
        Angles in radians, for real input from `-pi / 2` to `pi / 2`.

    Examples:
        >>> jnp.arctan(jnp.array([0.0, 1.0, jnp.inf])).round(3)
        Array([0.   , 0.785, 1.571], dtype=float32)
    """
    return ops.atan(inexact("arctan", x))


def arctan2(x1: ArrayLike, x2: ArrayLike, /) -> Array:
    """Computes the angle between the positive x axis and each point `(x2, x1)`.

    `jnp.atan2` is the same function. At the origin, the gradient is NaN.

    Args:
        x1: the y coordinates, which come first.
        x2: the x coordinates, which broadcast with `x1`.

    Returns:
        Angles in radians, from `-pi` to `pi`.

    Examples:
        >>> y, x = jnp.array([1.0, 1.0, -1.0]), jnp.array([1.0, -1.0, -1.0])
        >>> jnp.rad2deg(jnp.arctan2(y, x)).round()
        Array([  45.,  135., -135.], dtype=float32)
    """
    return ops.atan2(*elementwise("arctan2", x1, x2, adjust=dtypes.to_inexact))


def sinh(x: ArrayLike, /) -> Array:
    """Computes the hyperbolic sine, `(exp(x) - exp(-x)) / 2`, of each element.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        The hyperbolic sines. In float32 they overflow beyond a magnitude of about 89.4.

    Examples:
        >>> jnp.sinh(jnp.array([-1.0, 0.0, 1.0])).round(3)
        Array([-1.175,  0.   ,  1.175], dtype=float32)
    """
    return ops.sinh(inexact("sinh", x))


def cosh(x: ArrayLike, /) -> Array:
    """Computes the hyperbolic cosine, `(exp(x) + exp(-x)) / 2`, of each element.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        The hyperbolic cosines, which for real input are at least 1.

    Examples:
        >>> jnp.cosh(jnp.array([-1.0, 0.0, 1.0])).round(3)
        Array([1.543, 1.   , 1.543], dtype=float32)
    """
    return ops.cosh(inexact("cosh", x))


@like_numpy
def tanh(x: ArrayLike, /) -> Array:
    """Computes the hyperbolic tangent, `sinh(x) / cosh(x)`, of each element.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        For real input, values between -1 and 1. Large arguments reach those limits, and do not
        overflow.

    Examples:
        >>> jnp.tanh(jnp.array([-1000.0, 0.0, 1.0])).round(3)
        Array([-1.   ,  0.   ,  0.762], dtype=float32)
    """
    return ops.tanh(inexact("tanh", x))


def arcsinh(x: ArrayLike, /) -> Array:
    """Computes the inverse hyperbolic sine of each element. `jnp.asinh` is the same function.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        Values that are close to `x` near zero, and grow like a logarithm with either sign.

    Examples:
        >>> jnp.arcsinh(jnp.array([-100.0, 0.0, 100.0])).round(3)
        Array([-5.298,  0.   ,  5.298], dtype=float32)
    """
    return ops.asinh(inexact("arcsinh", x))


def arccosh(x: ArrayLike, /) -> Array:
    """Computes the inverse hyperbolic cosine of each element. `jnp.acosh` is the same function.

    Args:
        x: real or complex numbers. A real one below 1 gives NaN.

    Returns:
        The solution `y` of `cosh(y) == x` whose real part is not negative.

    Examples:
        >>> jnp.arccosh(jnp.array([0.0, 1.0, 2.0])).round(3)
        Array([  nan, 0.   , 1.317], dtype=float32)
    """
    return ops.acosh(inexact("arccosh", x))


def arctanh(x: ArrayLike, /) -> Array:
    """Computes the inverse hyperbolic tangent of each element. `jnp.atanh` is the same function.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        The solution `y` of `tanh(y) == x`. It is infinite at -1 and 1, and NaN for real numbers
        beyond them.

    Examples:
        >>> jnp.arctanh(jnp.array([0.0, 0.5, 1.0])).round(3)
        Array([0.   , 0.549,   inf], dtype=float32)
    """
    return ops.atanh(inexact("arctanh", x))


def _times(factor: float, x: Array) -> Array:
    wide = widened(x)
    return ops.convert(ops.mul(wide, ops.constant(wide, factor)), x.dtype)


def deg2rad(x: ArrayLike, /) -> Array:
    """Converts angles from degrees to radians. `jnp.radians` is the same function.

    Args:
        x: angles in degrees.

    Returns:
        `x * pi / 180`, as floats.

    Examples:
        >>> jnp.deg2rad(jnp.array([90, 180])).round(3)
        Array([1.571, 3.142], dtype=float32)
    """
    return _times(math.pi / 180, inexact("deg2rad", x))


def rad2deg(x: ArrayLike, /) -> Array:
    """Converts angles from radians to degrees. `jnp.degrees` is the same function.

    Args:
        x: angles in radians.

    Returns:
        `x * 180 / pi`, as floats. They are not reduced to one turn.

    Examples:
        >>> jnp.rad2deg(jnp.array([jnp.pi / 2, 3 * jnp.pi])).round()
        Array([ 90., 540.], dtype=float32)
    """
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
    """Computes the normalized sinc function, `sin(pi * x) / (pi * x)`.

    Args:
        x: real or complex numbers. Integers are converted to floats.

    Returns:
        The values, with the limits 1 at zero and 0 at infinity. The derivatives are right at zero
        too.

    Examples:
        >>> jnp.sinc(jnp.array([0.0, 0.5])).round(3)
        Array([1.   , 0.637], dtype=float32)
    """
    return _sinc(inexact("sinc", x))


def i0(x: ArrayLike) -> Array:
    """Computes the modified Bessel function of the first kind and order zero, for real `x`."""
    array = inexact("i0", x)
    refuse_complex("i0", array)
    return special.modified_bessel.i0.bind(strong(array))
