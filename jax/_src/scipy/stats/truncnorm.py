"""The normal distribution, cut off at `a` and `b` standard deviations from `loc`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import log1mexp
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import INF, LOG_ROOT_TWO_PI, first_of, greater, lesser, signed
from jax._src.ops.special.normal import ROOT_HALF, erf, erfinv, log_ndtr, ndtri_exp
from jax._src.scipy.stats.definition import (
    exponential_of,
    function_in_double,
    is_chance,
    located,
    standardized,
    valid,
)


def _log_mass(a: Real, b: Real) -> Real:
    """The logarithm of the standard normal chance between `a` and `b`."""
    is_right = a > -b
    # A finite bound keeps a product of zero and infinity out of the derivatives.
    low = greater(np.where(is_right, -b, a), -1e150)
    high = lesser(np.where(is_right, -a, b), 1e150)
    top = log_ndtr(high)
    in_tail = top + log1mexp(log_ndtr(low) - top)
    central = np.log(0.5 * (erf(high * ROOT_HALF) - erf(low * ROOT_HALF)))
    return np.where((low > -1) & (high < 1), central, in_tail)


@function_in_double
def logpdf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    inside = -0.5 * z * z - (LOG_ROOT_TWO_PI + _log_mass(a, b) + np.log(scale))
    return valid(a < b, np.where((z < a) | (z > b), -INF, inside))


pdf = exponential_of(logpdf)


@function_in_double
def logcdf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z, whole = standardized(x, loc, scale), _log_mass(a, b)
    below, above = _log_mass(a, z) - whole, _log_mass(z, b) - whole
    inside = np.where(below < above, below, log1mexp(above))
    return valid(a < b, first_of((z <= a, -INF), (z >= b, 0.0), otherwise=inside))


@function_in_double
def logsf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return logcdf.formula(-x, -b, -a, -loc, scale)


cdf, sf = exponential_of(logcdf), exponential_of(logsf)


@formula()
def _truncnorm_quantile(q: Real, a: Real, b: Real) -> Real:
    """The normal chance below it is the mean of those below `a` and `b`, weighted by `q`."""
    central = (1 - q) * erf(a * ROOT_HALF) + q * erf(b * ROOT_HALF)
    is_right = central > 0
    ends = np.log1p(-q) + log_ndtr(signed(is_right, a)), np.log(q) + log_ndtr(signed(is_right, b))
    in_tail = signed(is_right, ndtri_exp(np.logaddexp(*ends)))
    value = np.where(np.abs(central) < 0.5, erfinv(central) / ROOT_HALF, in_tail)
    # So far out that the logarithms overflow, all of the distribution is at the nearer end.
    value = np.where(np.abs(value) == INF, np.where(is_right, a, b), value)
    value = first_of((q == 0, a), (q == 1, b), otherwise=lesser(greater(value, a), b))
    return valid((a < b) & is_chance(q), value)


def _by_an_end(share: Real, end: Real, x: Real) -> Real:
    """`share` times the density at `end` over that at `x`."""
    slope = share * np.exp(0.5 * (x - end) * (x + end))
    return np.where((x == x) & ((share == 0) | (np.abs(end) == INF)), 0.0, slope)


_truncnorm_quantile.define_derivatives(
    lambda q, a, b: np.exp(
        0.5 * _truncnorm_quantile(q, a, b) ** 2 + LOG_ROOT_TWO_PI + _log_mass(a, b)
    ),
    lambda q, a, b: _by_an_end(1 - q, a, _truncnorm_quantile(q, a, b)),
    lambda q, a, b: _by_an_end(q, b, _truncnorm_quantile(q, a, b)),
)


@function_in_double
def ppf(q: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.truncnorm.ppf(0.5, 40.0, jnp.inf).round(4)
    Array(40.0173, dtype=float32, weak_type=True)
    """
    return located(_truncnorm_quantile(q, a, b), loc, scale)


@function_in_double
def isf(q: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.truncnorm.isf(1e-30, 0.0, jnp.inf).round(4)
    Array(11.5239, dtype=float32, weak_type=True)
    """
    return located(-_truncnorm_quantile(q, -b, -a), loc, scale)
