"""The normal distribution, with the mean `loc` and the standard deviation `scale`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.language import LOG_ROOT_TWO_PI
from jax._src.ops.special.normal import log_ndtr, ndtr, ndtri
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    located,
    mirror_of,
    standardized,
    valid,
)


@function
def logpdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = (x - loc) / scale
    return -0.5 * z * z - (np.log(valid(scale > 0, scale)) + LOG_ROOT_TWO_PI)


pdf = exponential_of(logpdf)


@function
def cdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return ndtr(standardized(x, loc, scale))


@function
def logcdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return log_ndtr(standardized(x, loc, scale))


sf, logsf = mirror_of(cdf, "sf"), mirror_of(logcdf, "logsf")


@function
def ppf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.norm.ppf(jnp.array([0.1, 0.75])).round(4)
    Array([-1.2816,  0.6745], dtype=float32)
    """
    return located(ndtri(q), loc, scale)


@function
def isf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.norm.isf(jnp.array([0.1, 0.75])).round(4)
    Array([ 1.2816, -0.6745], dtype=float32)
    """
    return located(-ndtri(q), loc, scale)
