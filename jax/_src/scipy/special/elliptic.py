"""Legendre's elliptic integrals, of the parameter `m = k ** 2`."""

from __future__ import annotations

import math

import numpy as np

from jax._src.core.values import Array, ArrayLike
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import Function, formula
from jax._src.ops.special.language import INF, NAN, PI, branch, first_of, lesser, signed
from jax._src.scipy.special.carlson import symmetric_d, symmetric_f
from jax._src.scipy.special.evaluation import evaluate

_TINY = 1e-9
"""Below this `1 - m`, two terms of the series about `m = 1` are exact to rounding."""


def ellipk(m: ArrayLike) -> Array:
    """The complete elliptic integral of the first kind, `ellipkinc(pi / 2, m)`.

    >>> jax.scipy.special.ellipk(jnp.array([0.0, 0.5, 1.0])).round(4)
    Array([1.5708, 1.8541,    inf], dtype=float32)
    """
    return evaluate("ellipk", _ellipk, m)


def ellipkm1(p: ArrayLike) -> Array:
    """`ellipk(1 - p)`, accurate where `p` is small.

    >>> jax.scipy.special.ellipkm1(1e-20).round(4)
    Array(24.4121, dtype=float32, weak_type=True)
    """
    return evaluate("ellipkm1", _ellipkm1, p)


def ellipe(m: ArrayLike) -> Array:
    """The complete elliptic integral of the second kind, `ellipeinc(pi / 2, m)`.

    >>> jax.scipy.special.ellipe(jnp.array([0.0, 0.5, 1.0])).round(4)
    Array([1.5708, 1.3506, 1.    ], dtype=float32)
    """
    return evaluate("ellipe", _ellipe, m)


def ellipkinc(phi: ArrayLike, m: ArrayLike) -> Array:
    """The integral of `1 / sqrt(1 - m * sin(t) ** 2)` from 0 to `phi`. It is NaN for `m > 1`.

    >>> jax.scipy.special.ellipkinc(1.0, 0.5).round(4)
    Array(1.0832, dtype=float32, weak_type=True)
    """
    return evaluate("ellipkinc", _ellipkinc, phi, m)


def ellipeinc(phi: ArrayLike, m: ArrayLike) -> Array:
    """The integral of `sqrt(1 - m * sin(t) ** 2)` from 0 to `phi`. It is NaN for `m > 1`.

    >>> jax.scipy.special.ellipeinc(1.0, 0.5).round(4)
    Array(0.9273, dtype=float32, weak_type=True)
    """
    return evaluate("ellipeinc", _ellipeinc, phi, m)


def _complete(p: Real) -> tuple[Real, Real]:
    """Both kinds at `m = 1 - p`, by the arithmetic-geometric mean (DLMF 19.8.5 and 19.8.6)."""
    small, root = lesser(p, 1 / p), np.sqrt(p)
    a, b, rest = 1.0, np.sqrt(small), 0.5 * (1 + small)
    for n in range(6):
        a, b, rest = 0.5 * (a + b), np.sqrt(a * b), rest - 2.0 ** (n - 2) * (a - b) ** 2
    first, logarithm = PI / (a + b), math.log(4) - 0.5 * np.log(small)
    first, second = (
        np.where(small < _TINY, logarithm + 0.25 * small * (logarithm - 1), first),
        np.where(small < _TINY, 1 + 0.5 * small * (logarithm - 0.5), first * rest),
    )
    return (
        first_of((p == 0, INF), (p == INF, 0.0), (p > 1, first / root), otherwise=first),
        first_of((p == 0, 1.0), (p == INF, INF), (p > 1, second * root), otherwise=second),
    )


@formula(scipy="ellipkm1")
def _ellipkm1(p: Real) -> Real:
    return _complete(p)[0]


@formula(scipy="ellipk")
def _ellipk(m: Real) -> Real:
    return _ellipkm1(1 - m)


@formula(scipy="ellipe", doubt=lambda y, m: m == -INF)
def _ellipe(m: Real) -> Real:
    return _complete(1 - m)[1]


# The usual forms divide a difference of the two kinds by `m`, which cancels near zero.
_ellipkm1.define_derivatives(lambda p: symmetric_d(0.0, 1.0, p) / -6)
_ellipe.define_derivatives(lambda m: symmetric_d(0.0, 1 - m, 1.0) / -6)


def _reduced(phi: Real, m: Real) -> tuple[Real, Real, Real, Real]:
    """The half turns in `phi`, the sine and squared cosine of the rest, and `1 - m * sine ** 2`."""
    cosine = np.cos(phi)
    sine, square = signed(cosine < 0, np.sin(phi)), cosine * cosine
    return (
        np.rint((phi - sine) / PI),
        sine,
        square,
        square + np.where(m <= 1, 1 - m, NAN) * sine * sine,
    )


def _with_turns(turns: Real, complete: Function, m: Real, rest: Real) -> Real:
    """DLMF 19.2.10."""
    return branch(turns != 0, lambda: 2 * turns * complete(m) + rest, rest)


def _is_beyond_scipy(result: Real, phi: Real, m: Real) -> Real:
    return (m > 0.99) | (m < -1e3) | ~(abs(phi) < 1e6)


@formula(scipy="ellipkinc", doubt=_is_beyond_scipy)
def _ellipkinc(phi: Real, m: Real) -> Real:
    """DLMF 19.25.5."""
    turns, sine, square, delta = _reduced(phi, m)
    value = _with_turns(turns, _ellipk, m, sine * symmetric_f(square, delta, 1.0))
    diverges = ((np.abs(phi) == INF) & (m <= 1) & (m > -INF)) | ((m == 1) & (np.abs(phi) >= PI / 2))
    return first_of((diverges, phi * INF), (m == -INF, 0 * phi), otherwise=value)


@formula(scipy="ellipeinc", doubt=_is_beyond_scipy)
def _ellipeinc(phi: Real, m: Real) -> Real:
    """DLMF 19.25.9."""
    turns, sine, square, delta = _reduced(phi, m)
    second = m * sine * sine / 3 * symmetric_d(square, delta, 1.0)
    rest = sine * (symmetric_f(square, delta, 1.0) - second)
    value = _with_turns(turns, _ellipe, m, np.where(m == 1, sine, rest))
    diverges = ((np.abs(phi) == INF) & (m <= 1)) | (m == -INF)
    return np.where(diverges, phi * INF, value)


def _first_kind_by_m(phi: Real, m: Real) -> Real:
    turns, sine, square, delta = _reduced(phi, m)
    rest = sine * sine * sine * symmetric_d(square, 1.0, delta) / 6
    return _with_turns(turns, _ellipk.derivative(0), m, rest)


def _second_kind_by_m(phi: Real, m: Real) -> Real:
    turns, sine, square, delta = _reduced(phi, m)
    rest = sine * sine * sine * symmetric_d(square, delta, 1.0) / -6
    return _with_turns(turns, _ellipe.derivative(0), m, rest)


_ellipkinc.define_derivatives(lambda *x: 1 / np.sqrt(_reduced(*x)[3]), _first_kind_by_m)
_ellipeinc.define_derivatives(lambda *x: np.sqrt(_reduced(*x)[3]), _second_kind_by_m)
