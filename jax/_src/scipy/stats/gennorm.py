"""The generalized normal distribution, with a density in proportion to `exp(-|z|^beta)`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.gamma import lgamma
from jax._src.ops.special.incomplete import igammac
from jax._src.ops.special.language import INF, first_of, lesser, signed
from jax._src.scipy.special.incomplete import upper_quantile
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    function_in_double,
    located,
    standardized,
    valid,
)


def _log_peak(beta: Real) -> Real:
    return np.log(0.5 * beta) - lgamma(1 / beta)


@function
def logpdf(x: Real, beta: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return valid(beta > 0, _log_peak(beta) - np.power(signed(z < 0, z), beta) - np.log(scale))


pdf = exponential_of(logpdf)


@function_in_double
def cdf(x: Real, beta: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    power = np.power(np.abs(z), beta)
    tail = 0.5 * igammac(1 / beta, power)
    central = 0.5 + z * np.exp(_log_peak(beta))  # Also where the power underflows.
    return valid(beta > 0, first_of((power < 1e-17, central), (z < 0, tail), otherwise=1 - tail))


def _quantile(q: Real, beta: Real) -> Real:
    power = upper_quantile(1 / beta, 2 * lesser(q, 1 - q))
    central = (q - 0.5) * np.exp(-_log_peak(beta))  # Also where the power underflows.
    size = np.where(power == INF, INF, np.exp(np.log(power) / beta))
    return valid(beta > 0, np.where(power < 1e-17, central, signed(q < 0.5, size)))


@function_in_double
def ppf(q: Real, beta: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.gennorm.ppf(jnp.array([0.05, 0.5]), 3.0).round(4)
    Array([-0.9897,  0.    ], dtype=float32)
    """
    return located(_quantile(q, beta), loc, scale)


@function_in_double
def isf(q: Real, beta: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.gennorm.isf(1e-30, 3.0).round(4)
    Array(4.0127, dtype=float32, weak_type=True)
    """
    return located(-_quantile(q, beta), loc, scale)
