"""The Pareto distribution, whose standard density is `b / z ** (b + 1)` for `z >= 1`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import log_ratio
from jax._src.ops.special.language import INF, first_of
from jax._src.scipy.stats.definition import (
    complement_of,
    exponential_of,
    function,
    is_chance,
    located,
    valid,
)


def _log_standardized(x: Real, b: Real, loc: Real, scale: Real) -> Real:
    return valid((b > 0) & (scale > 0), np.where(x - loc < 0, -INF, log_ratio(x - loc, scale)))


@function
def logpdf(x: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    log_z = _log_standardized(x, b, loc, scale)
    return np.where(log_z < 0, -INF, np.log(b) - np.log(scale) - (b + 1) * log_z)


pdf = exponential_of(logpdf)


@function
def logsf(x: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    log_z = _log_standardized(x, b, loc, scale)
    return first_of((log_z < 0, 0.0), (log_z == INF, -INF), otherwise=-b * log_z)


sf, cdf, logcdf = exponential_of(logsf), complement_of(logsf, "cdf"), complement_of(logsf, "logcdf")


@function
def ppf(q: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.pareto.ppf(jnp.array([0.1, 0.75]), 2.0).round(4)
    Array([1.0541, 2.    ], dtype=float32)
    """
    return located(valid(is_chance(q) & (b > 0), np.exp(-np.log1p(-q) / b)), loc, scale)


@function
def isf(q: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.pareto.isf(0.01, 2.0).round(4)
    Array(10., dtype=float32, weak_type=True)
    """
    return located(valid(is_chance(q) & (b > 0), np.exp(-np.log(q) / b)), loc, scale)
