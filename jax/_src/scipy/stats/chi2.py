"""The chi-squared distribution, with `df` degrees of freedom."""

from __future__ import annotations

from jax._src.ops.special.dual import Real
from jax._src.scipy.stats import gamma
from jax._src.scipy.stats.definition import (
    Public,
    function_in_double,
    publishable,
)


def _from_gamma(source: Public) -> Public:
    def body(x: Real, df: Real, loc: Real = 0, scale: Real = 1) -> Real:
        return source.formula(x, 0.5 * df, loc, 2 * scale)

    return publishable(body, __name__, source.__name__, source.formula.single)


logpdf, pdf, cdf, sf, logcdf, logsf = map(
    _from_gamma, [gamma.logpdf, gamma.pdf, gamma.cdf, gamma.sf, gamma.logcdf, gamma.logsf]
)


@function_in_double
def ppf(q: Real, df: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.chi2.ppf(0.95, 1.0).round(4)
    Array(3.8415, dtype=float32, weak_type=True)
    """
    return gamma.ppf.formula(q, 0.5 * df, loc, 2 * scale)


@function_in_double
def isf(q: Real, df: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.chi2.isf(0.05, 1.0).round(4)
    Array(3.8415, dtype=float32, weak_type=True)
    """
    return gamma.isf.formula(q, 0.5 * df, loc, 2 * scale)
