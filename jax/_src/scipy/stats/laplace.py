"""The Laplace distribution, whose standard density is `exp(-abs(z)) / 2`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.language import signed
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    located,
    standardized,
)


@function
def logpdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return -np.abs(standardized(x, loc, scale)) - np.log(2 * scale)


pdf = exponential_of(logpdf)


@function
def cdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    tail = 0.5 * np.exp(signed(z > 0, z))
    return np.where(z > 0, 1 - tail, tail)


def _quantile(q: Real) -> Real:
    return np.where(q > 0.5, -np.log(2 - 2 * q), np.log(2 * q))


@function
def ppf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.laplace.ppf(jnp.array([0.05, 0.5])).round(4)
    Array([-2.3026,  0.    ], dtype=float32)
    """
    return located(_quantile(q), loc, scale)


@function
def isf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.laplace.isf(1e-30).round(4)
    Array(68.3844, dtype=float32, weak_type=True)
    """
    return located(-_quantile(q), loc, scale)
