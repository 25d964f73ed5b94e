"""Convolution and correlation of vectors."""

from __future__ import annotations

from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.numpy import ufuncs
from jax._src.numpy.operands import promote, to_number
from jax._src.types import dtypes
from jax._src.types.dtypes import DTypeLike


def _vectors(
    function: str, a: ArrayLike, v: ArrayLike, mode: str, dtype: DTypeLike | None
) -> list[Array]:
    is_exact = dtype is not None and dtypes.is_integer(dtypes.as_dtype(dtype))
    x, y = promote(function, a, v, adjust=to_number if is_exact else dtypes.to_inexact)
    if x.ndim != 1 or y.ndim != 1 or x.size == 0 or y.size == 0:
        raise ValueError(
            f"{function} needs vectors that are not empty, got shapes {x.shape} and {y.shape}."
        )
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"{function} takes the mode 'full', 'same' or 'valid', got {mode!r}.")
    return [x, y]


def _slide(x: Array, window: Array, mode: str, precision: Any, dtype: DTypeLike | None) -> Array:
    """The products of `window`, which is not the longer, with each stretch of `x`."""
    overhang = window.size - 1
    before = {"full": overhang, "same": window.size // 2, "valid": 0}[mode]
    after = overhang - before if mode == "same" else before
    x, window = (ops.expand_dims(z, [0, 1]) for z in (x, window))
    result = ops.conv_general_dilated(
        x, window, (1,), [(before, after)], precision=precision, preferred_element_type=dtype
    )
    return ops.squeeze(result, [0, 1])


def convolve(
    a: ArrayLike,
    v: ArrayLike,
    mode: str = "full",
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Computes the discrete convolution of two vectors.

    Unlike in NumPy, integers are converted to floats, unless `preferred_element_type` is an integer
    dtype.

    Args:
        a: the first vector, such as a signal.
        v: the second vector, such as a filter. Their order does not matter.
        mode: "full" has a result wherever the two overlap, "valid" only where one lies within the
            other, and "same" has the middle part that is as long as the longer.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result.

    Returns:
        A vector, which in the mode "full" has `len(a) + len(v) - 1` elements.

    Examples:
        >>> x = jnp.array([1.0, 2.0, 3.0])
        >>> jnp.convolve(x, jnp.array([1.0, -1.0]))
        Array([ 1.,  1.,  1., -3.], dtype=float32)
        >>> jnp.convolve(x, jnp.array([0.5, 0.5]), "valid")
        Array([1.5, 2.5], dtype=float32)
    """
    x, y = _vectors("convolve", a, v, mode, preferred_element_type)
    x, y = (y, x) if x.size < y.size else (x, y)
    return _slide(x, ops.rev(y, [0]), mode, precision, preferred_element_type)


def correlate(
    a: ArrayLike,
    v: ArrayLike,
    mode: str = "valid",
    *,
    precision: Any = None,
    preferred_element_type: DTypeLike | None = None,
) -> Array:
    """Computes the cross-correlation of two vectors, by sliding one along the other.

    Unlike in NumPy, integers are converted to floats, unless `preferred_element_type` is an integer
    dtype.

    Args:
        a: the signal.
        v: the pattern, which is conjugated, and unlike in `convolve` not reversed.
        mode: "valid", "same" or "full", as in `convolve`.
        precision: how exactly an accelerator multiplies, as in `jax.lax.dot_general`.
        preferred_element_type: the dtype of the result.

    Returns:
        The inner product of `a` with each shift of `v`.

    Examples:
        >>> jnp.correlate(jnp.array([1.0, 2.0, 3.0]), jnp.array([1.0, 10.0]))
        Array([21., 32.], dtype=float32)
    """
    x, y = _vectors("correlate", a, v, mode, preferred_element_type)
    if x.size < y.size:
        return ops.rev(_slide(ufuncs.conjugate(y), x, mode, precision, preferred_element_type), [0])
    return _slide(x, ufuncs.conjugate(y), mode, precision, preferred_element_type)
