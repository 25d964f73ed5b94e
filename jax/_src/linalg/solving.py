"""NumPy's functions for linear systems, inverses and powers."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence

from jax._src import ops
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import lu, matrices
from jax._src.linalg.families import with_axes_folded
from jax._src.numpy.operands import operand
from jax._src.types import shapes


def solve_broadcasting(
    function: str, solver: Callable[..., Array], system: Sequence[Array], b: Array
) -> Array:
    """`solver(*system, b)`, for a vector `b` or matrices whose batch axes broadcast.

    `system` is a stack of square matrices, and whatever else has its batch axes. It is never
    repeated, so each matrix is factored once.
    """
    a = system[0]
    sides = matrices.as_column(b) if b.ndim == 1 else b
    batch = shapes.try_broadcast([a.shape[:-2], sides.shape[:-2]])
    if b.ndim == 0 or sides.shape[-2] != a.shape[-1] or batch is None:
        raise ValueError(
            f"{function} needs `a` of shape [..., n, n] and `b` of shape [n] or [..., n, k], got "
            f"{a.shape} and {b.shape}. For a batch of vectors, pass `b[..., None]`."
        )
    own = (1,) * (len(batch) + 2 - a.ndim) + a.shape[:-2]
    shared = tuple(axis for axis, extent in enumerate(own) if extent != batch[axis])
    parts = [ops.reshape(x, shapes.without(own, shared) + x.shape[a.ndim - 2 :]) for x in system]
    sides = ops.broadcast_to(sides, batch + sides.shape[-2:])
    x = with_axes_folded(lambda y: solver(*parts, y), sides, shared, -1)
    return ops.squeeze(x, [x.ndim - 1]) if b.ndim == 1 else x


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Solves the linear system `a @ x = b` by LU factorization.

    Unlike in NumPy, a singular `a` raises no error, and gives infinities or NaN. For a matrix that
    is not square, see `lstsq`.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.
      b: one vector of shape `[n]`, or matrices of shape `[..., n, k]`. For a stack of vectors, pass
        `b[..., None]`.

    Returns:
      `x`, with the shape of `b` after the leading axes of both are broadcast.

    Examples:
      >>> jnp.linalg.solve(jnp.array([[2.0, 0.0], [1.0, 1.0]]), jnp.array([2.0, 4.0]))
      Array([1., 3.], dtype=float32)
    """
    return _solve(*matrices.inexact("solve", a, b))


@composite
def _solve(a: Array, b: Array) -> Array:
    matrices.check_square("solve", a)
    return solve_broadcasting("solve", lu.solve, [a], b)


def inv(a: ArrayLike) -> Array:
    """Computes the inverse of a matrix.

    To multiply by the inverse, `solve` is faster and more accurate. Unlike in NumPy, a singular
    matrix raises no error, and gives infinities or NaN.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.

    Returns:
      An array of the shape of `a`.

    Examples:
      >>> jnp.linalg.inv(jnp.array([[2.0, 1.0], [1.0, 1.0]]))
      Array([[ 1., -1.],
             [-1.,  2.]], dtype=float32)
    """
    return _inv(matrices.square("inv", a))


_inv = composite(lu.inverse)


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Array:
    """Solves `tensordot(a, x, x.ndim) = b`, after moving the `axes` of `a` to its end."""
    a, b = matrices.inexact("tensorsolve", a, b)
    if axes is not None:
        last = shapes.as_axes(axes, a.ndim)
        a = ops.transpose(a, shapes.other_axes(a.ndim, last) + last)
    if a.shape[: b.ndim] != b.shape or math.prod(a.shape[b.ndim :]) != b.size:
        raise ValueError(
            "tensorsolve needs the shape of `a` to be that of `b`, followed by axes with as many "
            f"elements, got {a.shape} and {b.shape}."
        )
    return solve(a.reshape(b.size, b.size), b.reshape(b.size)).reshape(a.shape[b.ndim :])


def tensorinv(a: ArrayLike, ind: int = 2) -> Array:
    """The inverse under `tensordot(inverse, a, ind)`."""
    (a,) = matrices.inexact("tensorinv", a)
    size = math.prod(a.shape[:ind])
    if ind <= 0 or size != math.prod(a.shape[ind:]):
        raise ValueError(
            f"tensorinv needs a positive `ind` that splits the shape {a.shape} into two parts with "
            f"as many elements, got {ind}."
        )
    return inv(a.reshape(size, size)).reshape(a.shape[ind:] + a.shape[:ind])


def matrix_power(a: ArrayLike, n: int) -> Array:
    """Raises a square matrix to an integer power, by repeated squaring.

    Args:
      a: a square matrix, or a stack of them, of shape `[..., n, n]`.
      n: the exponent, which must be static. A negative one inverts the matrix, and 0 gives the
        identity.

    Returns:
      An array of the shape of `a`.

    Examples:
      >>> jnp.linalg.matrix_power(jnp.array([[1, 1], [1, 0]]), 10)  # Fibonacci numbers.
      Array([[89, 55],
             [55, 34]], dtype=int32)
    """
    a = operand("matrix_power", a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise TypeError(f"matrix_power needs square matrices, got shape {a.shape}.")
    try:
        power = operator.index(n)
    except TypeError:
        raise TypeError(f"matrix_power needs a static integer exponent, got {n!r}.") from None
    return _matrix_power(a, power=power)


@composite
def _matrix_power(a: Array, *, power: int) -> Array:
    if power == 0:
        return matrices.identity_like(a)
    result = base = inv(a) if power < 0 else a
    for bit in f"{abs(power):b}"[1:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result
