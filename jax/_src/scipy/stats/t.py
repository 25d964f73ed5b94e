"""Student's t distribution, with `df` degrees of freedom."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.elementary import times_exp
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import betaln
from jax._src.ops.special.language import (
    INF,
    LOG_ROOT_TWO_PI,
    NAN,
    lesser,
    polynomial,
    signed,
    when,
)
from jax._src.ops.special.normal import ndtri
from jax._src.scipy.special.beta_quantile import log_odds_quantile
from jax._src.scipy.stats.definition import (
    exponential_of,
    function,
    function_in_double,
    located,
    log1p_square,
    standardized,
)

_NORMAL = 1e8
"""From this `df` on, two corrections to the normal quantile are exact to rounding."""


@function
def logpdf(x: Real, df: Real, loc: Real = 0, scale: Real = 1) -> Real:
    z, root = standardized(x, loc, scale), np.sqrt(df)
    finite = -0.5 * (df + 1) * log1p_square(z / root) - (betaln(0.5 * df, 0.5) + np.log(root))
    return np.where(df == INF, -0.5 * z * z - LOG_ROOT_TWO_PI, finite) - np.log(scale)


pdf = exponential_of(logpdf)


@formula()
def _t_quantile(q: Real, df: Real) -> Real:
    """Its square over `df` is the odds of a beta variable, whose upper tail is both of ours."""
    both_tails = 2 * lesser(q, 1 - q)
    log_odds = log_odds_quantile(0.5, np.where(df < _NORMAL, 0.5 * df, NAN), both_tails, True)
    size = np.where(log_odds == INF, INF, times_exp(np.sqrt(df), 0.5 * log_odds))

    def nearly_normal() -> Real:
        """Abramowitz and Stegun's 26.7.5."""
        z = ndtri(q)
        first, second = (
            polynomial(z * z, [1 / 4, 1 / 4]),
            polynomial(z * z, [1 / 32, 1 / 6, 5 / 96]),
        )
        return np.where(np.abs(z) == INF, z, z + z * (first + second / df) / df)

    return when(df >= _NORMAL, nearly_normal, signed(q < 0.5, size))


_t_quantile.define_derivatives(
    lambda q, df: np.exp(-logpdf.formula(_t_quantile(q, df), df, 0.0, 1.0))
)


@function_in_double
def ppf(q: Real, df: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.t.ppf(0.975, jnp.array([1.0, 10.0, jnp.inf])).round(4)
    Array([12.7062,  2.2281,  1.96  ], dtype=float32)
    """
    return located(_t_quantile(q, df), loc, scale)


@function_in_double
def isf(q: Real, df: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.t.isf(1e-30, 30.0).round(4)
    Array(49.8882, dtype=float32, weak_type=True)
    """
    return located(-_t_quantile(q, df), loc, scale)
