"""The Cauchy distribution, whose standard density is `1 / (pi * (1 + z ** 2))`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import cospi, sinpi
from jax._src.ops.special.language import PI, signed
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    is_chance,
    located,
    log1p_square,
    mirror_of,
    standardized,
    valid,
)


@function
def logpdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return -log1p_square(standardized(x, loc, scale)) - np.log(PI * scale)


pdf = exponential_of(logpdf)


@function
def cdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return np.arctan2(1.0, -standardized(x, loc, scale)) / PI


@function
def logcdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    tail = np.arctan2(1.0, signed(z < 0, z)) / PI
    return np.where(z < 0, np.log(tail), np.log1p(-tail))


sf, logsf = mirror_of(cdf, "sf"), mirror_of(logcdf, "logsf")


def _upper_quantile(q: Real) -> Real:
    return valid(is_chance(q), cospi(q) / np.abs(sinpi(q)))


@function
def ppf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.cauchy.ppf(jnp.array([0.1, 0.75])).round(4)
    Array([-3.0777,  1.    ], dtype=float32)
    """
    return located(-_upper_quantile(q), loc, scale)


@function
def isf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.cauchy.isf(jnp.array([0.1, 0.75])).round(4)
    Array([ 3.0777, -1.    ], dtype=float32)
    """
    return located(_upper_quantile(q), loc, scale)
