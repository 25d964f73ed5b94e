"""Small formulas that others are built from."""

from __future__ import annotations

import math

import numpy as np

from jax._src.ops.special import fits
from jax._src.ops.special.dual import Real, plain
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import INF, PI, is_odd, signed, when


@formula(single=True)
def sinpi(x: Real) -> Real:
    """`sin(pi * x)`, which is exactly zero at the integers."""
    nearest = np.rint(x)
    rest = x - nearest
    return signed(is_odd(nearest), rest * fits.SINPI(rest * rest))


@formula(single=True)
def cospi(x: Real) -> Real:
    nearest = np.rint(x)
    rest = 0.5 - np.abs(x - nearest)
    return signed(is_odd(nearest), rest * fits.SINPI(rest * rest))


sinpi.define_derivatives(lambda x: PI * cospi(x))
cospi.define_derivatives(lambda x: -PI * sinpi(x))


@formula(single=True)
def quotient(x: Real, y: Real) -> Real:
    """`x / y`, with `0 / 0` as zero."""
    return x / np.where((x == 0) & (y == 0), 1.0, y)


quotient.define_derivatives(lambda x, y: 1 / y, lambda x, y: -quotient(quotient(x, y), y))


@formula(single=True, scipy="xlogy")
def xlogy(x: Real, y: Real) -> Real:
    return np.where((x == 0) & (y == y), 0.0, x * np.log(y))


@formula(single=True, scipy="xlog1py")
def xlog1py(x: Real, y: Real) -> Real:
    return np.where((x == 0) & (y == y), 0.0, x * np.log1p(y))


xlogy.define_derivatives(lambda x, y: np.log(y), quotient)
xlog1py.define_derivatives(lambda x, y: np.log1p(y), lambda x, y: quotient(x, 1 + y))


@formula(single=True)
def log1mexp(x: Real) -> Real:
    """`log(1 - exp(x))`."""
    return np.where(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


log1mexp.define_derivatives(lambda x: np.exp(x) / np.expm1(x))


def sum_error(x: Real, y: Real) -> Real:
    """What rounding `x + y` loses. It has no derivative."""
    x, y = plain(x), plain(y)
    total = x + y
    return (x - (total - (total - x))) + (y - (total - x))


def sine_of_sum(x: Real, y: Real) -> Real:
    """`sinpi(x + y)`, with what rounding the sum loses near a root."""
    return sinpi(x + y) + PI * sum_error(x, y) * cospi(x + y)


def times_exp(value: Real, exponent: Real, more: Real = 0.0) -> Real:
    """`value * exp(exponent + more)`, where the exponential alone may be out of range."""
    total, lost = exponent + more, sum_error(exponent, more)
    half = np.exp(0.5 * total)
    product = half * (value + value * np.where(np.abs(lost) < 1e-9, lost, 0.0)) * half
    return np.where(total < -2000, 0.0, product)  # Its derivatives may be infinite times zero.


def log_ratio(x: Real, y: Real) -> Real:
    """`log(x / y)`, also where the quotient is near one, or out of range."""
    ratio = x / y
    value = np.where(np.abs(ratio - 1) < 0.5, np.log1p((x - y) / y), np.log(ratio))
    return when((ratio < 1e-30) | (ratio > 1e30), lambda: np.log(x) - np.log(y), value)


def deviance(count: Real, mean: Real, excess: Real) -> Real:
    """`count * log(count / mean) + excess`, where `excess` is an accurate `mean - count`."""
    t, ratio = excess / count, mean / count
    is_extreme = (ratio < 1e-30) | (ratio > 1e30)
    logarithm = np.where(is_extreme, np.log(mean) - np.log(count), np.log(ratio))
    far = np.where(mean == INF, INF, excess - count * logarithm)
    return np.where((t > -0.5) & (t < 1), excess * t * fits.LOG1P_REMAINDER(t), far)


@formula(single=True, fitted=True, scipy="erfcx")
def erfcx(x: Real) -> Real:
    size = signed(x < 0, x)
    inverse = 1 / size
    far = inverse * fits.ERFCX_FAR(inverse * inverse)
    right = np.where(size < 4, fits.ERFCX_NEAR(size), far)
    return when(x < 0, lambda: 2 * np.exp(x * x) - right, right)
