"""The logarithms of the gamma and beta functions, their derivatives, and their densities."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special import fits
from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import (
    cospi,
    deviance,
    log_ratio,
    quotient,
    sinpi,
    xlog1py,
    xlogy,
)
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import (
    INF,
    LOG_ROOT_TWO_PI,
    NAN,
    PI,
    exchanged,
    first_of,
    is_finite,
    is_integer,
    is_single,
    when,
)

LARGE = 8.0
"""From here on, functions are Stirling's approximation and a small remainder."""

_DIGAMMA_ROOT, _DIGAMMA_ROOT_ERROR = 1.4616321449683622, 9.549995429965697e-17


def is_pole(x: Real) -> Real:
    return (x <= 0) & is_integer(x)


def stirling_remainder(x: Real) -> Real:
    """`lgamma(x) - (x - 1/2) log(x) + x - log(2 pi) / 2`, for a large `x`."""
    inverse = 1 / x
    return inverse * fits.STIRLING_REMAINDER(inverse * inverse)


def digamma_remainder(x: Real) -> Real:
    """`log(x) - digamma(x)`, for a large `x`."""
    inverse = 1 / x
    return inverse * (0.5 + inverse * fits.DIGAMMA_REMAINDER(inverse * inverse))


def lgamma1p(x: Real) -> Real:
    """`lgamma(1 + x)`, for `x` from -1/2 to 7."""
    return x * (x - 1) * fits.LGAMMA(1 + x)


@formula(
    single=True, scipy="gammaln", doubt=lambda y, x: ((abs(y) < 0.01) & (y != 0)) | (y == -INF)
)
def lgamma(x: Real) -> Real:
    size = np.abs(x)
    is_small, logarithm = size < 0.5, np.log(size)
    roots = np.where(is_small, x * (x - 1), (size - 1) * (size - 2))
    fitted = roots * fits.LGAMMA(np.where(is_small, 1 + x, size)) + 0.0  # Not -0.0 at 1.
    far = (size - 0.5) * (logarithm - 1) + (stirling_remainder(size) + (LOG_ROOT_TWO_PI - 0.5))
    value = np.where(size < LARGE, fitted - np.where(is_small, logarithm, 0.0), far)
    value = when(x <= -0.5, lambda: -np.log(np.abs(sinpi(x)) * size / PI) - value, value)
    return np.where(is_pole(x), INF, value)


@formula(single=True, scipy="psi")
def digamma(x: Real) -> Real:
    size = np.abs(x)
    moved = np.where(size < 1, 1 + size, size)
    root = float(np.float32(_DIGAMMA_ROOT)) if is_single(x) else _DIGAMMA_ROOT
    ratio = fits.DIGAMMA(moved)
    near = (moved - root) * ratio - (_DIGAMMA_ROOT - root + _DIGAMMA_ROOT_ERROR) * ratio
    value = np.where(size < LARGE, near, np.log(size) - digamma_remainder(size))
    value = value - np.where((size < 1) ^ (x < 0), 1 / x, 0.0)
    return when(
        x < 0, lambda: np.where(is_integer(x), NAN, value - PI * cospi(x) / sinpi(x)), value
    )


@formula(single=True, fitted=True)
def trigamma(x: Real) -> Real:
    inverse = 1 / (1 + np.abs(x))
    shifted = inverse * fits.TRIGAMMA(inverse)
    pole = np.where(x < 0, PI / sinpi(x), 1 / x)
    return pole * pole + np.where(x < 0, -shifted, shifted)


lgamma.define_derivatives(digamma)
digamma.define_derivatives(trigamma)


def _stirling_change(z: Real, m: Real) -> Real:
    """`stirling_remainder(z + m) - stirling_remainder(z)`, as a divided difference."""
    before, after = 1 / z, 1 / (z + m)
    value = derivative = 0.0
    for coefficient in reversed(fits.STIRLING_REMAINDER.double[0]):
        derivative = derivative * (before * before) + value
        value = value * (after * after) + coefficient
    return -m * before * after * (value + before * (before + after) * derivative)


def _power_change(z: Real, m: Real) -> Real:
    """`(z - 1/2) log1p(m / z)`, also where the quotient underflows."""
    ratio = m / z
    return np.where(np.abs(ratio) < 1e-30, m - 0.5 * ratio, (z - 0.5) * np.log1p(ratio))


def _log_rising_large(z: Real, m: Real) -> Real:
    return _power_change(z, m) + m * (np.log(z + m) - 1) + _stirling_change(z, m)


@formula()
def log_rising(z: Real, m: Real) -> Real:
    """`lgamma(z + m) - lgamma(z)`, which keeps its digits where `z` is large or `m` small."""
    is_large = (z >= LARGE) & (z + m >= LARGE)
    growth = 0.0  # One less than the product of all `1 + m / (z + k)`.
    for k in range(int(LARGE) + 1):
        growth = growth + (1 + growth) * (m / (z + k))
    value = _log_rising_large(np.where(is_large, z, z + (LARGE + 1)), m)
    value = value - np.where(is_large, 0.0, np.log1p(growth))
    is_short = (z > 1e-290) & (m < 1) & (m > -0.5 * z) & (m > -1)
    return when(
        ~((is_large | is_short) & is_finite(z, m)), lambda: lgamma(z + m) - lgamma(z), value
    )


@formula(single=True)
def digamma_change(z: Real, m: Real) -> Real:
    """`digamma(z + m) - digamma(z)`."""
    far = np.log1p(m / z) + (digamma_remainder(z) - digamma_remainder(z + m))
    return np.where((z >= LARGE) & (z + m >= LARGE), far, digamma(z + m) - digamma(z))


log_rising.define_derivatives(digamma_change, lambda z, m: digamma(z + m))


@formula(single=True, scipy="betaln", doubt=lambda y, a, b: ~(abs(a) + abs(b) < 170) | (y == INF))
def betaln(a: Real, b: Real) -> Real:
    """The logarithm of the magnitude of the beta function."""
    # Where the poles of two gamma functions cancel, `beta(a, b)` is `beta(1 - a - b, b)` in size.
    cancels = is_pole(a + b) & (is_pole(a) ^ is_pole(b)) & is_finite(a, b)
    a, b = (np.where(cancels & is_pole(x), 1 - a - b, x) for x in (a, b))
    (large, small), total = exchanged(a < b, a, b), a + b
    shared = stirling_remainder(large) - stirling_remainder(total)
    shared = shared - _power_change(large, small)
    both = LOG_ROOT_TWO_PI + stirling_remainder(small) - 0.5 * np.log(small)
    both = both - small * np.log1p(large / small)
    return first_of(
        ((large == INF) & (small == small), np.where(small > 0, -INF, INF)),
        (small >= LARGE, shared + both),
        ((large >= LARGE) & (total >= LARGE), lgamma(small) + shared - small * (np.log(total) - 1)),
        otherwise=np.where(is_pole(small), INF, lgamma(small) + (lgamma(large) - lgamma(total))),
    )


betaln.define_derivatives(lambda a, b: -digamma_change(a, b), lambda a, b: -digamma_change(b, a))


def _log_saddle(k: Real, mean: Real) -> Real:
    """`log_poisson` for a large `k`, in the form of C. Loader (2000), which does not cancel."""
    return -(
        deviance(k, mean, mean - k) + stirling_remainder(k) + 0.5 * np.log(k) + LOG_ROOT_TWO_PI
    )


@formula(single=True)
def log_poisson(k: Real, mean: Real) -> Real:
    """`log(mean ** k * exp(-mean) / gamma(k + 1))`."""
    direct = np.where(mean == INF, -INF, xlogy(k, mean) - mean - lgamma(k + 1))
    return when(k >= LARGE, lambda: _log_saddle(k, mean), direct)


@formula(single=True)
def log_gamma_density(a: Real, x: Real) -> Real:
    """`log(x ** (a - 1) * exp(-x) / gamma(a))`."""
    direct = np.where(x == INF, -INF, xlogy(a - 1, x) - x - lgamma(a))
    return when(a >= LARGE + 1, lambda: _log_saddle(a - 1, x), direct)


def _log_minus_digamma(x: Real, a: Real) -> Real:
    return when(a >= LARGE, lambda: log_ratio(x, a) + digamma_remainder(a), np.log(x) - digamma(a))


def _relative_excess(k: Real, mean: Real) -> Real:
    """`k / mean - 1`."""
    return np.where((mean == 0) | (mean == INF), quotient(k, mean) - 1, (k - mean) / mean)


log_poisson.define_derivatives(lambda k, mean: _log_minus_digamma(mean, k + 1), _relative_excess)
log_gamma_density.define_derivatives(
    lambda a, x: _log_minus_digamma(x, a), lambda a, x: _relative_excess(a - 1, x)
)


@formula()
def imbalance(a: Real, b: Real, x: Real) -> Real:
    """`a - (a + b) x`, which cancels near the mean of the beta distribution."""
    return a * (1 - x) - b * x


@formula(single=True)
def log_beta_density(a: Real, b: Real, x: Real) -> Real:
    """`log(x ** (a - 1) * (1 - x) ** (b - 1) / beta(a, b))`."""

    def saddle() -> Real:
        j, k = a - 1, b - 1
        n, gap = j + k, imbalance(j, k, x)
        spread = deviance(j, n * x, -gap) + deviance(k, n * (1 - x), gap)
        remainders = stirling_remainder(n) - stirling_remainder(j) - stirling_remainder(k)
        return np.log((n + 1) * np.sqrt(1 / j + 1 / k)) - LOG_ROOT_TWO_PI + remainders - spread

    direct = xlogy(a - 1, x) + xlog1py(b - 1, -x) - betaln(a, b)
    return when((a >= LARGE + 1) & (b >= LARGE + 1), saddle, direct)


log_beta_density.define_derivatives(
    lambda a, b, x: np.log(x) + digamma_change(a, b),
    lambda a, b, x: np.log1p(-x) + digamma_change(b, a),
    lambda a, b, x: quotient(a - 1, x) - quotient(b - 1, 1 - x),
)
