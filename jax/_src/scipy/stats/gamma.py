"""The gamma distribution, whose standard density is `z ** (a - 1) * exp(-z) / gamma(a)`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.gamma import log_gamma_density
from jax._src.ops.special.incomplete import gamma_density, gamma_tail, igamma, igammac
from jax._src.ops.special.language import INF
from jax._src.scipy.special.incomplete import lower_quantile, upper_quantile
from jax._src.scipy.stats.definition import (
    function,
    function_in_double,
    located,
    standardized,
    valid,
)


@function
def logpdf(x: Real, a: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return valid(a > 0, np.where(z < 0, -INF, log_gamma_density(a, z) - np.log(scale)))


@function
def pdf(x: Real, a: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return valid(a > 0, np.where(z < 0, 0.0, gamma_density(a, z) / scale))


def _is_before(a: Real, z: Real) -> Real:
    """An infinite density at the start would make the derivative by `scale` NaN there."""
    return (z < 0) | ((z == 0) & (a < 1))


@function_in_double
def cdf(x: Real, a: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return valid(a > 0, np.where(_is_before(a, z), 0.0, igamma(a, z)))


@function_in_double
def sf(x: Real, a: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return valid(a > 0, np.where(_is_before(a, z), 1.0, igammac(a, z)))


@function_in_double
def logcdf(x: Real, a: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return valid(a > 0, np.where(z < 0, -INF, gamma_tail(a, z).log_side(upper=False)))


@function_in_double
def logsf(x: Real, a: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return valid(a > 0, np.where(z < 0, 0.0, gamma_tail(a, z).log_side(upper=True)))


@function_in_double
def ppf(q: Real, a: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.gamma.ppf(jnp.array([0.05, 0.5]), 2.0).round(4)
    Array([0.3554, 1.6783], dtype=float32)
    """
    return located(lower_quantile(a, q), loc, scale)


@function_in_double
def isf(q: Real, a: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.gamma.isf(1e-30, 2.0).round(4)
    Array(73.3868, dtype=float32, weak_type=True)
    """
    return located(upper_quantile(a, q), loc, scale)
