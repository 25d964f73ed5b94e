"""Covariance and correlation matrices."""

from __future__ import annotations

import functools
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.numpy import manipulation, products, reductions, ufuncs
from jax._src.numpy.operands import checked, operand, promote
from jax._src.ops.norms import normalized
from jax._src.types import dtypes
from jax._src.types.dtypes import DType, DTypeLike


def _variables(
    function: str, m: ArrayLike, y: Any, rowvar: bool, dtype: DTypeLike | None
) -> tuple[Array, DType]:
    """A row for each variable, in float32 at least, and the dtype of the result."""
    arrays = promote(function, m, *([] if y is None else [y]), adjust=dtypes.to_inexact)
    if any(x.ndim > 2 for x in arrays):
        raise ValueError(
            f"{function} takes at most two axes, got shapes {[x.shape for x in arrays]}."
        )
    dtype = arrays[0].dtype if dtype is None else dtypes.requested(dtype, function)
    if not dtypes.is_inexact(dtype):
        raise ValueError(f"{function} needs a floating or complex dtype, got {dtype}.")
    rows = [x.T if x.ndim == 2 and not rowvar else manipulation.with_rank(x, 2) for x in arrays]
    return ops.convert(ops.concatenate(rows, 0), dtypes.accumulator(dtype)), dtype


def _scaled_covariance(
    x: Array, frequencies: Array | None, importances: Array | None, ddof: Array
) -> tuple[Array, Array]:
    """The covariance, with each variable in a unit that keeps products in range, and the units."""
    x, units = normalized(x, [1])
    given = [factor for factor in (frequencies, importances) if factor is not None]
    weights = functools.reduce(ops.mul, given, ops.full((1, x.shape[1]), 1, ddof.dtype))
    total = reductions.sum(weights)
    lost = ddof if importances is None else ddof * reductions.sum(weights * importances) / total
    weights = ops.convert_like(weights, x)
    divisor = ops.convert_like(ufuncs.maximum(total - lost, 0), x)
    deviations = x - reductions.sum(x * weights, 1, keepdims=True) / ops.convert_like(total, x)
    weighted = deviations * weights if given else deviations
    return products.inner(deviations, ufuncs.conjugate(weighted)) / divisor, units


@composite
def _covariance(
    x: Array, frequencies: Array | None, importances: Array | None, ddof: Array
) -> Array:
    matrix, units = _scaled_covariance(x, frequencies, importances, ddof)
    return matrix * units[:, None] * units[None, :]


def _weights(name: str, weights: ArrayLike | None, x: Array) -> Array | None:
    if weights is None:
        return None
    array = operand("cov", weights)
    if array.shape != x.shape[1:]:
        raise RuntimeError(
            f"cov needs one of its {name} for each of {x.shape[1]} samples, got shape "
            f"{array.shape}."
        )
    if name == "fweights" and not dtypes.is_integer(array.dtype):
        raise TypeError(f"The fweights of cov must be integers, got {array.dtype}.")
    return ops.expand_dims(abs(ops.convert(array, dtypes.to_real(x.dtype))), [0])


def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    dtype: DTypeLike | None = None,
) -> Array:
    """Estimates the covariance matrix of several variables from observations.

    Args:
        m: a matrix of observations, or a vector for one variable.
        y: further variables, laid out in the same way.
        rowvar: whether each variable is a row. Give False if each row is an observation. Must be
            static under `jit`.
        bias: makes `ddof` 0 by default, in place of 1.
        ddof: what is taken from the number of observations to give the divisor.
        fweights: how often each observation occurred, as integers.
        aweights: how much each observation counts. Unlike in NumPy, negative weights of either kind
            are no error, and count by their magnitude.
        dtype: the floating or complex dtype of the result.

    Returns:
        A matrix with a row and a column for each variable, or for one variable a scalar.

    Examples:
        >>> jnp.cov(jnp.array([[1, 2, 3], [6, 4, 2]]))
        Array([[ 1., -2.],
               [-2.,  4.]], dtype=float32)
    """
    x, dtype = _variables("cov", m, y, rowvar, dtype)
    lost = ops.convert(checked("cov", not bias if ddof is None else ddof), dtypes.to_real(x.dtype))
    result = _covariance(
        x, _weights("fweights", fweights, x), _weights("aweights", aweights, x), lost
    )
    return manipulation.squeeze(ops.convert(result, dtype))


@composite
def _correlation(x: Array) -> Array:
    matrix, _ = _scaled_covariance(x, None, None, ops.full((), 0, dtypes.to_real(x.dtype)))
    spreads = ops.convert_like(ops.sqrt(ufuncs.real(manipulation.diagonal(matrix))), x)
    matrix = matrix / spreads[:, None] / spreads[None, :]
    if dtypes.kind(x.dtype) == "c":
        return ops.make_complex(ufuncs.clip(matrix.real, -1, 1), ufuncs.clip(matrix.imag, -1, 1))
    return ufuncs.clip(matrix, -1, 1)


def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True, dtype: DTypeLike | None = None
) -> Array:
    """Computes Pearson's correlation coefficient for each pair of variables.

    Args:
        x: a matrix of observations, or a vector for one variable.
        y: further variables, laid out in the same way.
        rowvar: whether each variable is a row. Give False if each row is an observation. Must be
            static under `jit`.
        dtype: the floating or complex dtype of the result.

    Returns:
        A matrix of coefficients from -1 to 1, or for one variable a scalar. Those of a variable
        with no variance are NaN.

    Examples:
        >>> jnp.corrcoef(jnp.array([1, 2, 3]), jnp.array([1, 3, 2])).round(3)
        Array([[1. , 0.5],
               [0.5, 1. ]], dtype=float32)
    """
    variables, dtype = _variables("corrcoef", x, y, rowvar, dtype)
    return manipulation.squeeze(ops.convert(_correlation(variables), dtype))
