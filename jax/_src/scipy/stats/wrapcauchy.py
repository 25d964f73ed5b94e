"""The Cauchy distribution wrapped around the circle from 0 to `2 pi`, for `0 < c < 1`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import cospi, sinpi
from jax._src.ops.special.language import INF, PI, lesser
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    is_chance,
    located,
    standardized,
    valid,
)

_FULL_TURN = float(np.float32(2 * PI))  # It rounds up, so `2 * pi` is inside in every dtype.


@function
def logpdf(x: Real, c: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z = standardized(x, loc, scale)
    value = np.log((1 - c) * (1 + c) / (2 * PI * ((1 - c) ** 2 + 4 * c * np.sin(0.5 * z) ** 2)))
    return valid(
        (c > 0) & (c < 1), np.where((z < 0) | (z > _FULL_TURN), -INF, value - np.log(scale))
    )


pdf = exponential_of(logpdf)


def _quantile(q: Real, c: Real, sign: int) -> Real:
    half = np.arctan2((1 - c) * sinpi(lesser(q, 1 - q)), sign * (1 + c) * cospi(q))
    return valid((c > 0) & (c < 1) & is_chance(q), 2 * half)


@function
def ppf(q: Real, c: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.wrapcauchy.ppf(jnp.array([0.05, 0.5]), 0.5).round(4)
    Array([0.1055, 3.1416], dtype=float32)
    """
    return located(_quantile(q, c, 1), loc, scale)


@function
def isf(q: Real, c: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.wrapcauchy.isf(jnp.array([0.05, 0.5]), 0.5).round(4)
    Array([6.1777, 3.1416], dtype=float32)
    """
    return located(_quantile(q, c, -1), loc, scale)
