"""The multivariate normal distribution."""

from __future__ import annotations

import math

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg.decompositions import cholesky
from jax._src.linalg.triangular import triangular_solve
from jax._src.numpy import manipulation, reductions
from jax._src.numpy.operands import promote, same_rank
from jax._src.ops.special.language import LOG_ROOT_TWO_PI
from jax._src.types import dtypes, shapes

_NAME = "multivariate_normal.logpdf"


def logpdf(x: ArrayLike, mean: ArrayLike, cov: ArrayLike, allow_singular: None = None) -> Array:
    """The logarithm of the density at the points along the last axis of `x`.

    Leading axes broadcast. `cov` is positive definite, or a scalar that stands for a multiple of
    the identity. If `mean` is a scalar too, each element of `x` is a point.
    """
    if allow_singular is not None:
        raise NotImplementedError(f"{_NAME} does not support the allow_singular argument.")
    points, centre, spread = promote(_NAME, x, mean, cov, adjust=dtypes.to_inexact)
    if centre.ndim == 0:
        points, spread = same_rank(_NAME, [points, spread])
        return -0.5 * ((points - centre) ** 2 / spread + ops.log(spread)) - LOG_ROOT_TWO_PI
    offsets = ops.sub(*same_rank(_NAME, [points, centre]))
    size = offsets.shape[-1]
    if spread.ndim == 0:
        squares = reductions.sum(offsets * offsets, -1)
        return -0.5 * (squares / spread + size * ops.log(spread)) - size * LOG_ROOT_TWO_PI
    if spread.shape[-2:] != (size, size):
        raise ValueError(
            f"{_NAME} got incompatible shapes: `cov` has {spread.shape}, and the points have "
            f"{size} coordinates."
        )
    return log_density(offsets, spread)


def pdf(x: ArrayLike, mean: ArrayLike, cov: ArrayLike) -> Array:
    """The exponential of `logpdf`."""
    return ops.exp(logpdf(x, mean, cov))


def whiten(factor: Array, rows: Array) -> Array:
    """Applies the inverse of a lower triangular `factor` to each row."""
    return triangular_solve(factor, rows, left_side=False, lower=True, transpose_a=True)


def log_peak(factor: Array) -> Array:
    """The logarithm of the density at the mean, given the Cholesky factor of the covariance."""
    logarithms = ops.log(manipulation.diagonal(factor, 0, -2, -1))
    return -reductions.sum(logarithms, -1) - factor.shape[-1] * LOG_ROOT_TWO_PI


@composite
def log_density(offsets: Array, cov: Array) -> Array:
    """Points that share a covariance are solved for together."""
    factor, size = cholesky(cov), cov.shape[-1]
    batch = shapes.broadcast_shapes(offsets.shape[:-1], cov.shape[:-2])
    shared = batch[: len(batch) - (cov.ndim - 2)]
    own = batch[len(shared) :]
    factor = manipulation.broadcast_to(factor, (*own, size, size))
    rows = manipulation.broadcast_to(offsets, (*batch, size))
    rows = ops.move_axis(ops.reshape(rows, (math.prod(shared), *own, size)), 0, len(own))
    values = -0.5 * reductions.sum(whiten(factor, rows) ** 2, -1)
    values = values + ops.expand_dims(log_peak(factor), [-1])
    return ops.reshape(ops.move_axis(values, len(own), 0), batch)
