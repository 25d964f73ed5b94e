"""The logistic distribution, whose standard `cdf` is `1 / (1 + exp(-z))`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.language import signed
from jax._src.scipy.special.information import log_odds
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    located,
    mirror_of,
    standardized,
)


@function
def logpdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    left = signed(z > 0, z)
    return left - 2 * np.log1p(np.exp(left)) - np.log(scale)


pdf = exponential_of(logpdf)


@function
def cdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    odds = np.exp(signed(z > 0, z))
    return np.where(z > 0, 1.0, odds) / (1 + odds)


sf = mirror_of(cdf, "sf")


@function
def ppf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.logistic.ppf(jnp.array([0.1, 0.75])).round(4)
    Array([-2.1972,  1.0986], dtype=float32)
    """
    return located(log_odds(x), loc, scale)


@function
def isf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.logistic.isf(jnp.array([0.1, 0.75])).round(4)
    Array([ 2.1972, -1.0986], dtype=float32)
    """
    return located(-log_odds(x), loc, scale)
