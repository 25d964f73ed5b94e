"""Airy's functions, the solutions of `y'' = x y`."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special import fits
from jax._src.ops.special.double_double import product_error
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.elementary import cospi, sinpi, times_exp
from jax._src.ops.special.formula import Formula
from jax._src.ops.special.language import INF, NAN, PI, polynomial, when
from jax._src.scipy.special.evaluation import evaluate_strong

_AI_AT_ZERO, _AI_SLOPE_AT_ZERO = 0.3550280538878172, -0.2588194037928068

_FURTHEST = 1e15
"""Left of minus this, two floats no longer hold the phase to nine digits."""


def airy(z: ArrayLike) -> tuple[Array, Array, Array, Array]:
    """Airy's function Ai, its derivative, Bi and its derivative, for a real `z`.

    >>> [round(float(y), 4) for y in jax.scipy.special.airy(1.0)]
    [0.1353, -0.1591, 1.2074, 0.9324]
    """
    return _evaluate("airy", z, _ai, _ai_prime, _bi, _bi_prime)


def airye(z: ArrayLike) -> tuple[Array, Array, Array, Array]:
    """`airy` without the factors `exp(-+2/3 * z ** 1.5)` by which Ai falls and Bi rises.

    Left of zero, Bi has no such factor. That of Ai is complex there, which gives NaN.

    >>> [round(float(y), 4) for y in jax.scipy.special.airye(1000.0)]
    [0.0502, -1.5863, 0.1003, 3.1727]
    """
    return _evaluate("airye", z, _scaled_ai, _scaled_ai_prime, _scaled_bi, _scaled_bi_prime)


def _evaluate(name: str, z: ArrayLike, *formulas: Formula) -> tuple[Array, Array, Array, Array]:
    ai, ai_prime, bi, bi_prime = (evaluate_strong(name, each, z) for each in formulas)
    return ai, ai_prime, bi, bi_prime


def _exponent(size: Real) -> tuple[Real, Real]:
    """`2/3 * size ** 1.5`, and its rounding error, which a wave or an exponential magnifies."""
    exponent = size * np.sqrt(size) / 1.5
    x, rounded = plain(size), plain(exponent)
    root = np.sqrt(x)
    lost = 0.5 * root * ((x - root * root) - product_error(root, root)) + product_error(x, root)
    lost = lost + ((x * root - rounded) - 0.5 * rounded)
    return exponent, np.where(x <= _FURTHEST, lost / 1.5, 0.0)


def _taylor(start: int, is_prime: bool, count: int) -> Sequence[float]:
    """The coefficients of a series of DLMF 9.4.1, whose powers are `start + 3 k`."""
    powers = range(start + 3, start + 3 * count, 3)
    terms = itertools.accumulate([1 / (n * (n - 1)) for n in powers], operator.mul, initial=1.0)
    if not is_prime:
        return list(terms)
    return [n * term for n, term in zip([start, *powers], terms, strict=True) if n]


def _near_zero(x: Real, is_bi: bool, is_prime: bool) -> Real:
    even, odd = (polynomial(x * x * x, _taylor(n, is_prime, 37 if is_bi else 15)) for n in (0, 1))
    even, odd = (x * x * even, odd) if is_prime else (even, x * odd)
    if is_bi:
        return math.sqrt(3) * (_AI_AT_ZERO * even - _AI_SLOPE_AT_ZERO * odd)
    return _AI_AT_ZERO * even + _AI_SLOPE_AT_ZERO * odd


def _airy(x: Real, is_bi: bool, is_prime: bool, is_scaled: bool) -> Real:
    """Away from zero, fits stand for the series of DLMF 9.7.5 to 9.7.12."""
    size = np.abs(x)
    (exponent, lost), root = _exponent(size), np.sqrt(np.sqrt(size))
    inverse, height = 1 / exponent, (root if is_prime else 1 / root) * (1 / math.sqrt(PI))

    def left() -> Real:
        p, q = (fits.AIRY_PRIME_P, fits.AIRY_PRIME_Q) if is_prime else (fits.AIRY_P, fits.AIRY_Q)
        even, odd, turns = p(inverse * inverse), inverse * q(inverse * inverse), lost / PI - 0.25
        a, b, c, d = np.cos(exponent), np.sin(exponent), cospi(turns), sinpi(turns)
        cosine, sine = a * c - b * d, b * c + a * d
        wave = cosine * even - sine * odd if is_bi == is_prime else sine * even + cosine * odd
        value = height * (-wave if is_bi and not is_prime else wave)
        return np.where(size <= _FURTHEST, value, np.where(height == 0, 0.0, NAN))

    def right() -> Real:
        if is_bi:
            value = height * (fits.AIRY_PRIME_RISING if is_prime else fits.AIRY_RISING)(inverse)
            return value if is_scaled else np.where(x == INF, INF, times_exp(value, exponent, lost))
        value = (
            -0.5 * fits.AIRY_PRIME_FALLING(inverse)
            if is_prime
            else 0.5 * fits.AIRY_FALLING(inverse)
        ) * height
        return value if is_scaled else times_exp(value, -exponent, -lost)

    value = _near_zero(x, is_bi, is_prime)
    if is_scaled:
        value = value * np.exp(np.where(x > 0, -exponent if is_bi else exponent, 0.0))
    value = when(x > (10 if is_bi else 1), right, value)
    return np.where(x < 0, NAN, value) if is_scaled and not is_bi else when(x < -2.5, left, value)


def _formulas(name: str, is_bi: bool, is_scaled: bool) -> tuple[Formula, Formula]:
    """That of a function, and that of its derivative."""
    return (
        Formula(lambda x: _airy(x, is_bi, False, is_scaled), name),
        Formula(lambda x: _airy(x, is_bi, True, is_scaled), f"{name}_prime"),
    )


_ai, _ai_prime = _formulas("airy_ai", is_bi=False, is_scaled=False)
_bi, _bi_prime = _formulas("airy_bi", is_bi=True, is_scaled=False)
_scaled_ai, _scaled_ai_prime = _formulas("airye_ai", is_bi=False, is_scaled=True)
_scaled_bi, _scaled_bi_prime = _formulas("airye_bi", is_bi=True, is_scaled=True)

_ai.define_derivatives(_ai_prime)
_bi.define_derivatives(_bi_prime)
_ai_prime.define_derivatives(lambda x: np.where(x == INF, 0.0, x * _ai(x)))
_bi_prime.define_derivatives(lambda x: x * _bi(x))
