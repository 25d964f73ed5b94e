"""Lambert's W function, on all its branches."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import inexact
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import (
    INF,
    NAN,
    PI,
    first_of,
    is_nan,
    iterate,
    polynomial,
    signed,
    when,
)
from jax._src.scipy.special.evaluation import evaluate_strong, whole
from jax._src.types import dtypes

_INVERSE_E, _INVERSE_E_ERROR = 0.36787944117144233, -1.2428753672788363e-17

_NEAR_THE_BRANCH_POINT = 0.25
"""Up to this `sqrt(2 * (e * z + 1))`, iterating loses digits, and the series takes over."""


def lambertw(z: ArrayLike, k: ArrayLike = 0, tol: ArrayLike = 1e-8) -> Array:
    """The `w` on the branch `k` at which `w * exp(w)` is `z`. The result is complex.

    It is real on the branch 0 from `-1 / e` on, and on the branch -1 between that and zero. It is
    accurate to rounding, whatever `tol` is.

    >>> jax.scipy.special.lambertw(-0.25, jnp.array([0, -1])).real.round(4)
    Array([-0.3574, -2.1533], dtype=float32)
    """
    x = inexact("lambertw", z)
    x = ops.convert(x, np.result_type(dtypes.accumulator(x.dtype), np.complex64))
    return evaluate_strong("lambertw", _lambertw, x, whole("lambertw", "k", k), complex=_lambertw)


@functools.cache
def _branch_point_series() -> Sequence[float]:
    """The coefficients in `p`, by the recurrence of Corless and others (1996), their 4.23."""
    terms, sums = [Fraction(-1), Fraction(1)], [Fraction(2), Fraction(-1)]
    for k in range(2, 20):
        sums.append(sum((terms[j] * terms[k + 1 - j] for j in range(2, k)), Fraction(0)))
        earlier = Fraction(k - 1, k + 1) * (terms[k - 2] / 2 + sums[k - 2] / 4)
        terms.append(earlier - sums[k] / 2 - terms[k - 1] / (k + 1))
    return list(map(float, terms))


def _log(z: Real) -> Real:
    """The logarithm in real arithmetic, which vectorizes."""
    return np.log(np.abs(z)) + 1j * np.arctan2(np.imag(z), np.real(z))


def _upper_root(x: Real, y: Real) -> Real:
    """The square root of `x + 1j * y`, for a `y` that is not negative."""
    large = np.sqrt(0.5 * (np.abs(x + 1j * y) + np.abs(x)))
    small = np.where(large == 0, 0.0, 0.5 * y / large)
    return np.where(x < 0, small, large) + 1j * np.where(x < 0, large, small)


def _in_the_upper_half_plane(x: Real, y: Real, k: Real) -> Real:
    z, size = x + 1j * y, np.abs(x + 1j * y)
    p = _upper_root(2 * math.e * ((x + _INVERSE_E) + _INVERSE_E_ERROR), 2 * math.e * y)
    distance, p = np.abs(p), signed(k != 0, p)
    meets = (k == 0) | (k == -1)  # These two branches meet at `-1 / e`.
    logarithm = np.log(size) + 1j * (np.arctan2(y, x) + 2 * PI * k)
    is_central = ((k == 0) & (size < 20)) | (meets & (distance < 1.2))
    # The first guess has the three leading terms at the branch point, the second DLMF 4.13.10's.
    inner = _log(np.where(is_central, 1 + p * (2 / 3), logarithm))
    guess = np.where(is_central, 1.5 * inner - 1, logarithm - inner + inner / logarithm)
    is_tiny, is_near = (k == 0) & (size < 0.01), meets & (distance < _NEAR_THE_BRANCH_POINT)

    def step(_: Real, w: Real) -> tuple[Real, Sequence[Real]]:
        """Halley's method, which triples the digits."""
        half = np.exp(-0.5 * w)
        ratio = (w - z * half * half) / (w + 1)
        change = ratio / (1 - 0.5 * ratio * ((w + 2) / (w + 1)))
        scale = np.abs(w)
        return ~(np.abs(change) > 1e-6 * scale / (1 + scale) + 1e-15 * scale), [w - change]

    active = ~is_near & (size > 0) & (size < INF)
    (w,) = iterate(step, [np.where(is_tiny, z - z * z, guess)], active, 30)
    w = when(is_near, lambda: polynomial(p, _branch_point_series()), w)
    is_real = (y == 0) & (x > -_INVERSE_E) & ((k == 0) | ((k == -1) & (x < 0)))
    return first_of(
        (size == 0, np.where(k == 0, z, -INF + 0j)),
        (size == INF, logarithm),
        (is_real, np.real(w) + 0j),
        otherwise=w,
    )


@formula()
def _lambertw(z: Real, k: Real) -> Real:
    x, y = np.real(z), np.imag(z)
    # Conjugation takes the branch `k` to `-k`. The branch -1 is real for either sign of zero.
    is_real = (np.real(k) == -1) & (x > -_INVERSE_E)
    is_below = (y < 0) | ((1 / y < 0) & ~is_real)
    w = _in_the_upper_half_plane(x, np.abs(y), signed(is_below, np.real(k)))
    return np.where(is_nan(x, y), complex(NAN, NAN), np.real(w) + 1j * signed(is_below, np.imag(w)))


def _slope(z: Real, k: Real) -> Real:
    w = _lambertw(z, k)
    is_small = np.abs(np.real(w)) < 0.5
    return np.where(is_small, np.exp(-w), w / z) / (1 + w)


_lambertw.define_derivatives(_slope)
