"""The error function off the real axis: Faddeeva's, Dawson's and Fresnel's functions."""

from __future__ import annotations

import math

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import inexact
from jax._src.ops.special import dual, elementary, fits
from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import cospi, sinpi
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import INF, PI, first_of, is_odd, polynomial, signed, when
from jax._src.scipy.special.evaluation import evaluate_strong
from jax._src.types import dtypes

_NODES = 12
_SPACING = math.sqrt(PI / _NODES)


def wofz(z: ArrayLike) -> Array:
    """Faddeeva's function, `exp(-z ** 2) * erfc(-1j * z)`. The result is complex."""
    x = inexact("wofz", z)
    x = ops.convert(x, np.result_type(dtypes.accumulator(x.dtype), np.complex64))
    return evaluate_strong("wofz", _faddeeva, x, complex=_faddeeva)


def _upper_faddeeva(z: Real) -> Real:
    """The trapezoidal rules of Al Azah and Chandler-Wilde (2021), for the upper half plane."""
    x, y = np.abs(np.real(dual.plain(z))), np.imag(dual.plain(z))
    # Of the two grids, take the one whose nodes keep away from `z`.
    on_integers = (y < x) & (np.abs(x / _SPACING - np.rint(x / _SPACING)) >= 0.25)
    total = 0.0
    for k in range(_NODES):
        whole, half = k * _SPACING, (k + 0.5) * _SPACING
        node = np.where(on_integers, whole, half)
        weight = np.where(
            on_integers, math.exp(-whole * whole) if k else 0.5, math.exp(-half * half)
        )
        total = total + weight / ((z - node) * (z + node))
    residue = 2 * np.exp(-z * z) / (1 + signed(on_integers, np.exp(z * (-2j * PI / _SPACING))))
    value = z * total * (2j * _SPACING / PI) + np.where(
        (y < PI / _SPACING) & (x < 28), residue, 0.0
    )
    return first_of((x + y == INF, 0.0), (x + y > 1e8, (1j / math.sqrt(PI)) / z), otherwise=value)


@formula(scipy="wofz")
def _faddeeva(z: Real) -> Real:
    is_below = np.imag(dual.plain(z)) < 0
    value = _upper_faddeeva(signed(is_below, z))
    return when(is_below, lambda: 2 * np.exp(-z * z) - value, value)


def erfcx(x: ArrayLike) -> Array:
    """`exp(x ** 2) * erfc(x)`, which neither factor's range limits. `x` may be complex."""
    return evaluate_strong("erfcx", elementary.erfcx, x, complex=_complex_erfcx)


@formula(scipy="erfcx")
def _complex_erfcx(z: Real) -> Real:
    return _faddeeva(1j * z)


def dawsn(x: ArrayLike) -> Array:
    """Dawson's integral: `exp(-x ** 2)` times the integral of `exp(t ** 2)` from 0 to `x`."""
    return evaluate_strong("dawsn", _dawson, x)


@formula(single=True, fitted=True, scipy="dawsn")
def _dawson(x: Real) -> Real:
    inverse = 1 / x
    far = inverse * fits.DAWSON_FAR(inverse * inverse)
    return np.where(np.abs(x) < 7, x * fits.DAWSON_NEAR(x * x), far)


def fresnel(x: ArrayLike) -> tuple[Array, Array]:
    """The integrals of `sin(pi t ** 2 / 2)` and of `cos(pi t ** 2 / 2)` from 0 to a real `x`."""
    return (
        evaluate_strong("fresnel", _fresnel_sine, x),
        evaluate_strong("fresnel", _fresnel_cosine, x),
    )


def _half_square(x: Real) -> Real:
    """`x ** 2 / 2` modulo 2, without the rounding error of a large square."""
    whole = np.rint(x)
    cross = whole * (x - whole)
    return (
        np.where(is_odd(whole), 0.5, 0.0)
        + (cross - 2 * np.rint(0.5 * cross))
        + (x - whole) ** 2 / 2
    )


def _fresnel(x: Real, is_sine: bool) -> Real:
    powers = range(is_sine, 24, 2)
    series = [(-1) ** (n // 2) * (PI / 2) ** n / (math.factorial(n) * (2 * n + 1)) for n in powers]
    square, size = x * x, np.abs(x)
    near = (x * square if is_sine else x) * polynomial(square * square, series)
    phase = _half_square(size)
    tail = (cospi(phase) + 1j * sinpi(phase)) * _faddeeva(size * ((0.5 + 0.5j) * math.sqrt(PI)))
    far = 0.5 - np.where(size == INF, 0.0, (np.imag if is_sine else np.real)((0.5 + 0.5j) * tail))
    return np.where(size < 1, near, signed(x < 0, far))


@formula()
def _fresnel_sine(x: Real) -> Real:
    return _fresnel(x, is_sine=True)


@formula()
def _fresnel_cosine(x: Real) -> Real:
    return _fresnel(x, is_sine=False)


_fresnel_sine.define_derivatives(lambda x: sinpi(_half_square(x)))
_fresnel_cosine.define_derivatives(lambda x: cospi(_half_square(x)))
