"""The modified Bessel functions of the first kind, of the orders 0 and 1."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special import fits
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import INF, signed

_FAR = 14.0


def _near(order: int, x: Real) -> Real:
    return x * fits.I1_NEAR(x * x) if order else fits.I0_NEAR(x * x)


def _scaled_far(order: int, x: Real) -> Real:
    size = np.abs(x)
    value = (fits.I1_FAR if order else fits.I0_FAR)(1 / size) / np.sqrt(size)
    return signed(x < 0, value) if order else value


def _scaled(order: int, x: Real) -> Real:
    return np.where(np.abs(x) < _FAR, _near(order, x) * np.exp(-np.abs(x)), _scaled_far(order, x))


def _unscaled(order: int, x: Real) -> Real:
    half = np.exp(0.5 * np.abs(x))  # The whole exponential overflows before the result does.
    far = np.where(half == INF, signed(x < 0, half) if order else INF, half * _scaled_far(order, x))
    return np.where(np.abs(x) < _FAR, _near(order, x), far * half)


def _has_overflowed(result: Real, x: Real) -> Real:
    return ~(abs(result) < INF)


@formula(single=True, fitted=True, scipy="i0e")
def i0e(x: Real) -> Real:
    return _scaled(0, x)


@formula(single=True, fitted=True, scipy="i1e")
def i1e(x: Real) -> Real:
    return _scaled(1, x)


@formula(single=True, scipy="i0", doubt=_has_overflowed)
def i0(x: Real) -> Real:
    return _unscaled(0, x)


@formula(single=True, fitted=True, scipy="i1", doubt=_has_overflowed)
def i1(x: Real) -> Real:
    return _unscaled(1, x)


i0.define_derivatives(i1)
