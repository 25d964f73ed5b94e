"""Distributions that need a factorization."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.trace import concrete
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.cholesky import cholesky
from jax._src.linalg.eigh import eigh
from jax._src.linalg.qr import qr
from jax._src.linalg.svd import svd
from jax._src.numpy import products, ufuncs
from jax._src.random.gaussian import normal
from jax._src.random.keys import sample_dtype, single_key
from jax._src.random.sampling import ranked, sample_shape
from jax._src.types import dtypes, promotion, shapes
from jax._src.types.dtypes import DType, DTypeLike
from jax._src.types.shapes import Shape


def multivariate_normal(
    key: ArrayLike,
    mean: ArrayLike,
    cov: ArrayLike,
    shape: Sequence[int] | None = None,
    dtype: DTypeLike | None = None,
    method: str = "cholesky",
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws normal vectors with a given mean and covariance.

    Args:
      key: a single random key.
      mean: the mean, of shape `[..., n]`.
      cov: the covariance matrix, of shape `[..., n, n]`.
      shape: the static shape of the result without its last axis. By default, the batch axes of
        `mean` and `cov`.
      dtype: the dtype of the noise, which is then promoted with `mean` and `cov`.
      method: how `cov` is factored. "cholesky" is the fastest, and "eigh" and "svd" also take a
        singular matrix.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of shape `(*shape, n)`.

    Examples:
      >>> cov = jnp.array([[1.0, 0.5], [0.5, 2.0]])
      >>> x = jax.random.multivariate_normal(jax.random.key(0), jnp.zeros(2), cov, (100_000,))
      >>> jnp.cov(x.T).round(1)
      Array([[1. , 0.5],
             [0.5, 2. ]], dtype=float32)
    """
    matrices.check_choice("multivariate_normal", "method", method, ("cholesky", "eigh", "svd"))
    centre, spread = matrices.inexact("multivariate_normal", mean, cov)
    if not centre.shape or spread.shape[-2:] != centre.shape[-1:] * 2:
        raise ValueError(
            "multivariate_normal requires a mean of shape [..., n] and a cov of shape [..., n, n], "
            f"got {centre.shape} and {spread.shape}."
        )
    result = _multivariate_normal(
        single_key("multivariate_normal", key),
        centre,
        spread,
        shape=sample_shape("multivariate_normal", shape, centre.shape[:-1], spread.shape[:-2]),
        dtype=sample_dtype("multivariate_normal", dtype, "f"),
        method=method,
    )
    return ops.placed(result, out_sharding)


@composite
def _multivariate_normal(
    key: Array, mean: Array, cov: Array, *, shape: Shape, dtype: DType, method: str
) -> Array:
    result_dtype = promotion.promote_types(mean.dtype, dtype)
    wide = dtypes.accumulator(result_dtype)
    cov = ops.convert(cov, wide)
    if method == "cholesky":
        factor = cholesky(cov)
    elif method == "svd":
        vectors, values, _ = svd(cov)
        factor = matrices.scale_columns(vectors, ops.convert(ops.sqrt(values), wide))
    else:
        vectors, values = eigh(cov)
        # A singular matrix may come out with eigenvalues just below zero.
        noise = values.shape[-1] * matrices.epsilon(values) * values[..., -1:]
        values = ufuncs.where((values < 0) & (values >= -noise), 0, values)
        factor = matrices.scale_columns(vectors, ops.convert(ops.sqrt(values), wide))
    samples = ops.convert(normal(key, (*shape, mean.shape[-1]), dtypes.accumulator(dtype)), wide)
    if factor.ndim > 2:
        factor = ranked(factor, len(shape) + 2)
        samples = products.einsum("...ij,...j->...i", factor, samples)
    else:
        samples = ops.dot_general(samples, factor, (((len(shape),), (1,)), ((), ())))
    return ops.convert(ranked(ops.convert(mean, wide), samples.ndim) + samples, result_dtype)


def orthogonal(
    key: ArrayLike,
    n: int,
    shape: Sequence[int] = (),
    dtype: DTypeLike | None = None,
    m: int | None = None,
    *,
    out_sharding: Any = None,
) -> Array:
    """Draws uniformly random orthogonal matrices, or unitary ones for a complex `dtype`.

    Args:
      key: a single random key.
      n: the number of rows, which must be static.
      shape: the static shape of the batch of matrices.
      dtype: a floating or complex dtype.
      m: the number of columns, by default `n`. If the two differ, the longer vectors are
        orthonormal.
      out_sharding: how the result is sharded along explicit mesh axes.

    Returns:
      An array of shape `(*shape, n, m)`.

    Examples:
      >>> q = jax.random.orthogonal(jax.random.key(0), 3)
      >>> print(jnp.allclose(q.T @ q, jnp.eye(3), atol=1e-5))
      True
    """
    extents = [concrete(x, "An extent of `orthogonal`") for x in (n, n if m is None else m)]
    result = _orthogonal(
        single_key("orthogonal", key),
        shape=shapes.as_shape((*shapes.as_shape(shape), *extents)),
        dtype=sample_dtype("orthogonal", dtype, "fc"),
    )
    return ops.placed(result, out_sharding)


@composite
def _orthogonal(key: Array, *, shape: Shape, dtype: DType) -> Array:
    """Mezzadri, "How to generate random matrices from the classical compact groups" (2007)."""
    *batch, rows, columns = shape
    tall = normal(key, (*batch, max(rows, columns), min(rows, columns)), dtypes.accumulator(dtype))
    q, r = qr(tall, full_matrices=False)
    diagonal = matrices.diagonal(r)
    q = matrices.scale_columns(q, ufuncs.where(diagonal == 0, 1, ops.sign(diagonal)))
    return ops.convert(matrices.transposed(q) if rows < columns else q, dtype)
