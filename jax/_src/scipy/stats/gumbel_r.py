"""Gumbel's distribution of maxima, whose standard `cdf` is `exp(-exp(-z))`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import log1mexp
from jax._src.ops.special.language import INF, first_of, greater
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    located,
    standardized,
)


@function
def logpdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return np.where(np.exp(-z) == INF, -INF, -z - np.exp(-z) - np.log(scale))


pdf = exponential_of(logpdf)


@function
def logcdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return -np.exp(-standardized(x, loc, scale))


def _bounded_logcdf(x: Real, loc: Real, scale: Real) -> Real:
    """Its exponential has underflowed by -7. Further left, its derivative would overflow."""
    return -np.exp(-greater(standardized(x, loc, scale), -7.0))


@function
def cdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return np.exp(_bounded_logcdf(x, loc, scale))


@function
def sf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return 0.0 - np.expm1(_bounded_logcdf(x, loc, scale))


@function
def logsf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return first_of((z > 40, -z), (z < -7, 0.0), otherwise=log1mexp(-np.exp(-z)))


@function
def ppf(p: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.gumbel_r.ppf(jnp.array([0.1, 0.75])).round(4)
    Array([-0.834 ,  1.2459], dtype=float32)
    """
    return located(-np.log(0.0 - np.log(p)), loc, scale)


@function
def isf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.gumbel_r.isf(1e-30).round(4)
    Array(69.0776, dtype=float32, weak_type=True)
    """
    return located(-np.log(-np.log1p(-q)), loc, scale)
