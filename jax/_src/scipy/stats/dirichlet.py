"""The Dirichlet distribution."""

from __future__ import annotations

import math

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import reductions, ufuncs
from jax._src.numpy.operands import promote
from jax._src.ops.special.dual import Real
from jax._src.ops.special.formula import formula
from jax._src.ops.special.gamma import log_gamma_density
from jax._src.scipy.stats.simplex import excess_over_one
from jax._src.types import dtypes


def logpdf(x: ArrayLike, alpha: ArrayLike) -> Array:
    """The logarithm of the density, with the shares along the first axis of `x`.

    The last share may be left out. Where the shares do not add up to one, the result is `-inf`.
    """
    shares, weights = promote("dirichlet.logpdf", x, alpha, adjust=dtypes.to_inexact)
    if weights.ndim != 1:
        raise ValueError(f"dirichlet: `alpha` must be one-dimensional, got shape {weights.shape}.")
    if shares.ndim == 0 or shares.shape[0] not in (weights.shape[0], weights.shape[0] - 1):
        raise ValueError(
            "dirichlet: `x` must have as many entries along its first axis as `alpha`, or one "
            f"fewer. Their shapes are {shares.shape} and {weights.shape}."
        )
    return _logpdf(shares, weights)


def pdf(x: ArrayLike, alpha: ArrayLike) -> Array:
    """The exponential of `logpdf`."""
    return ops.exp(logpdf(x, alpha))


@formula(single=True)
def _log_share(alpha: Real, scale: Real, x: Real) -> Real:
    """One formula, so that the product is not rounded to float32 on the way."""
    return log_gamma_density(alpha, scale * x)


@composite
def _logpdf(x: Array, alpha: Array) -> Array:
    """Independent gamma variables, given their sum. This does not cancel for a large `alpha`."""
    dtype, count = x.dtype, alpha.shape[0]
    x, alpha = (ops.convert(array, dtypes.accumulator(dtype)) for array in (x, alpha))
    if x.shape[0] != count:
        x = ops.concatenate([x, 1 - reductions.sum(x, 0, keepdims=True)], 0)
    weight, total = reductions.sum(alpha), reductions.sum(x, 0)
    scale = ops.stop_gradient(ufuncs.maximum(weight, 1))  # The result is the same for any.
    parts = _log_share.bind(ops.expand_dims(alpha, range(1, x.ndim)), scale, x)
    value = reductions.sum(parts, 0) - log_gamma_density.bind(weight, scale)
    value = value + (count - 1) * ops.log(scale) + scale * excess_over_one(total, count)
    slack = max(1e-6, float(dtypes.finfo(dtype).eps))
    is_outside = reductions.any(x < 0, 0) | (ops.abs(total - 1) > slack)
    value = ufuncs.where(is_outside, -math.inf, value)
    return ops.convert(ufuncs.where(reductions.all(alpha > 0), value, math.nan), dtype)
