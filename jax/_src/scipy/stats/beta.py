"""The beta distribution, whose standard density is in proportion to `z^(a-1) (1-z)^(b-1)`."""

from __future__ import annotations

import numpy as np

from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import Function, formula
from jax._src.ops.special.gamma import log_beta_density
from jax._src.ops.special.incomplete import beta_density, beta_tail, betainc, nears_underflow
from jax._src.ops.special.language import INF, first_of, lesser
from jax._src.scipy.special.beta_quantile import beta_isf, beta_ppf
from jax._src.scipy.stats.definition import (
    function,
    function_in_double,
    located,
    standardized,
    valid,
)


def _piecewise(inside: Function, below: float, above: float, *arguments: Real) -> Real:
    x, a, b, loc, scale = arguments
    z = np.where(x - loc == scale, lesser(standardized(x, loc, scale), 1.0), (x - loc) / scale)
    value = first_of((x < loc, below), (x - loc > scale, above), otherwise=inside(a, b, z))
    return valid((a > 0) & (b > 0) & (scale > 0), value)


def _chance(inside: Function, below: float, above: float, *arguments: Real) -> Real:
    def with_ends(a: Real, b: Real, z: Real) -> Real:
        """An infinite density at an end would make the derivative by `scale` NaN there."""
        ends = ((z == 0) & (a < 1), below), ((z == 1) & (b < 1), above)
        return first_of(*ends, otherwise=inside(a, b, z))

    return _piecewise(with_ends, below, above, *arguments)


@formula(scipy="betaincc", doubt=nears_underflow)
def _upper_tail(a: Real, b: Real, z: Real) -> Real:
    return beta_tail(a, b, z).side(upper=True)


_upper_tail.define_derivatives(None, None, lambda a, b, z: -beta_density(a, b, z))


@function
def logpdf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return _piecewise(log_beta_density, -INF, -INF, x, a, b, loc, scale) - np.log(scale)


@function
def pdf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return _piecewise(beta_density, 0.0, 0.0, x, a, b, loc, scale) / scale


@function_in_double
def cdf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return _chance(betainc, 0.0, 1.0, x, a, b, loc, scale)


@function_in_double
def sf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return _chance(_upper_tail, 1.0, 0.0, x, a, b, loc, scale)


@function_in_double
def logcdf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return _piecewise(lambda *z: beta_tail(*z).log_side(False), -INF, 0.0, x, a, b, loc, scale)


@function_in_double
def logsf(x: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return _piecewise(lambda *z: beta_tail(*z).log_side(True), 0.0, -INF, x, a, b, loc, scale)


@function_in_double
def ppf(q: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.beta.ppf(jnp.array([0.05, 0.5]), 2.0, 3.0).round(4)
    Array([0.0976, 0.3857], dtype=float32)
    """
    return located(beta_ppf(a, b, q), loc, scale)


@function_in_double
def isf(q: Real, a: Real, b: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.beta.isf(1e-30, 2.0, 100.0).round(4)
    Array(0.5183, dtype=float32, weak_type=True)
    """
    return located(beta_isf(a, b, q), loc, scale)
