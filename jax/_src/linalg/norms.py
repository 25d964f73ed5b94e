"""NumPy's norms, condition numbers and ranks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import lu, matrices
from jax._src.linalg.decompositions import svd, svdvals
from jax._src.numpy import operands
from jax._src.ops.norms import reduce_norm
from jax._src.types import dtypes, shapes
from jax._src.types.shapes import Axes

_MATRIX_ORDERS = (None, "fro", "f", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def norm(
    x: ArrayLike, ord: Any = None, axis: int | Sequence[int] | None = None, keepdims: bool = False
) -> Array:
    """Computes the norm of a vector or a matrix, by default the root of the sum of squares.

    The squares do not overflow or underflow if the norm itself is in range. `ord` and `axis` must
    be static under `jit`.

    Args:
      x: an array.
      ord: which norm: see `vector_norm` for one axis, and `matrix_norm` for two.
      axis: one axis for norms of vectors, or two for norms of matrices. Without it, `x` is one
        vector or matrix. Without `ord` too, it may have any shape.
      keepdims: whether the reduced axes stay, with length 1.

    Returns:
      A real array without the reduced axes.

    Examples:
      >>> x = jnp.array([[3.0, 4.0], [5.0, 12.0]])
      >>> jnp.linalg.norm(x, axis=1)
      Array([ 5., 13.], dtype=float32)
      >>> jnp.linalg.norm(x, ord=1, axis=1)
      Array([ 7., 17.], dtype=float32)
    """
    x = operands.inexact("norm", x)
    axes = shapes.as_axes(axis, x.ndim)
    if len(axes) == 1 or (axis is None and ord is None):
        return _vector_norm(x, order=_order(ord), axes=axes, keepdims=bool(keepdims))
    if len(axes) != 2:
        raise ValueError(
            f"norm needs one axis for vectors or two for matrices, got the axes {axes} of shape "
            f"{x.shape}. `vector_norm` takes any number."
        )
    return _matrix_norm(x, order=_order(ord), axes=axes, keepdims=bool(keepdims))


def _order(order: Any) -> Any:
    return order if order is None or isinstance(order, str) else float(order)


def _finished(result: Array, x: Array, axes: Axes, keepdims: bool) -> Array:
    result = ops.convert(result, dtypes.to_real(x.dtype), result.aval.weak_type)
    return ops.expand_dims(result, sorted(axes)) if keepdims else result


def _widened(x: Array) -> Array:
    return ops.convert(x, dtypes.accumulator(x.dtype))


def vector_norm(
    x: ArrayLike,
    /,
    *,
    axis: int | Sequence[int] | None = None,
    keepdims: bool = False,
    ord: Any = 2,
) -> Array:
    """Computes the norm of the elements along any axes, taken as one vector.

    Args:
      x: an array.
      axis: the axis or axes to reduce, by default all. It must be static.
      keepdims: whether the reduced axes stay, with length 1.
      ord: the static order of the norm. `inf` or `-inf` gives the largest or smallest magnitude,
        and 0 counts the elements that are not zero.

    Returns:
      `sum(abs(x) ** ord) ** (1 / ord)`, computed in at least float32.

    Examples:
      >>> x = jnp.array([3.0, 0.0, -4.0])
      >>> [float(jnp.linalg.vector_norm(x, ord=order)) for order in (0, 1, 2, jnp.inf)]
      [2.0, 7.0, 5.0, 4.0]
    """
    x = operands.inexact("vector_norm", x)
    axes = shapes.as_axes(axis, x.ndim)
    return _vector_norm(x, order=_order(ord), axes=axes, keepdims=bool(keepdims))


@composite
def _vector_norm(x: Array, *, order: Any, axes: Axes, keepdims: bool) -> Array:
    if isinstance(order, str):
        cure = f" Use the number `{order.replace('inf', 'jnp.inf')}`." if "inf" in order else ""
        raise ValueError(f"Invalid order {order!r} for vector norm.{cure}")
    return _finished(_power_norm(_widened(x), order, axes), x, axes, keepdims)


def _power_norm(x: Array, order: float | None, axes: Axes) -> Array:
    if order is None or order == 2:
        if matrices.is_complex(x):
            parts = [ops.expand_dims(part, [x.ndim]) for part in (x.real, x.imag)]
            x, axes = ops.concatenate(parts, x.ndim), (*axes, x.ndim)
        return reduce_norm(x, axes)
    sizes = abs(x)
    if order == 0:
        return ops.convert((x != 0).sum(axes), sizes.dtype)
    if order == 1:
        return sizes.sum(axes)
    if order == -math.inf:
        return sizes.min(axes)
    is_empty = math.prod(shapes.take(x.shape, axes)) == 0
    if order == math.inf:
        return sizes.sum(axes) if is_empty else sizes.max(axes)
    if is_empty:
        return sizes.sum(axes) ** (1 / order)
    # High powers of ordinary numbers would leave the range.
    scale = ops.stop_gradient(sizes.max(axes) if order > 0 else sizes.min(axes))
    scale = matrices.choose((scale > 0) & (scale < math.inf), scale, 1)
    shares = sizes / ops.expand_dims(scale, sorted(axes))
    return (shares**order).sum(axes) ** (1 / order) * scale


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Array:
    """Computes a norm of each matrix in the last two axes.

    Args:
      x: a matrix, or a stack of them.
      keepdims: whether the reduced axes stay, with length 1.
      ord: the static order. "fro" is the root of the sum of squares. 2, -2 and "nuc" are the
        largest, the smallest and the sum of the singular values. 1 and -1 are the largest and the
        smallest sum of a column's magnitudes, and `inf` and `-inf` those of a row's.

    Returns:
      A real array with a number for each matrix.

    Examples:
      >>> x = jnp.array([[1.0, -2.0], [2.0, 4.0]])
      >>> [float(jnp.linalg.matrix_norm(x, ord=order)) for order in ("fro", 1)]
      [5.0, 6.0]
    """
    x = operands.inexact("matrix_norm", x)
    matrices.check_matrix("matrix_norm", x)
    return norm(x, ord, (-2, -1), keepdims)


@composite
def _matrix_norm(x: Array, *, order: Any, axes: Axes, keepdims: bool) -> Array:
    if order not in _MATRIX_ORDERS:
        raise ValueError(f"Invalid order {order!r} for matrix norm. Use one of {_MATRIX_ORDERS}.")
    if order in (None, "fro", "f"):
        return _vector_norm(x, order=None, axes=axes, keepdims=keepdims)
    a = ops.transpose(_widened(x), shapes.other_axes(x.ndim, axes) + axes)
    values = svdvals(a) if order in ("nuc", 2, -2) else abs(a).sum(-2 if abs(order) == 1 else -1)
    combining = 1 if order == "nuc" else math.copysign(math.inf, order)
    return _finished(_power_norm(values, combining, (values.ndim - 1,)), x, axes, keepdims)


def cond(x: ArrayLike, p: Any = None) -> Array:
    """Computes the condition number of a matrix: by how much solving with it can magnify errors.

    Args:
      x: a matrix, or a stack of them.
      p: the static order of the `matrix_norm` to measure in. With the default, 2, the result is the
        largest singular value over the smallest.

    Returns:
      A real array with a number for each matrix.

    Examples:
      >>> print(jnp.linalg.cond(jnp.diag(jnp.array([100.0, 0.5]))).round())
      200.0
    """
    (x,) = matrices.inexact("cond", x)
    matrices.check_matrix("cond", x)
    if 0 in x.shape[-2:]:
        raise ValueError(f"cond is not defined for empty matrices, got shape {x.shape}.")
    return _cond(x, order=_order(p))


@composite
def _cond(x: Array, *, order: Any) -> Array:
    if order in (None, 2, -2):
        s = svdvals(x)
        result = s[..., -1] / s[..., 0] if order == -2 else s[..., 0] / s[..., -1]
    else:
        matrices.check_square(f"cond with p={order!r}", x)
        result = matrix_norm(x, ord=order) * matrix_norm(lu.inverse(x), ord=order)
    return matrices.choose((result != result) & (x == x).all((-2, -1)), math.inf, result)


def matrix_rank(
    M: ArrayLike,  # noqa: N803
    rtol: ArrayLike | None = None,
    *,
    hermitian: bool = False,
    tol: ArrayLike | None = None,
) -> Array:
    """Estimates the rank of a matrix, by counting its singular values above a threshold.

    Args:
      M: a matrix, or a stack of them.
      rtol: the threshold as a share of the largest singular value. The default is the dtype's
        epsilon times the longer side.
      hermitian: a promise that the matrices are Hermitian, which is faster.
      tol: the threshold itself, in the place of `rtol`.

    Returns:
      An integer for each matrix.

    Examples:
      >>> print(jnp.linalg.matrix_rank(jnp.array([[1.0, 2.0], [2.0, 4.0]])))
      1
    """
    if rtol is not None and tol is not None:
        raise ValueError("matrix_rank takes `rtol` or `tol`, and not both.")
    (a,) = matrices.inexact("matrix_rank", M)
    if a.ndim < 2:
        return ops.convert((a != 0).any(), dtypes.int32)
    s = svd(a, compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return (s > per_spectrum("matrix_rank", tol, s)).sum(-1)
    share = max(a.shape[-2:]) * matrices.epsilon(a) if rtol is None else rtol
    return (s > per_spectrum("matrix_rank", share, s) * s[..., :1]).sum(-1)


def per_spectrum(function: str, threshold: Any, s: Array) -> Array:
    """A user's threshold, or one for each matrix, made ready to compare with singular values."""
    given = operands.checked(function, threshold)
    column = matrices.as_column(ops.convert(given, s.dtype))
    return ops.expand_dims(column, range(s.ndim - column.ndim))
