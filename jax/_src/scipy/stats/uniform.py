"""The uniform distribution from `loc` to `loc + scale`."""

from __future__ import annotations

import numpy as np

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy.operands import elementwise
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import formula
from jax._src.ops.special.language import INF, greater, is_nan, lesser
from jax._src.scipy.special.evaluation import evaluate
from jax._src.scipy.stats.definition import (
    function,
    is_chance,
    located,
    standardized,
    valid,
)
from jax._src.types import dtypes


@formula()
def _log_density(x: Real, low: Real, high: Real, scale: Real) -> Real:
    value = np.where((x < low) | (x > high), -INF, -np.log(scale))
    return valid((scale > 0) & ~is_nan(x, low), value)


def logpdf(x: ArrayLike, loc: ArrayLike = 0, scale: ArrayLike = 1) -> Array:
    """The logarithm of `pdf`."""
    point, low, width = elementwise("uniform.logpdf", x, loc, scale, adjust=dtypes.to_inexact)
    # The upper end is rounded to the caller's dtype, as it is in what `ppf` returns.
    return evaluate("uniform.logpdf", _log_density, point, low, ops.add(low, width), width)


def pdf(x: ArrayLike, loc: ArrayLike = 0, scale: ArrayLike = 1) -> Array:
    """`1 / scale` from `loc` to `loc + scale`, ends included, and zero elsewhere."""
    return ops.exp(logpdf(x, loc, scale))


@function
def cdf(x: Real, loc: Real = 0, scale: Real = 1) -> Real:
    return lesser(greater(standardized(x, loc, scale), 0.0), 1.0)


@function
def ppf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.uniform.ppf(jnp.array([0.1, 0.75])).round(4)
    Array([0.1 , 0.75], dtype=float32)
    """
    return located(valid(is_chance(q), q), loc, scale)


@function
def isf(q: Real, loc: Real = 0, scale: Real = 1) -> Real:
    """
    >>> jax.scipy.stats.uniform.isf(0.25, 1.0, 4.0).round(4)
    Array(4., dtype=float32, weak_type=True)
    """
    return located(valid(is_chance(q), 1 - q), loc, scale)
