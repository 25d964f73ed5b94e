"""The Bessel functions of the orders 0 and 1, which are fits, and much quicker than any order."""

from __future__ import annotations

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special import fits, modified_bessel
from jax._src.ops.special.dual import Real, level_of
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import INF, PI, first_of, signed
from jax._src.scipy.special.evaluation import evaluate

_FAR = 3.0


def i0(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and of order 0."""
    return evaluate("i0", modified_bessel.i0, x)


def i1(x: ArrayLike) -> Array:
    """The modified Bessel function of the first kind and of order 1."""
    return evaluate("i1", modified_bessel.i1, x)


def i0e(x: ArrayLike) -> Array:
    """`exp(-abs(x)) * i0(x)`, which does not overflow."""
    return evaluate("i0e", modified_bessel.i0e, x)


def i1e(x: ArrayLike) -> Array:
    """`exp(-abs(x)) * i1(x)`, which does not overflow."""
    return evaluate("i1e", modified_bessel.i1e, x)


def j0(x: ArrayLike) -> Array:
    """The Bessel function of the first kind and of order 0.

    >>> jax.scipy.special.j0(jnp.array([0.0, 1.0])).round(4)
    Array([1.    , 0.7652], dtype=float32)
    """
    return evaluate("j0", _j0, x)


def j1(x: ArrayLike) -> Array:
    """The Bessel function of the first kind and of order 1.

    >>> jax.scipy.special.j1(jnp.array([0.0, 1.0])).round(4)
    Array([0.    , 0.4401], dtype=float32)
    """
    return evaluate("j1", _j1, x)


def y0(x: ArrayLike) -> Array:
    """The Bessel function of the second kind and of order 0. It is NaN left of zero.

    >>> jax.scipy.special.y0(jnp.array([0.0, 1.0])).round(4)
    Array([  -inf, 0.0883], dtype=float32)
    """
    return evaluate("y0", _y0, x)


def y1(x: ArrayLike) -> Array:
    """The Bessel function of the second kind and of order 1. It is NaN left of zero.

    >>> jax.scipy.special.y1(jnp.array([0.0, 1.0])).round(4)
    Array([   -inf, -0.7812], dtype=float32)
    """
    return evaluate("y1", _y1, x)


def k0(x: ArrayLike) -> Array:
    """The modified Bessel function of the second kind and of order 0. It is NaN left of zero.

    >>> jax.scipy.special.k0(jnp.array([0.0, 1.0])).round(4)
    Array([  inf, 0.421], dtype=float32)
    """
    return evaluate("k0", _k0, x)


def k1(x: ArrayLike) -> Array:
    """The modified Bessel function of the second kind and of order 1. It is NaN left of zero.

    >>> jax.scipy.special.k1(jnp.array([0.0, 1.0])).round(4)
    Array([   inf, 0.6019], dtype=float32)
    """
    return evaluate("k1", _k1, x)


def k0e(x: ArrayLike) -> Array:
    """`exp(x) * k0(x)`, which does not underflow.

    >>> jax.scipy.special.k0e(1000.0).round(4)
    Array(0.0396, dtype=float32, weak_type=True)
    """
    return evaluate("k0e", _k0e, x)


def k1e(x: ArrayLike) -> Array:
    """`exp(x) * k1(x)`, which does not underflow.

    >>> jax.scipy.special.k1e(1000.0).round(4)
    Array(0.0396, dtype=float32, weak_type=True)
    """
    return evaluate("k1e", _k1e, x)


def _waves(order: int, x: Real) -> tuple[Real, Real]:
    """J and Y by DLMF 10.17.3 and 10.17.4."""
    inverse = 1 / x
    p, q = (fits.HANKEL1_P, fits.HANKEL1_Q) if order else (fits.HANKEL0_P, fits.HANKEL0_Q)
    even, odd = p(inverse * inverse), inverse * q(inverse * inverse)
    plus, minus = np.sin(x) + np.cos(x), np.sin(x) - np.cos(x)
    cosine, sine = (minus, -plus) if order else (plus, minus)
    height = 1 / (np.sqrt(x) * np.sqrt(PI))
    first, second = even * cosine - odd * sine, even * sine + odd * cosine
    return np.where(x == INF, 0.0, height * first), np.where(x == INF, 0.0, height * second)


def _loses_phase(result: Real, x: Real) -> Real:
    """SciPy rounds the sum of `x` and a constant angle."""
    return abs(x) > 30


@formula(single=True, scipy="j0", doubt=_loses_phase)
def _j0(x: Real) -> Real:
    return np.where(np.abs(x) < _FAR, fits.J0_NEAR(x * x), _waves(0, np.abs(x))[0])


@formula(single=True, fitted=True, scipy="j1", doubt=_loses_phase)
def _j1(x: Real) -> Real:
    far = signed(x < 0, _waves(1, np.abs(x))[0])
    return np.where(np.abs(x) < _FAR, x * fits.J1_NEAR(x * x), far)


@formula(single=True, scipy="y0", doubt=_loses_phase)
def _y0(x: Real) -> Real:
    near = np.log(x) * fits.J0_NEAR(x * x) + fits.Y0_NEAR(x * x)
    return np.where(x < _FAR, 2 / PI * near, _waves(0, x)[1])


@formula(single=True, scipy="y1", doubt=_loses_phase)
def _y1(x: Real) -> Real:
    near = x * (np.log(x) * fits.J1_NEAR(x * x) + fits.Y1_NEAR(x * x)) - 1 / x
    return first_of((x == 0, -INF), (x < _FAR, 2 / PI * near), otherwise=_waves(1, x)[1])


def _macdonald(order: int, x: Real, is_scaled: bool) -> Real:
    """K by DLMF 10.31.1 up to one, and from its scaled form beyond."""
    square, factor = x * x, np.exp(x if is_scaled else -x)
    if order:
        near = 1 / x + x * (np.log(x) * fits.I1_NEAR(square) + fits.K1_NEAR(square))
    else:
        near = fits.K0_NEAR(square) - np.log(x) * fits.I0_NEAR(square)
    far = (fits.K1_FAR if order else fits.K0_FAR)(1 / x) / np.sqrt(x)
    near, far = (near * factor, far) if is_scaled else (near, far * factor)
    pole = np.power(x, -2.0) if level_of(x) else INF  # Its slope is infinite too.
    return first_of((x == 0, pole), (x < 1, near), otherwise=far)


@formula(single=True, scipy="k0")
def _k0(x: Real) -> Real:
    return _macdonald(0, x, is_scaled=False)


@formula(single=True, scipy="k1")
def _k1(x: Real) -> Real:
    return _macdonald(1, x, is_scaled=False)


@formula(single=True, fitted=True, scipy="k0e")
def _k0e(x: Real) -> Real:
    return _macdonald(0, x, is_scaled=True)


@formula(single=True, fitted=True, scipy="k1e")
def _k1e(x: Real) -> Real:
    return _macdonald(1, x, is_scaled=True)


_j0.define_derivatives(lambda x: -_j1(x))
_y0.define_derivatives(lambda x: -_y1(x))
_y1.define_derivatives(lambda x: np.where(x == 0, INF, _y0(x) - _y1(x) / x))
_k0.define_derivatives(lambda x: -_k1(x))
_k1.define_derivatives(lambda x: -_k0(x) - _k1(x) / np.abs(x))
