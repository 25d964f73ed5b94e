"""The pseudo-inverse and least squares, with derivatives that hold at equal singular values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax._src import ops
from jax._src.api.custom_derivatives import custom_jvp
from jax._src.core.values import Array, ArrayLike
from jax._src.eager.composite import composite
from jax._src.linalg import matrices
from jax._src.linalg.decompositions import svd, svdvals
from jax._src.linalg.matrices import adjoint, as_column, as_row, choose, like, product
from jax._src.linalg.norms import per_spectrum
from jax._src.transforms.jvp import jvp_call
from jax._src.types import dtypes


def pinv(
    a: ArrayLike,
    rtol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rcond: ArrayLike | None = None,
) -> Array:
    """Computes the Moore-Penrose pseudo-inverse, which exists for a matrix of any shape and rank.

    Args:
      a: a matrix, or a stack of them, of shape `[..., m, n]`.
      rtol: singular values up to this share of the largest count as zero. The default is ten times
        the dtype's epsilon times the longer side.
      hermitian: a promise that the matrices are Hermitian, which is faster.
      rcond: NumPy's older name for `rtol`.

    Returns:
      An array of shape `[..., n, m]`. Its product with `b` is the least-squares solution of
      `a @ x = b`.

    Examples:
      >>> jnp.linalg.pinv(jnp.array([[3.0], [4.0]])).round(3)
      Array([[0.12, 0.16]], dtype=float32)
    """
    if rtol is not None and rcond is not None:
        raise ValueError("pinv takes `rtol` or `rcond`, and not both.")
    (a,) = matrices.inexact("pinv", a)
    (matrices.check_square if hermitian else matrices.check_matrix)("pinv", a)
    default = 10 * max(a.shape[-2:]) * matrices.epsilon(a)
    return _pinv(
        a, next(x for x in (rtol, rcond, default) if x is not None), hermitian=bool(hermitian)
    )


@composite
def _pinv(a: Array, share: Any, *, hermitian: bool) -> Array:
    return _pseudo_inverse(hermitian, matrices.hermitian_part(a) if hermitian else a, share)


def _is_kept(s: Array, share: Array) -> Array:
    # NaN is kept, so that it shows in the result.
    return ~(s <= per_spectrum("pinv", share, s) * s[..., :1])


def _inverse_values(s: Array, share: Array) -> Array:
    return choose(_is_kept(s, share), matrices.reciprocal_or_zero(s), 0)


def _invert(hermitian: bool, a: Array, share: Array) -> Array:
    u, s, vh = svd(a, full_matrices=False, hermitian=hermitian)
    return product(matrices.scale_columns(adjoint(vh), _inverse_values(s, share)), adjoint(u))


_pseudo_inverse = custom_jvp(_invert, nondiff_argnums=(0,))


def _truncated_tangent(a: Array, share: Array, da: Array) -> Array:
    """Serves as the tangent of `a` without its small singular values, which need not be zero."""
    u, s, vh = svd(ops.stop_gradient(a), full_matrices=False)
    is_kept, change = _is_kept(s, share), product(adjoint(u), da, adjoint(vh))
    ratios = as_row(s) * as_column(_inverse_values(s, share))
    ratios = choose(as_column(is_kept) & ~as_row(is_kept), ratios, 0)
    ratios = like(ratios + matrices.transposed(ratios), a)
    weights = ratios / (1 - ratios * ratios)
    return da + product(u, weights * (ratios * change + adjoint(change)), vh)


def _solution_tangent(a: Array, inverse: Array, da: Array, b: Array, x: Array) -> Array:
    """The tangent of `x = inverse @ b`, for a fixed `b` (Golub and Pereyra)."""
    through_residual = product(adjoint(inverse), product(adjoint(da), b - product(a, x)))
    through_kernel = product(adjoint(da), product(adjoint(inverse), x))
    rest = through_residual - product(da, x) - product(a, through_kernel)
    return product(inverse, rest) + through_kernel


@_pseudo_inverse.defjvp
def _pseudo_inverse_jvp(
    hermitian: bool, primals: Sequence[Array], tangents: Sequence[Array]
) -> tuple[Array, Array]:
    a, share = primals
    inverse = _pseudo_inverse(hermitian, a, share)
    da = _truncated_tangent(a, share, tangents[0])

    def tangent(wide: Array, wide_inverse: Array, change: Array) -> Array:
        identity = matrices.identity_like(wide[..., : wide.shape[-2]])
        return _solution_tangent(wide, wide_inverse, change, identity, wide_inverse)

    if a.shape[-2] <= a.shape[-1]:
        return inverse, tangent(a, inverse, da)
    return inverse, adjoint(tangent(adjoint(a), adjoint(inverse), adjoint(da)))


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: ArrayLike | None = None, *, numpy_resid: bool = False
) -> tuple[Array, Array, Array, Array]:
    """Finds the least-squares solution: the shortest `x` that minimizes `norm(a @ x - b)`.

    Args:
      a: one matrix, of shape `[m, n]`. Use `jax.vmap` for a stack.
      b: a vector, or a matrix whose columns are solved for one by one.
      rcond: singular values below this share of the largest count as zero. The default is the
        dtype's epsilon times the longer side, and a negative one is the epsilon itself.
      numpy_resid: whether to return no residuals unless `a` is tall and of full rank, as NumPy
        does. That does not work under `jit`. By default they are always returned.

    Returns:
      `x`, the sum of squared residuals for each column of `b`, the rank of `a`, and its singular
      values.

    Examples:
      The slope and the intercept of a line through three points:

      >>> t, y = jnp.array([0.0, 1.0, 2.0]), jnp.array([1.0, 3.0, 5.0])
      >>> jnp.linalg.lstsq(jnp.stack([t, jnp.ones(3)], axis=1), y)[0].round(3)
      Array([2., 1.], dtype=float32)
    """
    a, b = matrices.inexact("lstsq", a, b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise TypeError(
            f"lstsq needs one matrix, and a vector or matrix, got shapes {a.shape} and {b.shape}. "
            "Use `jax.vmap` for a batch."
        )
    if a.shape[0] != b.shape[0]:
        raise ValueError(f"lstsq needs as many rows in `b` as in `a`, got {b.shape} and {a.shape}.")
    x, residuals, rank, s = _lstsq(
        a, b, max(a.shape) * matrices.epsilon(a) if rcond is None else rcond
    )
    if numpy_resid and (a.shape[0] <= a.shape[1] or rank < a.shape[1]):
        residuals = residuals[:0]
    return x, residuals, rank, s


@composite
def _lstsq(a: Array, b: Array, share: Any) -> tuple[Array, Array, Array, Array]:
    sides = as_column(b) if b.ndim == 1 else b
    share = ops.convert(share, dtypes.to_real(a.dtype))
    # A value that equals the threshold is kept here, and dropped by `pinv`.
    share = choose(share < 0, matrices.epsilon(a), share) * (1 - matrices.epsilon(a))
    x, s = _least_squares(a, sides, share)
    residuals = matrices.squared_size(sides - product(a, x)).sum(0)
    return x[:, 0] if b.ndim == 1 else x, residuals, _is_kept(s, share).sum(), s


@custom_jvp
def _least_squares(a: Array, b: Array, share: Array) -> tuple[Array, Array]:
    u, s, vh = svd(a, full_matrices=False)
    scaled = product(adjoint(u), b) * as_column(like(_inverse_values(s, share), a))
    return product(adjoint(vh), scaled), s


@_least_squares.defjvp
def _least_squares_jvp(
    primals: Sequence[Array], tangents: Sequence[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    (a, b, share), (da, db, _) = primals, tangents
    x, s = _least_squares(a, b, share)
    inverse = _pseudo_inverse(False, a, share)
    dx = _solution_tangent(a, inverse, _truncated_tangent(a, share, da), b, x) + product(
        inverse, db
    )
    (ds,) = jvp_call(lambda y: [svdvals(y)], [a], [da])[1]
    return (x, s), (dx, ops.materialize(ds, s.aval))
