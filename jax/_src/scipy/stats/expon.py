"""The exponential distribution, whose standard density is `exp(-z)` for `z >= 0`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.language import INF
from jax._src.scipy.stats.definition import (
    complement_of,
    exponential_of,
    function,
    is_chance,
    located,
    standardized,
    valid,
)


@function
def logpdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return np.where(z < 0, -INF, -z - np.log(scale))


pdf = exponential_of(logpdf)


@function
def logsf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    return np.where(z < 0, 0.0, -z)


sf, cdf, logcdf = exponential_of(logsf), complement_of(logsf, "cdf"), complement_of(logsf, "logcdf")


@function
def ppf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.expon.ppf(jnp.array([0.1, 0.75])).round(4)
    Array([0.1054, 1.3863], dtype=float32)
    """
    return located(valid(is_chance(q), -np.log1p(-q)), loc, scale)


@function
def isf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.expon.isf(1e-30).round(4)
    Array(69.0776, dtype=float32, weak_type=True)
    """
    return located(valid(is_chance(q), 0.0 - np.log(q)), loc, scale)
